"""Records a LangGraph graph's tool calls: `recorded_tools(recorder, tools)` stands in for `ToolNode(tools)`."""

import threading
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from langchain_core.messages import ToolMessage
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt

from . import Answer, Call, Denied, Question, Recorder

_one_question_at_a_time = threading.Lock()


class Recording:
    """The two wrappers that LangGraph and LangChain call around each tool."""

    def __init__(self, recorder: Recorder, is_alone: Callable[[Any], bool] = lambda state: True) -> None:
        self.recorder, self._is_alone = recorder, is_alone

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        call = self._call(request)
        try:
            with call:
                return _keep(call, handler(request))
        except Denied as denial:
            return _told(denial, request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        call = self._call(request)
        try:
            async with call:
                return _keep(call, await handler(request))
        except Denied as denial:
            return _told(denial, request)

    def _call(self, request: ToolCallRequest) -> Call:
        # These are the model's arguments. State and stores are injected later.
        asked, run = request.tool_call, getattr(request.runtime, "execution_info", None)
        labels = {
            name: value
            for name in ("thread_id", "checkpoint_id", "checkpoint_ns")
            if (value := getattr(run, name, None))
        }
        approver = self.recorder.approver or (lambda question: _ask(question, request, self._is_alone(request.state)))
        return self.recorder.call(
            asked["name"],
            asked["args"],
            id=asked["id"],
            session=labels.get("thread_id"),
            labels=labels,
            approver=approver,
        )


def recorded_tools(recorder: Recorder, tools: Sequence[Any], **options: Any) -> ToolNode:
    """A `ToolNode` whose calls are ruled on and recorded. `options` are its own."""

    def is_alone(state: Any) -> bool:
        key = options.get("messages_key", "messages")
        messages = (
            state
            if isinstance(state, list)
            else state.get(key)
            if isinstance(state, dict)
            else getattr(state, key, None)
        )
        asked = (calls for message in reversed(messages or []) if (calls := getattr(message, "tool_calls", None)))
        return len(next(asked, [])) == 1

    recording = Recording(recorder, is_alone)
    return ToolNode(
        tools, wrap_tool_call=recording.wrap_tool_call, awrap_tool_call=recording.awrap_tool_call, **options
    )


def _keep(call: Call, answer: Any) -> Any:
    """Of a `Command` only the messages to the model are kept: the rest is the graph's state."""
    messages = []
    for part in answer if isinstance(answer, list) else [answer]:
        update = part.update if isinstance(part, Command) else [part]
        listed = update.get("messages") if isinstance(update, dict) else update
        messages += [
            each for each in (listed if isinstance(listed, list) else [listed]) if isinstance(each, ToolMessage)
        ]
    call.result = messages[-1].content if messages else None
    if messages and messages[-1].status == "error":
        call.fail(call.result)
    return answer


def _told(denial: Denied, request: ToolCallRequest) -> ToolMessage:
    return ToolMessage(
        str(denial), name=request.tool_call["name"], tool_call_id=request.tool_call["id"], status="error"
    )


def _ask(question: Question, request: ToolCallRequest, is_alone: bool) -> bool | Answer:
    """Pauses the run until it is resumed with an answer for this call.

    Calls that run in one node take its resume values in no fixed order, so there an answer must name its call.
    """
    call_id = request.tool_call["id"]
    shown = {"callseal": "approve this call?", **vars(question), "tool_call_id": call_id}
    shown["resume_with"] = True if is_alone else {call_id: True}
    with _one_question_at_a_time:
        earlier = iter(list(getattr(request.runtime.config["configurable"].get("__pregel_scratchpad"), "resume", ())))
        while True:
            value = interrupt(shown) if is_alone else next(earlier, None) or interrupt(shown)
            answer = value.get(call_id) if isinstance(value, dict) else value if is_alone else None
            if isinstance(answer, bool | Answer):
                return Answer(answer, "resumed run") if isinstance(answer, bool) else answer
