"""Task and lane keys whose names people also use for their own notes, as in `effort: 2 days` or `reviewer: Ada`.

They are kept out of the schema, which refuses near misses such as `reviewed`, and values that it does not understand.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from mdfleet.errors import BadInput
from mdfleet.model import values
from mdfleet.model.frontmatter import KeyEntry, normalize_key
from mdfleet.model.raw_value import RawValue

EFFORT_CHOICES = ("minimal", "low", "medium", "high", "xhigh", "max")
NOBODY = "none"  # As a `reviewer` or in `escalate`, this overrides the lane's and the queue's choice.


def read_boolean(raw: RawValue) -> bool:
    return values.parse_choice(raw.word(), ("true", "false", "yes", "no")) in ("true", "yes")


def _read_names(raw: RawValue) -> str:
    """Several names are kept, so that `reviewer: [codex, claude]` is refused later and not passed over."""
    try:
        return raw.word()
    except BadInput:
        return ", ".join(raw.items())


# Whether a name is an agent's is known only from the settings; see `config/resolved.py`.
READERS: Mapping[str, Callable[[RawValue], Any]] = {
    "reviewer": _read_names,
    "escalate": lambda raw: tuple(raw.items()),
    "effort": lambda raw: values.parse_choice(raw.word(), EFFORT_CHOICES),
    "prove": read_boolean,
}


def read(entries: Iterable[KeyEntry]) -> dict[str, Any]:
    """Return the values that are understood. Any other is the user's own."""
    found = {}
    for entry in entries:
        name = normalize_key(entry.key)
        if name not in READERS or entry.value.empty:
            continue
        try:
            found[name] = READERS[name](entry.value)
        except BadInput:
            continue
    return found
