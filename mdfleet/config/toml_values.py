"""Reading the values and tables of a settings file, with errors that say where and how to mend them."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Container, Mapping
from typing import Any

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.model import values

Readers = Mapping[str, Callable[[object], Any]]


def as_text(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise BadInput("must be one value", 'Write it in quotes, like "this".')
    return str(value).strip()


def as_optional(value: object) -> str | None:
    if isinstance(value, float):  # 1.10 has become 1.1
        raise BadInput("must be text", "Write it in quotes.")
    return values.plain(as_text(value)) or None


def as_switch(value: object) -> bool:
    if isinstance(value, bool):
        return value
    return values.choice(as_text(value), ("true", "false", "yes", "no", "on", "off")) in ("true", "yes", "on")


def as_list(value: object) -> tuple[str, ...]:
    return tuple(map(as_text, value)) if isinstance(value, list) else tuple(values.Raw(as_text(value), []).items())


def as_argv(value: object) -> tuple[str, ...]:
    if isinstance(value, list):
        return tuple(item if isinstance(item, str) else as_text(item) for item in value)
    try:
        return tuple(shlex.split(as_text(value)))
    except ValueError as error:
        raise BadInput(str(error).lower(), 'Write a list, like ["program", "argument"].') from None


def as_table(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise BadInput("must be a table", 'Write it like { NAME = "value" }, or under a [heading].')
    return value


def as_env(value: object) -> dict[str, str]:
    return {name: as_text(item) for name, item in as_table(value).items()}


def read_table(table: object, readers: Readers, prefix: str, text: str, top: Container[str] = ()) -> dict[str, Any]:
    """`text` is the whole file, for line numbers. `top` are the keys that belong above every table."""
    if not isinstance(table, dict):
        raise BadInput(f"{prefix[:-1]} must be a table", f"Put its keys under [{prefix[:-1]}].")
    read = {}
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        places = list(re.finditer(rf"(?m)^[ \t]*{re.escape(key)}[ \t]*=", text))
        line = text.count("\n", 0, places[0].start()) + 1 if len(places) == 1 else None
        if name not in readers:
            misplaced = prefix and name in top
            fix = "Move it above the first [table]." if misplaced else words.suggest(name, readers)
            raise BadInput(f"unknown setting {prefix}{key}", fix).at(line)
        if name in read:
            raise BadInput(f"{prefix}{name} is given twice", "Keep one of them.").at(line)
        try:
            read[name] = readers[name](value)
        except BadInput as error:
            raise error.at(line, prefix + key) from None
    return read
