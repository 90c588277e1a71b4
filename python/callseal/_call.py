"""One call, from before its tool runs to after."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from types import TracebackType
from typing import TYPE_CHECKING, Any

from . import _native, _tracing
from ._asking import Asking, is_from_langgraph
from ._types import Approver, Denied, Details, Error, OutcomeNotRecorded, Question, Receipt
from ._values import loads, name_of
from ._waiting import settled

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from ._recorder import Recorder

_around: ContextVar[Details | None] = ContextVar("callseal", default=None)
_UNSET: Any = object()


def _within_context(details: Details) -> Details:
    around = _around.get()
    if not around:
        return details
    merged: Any = {**around, **{name: value for name, value in details.items() if value is not None}}
    merged["labels"] = {**(around.get("labels") or {}), **(details.get("labels") or {})}
    return merged  # type: ignore[no-any-return]


@contextlib.contextmanager
def context(**details: Unpack[Details]) -> Iterator[None]:
    """Gives a session, labels and the like to every call made inside, also from tasks started there."""
    _native.Call("", None, **details)
    token = _around.set(_within_context(details))
    try:
        yield
    finally:
        _around.reset(token)


class Call:
    """Use it with `with` or `async with`. The block runs only once the call is durable.

    Set `result` inside the block. Leaving it records the outcome.
    """

    def __init__(
        self, recorder: Recorder, tool: str, arguments: object, details: Details, approver: Approver | None
    ) -> None:
        self._recorder, self._tool, self._arguments, self._details = recorder, tool, arguments, details
        self._asking = approver and Asking(approver, tool)
        self._outcome: tuple[str, str | None, str | None] = ("success", None, None)
        # The result as JSON text, where it was built piece by piece.
        self._written: str | None = None
        # Set by the decorator when a function turns out to hand back a generator.
        self._goes_on = False
        self.result: Any = _UNSET

    @property
    def receipt(self) -> Receipt:
        """The entry that records the call, once its block has been entered."""
        return Receipt(*self._open.receipt())

    def question(self) -> Question | None:
        """What an approver would be asked about this call, if anything. Nothing is recorded."""
        asked = self._recorder._opened().question(self._described(), self._recorder._policy)
        return asked and Question(self._tool, loads(asked[2]), *asked[:2])

    def fail(self, error: object, error_type: str = "tool_error") -> None:
        """Records a failure, for a tool that reports one without raising."""
        self._outcome = ("failure", error_type, name_of(error))

    def __enter__(self) -> Self:
        if self._is_entered():
            return self
        recorder, asking = self._recorder, self._asking
        try:
            self._open = recorder._opened().begin(self._described(), recorder._policy, asking.now if asking else None)
        except Denied as denial:
            raise self._denied(denial)
        return self._started()

    async def __aenter__(self) -> Self:
        if self._is_entered():
            return self
        recorder, asking = self._recorder, self._asking
        try:
            begun = recorder._opened().begin_later(
                self._described(), recorder._policy, asking.later if asking else None
            )
            self._open = await settled(begun)
        except Denied as denial:
            raise self._denied(denial)
        finally:
            if asking and asking.task:
                asking.task.cancel()
        return self._started()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            self._open.finish(self._ended(error))
        except Error as cause:
            self._lost(cause, error)

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        finishing = self._open.finish_later(self._ended(error))
        try:
            # A coroutine that is being closed may not wait. The entry is written all the same.
            if finishing and kind is not GeneratorExit:
                await settled(finishing)
        except Error as cause:
            self._lost(cause, error)

    def _is_entered(self) -> bool:
        if hasattr(self, "_open") and not self._goes_on:
            raise Error("a call runs once; make a new one with `recorder.call`")
        return self._goes_on

    def _described(self) -> _native.Call:
        details, self._span = _within_context(self._details), _tracing.current_span()
        if self._span and not details.get("parent"):
            details = {**details, "parent": _tracing.traceparent(self._span)}
        return _native.Call(self._tool, self._arguments, **details)

    def _started(self) -> Self:
        if self._span:
            _tracing.link(self._span, self._tool, self.receipt)
        return self

    def _denied(self, denial: Denied) -> BaseException:
        if self._span:
            _tracing.link(self._span, self._tool, denial.receipt)
        return (self._asking and self._asking.error) or denial

    def _ended(self, error: BaseException | None) -> tuple[str, str | None, str | None, str | None]:
        outcome = self._outcome if error is None else _outcome_of(error)
        return *outcome, self._written or (None if self.result is _UNSET else _native.to_json(self.result))

    def _lost(self, cause: Error, error: BaseException | None) -> None:
        # A cancellation or an exit goes on its way, and leaves an unfinished call.
        if error is None or isinstance(error, Exception):
            lost = OutcomeNotRecorded(f"the tool ran, but its outcome could not be recorded: {cause}")
            lost.result = None if self.result is _UNSET else self.result
            raise lost from error


def _outcome_of(error: BaseException) -> tuple[str, str | None, str | None]:
    name = type(error).__name__
    if isinstance(error, asyncio.CancelledError | GeneratorExit | KeyboardInterrupt):
        return "cancelled", None, None
    # LangGraph steers by exceptions: one hands over to the parent graph, and the others pause the run.
    if is_from_langgraph(error, "ParentCommand") or (isinstance(error, SystemExit) and not error.code):
        return "success", None, None
    if is_from_langgraph(error, "GraphBubbleUp"):
        return "cancelled", "interrupt", None
    if isinstance(error, TimeoutError | asyncio.TimeoutError):
        return "timeout", name, None
    return "failure", name, name_of(error)
