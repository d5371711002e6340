"""Reading the tables and values of a settings file, with errors that give the line, the cause and the fix."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Container, Mapping
from typing import Any, NamedTuple

import msgspec

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.model import times, values
from mdfleet.model.document import visible_text
from mdfleet.model.raw_value import RawValue

Readers = Mapping[str, Callable[[object], Any]]

# `$NAME` or `${NAME}` in a value stands for an environment variable, and `$$` for a dollar sign.
VARIABLE = re.compile(r"\$(?:\$|([A-Za-z_]\w*)|\{(\w+)\})")


class TableReader(NamedTuple):
    """Reads the tables of one file. `source` is the file's text, in which errors find their line."""

    source: str = ""
    top_level_keys: Container[str] = ()

    def read(self, table: object, readers: Readers, path: str = "") -> dict[str, Any]:
        """Read each key with its reader. `path` is the table's dotted name, or empty for the top level."""
        entries = convert(table, dict[str, Any], f"{path} must be a table", f"Put its keys under [{path}].")
        prefix = f"{path}." if path else ""
        result = {}
        for key, value in entries.items():
            name = normalize_name(key)
            if name not in readers:
                fix = words.suggest(name, readers)
                if name in self.top_level_keys:
                    fix = "Move it above the first [table]."
                raise BadInput(f"unknown setting {prefix}{key}", fix).at(self._line_of(key))
            if name in result:
                raise BadInput(f"{prefix}{name} is given twice", "Keep one of them.").at(self._line_of(key))
            try:
                result[name] = readers[name](value)
            except BadInput as error:
                raise error.at(self._line_of(key), prefix + key) from None
        return result

    def _line_of(self, key: str) -> int | None:
        """tomllib keeps no positions, so the line is known only for a key that is set once in the file."""
        assignments = list(re.finditer(rf"(?m)^[ \t]*{re.escape(key)}[ \t]*=", self.source))
        if len(assignments) != 1:
            return None
        return self.source.count("\n", 0, assignments[0].start()) + 1


def normalize_name(key: str) -> str:
    """`Max-Concurrent` and `max_concurrent` are the same key."""
    return key.lower().replace("-", "_")


def convert(value: object, expected: Any, cause: str, fix: str) -> Any:
    """Return `value` as the type `expected`, or raise BadInput if msgspec finds that it does not fit."""
    try:
        return msgspec.convert(value, expected)
    except msgspec.ValidationError:
        raise BadInput(cause, fix) from None


def as_text(value: object) -> str:
    return str(convert(value, str | int | float, "must be one value", 'Write it in quotes, like "this".')).strip()


def as_table(value: object) -> dict[str, Any]:
    fix = 'Write it like { NAME = "value" }, or under a [heading].'
    return dict(convert(value, dict[str, Any], "must be a table", fix))


def as_optional_text(value: object) -> str | None:
    """Read text, where an empty string means that the key is not set."""
    if isinstance(value, float):  # TOML has already turned a branch named 1.10 into 1.1.
        raise BadInput("must be text", "Write it in quotes.")
    return visible_text(as_text(value)) or None


def as_boolean(value: object) -> bool:
    if isinstance(value, bool):
        return value
    return values.parse_choice(as_text(value), ("true", "false", "yes", "no", "on", "off")) in ("true", "yes", "on")


def as_list(value: object) -> tuple[str, ...]:
    """Read a list, or text with commas."""
    if isinstance(value, list):
        return tuple(map(as_text, value))
    return tuple(RawValue(as_text(value), []).items())


def as_argv(value: object) -> tuple[str, ...]:
    """Read a list of arguments, or a command line that is split as a shell would split it."""
    if isinstance(value, list):
        return tuple(item if isinstance(item, str) else as_text(item) for item in value)
    try:
        return tuple(shlex.split(as_text(value)))
    except ValueError as error:
        raise BadInput(str(error).lower(), 'Write a list, like ["program", "argument"].') from None


def as_env(value: object) -> dict[str, str]:
    return {name: as_text(item) for name, item in as_table(value).items()}


def as_count(value: object) -> int:
    return values.parse_count(as_text(value), minimum=0)


def as_size(value: object) -> int:
    return values.parse_size(as_text(value))


def as_duration(value: object) -> float:
    return times.parse_duration(as_text(value))


def as_time_limit(value: object) -> float:
    return times.parse_time_limit(as_text(value))


def as_fraction(value: object) -> float:
    """Read a percentage, so that "10%" gives 0.1."""
    match = re.fullmatch(r"(\d{1,2}(?:\.\d+)?)\s*%|0", as_text(value))
    if not match:
        raise BadInput(f"{value} is not a percentage under 100", 'Write it like "10%".')
    return float(match[1] or 0) / 100


def one_of(*choices: str) -> Callable[[object], str]:
    """Return a reader that accepts only these words."""
    return lambda value: values.parse_choice(as_text(value), choices)
