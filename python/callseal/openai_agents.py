"""Records the tool calls of an agent of the OpenAI Agents SDK: `record(recorder, agent)`."""

import copy
import dataclasses
import functools
import inspect
import json
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

from agents import (
    Agent,
    ApplyPatchTool,
    Computer,
    ComputerTool,
    CustomTool,
    FunctionTool,
    Handoff,
    LocalShellTool,
    ShellTool,
    get_current_trace,
    resolve_computer,
)
from agents.editor import ApplyPatchResult
from agents.tool import ShellCallOutcome, ShellCommandOutput, ShellResult
from mcp.types import CallToolResult, TextContent

from . import Call, Denied, Recorder
from ._decorator import arguments_by_name, wrapped
from ._schema import as_received

AnyAgent = TypeVar("AnyAgent", bound=Agent[Any])
# Gives a call's tool name, arguments and id, from what the SDK passes to the tool.
Describe = Callable[..., tuple[str, Any, str | None]]


# The recorder and agent of the MCP tool that is being called. Agents may share a server.
_calling_server: ContextVar[tuple[Recorder, str] | None] = ContextVar("callseal", default=None)


def record(recorder: Recorder, agent: AnyAgent) -> AnyAgent:
    """Changes `agent` in place and returns it.

    This covers tools that are added later, its clones, and the agents that it hands off to or uses as tools.
    """
    unrecorded: Any = getattr(agent, "_without_callseal", type(agent))

    class Recorded(unrecorded):  # type: ignore[misc]
        _without_callseal = unrecorded

        async def get_all_tools(self, run_context: Any, *args: Any, **kwargs: Any) -> list[Any]:
            for other in [*self.handoffs, *(getattr(tool, "_agent_instance", None) for tool in self.tools)]:
                _follow(recorder, other)
            for server in self.mcp_servers:
                _record_server(server)
            tools = await super().get_all_tools(run_context, *args, **kwargs)
            return [_recorded(recorder, self.name, tool) for tool in tools]

    # A class and not an attribute, because `clone` keeps only that.
    agent.__class__ = Recorded
    return agent


def _follow(recorder: Recorder, other: Any) -> Any:
    """An agent that has a recorder of its own keeps it."""
    if isinstance(other, Agent) and not hasattr(other, "_without_callseal"):
        record(recorder, other)
    elif isinstance(other, Handoff) and not hasattr(other.on_invoke_handoff, "_follows"):
        choose = other.on_invoke_handoff

        @functools.wraps(choose)
        async def choose_and_record(*args: Any, **kwargs: Any) -> Any:
            return _follow(recorder, await choose(*args, **kwargs))

        vars(choose_and_record)["_follows"] = True
        other.on_invoke_handoff = choose_and_record
    return other


def _recorded(recorder: Recorder, agent: str, tool: Any) -> Any:
    around = functools.partial(_around, recorder, agent)
    if getattr(tool, "_mcp_server_ref", None):
        # It is recorded at its server, where `isError` still shows.
        tool = copy.copy(tool)
        invoke = tool.on_invoke_tool._invoke_tool_impl

        @functools.wraps(invoke)
        async def announced(*args: Any, **kwargs: Any) -> Any:
            _calling_server.set((recorder, agent))
            return await invoke(*args, **kwargs)

        tool.on_invoke_tool._invoke_tool_impl = announced
    elif isinstance(tool, FunctionTool | CustomTool):
        tool = copy.copy(tool)

        def describe(context: Any, text: str) -> tuple[str, Any, str | None]:
            return (
                tool.name,
                as_received(_arguments(text), getattr(tool, "params_json_schema", None)),
                getattr(context, "tool_call_id", None),
            )

        if hasattr(tool.on_invoke_tool, "_invoke_tool_impl"):
            # Inside the SDK's own handler, which would turn an exception into an ordinary result.
            invoker: Any = tool.on_invoke_tool
            invoker._invoke_tool_impl = around(invoker._invoke_tool_impl, describe)
        else:
            tool.on_invoke_tool = around(tool.on_invoke_tool, describe)
    elif isinstance(tool, ShellTool) and tool.executor:
        tool = copy.copy(tool)
        tool.executor = around(tool.executor, functools.partial(_describe_commands, tool.name), _told_by_shell)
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
        # Through the tool that was given, so that the SDK still makes one computer for a run, and disposes of it.
        async def borrow(*, run_context: Any) -> Any:
            return _RecordedComputer(recorder, agent, await resolve_computer(tool=tool, run_context=run_context))

        return dataclasses.replace(tool, computer=borrow)
    return tool


def _describe_commands(tool: str, asked: Any) -> tuple[str, Any, str | None]:
    """Each apart, since each gets a shell of its own."""
    return tool, [{"command": command} for command in asked.data.action.commands], asked.data.call_id


def _told_by_shell(text: str) -> ShellResult:
    return ShellResult([ShellCommandOutput(stderr=text, outcome=ShellCallOutcome("exit", 126))])


def _describe_edit(edit: Any) -> tuple[str, Any, str | None]:
    return edit.type, {"path": edit.path, "content": edit.diff, "new_path": edit.move_to}, edit.call_id


class _RecordedComputer:
    """One agent's use of a computer, which others may share. The driver's calls to itself do not pass here."""

    def __init__(self, recorder: Recorder, agent: str, computer: Any) -> None:
        def recorded(name: str) -> Any:
            def call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
                # Under this name, redaction looks for a password.
                arguments = (
                    {"keystrokes": next(iter((*args, *kwargs.values())))} if name == "type" else by_name(args, kwargs)
                )
                return recorder.call(f"computer_{name}", arguments, agent=agent, session=_session())

            action = getattr(computer, name)
            by_name = arguments_by_name(action, ())
            return wrapped(action, call)

        vars(self).update({name: recorded(name) for name in Computer.__abstractmethods__}, _computer=computer)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """The SDK, and hooks, ask what kind of computer it is."""
        return type(self._computer)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self)["_computer"], name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._computer, name, value)


def _session(context: object = None) -> str | None:
    """With tracing off, only a tool's context has the group."""
    of_run = getattr(getattr(context, "run_config", None), "group_id", None)
    return getattr(get_current_trace(), "group_id", None) or of_run


def _record_server(server: Any) -> None:
    def told(text: str) -> CallToolResult:
        return CallToolResult(content=[TextContent(type="text", text=text)], is_error=True)

    async def call_tool(*args: Any, **kwargs: Any) -> Any:
        caller = _calling_server.get()
        call = (
            _around(*caller, plain, lambda name, arguments, *_, **__: (name, arguments, None), told)
            if caller
            else plain
        )
        return await call(*args, **kwargs)

    plain = server.call_tool
    if getattr(plain, "__module__", None) != __name__:
        server.call_tool = call_tool


def _arguments(text: str) -> Any:
    try:
        return json.loads(text or "{}")
    except (ValueError, RecursionError):
        return text


def _around(recorder: Recorder, agent: str, run: Any, describe: Describe, told: Callable[[str], Any] = str) -> Any:
    @functools.wraps(run)
    async def recorded(*args: Any, **kwargs: Any) -> Any:
        tool, arguments, call_id = describe(*args, **kwargs)
        try:
            async with recorder.call(tool, arguments, id=call_id, agent=agent, session=_session(*args[:1])) as call:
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
