"""Template filters that fit mdfleet's own sentences to a page: a time is the viewer's, and advice names a button."""

from __future__ import annotations

import contextlib
import re
import shlex
import time
from datetime import UTC, datetime
from typing import Any

from markupsafe import Markup

from mdfleet import words
from mdfleet.store import spend

_CODE = re.compile(r"`([^`]+)`")
# A time as `words.local_time` writes it, after a word that mdfleet puts there.
_TIME = re.compile(r"\b(?:after|at|before|by|since|until) (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)(?![\w.:+-]\w)")
_BUTTON_COMMAND = re.compile(r"(?P<run>\b[Rr]un )?`mdfleet (?P<name>resume|retry|dismiss|release)\b(?P<rest>[^`]*)`")
_PHRASES = {
    "`mdfleet task ID log` shows": "A task's Log tab shows",
    "`mdfleet tasks` shows": "The Tasks page shows",
    "In todo/: ": "Up next: ",
    "In doing/: ": "Started: ",
    "In blocked/: ": "Blocked: ",
}
_AMOUNT = re.compile(r"(\$[\d,.]+)")


def moment(timestamp: float) -> Markup:
    """A time in the server's zone, which it names. times.js rewrites it in the viewer's."""
    exact = datetime.fromtimestamp(min(max(timestamp, 0), words.MAX_TIMESTAMP), UTC)
    html = Markup('<time datetime="{}">{}</time>')
    return html.format(exact.isoformat(timespec="seconds"), exact.astimezone().strftime("%Y-%m-%d %H:%M %Z"))


def code_spans(text: str) -> Markup:
    """Render plain text, in which the parts between backticks are code."""
    html = Markup()
    for index, piece in enumerate(_CODE.split(text)):
        if index % 2:
            html += Markup("<code>{}</code>").format(piece)
        else:
            html += piece
    return html


def advice(text: str) -> Markup:
    """Render a sentence that mdfleet wrote for a terminal. An agent's text must not come here, since it is reworded."""
    text = _BUTTON_COMMAND.sub(_name_button, text)
    for phrase, replacement in _PHRASES.items():
        text = text.replace(phrase, replacement)
    _, midnight = spend.day_bounds(time.time())
    text = text.replace("goes on at midnight", f"goes on at {words.local_time(midnight)}")
    return Markup(_TIME.sub(_as_moment, code_spans(text)))


def buttons_named(text: str) -> dict[str, str | None]:
    """The commands for which `advice` names a button, each with the task that it is for."""
    buttons: dict[str, str | None] = {}
    for match in _BUTTON_COMMAND.finditer(text):
        with contextlib.suppress(ValueError):  # A program's message may have a command with an open quote.
            buttons[match["name"]] = next(reversed(shlex.split(match["rest"])), None)
    return buttons


def _name_button(match: re.Match[str]) -> str:
    label = match["name"].capitalize()
    if match["run"] == "Run ":
        return f"Press {label}"
    if match["run"]:
        return f"press {label}"
    return label


def _as_moment(match: re.Match[str]) -> str:
    try:
        timestamp = datetime.fromisoformat(match[1]).timestamp()
    except (ValueError, OverflowError):
        return match[0]
    return match[0].removesuffix(match[1]) + str(moment(timestamp))


def cost(row: dict[str, Any], key: str = "cost_usd") -> Markup:
    """A row's cost in words. Those that qualify the amount are small, so that a column of costs is easy to scan."""
    if row[key] is None:
        return Markup("<small>unknown</small>")
    text = words.money(row[key], row.get("cost_is_estimate", False), bool(row.get("unpriced_runs")))
    pieces = []
    for piece in filter(None, map(str.strip, _AMOUNT.split(text))):
        if not piece.startswith("$"):
            piece = Markup("<small>{}</small>").format(piece)
        pieces.append(piece)
    return Markup(" ").join(pieces)
