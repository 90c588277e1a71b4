"""A flight recorder for AI agents: it rules on each tool call, and records it durably before it runs.

recorder = callseal.Recorder("ledger")

@recorder.tool
def refund(order: int, amount: float) -> str: ...
"""

from ._call import Call, context
from ._ledger import Ledger, verify
from ._recorder import Policy, Recorder
from ._types import (
    Answer,
    Approver,
    Denied,
    Details,
    Error,
    KeyProvider,
    NotRecorded,
    OutcomeNotRecorded,
    Question,
    Receipt,
    Report,
)

__all__ = [
    "Answer",
    "Approver",
    "Call",
    "Denied",
    "Details",
    "Error",
    "KeyProvider",
    "Ledger",
    "NotRecorded",
    "OutcomeNotRecorded",
    "Policy",
    "Question",
    "Receipt",
    "Recorder",
    "Report",
    "context",
    "verify",
]
