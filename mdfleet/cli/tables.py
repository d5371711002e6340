"""Tables for the terminal. Nothing in a cell is markup."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from mdfleet import words
from mdfleet.model import names

_COLOURS = {"todo": "default", "doing": "cyan", "blocked": "yellow", "done": "green"}
# Each figure's heading, and how it reads without one.
_FIGURES = {
    "AGENT": "{}",
    "TIME": "{}",
    "IDLE": "idle {}",
    "TOKENS": "{} tokens",
    "CONTEXT": "context {}",
    "COST": "{}",
}
_GAP = 2  # between columns
_ROOM_FOR_STATUS = 46  # the longest id that `add` makes is not split


def console() -> Console:
    """Piped output is never wrapped or cut, so that it can be searched."""
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 2000)


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]], wrap: Sequence[str] = ()) -> Table:
    """Columns that are empty throughout are left out. Those in `wrap` give way on a narrow screen."""
    cells = [[cell if isinstance(cell, Text) else Text(words.one_line(cell, 400)) for cell in row] for row in rows]
    used = [index for index in range(len(headings)) if any(row[index] for row in cells)]
    made = Table(box=None, pad_edge=False, header_style="dim", padding=(0, 1), collapse_padding=False)
    for index in used:
        made.add_column(headings[index], no_wrap=headings[index] not in wrap, overflow="fold")
    for row in cells:
        made.add_row(*(row[index] for index in used))
    return made


def show(made: Table) -> None:
    screen = console()
    with screen.capture() as captured:
        screen.print(made)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def tasks(described: Iterable[Mapping[str, Any]]) -> Table:
    """A line for each task where the screen has room for that, else a paragraph."""
    listed, width = list(described), console().width
    headings = ["ID", "STATE", "P", *_FIGURES]
    rows: list[list[str | Text]] = [[t["id"], _state(t), str(t["priority"]), *_figures(t)] for t in listed]
    widths = [max((cell_len(str(row[index])) for row in rows), default=0) for index in range(len(headings))]
    taken = sum(max(used, len(heading)) + _GAP for heading, used in zip(headings, widths, strict=True) if used)
    statuses = [_status(task) for task in listed]
    if width - taken >= min(_ROOM_FOR_STATUS, max((status.cell_len for status in statuses), default=0)):
        rows = [[*row, status] for row, status in zip(rows, statuses, strict=True)]
        return table([*headings, "STATUS"], rows, wrap=["STATUS"])
    room = width - len("blocked") - len("P") - 2 * _GAP
    return table(
        ["STATE", "P", "TASK"], ([_state(t), str(t["priority"]), _paragraph(t, room)] for t in listed), ["TASK"]
    )


def _paragraph(task: Mapping[str, Any], room: int) -> Text:
    name = Text(words.one_line(task["id"]), "bold")
    cells = zip(_FIGURES.values(), _figures(task), strict=True)
    figures = Text(" · ".join(form.format(cell) for form, cell in cells if cell), "dim")
    if name.cell_len + _GAP + figures.cell_len <= room:
        return Text.assemble(name, " " * _GAP, figures, "\n", _status(task))
    return Text("\n").join(line for line in (name, _status(task), figures) if line)


def _state(task: Mapping[str, Any]) -> Text:
    return Text(task["state"], _COLOURS[task["state"]])


def _figures(task: Mapping[str, Any]) -> list[str]:
    def figure(key: str, form: Callable[[Any], str]) -> str:
        return "" if task[key] is None else form(task[key])

    context = figure("context_tokens", words.amount)
    if context and task["context_window"]:
        context = f"{task['context_tokens'] / task['context_window']:.0%}"
    return [
        words.one_line("" if task["claimed_by"] else task["agent"] or ""),
        figure("elapsed_seconds", words.duration),
        figure("idle_seconds", words.duration),
        figure("tokens", words.amount),
        "" if task["state"] == "done" else context,
        figure("cost_usd", lambda cost: "~" * task["cost_is_estimate"] + words.dollars(cost)),
    ]


def _status(task: Mapping[str, Any]) -> Text:
    """The title comes first, unless the id says the same. Piped output has it anyway, to be searched."""
    slug = names.new_id(task["title"]).rpartition("-")[0]
    in_id = sys.stdout.isatty() and slug in (task["id"], task["id"].rpartition("-")[0])
    title = "" if in_id or task["title"] == task["id"] else f"{words.one_line(task['title'], 70)}: "
    return Text.assemble((title, "italic"), words.one_line(task["status"], 300))
