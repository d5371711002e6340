"""Tables for the terminal, and the table of tasks in particular. No text in a cell is markup."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from mdfleet import words
from mdfleet.cli.render import cells
from mdfleet.cli.render.cells import TaskJson
from mdfleet.model import names

_STATE_COLOURS = {"todo": "default", "doing": "cyan", "blocked": "yellow", "done": "green"}
# Each figure's heading, and its format where there is no heading to explain it.
_FIGURE_FORMATS = {
    "AGENT": "{}",
    "TIME": "{}",
    "IDLE": "idle {}",
    "TOKENS": "{} tokens",
    "CONTEXT": "context {}",
    "COST": "{}",
}
_GAP = 2  # between columns
_MIN_STATUS_WIDTH = 46  # The longest id that `mdfleet add` makes fits on one line of a status.
_PIPE_WIDTH = 2000


def console() -> Console:
    """Piped output is neither wrapped nor cut, so that it can be searched."""
    width = None if sys.stdout.isatty() else _PIPE_WIDTH
    return Console(markup=False, highlight=False, emoji=False, width=width)


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]], wrap: Sequence[str] = ()) -> Table:
    """A table without its empty columns. On a narrow screen, the columns with a heading in `wrap` are wrapped."""
    text_rows = []
    for row in rows:
        text_rows.append([_as_text(cell) for cell in row])
    used_columns = [index for index in range(len(headings)) if any(row[index] for row in text_rows)]

    result = Table(box=None, pad_edge=False, header_style="dim")
    for index in used_columns:
        result.add_column(headings[index], no_wrap=headings[index] not in wrap, overflow="fold")
    for text_row in text_rows:
        result.add_row(*(text_row[index] for index in used_columns))
    return result


def _as_text(cell: str | Text) -> Text:
    if isinstance(cell, Text):
        return cell
    return Text(words.one_line(cell, 400))


def show(rendered: Table) -> None:
    """Print a table without the spaces that pad its lines."""
    screen = console()
    with screen.capture() as captured:
        screen.print(rendered)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def task_table(described: Iterable[TaskJson]) -> Table:
    """A table with a line for each task if the screen is wide enough, and else with a paragraph for each."""
    tasks = list(described)
    width = console().width
    headings = ["ID", "STATE", "P", *_FIGURE_FORMATS]
    rows: list[list[str | Text]]
    rows = [[task["id"], _state(task), str(task["priority"]), *_figures(task)] for task in tasks]
    statuses = [_status(task) for task in tasks]

    widest_status = max((status.cell_len for status in statuses), default=0)
    if width - _columns_width(headings, rows) >= min(widest_status, _MIN_STATUS_WIDTH):
        rows = [[*row, status] for row, status in zip(rows, statuses, strict=True)]
        return table([*headings, "STATUS"], rows, wrap=["STATUS"])
    paragraph_width = width - len("blocked") - len("P") - 2 * _GAP
    rows = [[_state(task), str(task["priority"]), _paragraph(task, paragraph_width)] for task in tasks]
    return table(["STATE", "P", "TASK"], rows, wrap=["TASK"])


def _columns_width(headings: Sequence[str], rows: Sequence[Sequence[str | Text]]) -> int:
    """The width of the columns that are not empty, with the gap after each."""
    total = 0
    for index, heading in enumerate(headings):
        widest = max((cell_len(str(row[index])) for row in rows), default=0)
        if widest:
            total += max(widest, len(heading)) + _GAP
    return total


def _paragraph(task: TaskJson, width: int) -> Text:
    task_id = Text(words.one_line(task["id"]), "bold")
    formats_and_figures = zip(_FIGURE_FORMATS.values(), _figures(task), strict=True)
    figures = Text(" · ".join(form.format(figure) for form, figure in formats_and_figures if figure), "dim")
    if task_id.cell_len + _GAP + figures.cell_len <= width:
        return Text.assemble(task_id, " " * _GAP, figures, "\n", _status(task))
    return Text("\n").join(line for line in (task_id, _status(task), figures) if line)


def _state(task: TaskJson) -> Text:
    return Text(task["state"], _STATE_COLOURS[task["state"]])


def _figures(task: TaskJson) -> list[str]:
    """In the order of `_FIGURE_FORMATS`. An unknown figure is empty."""
    return [
        words.one_line(cells.agent(task)),
        _duration(task["elapsed_seconds"]),
        _duration(task["idle_seconds"]),
        cells.amount(task["tokens"]),
        _context(task),
        cells.cost(task),
    ]


def _duration(seconds: float | None) -> str:
    return "" if seconds is None else words.duration(seconds)


def _context(task: TaskJson) -> str:
    if task["state"] == "done":
        return ""
    share = cells.context_share(task)
    if share is None:
        return cells.amount(task["context_tokens"])
    return f"{share:.0%}"


def _status(task: TaskJson) -> Text:
    text = Text()
    if _shows_title(task):
        text.append(f"{words.one_line(task['title'], 70)}: ", "italic")
    return text.append(words.one_line(task["status"], 300))


def _shows_title(task: TaskJson) -> bool:
    """A screen omits a title that the id was made from. Piped output keeps it, so that it can be searched."""
    if task["title"] == task["id"]:
        return False
    if not sys.stdout.isatty():
        return True
    title_slug = names.new_id(task["title"]).rpartition("-")[0]
    return title_slug not in (task["id"], task["id"].rpartition("-")[0])
