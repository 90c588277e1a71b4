"""Carries one question to an approver, plain or async, and its answer back."""

import asyncio
import inspect
import sys
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor

from . import _native
from ._types import Answer, Approver, Question
from ._values import loads


def is_from_langgraph(error: BaseException, name: str) -> bool:
    return isinstance(error, getattr(sys.modules.get("langgraph.errors"), name, ()))


async def _awaited(answer: Awaitable[bool | Answer]) -> bool | Answer:
    return await answer


class Asking:
    def __init__(self, approver: Approver, tool: str) -> None:
        self.approver, self.tool = approver, tool
        # What the approver raised. The caller gets it once the denial is recorded.
        self.error: BaseException | None = None
        self.task: asyncio.Task[None] | None = None

    def now(self, rule_id: str, reason: str, arguments: str, reply: _native.Reply) -> None:
        try:
            answer = self.approver(Question(self.tool, loads(arguments), rule_id, reason))
            if inspect.isawaitable(answer):
                # This thread may already be inside a loop.
                with ThreadPoolExecutor(1) as thread:
                    answer = thread.submit(asyncio.run, _awaited(answer)).result()
            self._send(answer, reply)
        except BaseException as error:  # noqa: BLE001 - raised again by the call
            self._fail(error, reply)

    def later(self, rule_id: str, reason: str, arguments: str, reply: _native.Reply) -> None:
        async def ask() -> None:
            try:
                question = Question(self.tool, loads(arguments), rule_id, reason)
                is_async = inspect.iscoroutinefunction(self.approver)
                answer = self.approver(question) if is_async else await asyncio.to_thread(self.approver, question)
                self._send(await answer if inspect.isawaitable(answer) else answer, reply)
            except BaseException as error:  # noqa: BLE001 - raised again by the call
                self._fail(error, reply)

        self.task = asyncio.create_task(ask())

    def _send(self, answer: object, reply: _native.Reply) -> None:
        approved, by = (answer.approved, answer.by) if isinstance(answer, Answer) else (answer, Answer.by)
        # Not by truth: "no" would count as yes.
        if not isinstance(approved, bool):
            raise TypeError(f"an approver must answer True, False or callseal.Answer, not {type(approved).__name__}")
        reply.send("approved" if approved else "refused", by)

    def _fail(self, error: BaseException, reply: _native.Reply) -> None:
        self.error = error
        reply.send("deferred" if is_from_langgraph(error, "GraphInterrupt") else "unanswered", "")
