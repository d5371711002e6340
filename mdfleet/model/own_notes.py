"""Tells an experiment's settings from the user's own notes under the same names, as in `measurements: see wiki`."""

from __future__ import annotations

import re
from collections.abc import Iterable

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.model import markdown
from mdfleet.model.frontmatter import KeyEntry, Schema
from mdfleet.model.syntax import strip_comment

_NUMBER = r"^[-+]?(?:[\d.,_]+ ?(?:%|k|e-?\d+)?|nan)$"
_BOUND = r"[<>=≤≥]|: *-?\.?\d"
_VARIABLE = r"[a-z\d]_[a-z]"
# For each key that people also use for notes, a value that matches its pattern was meant as a setting.
MEANT_AS_SETTING = {
    "measurements": _NUMBER,
    "confidence": _NUMBER,
    "track": rf"{_BOUND}|{_VARIABLE}",
    "limits": rf"{_BOUND}|{_VARIABLE}",
    "prefer": rf"^\W*(?:faster|simpler)(?:\W*$|,)|{_VARIABLE}",
    "artifacts": r"\*|\.\./",
}


def set_aside(entries: Iterable[KeyEntry], schema: Schema) -> tuple[list[KeyEntry], tuple[str, ...]]:
    """Return the entries that are no notes, and a warning for each that is one."""
    settings = []
    warnings = []
    for entry in entries:
        name = schema.name(entry.key) or schema.suggest_name(entry.key) or ""
        advice = ""
        if name in MEANT_AS_SETTING and not re.search(MEANT_AS_SETTING[name], _typed(entry), re.I):
            advice = _how_to_mend(entry, name, schema)
        if advice:
            note = markdown.inline(words.one_line(f"{entry.key}: {_typed(entry)}", 80))
            warnings.append(f"{note} is taken for your own note, and has no effect. {advice}")
        else:
            settings.append(entry)
    return settings, tuple(warnings)


def _typed(entry: KeyEntry) -> str:
    lines = [entry.value.first, *entry.value.rest]
    return " ".join(map(strip_comment, lines)).strip("\"' ")


def _how_to_mend(entry: KeyEntry, name: str, schema: Schema) -> str:
    """The result is empty if the entry is a valid setting."""
    if not schema.name(entry.key):
        return f"Did you mean `{name}`?"
    try:
        schema.read_entries([entry])
    except BadInput as error:
        return f"If it is a setting: {error.fix}"
    return ""
