"""Small pieces of text that the live board and the tables share. A task here is a dict from `View.describe`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from rich.cells import cell_len
from rich.text import Text

from mdfleet import words

TaskJson = Mapping[str, Any]

NEARLY_FULL = 0.8
_FILLING_UP = 0.6
_BAR_WIDTH = 5


def fit(text: Text, width: int) -> Text:
    """A copy that is cut or padded to exactly this width."""
    fitted = text.copy()
    fitted.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return fitted


def id_column_width(tasks: Sequence[TaskJson], limit: int) -> int:
    widest = max((cell_len(task["id"]) for task in tasks), default=0)
    return min(widest, limit)


def task_id(task: TaskJson, width: int, style: str = "") -> Text:
    """A long id is cut in the middle, because similar ids differ at the end."""
    name = words.one_line(task["id"])
    text = Text(name, style)
    if cell_len(name) > width:
        ending = Text(name[-4:], style)
        text = fit(text, width - ending.cell_len) + ending
    return fit(text, width)


def agent(task: TaskJson) -> str:
    """The agent's name, which is empty for a task that a user has claimed."""
    if task["claimed_by"]:
        return ""
    return task["agent"] or ""


def amount(count: int | None) -> str:
    return "" if count is None else words.short_count(count)


def cost(task: TaskJson) -> str:
    if task["cost_usd"] is None:
        return ""
    return words.dollars(task["cost_usd"], task["cost_is_estimate"])


def context_share(task: TaskJson) -> float | None:
    """How full the agent's context window is, from 0 to 1, if that is known."""
    if task["context_tokens"] is None or not task["context_window"]:
        return None
    return float(task["context_tokens"] / task["context_window"])


def share_colour(share: float) -> str:
    if share >= NEARLY_FULL:
        return "red"
    if share >= _FILLING_UP:
        return "yellow"
    return "green"


def bar(share: float) -> Text:
    filled = min(round(share * _BAR_WIDTH), _BAR_WIDTH)
    return Text.assemble(("█" * filled, share_colour(share)), ("░" * (_BAR_WIDTH - filled), "dim"))
