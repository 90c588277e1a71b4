"""Values that are not JSON, in the form that shows rules and redaction the most. Nothing here raises."""

import dataclasses
import datetime
import enum
import inspect
import json
import numbers
import os
import re
from collections import UserString
from collections.abc import Iterator, Mapping, Sequence, ValuesView
from collections.abc import Set as AbstractSet
from decimal import Decimal
from typing import Any

LARGE_BINARY = 1 << 20
CONTROLS = bytes(byte for byte in range(32) if byte not in b"\t\n")


# What frameworks inject: the user's objects and the conversation, and no argument of the call.
INJECTED = re.compile(r"(agents|langchain\w*|langgraph|mcp|pydantic_ai)\..*(Context|ContextWrapper|Runtime)")


def simplify(value: object) -> tuple[str, object]:
    """One step towards JSON: the digits of a `number`, a simpler `value`, or the attributes of an unknown `object`."""
    try:
        return _simplify(value)
    except Exception:  # noqa: BLE001 - it ran the value's own code
        return "value", type_of(value)


def _simplify(value: Any) -> tuple[str, object]:
    if isinstance(value, enum.Enum):
        return "value", value.value
    if isinstance(value, int | float | Decimal):
        exact = Decimal(value)
        return "number" if exact.is_finite() else "value", str(exact)
    if isinstance(value, bytes | bytearray | memoryview):
        return "value", _text_of(bytes(value))
    if isinstance(value, os.PathLike):
        return "value", os.fspath(value)
    if isinstance(value, datetime.date | datetime.time):
        return "value", value.isoformat()
    if isinstance(value, UserString):
        return "value", value.data
    if (
        isinstance(value, range | Iterator)
        or inspect.isroutine(value)
        or inspect.isclass(value)
        or inspect.ismodule(value)
    ):
        return "value", repr(value) if isinstance(value, range) else type_of(value)
    if INJECTED.fullmatch(f"{type(value).__module__}.{type(value).__name__}"):
        return "value", type_of(value)
    if isinstance(value, Mapping):
        return "value", dict(value.items())
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return "value", dict(zip(value._fields, value, strict=True))
    if isinstance(value, Sequence | AbstractSet | ValuesView):
        return "value", list(value)
    if dataclasses.is_dataclass(value):
        return "value", {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    if hasattr(type(value), "__pydantic_fields__"):
        # Not `model_dump`: its exclusions and serializers could hide a field from the rules.
        return "value", value.root if type(value).__pydantic_root_model__ else dict(
            vars(value), **(value.model_extra or {})
        )
    if hasattr(type(value), "tolist"):
        return "value", value.tolist() if getattr(value, "size", 0) < LARGE_BINARY else type_of(value)
    if isinstance(value, numbers.Real):
        return "value", float(value)
    return _attributes_of(value)


def _attributes_of(value: object) -> tuple[str, object]:
    has_text = type(value).__str__ is not object.__str__
    slots = (
        name for base in type(value).__mro__ for name, slot in vars(base).items() if inspect.ismemberdescriptor(slot)
    )
    names = [name for name in (*getattr(value, "__dict__", ()), *slots) if not name.startswith("_")]
    # The standard library's own types, such as UUID, say all in their text.
    if has_text and (not names or type(value).__module__ in ("uuid", "datetime", "builtins")):
        return "value", str(value)
    # A property is read from the attribute behind it, since running one could do anything.
    behind = {
        name[1:]: each
        for name, each in getattr(value, "__dict__", {}).items()
        if name.startswith("_") and isinstance(getattr(type(value), name[1:], None), property)
    }
    attributes = behind | {name: getattr(value, name, None) for name in names}
    return ("object", attributes) if attributes else ("value", type_of(value))


def _text_of(data: bytes) -> str:
    """Text, and not base64, which would hide a command from the rules and a secret from redaction."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        if len(data) <= LARGE_BINARY:
            return data.decode(errors="surrogateescape")
        return f"{data.translate(None, CONTROLS).decode(errors='ignore')}\n# <the text in {len(data)} bytes>"


def type_of(value: object) -> str:
    return f"<{type(value).__qualname__}>"


def name_of(value: object) -> str:
    try:
        return (
            os.fsdecode(value)
            if isinstance(value, bytes)
            else str(value.value if isinstance(value, enum.Enum) else value)
        )
    except Exception:  # noqa: BLE001 - it ran the value's own code
        return type_of(value)


def escaped(text: str) -> str:
    return json.dumps(text)


def loads(text: str) -> Any:
    """By way of `Decimal`, which has no limit on digits."""
    return json.loads(text, parse_int=lambda digits: int(Decimal(digits)))
