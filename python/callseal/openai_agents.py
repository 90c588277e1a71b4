"""Records the tool calls of an agent of the OpenAI Agents SDK: `record(recorder, agent)`."""

import copy
import functools
import inspect
import json
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from agents import (
    Agent,
    ApplyPatchTool,
    ComputerTool,
    CustomTool,
    FunctionTool,
    LocalShellTool,
    ShellTool,
    get_current_trace,
)
from agents.editor import ApplyPatchResult
from agents.tool import ShellResult
from mcp.types import CallToolResult, TextContent

from . import Call, Denied, Recorder

AnyAgent = TypeVar("AnyAgent", bound=Agent[Any])
# Gives a call's tool name, arguments and id, from what the SDK passes to the tool.
Describe = Callable[..., tuple[str, Any, str | None]]


def record(recorder: Recorder, agent: AnyAgent) -> AnyAgent:
    """Changes `agent` in place and returns it.

    This covers tools that are added later, its clones, and the agents that it hands off to or uses as tools.
    """
    if hasattr(agent, "_callseal"):
        return agent

    class Recorded(type(agent)):  # type: ignore[misc]
        _callseal = True

        async def get_all_tools(self, *args: Any, **kwargs: Any) -> list[Any]:
            handed_to = (
                each if isinstance(each, Agent) else each._agent_ref and each._agent_ref() for each in self.handoffs
            )
            for other in filter(None, [*handed_to, *(getattr(tool, "_agent_instance", None) for tool in self.tools)]):
                record(recorder, other)
            for server in self.mcp_servers:
                _record_server(recorder, server)
            return [_recorded(recorder, self.name, tool) for tool in await super().get_all_tools(*args, **kwargs)]

    # A class and not an attribute, because `clone` keeps only that.
    agent.__class__ = Recorded
    return agent


def _recorded(recorder: Recorder, agent: str, tool: Any) -> Any:
    around = functools.partial(_around, recorder, agent)
    if isinstance(tool, FunctionTool | CustomTool) and not getattr(tool, "_mcp_server_ref", None):
        tool = copy.copy(tool)

        def describe(context: Any, text: str) -> tuple[str, Any, str | None]:
            return tool.name, _arguments(text), getattr(context, "tool_call_id", None)

        if hasattr(tool.on_invoke_tool, "_invoke_tool_impl"):
            # Inside the SDK's own handler, which would turn an exception into an ordinary result.
            invoker: Any = tool.on_invoke_tool
            invoker._invoke_tool_impl = around(invoker._invoke_tool_impl, describe)
        else:
            tool.on_invoke_tool = around(tool.on_invoke_tool, describe)
    elif isinstance(tool, ShellTool) and tool.executor:
        tool = copy.copy(tool)
        tool.executor = around(
            tool.executor,
            lambda asked: (tool.name, {"command": "\n".join(asked.data.action.commands)}, asked.data.call_id),
        )
    elif isinstance(tool, LocalShellTool):
        tool = copy.copy(tool)
        tool.executor = around(tool.executor, lambda asked: (tool.name, asked.data.action, asked.data.call_id))
    elif isinstance(tool, ApplyPatchTool):
        tool, editor = copy.copy(tool), copy.copy(tool.editor)
        for action in ("create_file", "update_file", "delete_file"):
            setattr(
                editor,
                action,
                around(getattr(tool.editor, action), _describe_edit, functools.partial(ApplyPatchResult, "failed")),
            )
        tool.editor = editor
    elif isinstance(tool, ComputerTool):
        warnings.warn(
            "callseal does not record a ComputerTool; decorate the computer's methods with recorder.tool", stacklevel=1
        )
    return tool


def _describe_edit(edit: Any) -> tuple[str, Any, str | None]:
    return edit.type, {"path": edit.path, "content": edit.diff, "new_path": edit.move_to}, edit.call_id


def _record_server(recorder: Recorder, server: Any) -> None:
    def told(text: str) -> CallToolResult:
        return CallToolResult(content=[TextContent(type="text", text=text)], is_error=True)

    if "call_tool" not in vars(server):
        server.call_tool = _around(
            recorder, None, server.call_tool, lambda name, arguments, *_, **__: (name, arguments, None), told
        )


def _arguments(text: str) -> Any:
    try:
        return json.loads(text or "{}")
    except (ValueError, RecursionError):
        return text


def _around(
    recorder: Recorder, agent: str | None, run: Any, describe: Describe, told: Callable[[str], Any] = str
) -> Any:
    @functools.wraps(run)
    async def recorded(*args: Any, **kwargs: Any) -> Any:
        tool, arguments, call_id = describe(*args, **kwargs)
        session = getattr(get_current_trace(), "group_id", None)
        try:
            async with recorder.call(tool, arguments, id=call_id, agent=agent, session=session) as call:
                result = run(*args, **kwargs)
                return _keep(call, await result if inspect.isawaitable(result) else result)
        except Denied as denial:
            return told(str(denial))

    return recorded


def _keep(call: Call, result: Any) -> Any:
    call.result = result
    if isinstance(result, ShellResult):
        has_failed = any(part.exit_code or part.status == "timeout" for part in result.output)
    else:
        has_failed = (isinstance(result, CallToolResult) and result.is_error) or (
            isinstance(result, ApplyPatchResult) and result.status == "failed"
        )
    if has_failed:
        call.fail("the tool reported an error")
    return result
