"""Links a call and the current OpenTelemetry span, if the program has loaded that library."""

import sys
from typing import Any

from ._types import Receipt


def current_span() -> Any:
    trace = sys.modules.get("opentelemetry.trace")
    span = trace and trace.get_current_span()
    return span if span is not None and span.get_span_context().is_valid else None


def traceparent(span: Any) -> str:
    ids = span.get_span_context()
    return f"00-{ids.trace_id:032x}-{ids.span_id:016x}-{ids.trace_flags:02x}"


def link(span: Any, tool: str, receipt: Receipt) -> None:
    """An event for each call, and attributes for the newest, as some dashboards show no events."""
    if span.is_recording():
        entry = {
            "ledger_id": receipt.ledger_id,
            "entry_id": receipt.entry_id,
            "seq": receipt.seq,
            "entry_hash": receipt.hash,
        }
        attributes = {f"callseal.{name}": value for name, value in entry.items()}
        span.add_event("callseal.tool_call", attributes | {"gen_ai.tool.name": tool})
        span.set_attributes(
            attributes | {f"langfuse.observation.metadata.callseal_{name}": value for name, value in entry.items()}
        )
