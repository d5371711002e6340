"""The live board's table of working agents. If they do not all fit, it shows them a page at a time."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from rich.text import Text

from mdfleet import words
from mdfleet.cli.render import cells
from mdfleet.cli.render.cells import TaskJson
from mdfleet.reports.live_status import QUIET_SECONDS

PAGE_SECONDS = 4
_MIN_TABLE_WIDTH = 90  # for tables that stand side by side
# The narrowest table in which each figure is shown.
_MIN_WIDTH_FOR_FIGURE = {"agent": 110, "context": 44, "tokens": 64, "cost": 54, "time": 78}
_GAUGE_LEVELS = "▁▂▃▄▅▆▇█"
_GAP = "  "


def rows_needed(tasks: Sequence[TaskJson], width: int) -> int:
    """The rows that it takes to show every task at once, without the heading."""
    return math.ceil(len(tasks) / _tables_across(width))


def draw(tasks: Sequence[TaskJson], now: float, width: int, height: int) -> list[Text]:
    if height < 2:
        return []
    rows_available = height - 1
    across = 1 if len(tasks) <= rows_available else _tables_across(width)
    shown = tasks
    footer = None
    if len(tasks) > rows_available * across:
        shown, footer = _current_page(tasks, max(rows_available - 1, 1) * across, now)

    title = Text(f"Agents ({len(tasks)})", "bold")
    table_width = (width - len(_GAP) * (across - 1)) // across
    table = _AgentTable(tasks, table_width, title.cell_len)
    headings = [table.heading(title)] + [table.heading(Text())] * (across - 1)

    rows = [table.row(task) for task in shown]
    rows_down = math.ceil(len(rows) / across)
    lines = [Text(_GAP).join(headings)]
    lines += [Text(_GAP).join(rows[index::rows_down]) for index in range(rows_down)]
    if footer:
        lines.append(footer)
    return lines[:height]


def _tables_across(width: int) -> int:
    return max(width // _MIN_TABLE_WIDTH, 1)


def _current_page(tasks: Sequence[TaskJson], page_size: int, now: float) -> tuple[list[TaskJson], Text]:
    """The tasks to show now, and the footer. Up to a third of each page is kept for agents that need attention."""
    pinned = [task for task in tasks if _needs_attention(task)][: page_size // 3]
    others = [task for task in tasks if task not in pinned]
    others_per_page = page_size - len(pinned)
    pages = math.ceil(len(others) / others_per_page)
    page = int(now / PAGE_SECONDS) % pages
    # The last page overlaps the one before it and is full too, so that the lines below the table do not jump.
    start = min(page * others_per_page, len(others) - others_per_page)

    footer = Text.assemble((f"  page {page + 1}/{pages}", "dim"))
    if any(cells.context_share(task) is not None for task in tasks):
        footer.append("  all contexts ", "dim")
        for task in tasks:
            footer.append(_gauge(task))
    return pinned + others[start : start + others_per_page], footer


class _AgentTable:
    """A table whose columns are measured on all tasks, shown or not, so that every page has the same columns."""

    def __init__(self, tasks: Sequence[TaskJson], width: int, title_width: int) -> None:
        self._figures = {task["id"]: _figures(task) for task in tasks}
        self._figure_widths = {}
        for name, min_width in _MIN_WIDTH_FOR_FIGURE.items():
            widest = max(figures[name].cell_len for figures in self._figures.values())
            if widest and width >= min_width:
                self._figure_widths[name] = max(widest, len(name))

        self._id_width = max(cells.id_column_width(tasks, width // 4), title_width - len(_GAP), 10)
        taken = self._id_width + sum(self._figure_widths.values())
        self._action_width = width - taken - len(_GAP) * (2 + len(self._figure_widths))

    def heading(self, title: Text) -> Text:
        title = cells.fit(title, len(_GAP) + self._id_width)
        return self._line(title, Text("last action", "dim"), {name: Text(name, "dim") for name in self._figure_widths})

    def row(self, task: TaskJson) -> Text:
        task_id = Text(_GAP) + cells.task_id(task, self._id_width, "cyan")
        return self._line(task_id, _last_action(task), self._figures[task["id"]])

    def _line(self, first: Text, action: Text, figures: Mapping[str, Text]) -> Text:
        line = Text.assemble(first, _GAP, cells.fit(action, self._action_width))
        for name, width in self._figure_widths.items():
            line.append(_GAP + " " * (width - figures[name].cell_len))
            line.append(figures[name])
        return line


def _figures(task: TaskJson) -> dict[str, Text]:
    return {
        "agent": Text(words.one_line(cells.agent(task), 12), "dim"),
        "context": _context(task),
        "tokens": Text(cells.amount(task["tokens"])),
        "cost": Text(cells.cost(task)),
        "time": Text(_short_duration(task["elapsed_seconds"]), "dim"),
    }


def _context(task: TaskJson) -> Text:
    """A bar and a percentage, or the number of tokens until the window's size is known."""
    share = cells.context_share(task)
    if share is None:
        return Text(cells.amount(task["context_tokens"]))
    return cells.bar(share) + Text(f"{min(share, 1):4.0%}")


def _gauge(task: TaskJson) -> Text:
    share = cells.context_share(task)
    if share is None:
        return Text("·", "dim")
    level = min(int(share * len(_GAUGE_LEVELS)), len(_GAUGE_LEVELS) - 1)
    return Text(_GAUGE_LEVELS[level], cells.share_colour(share))


def _last_action(task: TaskJson) -> Text:
    text = Text()
    if _is_quiet(task):
        text.append(f"quiet {_short_duration(task['idle_seconds'])}: ", "red")
    return text.append(words.one_line(task["status"]))


def _needs_attention(task: TaskJson) -> bool:
    return _is_quiet(task) or (cells.context_share(task) or 0) >= cells.NEARLY_FULL


def _is_quiet(task: TaskJson) -> bool:
    return (task["idle_seconds"] or 0) >= QUIET_SECONDS


def _short_duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if 60 <= seconds < 3600:
        return f"{int(seconds // 60)}m"
    return words.duration(seconds)
