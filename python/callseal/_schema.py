"""Frameworks fill in defaults and read "yes" as true before a tool runs. The rules must see the same."""

from typing import Any

import pydantic

_as_flag = pydantic.TypeAdapter(bool).validate_python


def as_received(value: Any, schema: Any, root: Any = None) -> Any:
    """The model's `value`, with the defaults and the truth values that the tool's JSON `schema` implies."""
    if not isinstance(schema, dict):
        return value
    root = root or schema
    if "$ref" in schema:
        return as_received(value, root.get("$defs", {}).get(schema["$ref"].rpartition("/")[2]), root)
    choices = [choice for choice in schema.get("anyOf", ()) if choice != {"type": "null"}]
    if len(choices) == 1:
        return as_received(value, choices[0], root)
    if isinstance(value, dict):
        members = {name: member for name, member in schema.get("properties", {}).items() if isinstance(member, dict)}
        defaults = {
            name: member["default"] for name, member in members.items() if "default" in member and name not in value
        }
        return {name: as_received(each, members.get(name), root) for name, each in value.items()} | defaults
    if isinstance(value, list):
        return [as_received(each, schema.get("items"), root) for each in value]
    try:
        return _as_flag(value) if schema.get("type") == "boolean" else value
    except pydantic.ValidationError:
        return value
