"""Records a LangGraph graph's tool calls: `recorded_tools(recorder, tools)` stands in for `ToolNode(tools)`."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from typing import Any

from langchain_core.messages import ToolCall, ToolMessage
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt

from . import Answer, Approver, Call, Denied, Question, Recorder
from ._schema import as_received

# The answers that a node has collected, each with the call that it is for.
_answers: ContextVar[list[tuple[ToolCall, Answer]] | None] = ContextVar("callseal answers", default=None)


class Recording:
    """The two wrappers that LangGraph and LangChain call around each tool."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        try:
            with self._call(request.tool_call, request.tool, request.runtime) as call:
                return _keep(call, handler(request))
        except Denied as denial:
            return _told(denial, request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        try:
            async with self._call(request.tool_call, request.tool, request.runtime) as call:
                return _keep(call, await handler(request))
        except Denied as denial:
            return _told(denial, request)

    def _call(self, asked: ToolCall, tool: Any, runtime: Any, approver: Approver | None = None) -> Call:
        run = getattr(runtime, "execution_info", None)
        labels = {
            name: value
            for name in ("thread_id", "checkpoint_id", "checkpoint_ns")
            if (value := getattr(run, name, None))
        }
        # These are the model's arguments. State and stores are injected later.
        schema = getattr(tool, "tool_call_schema", None)
        arguments = as_received(asked["args"], _json_schema(schema) if isinstance(schema, type) else schema)
        approver = approver or self.recorder.approver or functools.partial(self._ask, asked)
        return self.recorder.call(
            asked["name"], arguments, id=asked["id"], session=labels.get("thread_id"), labels=labels, approver=approver
        )

    def _ask(self, asked: ToolCall, question: Question) -> Answer:
        """Pauses the run until it is resumed with an answer."""
        while True:
            answer = interrupt(
                {
                    "callseal": "approve this call? Resume with True or False",
                    **vars(question),
                    "tool_call_id": asked["id"],
                }
            )
            if isinstance(answer, bool | Answer):
                return Answer(answer, "resumed run") if isinstance(answer, bool) else answer


class _NodeRecording(Recording):
    """A resumed node runs again from its start, so all its questions are asked before any of its tools runs."""

    def collect(self, node: ToolNode, given: Any, runtime: Any) -> list[tuple[ToolCall, Answer]]:
        answers = []
        for asked in [] if self.recorder.approver else node._parse_input(given)[0]:
            call = functools.partial(self._call, asked, node.tools_by_name.get(asked["name"]), runtime)
            if question := call().question():
                try:
                    answers.append((asked, super()._ask(asked, question)))
                except GraphInterrupt as pause:
                    # The attempt goes on the record as paused, and the pause comes out again.
                    call(functools.partial(_raise, pause)).__enter__()
                    raise
        return answers

    def _ask(self, asked: ToolCall, question: Question) -> Answer:
        return next((answer for call, answer in _answers.get() or () if call == asked), Answer(False, "nobody"))


def recorded_tools(recorder: Recorder, tools: Sequence[Any], **options: Any) -> ToolNode:
    """A `ToolNode` whose calls are ruled on and recorded. `options` are its own."""
    recording = _NodeRecording(recorder)

    class RecordedTools(ToolNode):
        @functools.wraps(ToolNode._func)
        def _func(self, input: Any, config: Any, runtime: Any) -> Any:
            _answers.set(recording.collect(self, input, runtime))
            return super()._func(input, config, runtime)

        @functools.wraps(ToolNode._afunc)
        async def _afunc(self, input: Any, config: Any, runtime: Any) -> Any:
            _answers.set(await asyncio.to_thread(recording.collect, self, input, runtime))
            return await super()._afunc(input, config, runtime)

    return RecordedTools(
        tools, wrap_tool_call=recording.wrap_tool_call, awrap_tool_call=recording.awrap_tool_call, **options
    )


def _raise(error: BaseException, question: Question) -> Answer:
    raise error


@functools.lru_cache(1024)
def _json_schema(model: Any) -> Any:
    try:
        return model.model_json_schema()
    except Exception:  # noqa: BLE001 - a tool whose types have no schema still runs
        return None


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
