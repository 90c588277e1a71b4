"""The recorder: a ledger that is open for writing."""

from __future__ import annotations

import json
import os
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

from . import _native
from ._call import Call
from ._decorator import arguments_by_name, wrapped
from ._ledger import Ledger, Several, absolute, duration, several
from ._types import Approver, Details, Key, Path

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

Function = TypeVar("Function", bound=Callable[..., Any])
FLUSH_AT_EXIT = timedelta(seconds=5)


@dataclass(frozen=True)
class Policy:
    """A policy given as TOML text."""

    text: str


class Recorder(Ledger):
    """Records tool calls in the ledger at `path`, and starts one if there is none.

    Threads, tasks and processes may share it, by `fork` or by pickling.
    """

    def __init__(
        self,
        path: Path | None = None,
        *,
        policy: Path | Policy | None = None,
        approver: Approver | None = None,
        case: str | None = None,
        examiner: str | None = None,
        mode: Literal["cloud", "airgap", "dual"] | None = None,
        home: Path | None = None,
        key: Key | None = None,
        key_file: Path | None = None,
        anchors: Several = (),
        anchor_every: float | timedelta | None = None,
        redact_names: str | Iterable[str] = (),
        redact_patterns: str | Iterable[str] = (),
    ) -> None:
        super().__init__(path, home=home, key=key, key_file=key_file, anchors=anchors)
        self.approver = approver
        if isinstance(policy, Policy):
            self._policy_of: tuple[Path | None, str | None] = (None, policy.text)
        else:
            named = self._home.default_policy() if policy is None else policy
            # A preset's name is no file.
            self._policy_of = (absolute(named) if named and any(mark in str(named) for mark in "./") else named, None)
        self._policy = _native.Policy(*self._policy_of)
        self._opening: dict[str, Any] = {
            "case": case or os.environ.get("CALLSEAL_CASE") or None,
            "examiner": examiner,
            "mode": mode,
            "anchor_every": None if anchor_every is None else duration(anchor_every),
            "redact_names": several(redact_names),
            "redact_patterns": several(redact_patterns),
        }
        self._open()

    def _open(self) -> None:
        self._recorder = _native.Recorder(self._home, self.path, **self._opening)
        self._process = os.getpid()
        weakref.finalize(self, self._recorder.flush, FLUSH_AT_EXIT)

    def _opened(self) -> _native.Recorder:
        # After a fork the parent's threads are gone, and its locks may be held for good.
        if self._process != os.getpid():
            self._home = _native.Home(*self._home_of)
            self._open()
        return self._recorder

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("path", "approver", "_home_of", "_policy_of", "_opening")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._home, self._policy = _native.Home(*self._home_of), _native.Policy(*self._policy_of)
        self._open()

    @overload
    def tool(
        self,
        function: Function,
        /,
        *,
        name: str | None = None,
        skip: str | Iterable[str] = (),
        **details: Unpack[Details],
    ) -> Function: ...
    @overload
    def tool(
        self,
        function: str | None = None,
        /,
        *,
        name: str | None = None,
        skip: str | Iterable[str] = (),
        **details: Unpack[Details],
    ) -> Callable[[Function], Function]: ...
    def tool(
        self,
        function: Any = None,
        /,
        *,
        name: str | None = None,
        skip: str | Iterable[str] = (),
        **details: Unpack[Details],
    ) -> Any:
        """Decorates a function so that each call is ruled on and recorded. Parameters in `skip` are neither."""
        if function is None or isinstance(function, str):
            return lambda decorated: self.tool(decorated, name=function or name, skip=skip, **details)
        if isinstance(function, staticmethod | classmethod):
            return type(function)(self.tool(function.__func__, name=name, skip=skip, **details))
        if not callable(function) or hasattr(function, "invoke"):
            raise TypeError(
                f"a {type(function).__name__} is no function: put this decorator below the framework's, or use an adapter"
            )
        _native.Call("", None, **details)
        tool = name or getattr(getattr(function, "func", function), "__name__", type(function).__name__)
        by_name = arguments_by_name(function, several(skip))
        return wrapped(function, lambda args, kwargs: Call(self, tool, by_name(args, kwargs), details, self.approver))

    def call(
        self, tool: str, arguments: object = None, *, approver: Approver | None = None, **details: Unpack[Details]
    ) -> Call:
        """A context manager, plain or async, around code that is not one function."""
        return Call(self, tool, {} if arguments is None else arguments, details, approver or self.approver)

    @property
    def case(self) -> dict[str, Any]:
        """The ledger's id, and its case's id, examiner and mode."""
        return dict(json.loads(self._opened().case()))

    def end_session(self, session: str) -> None:
        """Records that a session has ended, which lets an export close it."""
        self._opened().end_session(session)

    def note(self, text: str, *, item: str | None = None) -> int:
        """Adds an examiner's note, and returns its `seq`."""
        return self._opened().note(text, None, item)

    def custody(self, giver: str, taker: str, purpose: str, *, item: str | None = None, text: str | None = None) -> int:
        """Records a transfer of custody, and returns its `seq`."""
        return self._opened().note(text, (giver, taker, purpose), item)

    def add_evidence(
        self, path: Path, *, id: str | None = None, source: str | None = None, sha256: str | None = None
    ) -> dict[str, Any]:
        """Hashes a file or folder and registers it. `sha256` is the acquisition hash, which must match."""
        return dict(json.loads(self._opened().add_evidence(path, id, source, sha256)))

    def check_evidence(self) -> list[dict[str, Any]]:
        """Hashes every item again, and records what was found."""
        return list(json.loads(self._opened().check_evidence()))

    def close_case(self) -> dict[str, Any]:
        """Ends the case for good, and anchors its last checkpoint."""
        self._opened().close_case()
        return self.anchor()

    def rotate_key(self, provider: Literal["tpm", "gpg", "software"] | None = None) -> int:
        """Hands the ledger to a new key, and returns the entry's `seq`."""
        return self._opened().rotate_key(provider)

    def health(self) -> dict[str, Any]:
        """Whether a call would be recorded now (`ok`), and if not, the `problem`."""
        return dict(json.loads(self._opened().health()))

    def flush(self, timeout: float | timedelta = FLUSH_AT_EXIT) -> bool:
        """Waits for queued entries, and up to `timeout` for spans and a last anchor. It also happens at exit."""
        return self._opened().flush(duration(timeout))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.flush()
