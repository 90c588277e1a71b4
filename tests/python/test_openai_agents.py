"""The real OpenAI Agents SDK, with a scripted model."""

import asyncio
import functools
import sys
import uuid

import agents
import callseal
import pytest
from agents import Agent, ApplyPatchTool, RunConfig, Runner, ShellTool, function_tool
from agents.mcp import MCPServerStdio
from agents.testing import ScriptedModel, assistant_message, function_call
from callseal.openai_agents import record
from conftest import ROOT
from openai.types.responses import ResponseApplyPatchToolCall, ResponseComputerToolCall, ResponseFunctionShellToolCall

agents.set_trace_processors([])


@function_tool
def divide(by: int) -> float:
    return 1 / by


@function_tool(needs_approval=True)
def wipe() -> str:
    raise AssertionError("it ran")


def model(*calls):
    steps = [[function_call(*call, call_id=uuid.uuid4().hex) if isinstance(call, tuple) else call] for call in calls]
    return ScriptedModel([*steps, [assistant_message("done")]])


@pytest.mark.parametrize("untraced", [False, True])
def test_calls_succeed_fail_and_are_denied_also_after_the_sdks_own_approval(scratch, recorder, untraced):
    async def main():
        script = model(("divide", {"by": 2}), ("divide", {"by": 0}), ("wipe", {}))
        agent = record(recorder, Agent("sums", model=script)).clone(tools=[divide, wipe])
        paused = await Runner.run(agent, "go", run_config=RunConfig(group_id="chat-1", tracing_disabled=untraced))
        state = paused.to_state()
        state.approve(paused.interruptions[0])
        return await Runner.run(agent, state)

    assert "no-wipe" in str(asyncio.run(main()).to_input_list())
    assert scratch.outcomes() == [("divide", "success"), ("divide", "failure"), ("wipe", "denied")]
    first = scratch.entries("tool_call")[0]
    assert (first["agent"], first["session_id"], first["body"]["arguments"]) == ("sums", "chat-1", {"by": 2})
    assert scratch.entries("tool_result")[1]["error_type"] == "ZeroDivisionError"


def test_other_agents_and_mcp_servers_are_covered(scratch, recorder):
    async def main():
        async with MCPServerStdio(
            {"command": sys.executable, "args": [str(ROOT / "tests/peers/sdk_server.py")]},
            client_session_timeout_seconds=60,
        ) as server:
            helper = Agent("helper", model=model(("divide", {"by": 1})), tools=[divide])
            script = model(("help", {"input": "x"}), ("test_error_handling", {}), ("wipe", {}))
            second = Agent("second", model=script, tools=[helper.as_tool("help", "Helps.")], mcp_servers=[server])

            async def to_second(context, arguments):
                return second

            first = Agent(
                "first",
                model=model(("transfer_to_second", {})),
                handoffs=[agents.Handoff("transfer_to_second", "", {}, to_second, "second")],
            )
            await Runner.run(record(recorder, first), "go")

    asyncio.run(main())
    assert scratch.outcomes() == [
        ("help", "success"),
        ("divide", "success"),
        ("test_error_handling", "failure"),
        ("wipe", "denied"),
    ]


def test_the_shell_and_the_editor_are_ruled_on(scratch, recorder):
    class Editor:
        def create_file(self, operation):
            return "made"

        update_file = delete_file = create_file

    def shell(id, command):
        return ResponseFunctionShellToolCall(
            id=id, call_id=id, type="shell_call", status="completed", action={"commands": ["cat <<E", command]}
        )

    def patch(id, path):
        return ResponseApplyPatchToolCall(
            id=id,
            call_id=id,
            type="apply_patch_call",
            status="completed",
            operation={"type": "create_file", "path": path, "diff": "+x"},
        )

    script = model(
        shell("a", "pwd"), shell("b", "git push -f"), patch("c", "notes"), patch("d", str(scratch.ledger / "x"))
    )
    agent = Agent("coder", model=script, tools=[ShellTool(lambda request: "ran"), ApplyPatchTool(Editor())])
    asyncio.run(Runner.run(record(recorder, agent), "go"))
    assert [outcome for _, outcome in scratch.outcomes()] == ["success", "denied"] * 2


def test_a_clone_can_have_a_recorder_of_its_own_and_rules_see_defaults(scratch, recorder):
    @function_tool(strict_mode=False)
    def order(context: agents.RunContextWrapper, amount: int = 501) -> str:
        raise AssertionError("it ran")

    lax = callseal.Recorder(scratch.root / "lax", policy=callseal.Policy("default = 'allow'"))
    agent = record(recorder, record(lax, Agent("a")).clone(model=model(("order", {})), tools=[order]))
    asyncio.run(Runner.run(agent, "go"))
    assert (scratch.outcomes(), lax.calls()) == ([("order", "denied")], [])


@pytest.mark.parametrize("kind", [agents.Computer, agents.AsyncComputer])
def test_each_action_of_a_computer_is_recorded_and_a_denied_one_ends_the_run(scratch, kind):
    typed = []

    def type_text(self, text):
        typed.append(text)

    def as_kind(method):
        async def awaited(*args, **kwargs):
            return method(*args, **kwargs)

        return method if kind is agents.Computer else functools.wraps(method)(awaited)

    methods = {name: lambda self: "png" for name in kind.__abstractmethods__} | {"type": type_text}
    screen = type("Screen", (kind,), {name: as_kind(method) for name, method in methods.items()})

    rule = "[[rule]]\nid = 'no'\neffect = 'deny'\ntool = 'computer_type'\nargument = { path = 'keystrokes', equals = 'no' }"
    recorder = callseal.Recorder(scratch.ledger, policy=callseal.Policy(rule))
    tool = agents.ComputerTool(lambda run_context: screen())
    agent = record(recorder, Agent("user", model=model(types("hunter2!"), types("no")), tools=[tool]))
    with pytest.raises(callseal.Denied):
        asyncio.run(Runner.run(agent, "go"))
    assert typed == ["hunter2!"]
    assert scratch.entries("tool_call")[0]["body"]["arguments"]["keystrokes"].startswith("[REDACTED:typed:")
    assert scratch.outcomes() == [
        ("computer_type", "success"),
        ("computer_screenshot", "success"),
        ("computer_type", "denied"),
    ]


def types(text):
    return ResponseComputerToolCall(
        id=text,
        call_id=text,
        type="computer_call",
        status="completed",
        pending_safety_checks=[],
        actions=[{"type": "type", "text": text}],
    )


async def any_action(self, *args):
    await asyncio.sleep(0)
    return "png"


class Keyboard(
    type("Idle", (agents.AsyncComputer,), dict.fromkeys(agents.AsyncComputer.__abstractmethods__, any_action))
):
    pressed = ""

    async def type(self, text):
        for letter in text:
            await self.keypress([letter])

    async def keypress(self, keys):
        self.pressed += keys[0]


def test_agents_that_share_a_computer_each_meet_their_own_rules_and_its_inner_calls_are_not_spelt_out(scratch):
    rule = "[[rule]]\nid = 'no'\neffect = 'deny'\nagent = 'reader'"
    recorder, keyboard, seen = callseal.Recorder(scratch.ledger, policy=callseal.Policy(rule)), Keyboard(), []

    class Hooks(agents.RunHooks):
        async def on_tool_end(self, context, agent, tool, result):
            seen.append((isinstance(tool.computer, Keyboard), tool.computer.pressed))

    async def run(name):
        agent = Agent(name, model=model(types(f"{name}123")), tools=[agents.ComputerTool(keyboard)])
        return await Runner.run(record(recorder, agent), "go", hooks=Hooks())

    async def both():
        return await asyncio.gather(run("reader"), run("writer"), return_exceptions=True)

    assert isinstance(asyncio.run(both())[0], callseal.Denied)
    assert seen == [(True, "writer123")]
    assert sorted((call["agent"], call["tool"]) for call in scratch.entries("tool_call")) == [
        ("reader", "computer_type"),
        ("writer", "computer_screenshot"),
        ("writer", "computer_type"),
    ]


def test_a_provider_makes_one_computer_for_each_run_and_gets_it_back(scratch):
    made, disposed = [], []

    def create(run_context):
        made.append(Keyboard())
        return made[-1]

    @function_tool(needs_approval=True)
    def pause() -> str:
        return "on"

    provider = agents.ComputerProvider(create, lambda run_context, computer: disposed.append(computer))
    turns = model(function_call("pause", {}, call_id="c"), types("one"), types("two"))
    agent = Agent("user", model=turns, tools=[pause, agents.ComputerTool(provider)])
    record(callseal.Recorder(scratch.ledger), agent)

    async def pause_and_resume():
        state = await agents.RunState.from_json(agent, (await Runner.run(agent, "go")).to_state().to_json())
        state.approve(state.get_interruptions()[0])
        await Runner.run(agent, state)

    asyncio.run(pause_and_resume())
    assert [computer.pressed for computer in made] == ["", "onetwo"]
    assert disposed == made
    assert scratch.outcomes().count(("computer_type", "success")) == 2
