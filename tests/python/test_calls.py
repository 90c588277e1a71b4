"""The decorator, the context manager and approvers."""

import asyncio
import concurrent.futures
import functools
import inspect
import pickle
import shutil

import callseal
import pytest
from conftest import SECRET


def bodies(scratch, event_type, member):
    return [entry["body"].get(member) for entry in scratch.entries(event_type)]


def test_a_function_keeps_its_face_and_its_arguments_get_names(scratch, recorder):
    def add(a: int, /, b: int = 2, *rest, token="", **more) -> int:
        """Adds."""
        assert scratch.outcomes()[-1] == ("add", None) and token in ("", SECRET)
        return a + b

    tool = recorder.tool(add)
    assert (tool.__name__, tool.__doc__, inspect.signature(tool)) == ("add", "Adds.", inspect.signature(add))
    assert (tool(1, a=7, token=SECRET), tool(1, 5, 6), recorder.tool(functools.partial(add, 4))()) == (3, 6, 6)
    first, second, third = bodies(scratch, "tool_call", "arguments")
    assert (first["a"], first["**a"], first["b"], second["rest"], third["a"]) == (1, 7, 2, [6], 4)
    assert SECRET not in scratch.text()
    with pytest.raises(TypeError, match="missing"):
        tool()
    assert scratch.callseal("verify").stdout.startswith("No damage")


def test_methods_of_each_kind_are_recorded_without_their_object(scratch, recorder):
    class Tools:
        @recorder.tool("plain", skip="context")
        def one(self, context, x):
            return x

        @recorder.tool
        @classmethod
        def two(cls, x):
            return x

        @recorder.tool
        @staticmethod
        async def three(x):
            return x

    assert (Tools().one("large", 1), Tools.two(1), asyncio.run(Tools().three(1))) == (1, 1, 1)
    assert inspect.iscoroutinefunction(Tools.three)
    assert bodies(scratch, "tool_call", "arguments") == [{"x": 1}] * 3


def test_a_denial_is_typed_and_a_tools_own_error_passes_unchanged(scratch, recorder):
    def fail(error):
        raise error

    with pytest.raises(callseal.Denied) as denied:
        recorder.tool("wipe")(pytest.fail)("it ran")
    copied = pickle.loads(pickle.dumps(denied.value))
    assert (copied.rule_id, copied.receipt.seq) == ("no-wipe", scratch.entries("tool_call")[0]["seq"])
    for error in [KeyError("gone \udc80"), TimeoutError(), KeyboardInterrupt()]:
        with pytest.raises(type(error)) as raised:
            recorder.tool(fail)(error)
        assert raised.value is error and error.__context__ is None
    assert [outcome for _, outcome in scratch.outcomes()] == ["denied", "failure", "timeout", "cancelled"]
    assert scratch.entries("tool_result")[0]["error_type"] == "KeyError"


def test_work_that_a_plain_function_hands_back_is_recorded_when_it_is_done(scratch, recorder):
    async def divide(by):
        return 1 / by

    with pytest.raises(ZeroDivisionError):
        asyncio.run(recorder.tool("divide")(lambda by: divide(by))(0))
    with pytest.raises(ZeroDivisionError):
        list(recorder.tool("divide")(lambda by: (1 / each for each in by))([1, 0]))
    recorder.tool("divide")(concurrent.futures.Future)().set_exception(ZeroDivisionError())
    recorder.flush()
    assert scratch.outcomes() == [("divide", "failure")] * 3


def test_names_stay_right_above_a_decorator_that_fills_one_in(scratch, recorder):
    def order(database, amount, **extra):
        pass

    tool = recorder.tool(functools.wraps(order)(lambda *args, **extra: order("db", *args)), skip="extra")
    tool(5, pin=1)
    assert bodies(scratch, "tool_call", "arguments") == [{"amount": 5}]
    with pytest.raises(TypeError, match="pinn"):
        recorder.tool(lambda pin: None, skip="pinn")


def test_generators_stay_lazy_and_record_what_they_yielded(scratch, recorder):
    @recorder.tool
    def count():
        item = [(yield 1)]
        try:
            yield item
        except KeyError:
            item.clear()
            yield 3
        return "end"

    @recorder.tool
    async def stream():
        yield (yield 1)

    async def drive():
        whole, left = stream(), stream()
        assert [await anext(whole), await whole.asend(2), await anext(whole, None), await anext(left)] == [
            1,
            2,
            None,
            1,
        ]
        await left.aclose()

    counter = count()
    assert inspect.isgeneratorfunction(count) and inspect.isasyncgenfunction(stream) and not scratch.outcomes()
    assert [next(counter), list(counter.send(2)), counter.throw(KeyError())] == [1, [2], 3]
    with pytest.raises(StopIteration, match="end"):
        next(counter)
    next(count())
    asyncio.run(drive())
    recorder.flush()
    assert [outcome for _, outcome in scratch.outcomes()] == ["success", "cancelled"] * 2
    assert bodies(scratch, "tool_result", "result") == [[1, [2], 3], [1], [1, 2], [1]]


def test_a_task_cancelled_at_any_moment_leaves_no_unfinished_call(scratch, recorder):
    @recorder.tool
    async def wait(seconds):
        await asyncio.sleep(seconds)

    async def cancel_after(step):
        task = asyncio.create_task(wait(step % 2 * 60))
        await asyncio.sleep(step / 20_000)
        task.cancel()
        await asyncio.wait([task])

    for step in range(60):
        asyncio.run(cancel_after(step))
    recorder.flush()
    outcomes = [outcome for _, outcome in scratch.outcomes()]
    assert len(outcomes) == 60 and set(outcomes[1::2]) == {"cancelled"} and None not in outcomes


def test_sessions_and_labels_follow_the_task(scratch, recorder):
    tool = recorder.tool("t", labels={"fixed": 1})(asyncio.sleep)

    async def chat(number):
        with callseal.context(session=f"s{number}", labels={"n": number}):
            await tool(0, number)

    async def main():
        await asyncio.gather(*map(chat, range(20)))
        async with recorder.call("by hand", [1], session="own", id="c1") as call:
            call.fail("said no")

    asyncio.run(main())
    *calls, by_hand = scratch.entries("tool_call")
    assert len(calls) == 20
    for call in calls:
        number = call["body"]["arguments"]["result"]
        assert (call["session_id"], call["body"]["labels"]) == (f"s{number}", {"fixed": "1", "n": str(number)})
    assert (by_hand["session_id"], by_hand["call_id"], scratch.outcomes()[-1][1]) == ("own", "c1", "failure")
    with pytest.raises(TypeError, match="sesion"):
        recorder.tool(print, sesion="x")


@pytest.mark.parametrize("is_async_call", [False, True])
@pytest.mark.parametrize("is_async_approver", [False, True])
def test_approvers(scratch, open_recorder, is_async_call, is_async_approver):
    def approver(question):
        assert (question.tool, question.rule_id) == ("pay", "check") and SECRET not in str(question)
        return {"yes": callseal.Answer(True, "dana"), "no": False, "vague": "no"}[question.arguments["answer"]]

    async def async_approver(question):
        return approver(question)

    async def async_pay(answer, token):
        return "paid"

    recorder = open_recorder(approver=async_approver if is_async_approver else approver)
    tool = recorder.tool("pay")(async_pay if is_async_call else lambda answer, token: "paid")

    def pay(answer):
        return asyncio.run(tool(answer, SECRET)) if is_async_call else tool(answer, SECRET)

    assert pay("yes") == "paid"
    for answer, error in [("no", callseal.Denied), ("vague", TypeError), ("other", KeyError)]:
        with pytest.raises(error):
            pay(answer)
    assert [call["approval"] for call in scratch.entries("tool_call")] == [
        "approved",
        "refused",
        "unanswered",
        "unanswered",
    ]
    assert bodies(scratch, "tool_call", "approver")[0] == "dana"


def test_a_failure_to_record_says_whether_the_tool_ran(scratch, recorder):
    @recorder.tool
    def remove():
        shutil.rmtree(scratch.ledger)
        return "output"

    with pytest.raises(callseal.OutcomeNotRecorded) as lost:
        remove()
    assert lost.value.result == "output" and not recorder.health()["ok"]
    with pytest.raises(callseal.NotRecorded, match="init --replace"):
        remove()
