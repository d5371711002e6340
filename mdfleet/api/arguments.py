"""Checks on the arguments of operations. Python programs and HTTP clients can pass a value of any type."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from mdfleet.errors import BadInput


def require_text(name: str, value: object) -> str:
    """Return an argument as text that can be written as UTF-8."""
    if not isinstance(value, str):
        raise BadInput(f"`{name}` must be a string")
    return value.encode(errors="replace").decode()


def require_flag(name: str, value: object) -> bool:
    """Refuse anything but a bool, since text such as "no" would count as true."""
    if not isinstance(value, bool):
        raise BadInput(f"`{name}` must be true or false")
    return value


def require_path(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike) or "\0" in os.fsdecode(value):
        raise BadInput(f"`{name}` must be a path")
    return Path(os.path.expanduser(value))


def require_limit(limit: object) -> None:
    if limit is None:
        return
    if not isinstance(limit, int) or not 0 <= limit <= sys.maxsize:
        raise BadInput("`limit` must be a whole number")


def one_or_many(value: object) -> list[object]:
    """Return the items of an argument that takes one value, several values or None."""
    if value is None:
        return []
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return [value]
