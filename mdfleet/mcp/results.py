"""Turns the API's results into JSON that is small enough for a model, and says what was left out."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Sequence
from typing import Any

from mdfleet import words
from mdfleet.errors import BadInput

Json = dict[str, Any]

# Clients cut or refuse a long result. One of this size reaches the model whole.
MAX_BYTES = 32_000
_PAGE_BYTES = 20_000
# The most entries in a list and characters in a text. Each pair is tried in turn, until the result fits.
_LIMITS = ((200, 16_000), (200, 2000), (100, 600), (50, 600), (30, 600), (15, 600), (5, 400), (2, 200), (1, 120))
_ROW_LIMITS = (10, 300)
_TIMES = ("time", "since", "until", "next", "skipped_at")


@dataclasses.dataclass(frozen=True)
class Page:
    """A part of a long text or list. It fits already, and is never cut, since the next page begins where it ends."""

    content: str | list[Any]


def page_of_text(text: str, offset: int) -> Json:
    """Return the text from the character `offset` on. A negative offset counts from the end."""
    start = max(len(text) + offset, 0) if offset < 0 else offset
    content = _fitting_start(text[start : start + _PAGE_BYTES])
    return {"text": Page(content), **_position("characters", start, len(content), len(text))}


def last_page_of_text(text: str) -> Json:
    reversed_end = _fitting_start(text[-_PAGE_BYTES:][::-1])
    return page_of_text(text, len(text) - len(reversed_end))


def page_of_rows(name: str, rows: Sequence[object], offset: int, limit: int) -> Json:
    content = _fitting_start([_cut(_plain(row), _ROW_LIMITS) for row in rows[offset : offset + limit]])
    return {name: Page(content), "total": len(rows), **_position(name, offset, len(content), len(rows))}


def render(result: Json) -> str:
    """Return a result as JSON of at most `MAX_BYTES`. Each list or text that is cut ends by saying so."""
    pages = {name: value.content for name, value in result.items() if isinstance(value, Page)}
    rest = {name: _plain(value, name) for name, value in result.items() if name not in pages and value is not None}
    for limits in _LIMITS:
        text = _dumps(_cut(rest, limits) | pages)
        if len(text.encode()) <= MAX_BYTES:
            break
    return text


def _fitting_start(content: Any) -> Any:
    while len(content) > 1 and len(_dumps(content).encode()) > _PAGE_BYTES:
        content = content[: len(content) * 9 // 10]
    return content


def _position(unit: str, start: int, count: int, total: int) -> Json:
    if start > total:
        raise BadInput(f"`offset` is {start}, but there are only {total} {unit}", "Give a smaller one.")
    position: Json = {}
    notes = []
    if start:
        notes.append(f"the first {start} of {total} {unit}; a smaller `offset` shows them")
    if start + count < total:
        position["next_offset"] = start + count
        notes.append(f"the last {total - start - count} of {total} {unit}; give `next_offset` as `offset` to go on")
    if notes:
        position["left_out"] = notes
    return position


def _plain(value: object, name: str = "") -> Any:
    """Return plain data without its empty fields, and with local times in place of Unix times."""
    if name in _TIMES and isinstance(value, int | float):
        return words.local_time(value)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        return {key: _plain(field, key) for key, field in value.items() if field not in (None, "", [])}
    return value


def _cut(value: Any, limits: tuple[int, int]) -> Any:
    most_entries, most_characters = limits
    if isinstance(value, str) and len(value) > most_characters:
        return f"{value[:most_characters]}… ({len(value) - most_characters} more characters left out)"
    if isinstance(value, dict):
        return {name: _cut(field, limits) for name, field in value.items()}
    if not isinstance(value, list):
        return value
    kept = [_cut(item, limits) for item in value[:most_entries]]
    if len(value) > most_entries:
        kept.append(f"… ({len(value) - most_entries} more entries left out)")
    return kept


def _dumps(data: object) -> str:
    """A diff may hold bytes that are not UTF-8, which the protocol cannot carry."""
    return json.dumps(data, ensure_ascii=False).encode(errors="replace").decode()
