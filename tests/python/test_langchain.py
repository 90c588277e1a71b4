"""The real LangChain and LangGraph, with a scripted model."""

import asyncio
from typing import Annotated

import callseal
import pytest
from callseal.langchain import RecordingMiddleware
from callseal.langgraph import recorded_tools
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState
from langgraph.types import Command, interrupt


@tool
def add(a: int, state: Annotated[dict, InjectedState]) -> int:
    """Adds one."""
    return a + 1


@tool
def wipe() -> str:
    """Is denied."""
    raise AssertionError("it ran")


@tool
def pay(to: str) -> str:
    """Needs approval."""
    return f"paid {to}"


@tool
def consult() -> str:
    """Pauses by itself."""
    return interrupt("well?")


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def asking_for(calls):
    return AIMessage(
        "", tool_calls=[{"name": name, "args": args, "id": f"c{id}"} for id, (name, args) in enumerate(calls)]
    )


def as_agent(recorder, calls):
    model = Scripted(messages=iter([asking_for(calls), "done"]))
    return create_agent(
        model, [add, wipe, pay, consult], middleware=[RecordingMiddleware(recorder)], checkpointer=InMemorySaver()
    )


def as_graph(recorder, calls, *more):
    graph = StateGraph(MessagesState)
    graph.add_sequence(
        [
            ("model", lambda state: {"messages": [asking_for(calls)]}),
            ("tools", recorded_tools(recorder, [add, wipe, pay, consult, *more])),
        ]
    )
    return graph.add_edge(START, "model").compile(checkpointer=InMemorySaver())


@pytest.fixture(params=["plain", "async"])
def run(request):
    def run(graph, resume=None):
        given = {"messages": ["private state"]} if resume is None else Command(resume=resume)
        config = {"configurable": {"thread_id": "t-1"}}
        return graph.invoke(given, config) if request.param == "plain" else asyncio.run(graph.ainvoke(given, config))

    return run


def told(state):
    return {message.tool_call_id: message.content for message in state["messages"] if message.type == "tool"}


@pytest.mark.parametrize("build", [as_agent, as_graph])
def test_calls_succeed_fail_and_are_denied(scratch, recorder, build, run):
    answers = told(run(build(recorder, [("add", {"a": 1}), ("add", {"a": "x"}), ("wipe", {})])))
    assert answers["c0"] == "2" and "no-wipe" in answers["c2"]
    assert sorted(scratch.outcomes()) == [("add", "failure"), ("add", "success"), ("wipe", "denied")]
    for call in scratch.entries("tool_call"):
        assert (
            call["session_id"] == call["body"]["labels"]["thread_id"] == "t-1"
            and call["body"]["labels"]["checkpoint_id"]
        )
    assert "private state" not in scratch.text()


@pytest.mark.parametrize("build", [as_agent, as_graph])
@pytest.mark.parametrize(("answer", "outcome"), [(True, "success"), (False, "denied")])
def test_ask_is_an_interrupt(scratch, recorder, build, run, answer, outcome):
    graph = build(recorder, [("pay", {"to": "a"})])
    assert run(graph)["__interrupt__"][0].value["arguments"] == {"to": "a"}
    assert "__interrupt__" in run(graph, "no")
    assert ("paid" in told(run(graph, answer))["c0"]) == answer
    assert [call["approval"] for call in scratch.entries("tool_call")][:2] == ["deferred"] * 2
    assert scratch.outcomes()[-1] == ("pay", outcome) and "paused" in scratch.callseal("log").stdout
    assert recorder.verify()["denied_calls"] == (not answer)


def test_no_tool_in_a_node_runs_before_all_its_questions_are_answered(scratch, recorder, run):
    graph = as_graph(recorder, [("add", {"a": 1}), *(("pay", {"to": to}) for to in "abc")])
    state = run(graph)
    for to, answer in zip("abc", [True, False, True], strict=True):
        assert state["__interrupt__"][0].value["arguments"] == {"to": to} and not scratch.entries("tool_result")
        state = run(graph, answer)
    assert sorted(result["body"]["result"] for result in scratch.entries("tool_result")) == ["2", "paid a", "paid c"]


@pytest.mark.parametrize("arguments", [{}, {"amount": 1, "force": "yes"}])
def test_rules_see_what_the_tool_would_get(open_recorder, run, arguments):
    @tool
    def order(amount: int = 501, force: bool | None = None) -> str:
        """Has a large default."""
        raise AssertionError("it ran")

    rule = '[[rule]]\nid = "{}"\neffect = "deny"\nargument = {{ {} }}\n'.format
    policy = callseal.Policy(rule("a", "path = 'amount', above = 500") + rule("f", "path = 'force', equals = true"))
    assert "denied" in told(run(as_graph(open_recorder(policy=policy), [("order", arguments)], order)))["c0"]


def test_a_tools_own_interrupt_is_no_failure(scratch, recorder, run):
    graph = as_agent(recorder, [("consult", {})])
    run(graph)
    assert told(run(graph, "fine")) == {"c0": "fine"}
    assert scratch.outcomes() == [("consult", "cancelled"), ("consult", "success")]
