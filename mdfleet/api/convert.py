"""Converts between the result classes and the plain data that JSON holds."""

from __future__ import annotations

import dataclasses
from typing import Any, TypeVar

import msgspec

Result = TypeVar("Result")


def to_result(data: object, result_class: type[Result]) -> Result:
    """Turn nested dicts into a result class."""
    return msgspec.convert(msgspec.to_builtins(data), result_class)


def to_dict(result: object) -> dict[str, Any]:
    """Do what `dataclasses.asdict` does, but quickly enough for a report with thousands of rows."""
    data: dict[str, Any] = msgspec.to_builtins(result)
    return data


def json_default(value: object) -> object:
    """The `default` with which `json.dumps` writes results."""
    if dataclasses.is_dataclass(value):
        return vars(value)
    return str(value)
