"""The package's exceptions and plain values."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal, NamedTuple, Protocol, TypedDict

Path = str | PathLike[str]


class Receipt(NamedTuple):
    """Names a durable entry. `callseal show SEQ` prints it."""

    ledger_id: str
    entry_id: str
    seq: int
    hash: str
    trace_id: str
    span_id: str


class Error(Exception):
    """callseal could not do its part. The message gives the next step."""


class Denied(Error):
    """The policy stopped the call, and that is recorded. The text suits a model."""

    def __init__(self, rule_id: str, reason: str, receipt: Sequence[Any]) -> None:
        super().__init__(rule_id, reason, receipt)
        self.rule_id, self.reason, self.receipt = rule_id, reason, Receipt(*receipt)

    def __str__(self) -> str:
        return f"denied by rule `{self.rule_id}`: {self.reason}"


class NotRecorded(Error):
    """The tool did not run, because its call could not be recorded."""


class OutcomeNotRecorded(Error):
    """The tool ran, and its outcome could not be recorded. Do not retry blindly.

    `result` is what it returned. If it raised, that exception is this one's `__cause__`.
    """

    result: Any = None


@dataclass(frozen=True)
class Question:
    """A call that an `ask` rule holds back. Its arguments are redacted, to show to a person."""

    tool: str
    arguments: Any
    rule_id: str
    reason: str


@dataclass(frozen=True)
class Answer:
    """An approver's answer, with who gave it."""

    approved: bool
    by: str = "approver"


Approver = Callable[[Question], bool | Answer | Awaitable[bool | Answer]]


class KeyProvider(Protocol):
    """A key that something of your own guards, such as a key service."""

    kind: str

    def hmac(self, message: bytes, /) -> bytes:
        """HMAC-SHA256 of `message`. It is asked once for each ledger and process."""


Key = Literal["tpm", "gpg", "software"] | bytes | KeyProvider


class Details(TypedDict, total=False):
    """What a call can carry besides its arguments."""

    id: str | None
    session: str | None
    agent: str | None
    end_user: str | None
    version: str | None
    labels: Mapping[str, object] | None
    phase: Literal["collection", "examination", "analysis", "reporting"] | None
    cwd: Path | None
    parent: str | None


class Claim(TypedDict):
    verdict: Literal["proved", "conditional", "unprovable", "refuted"]
    range: list[int] | None
    rests_on: str
    raise_by: str | None


class Report(TypedDict):
    """The main members of what `callseal verify --json` prints."""

    ok: bool
    status: Literal["intact", "damaged", "nonconforming", "unmet", "unchecked"]
    format: str
    entries: int
    calls: int
    denied_calls: int
    unfinished_calls: int
    partial_bodies: int
    erased_bodies: int
    withheld_bodies: int
    head: dict[str, Any] | None
    case: dict[str, Any] | None
    closed_at: int | None
    anchors: list[dict[str, Any]]
    anchored_through: int
    findings: list[dict[str, Any]]
    claims: dict[str, Claim]
