"""Conversions at the edge of the API: callers' text on the way in, and results on the way out."""

from __future__ import annotations

import dataclasses
from typing import Any, TypeVar

from mdfleet.errors import BadInput

Result = TypeVar("Result")


def require_text(name: str, value: object) -> str:
    """Return an argument as text that can be written as UTF-8."""
    if not isinstance(value, str):
        raise BadInput(f"`{name}` must be a string")
    return value.encode(errors="replace").decode()


def require_limit(limit: object) -> None:
    if limit is not None and (not isinstance(limit, int) or limit < 0):
        raise BadInput("`limit` must be a whole number")


def to_result(data: object, result_class: type[Result]) -> Result:
    """Turn nested dicts into a result class."""
    import msgspec

    return msgspec.convert(msgspec.to_builtins(data), result_class)


def to_dict(result: object) -> dict[str, Any]:
    """Do what `dataclasses.asdict` does, but quickly enough for a report with thousands of rows."""
    import msgspec

    data: dict[str, Any] = msgspec.to_builtins(result)
    return data


def json_default(value: object) -> object:
    """The `default` with which `json.dumps` writes results."""
    if dataclasses.is_dataclass(value):
        return vars(value)
    return str(value)
