"""The merge queue on the live board. Neighbours in the line that are doing the same thing share a row."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from rich.text import Text

from mdfleet import words
from mdfleet.cli.render import cells
from mdfleet.cli.render.cells import TaskJson
from mdfleet.store.merge_progress import Stage

_HELD = "held"
_MAX_NAMES = 20
_MAX_TARGET_WIDTH = 20
_COLOURS = {Stage.CHECKING: "cyan", Stage.PASSED: "green", Stage.WAITING: "dim", _HELD: "yellow"}


def rows_needed(tasks: Sequence[TaskJson]) -> int:
    return len(_groups(tasks))


def draw(tasks: Sequence[TaskJson], now: float, width: int, height: int) -> list[Text]:
    """A heading and as many rows as fit. With room for one line only, that line names the first tasks."""
    if not tasks or height < 1:
        return []
    if height == 1:
        names = [f"{words.one_line(task['id'])} ({_stage(task)})" for task in tasks[:_MAX_NAMES]]
        return [Text.assemble((f"Merge queue ({len(tasks)})  ", "bold"), ", ".join(names))]

    groups = _groups(tasks)[: height - 1]
    count = str(len(tasks))
    hidden = len(tasks) - sum(map(len, groups))
    if hidden:
        count += f", {hidden} not shown"

    columns = [[_numbers(group) for group in groups], [_activity(group[0], now) for group in groups]]
    if len({(task["repo"], task["target"]) for task in tasks}) > 1:
        columns.insert(0, [_target(group[0], tasks) for group in groups])
    rows = [Text("  ") for _ in groups]
    for column in columns:
        column_width = max(cell.cell_len for cell in column)
        for row, cell in zip(rows, column, strict=True):
            if column_width:
                row.append(cells.fit(cell, column_width + 2))
    for row, group in zip(rows, groups, strict=True):
        row.append(_names(group, width - row.cell_len))
    return [Text(f"Merge queue ({count})", "bold"), *rows]


def running_checks(tasks: Sequence[TaskJson]) -> list[str]:
    """A line for each check that runs, with the tasks that wait for its result."""
    ids_by_start = defaultdict(list)
    for task in tasks:
        if _stage(task) == Stage.CHECKING:
            ids_by_start[task["place"].checking_since].append(task["id"])
    return [f"checking {words.listing(ids, _MAX_NAMES)}" for ids in ids_by_start.values()]


def _groups(tasks: Sequence[TaskJson]) -> list[list[TaskJson]]:
    return [list(group) for _, group in groupby(tasks, _what_a_row_shares)]


def _what_a_row_shares(task: TaskJson) -> object:
    shared = [task["repo"], task["target"], _stage(task)]
    if task["place"]:
        shared.append(task["place"].is_suspect)
    if _stage(task) == Stage.CHECKING:
        shared.append(task["place"].checking_since)
    return shared


def _stage(task: TaskJson) -> str:
    place = task["place"]
    if place and place.stage is not Stage.WAITING:
        return str(place.stage)
    if task["waiting_for"]:
        return _HELD
    return Stage.WAITING


def _target(task: TaskJson, tasks: Sequence[TaskJson]) -> Text:
    """The branch's name, or the repository's where the branches all have one name."""
    name = task["target"]
    if all(other["target"] == name for other in tasks):
        name = task["repo"].rpartition("/")[2]
    return Text(words.one_line(name, _MAX_TARGET_WIDTH))


def _numbers(group: Sequence[TaskJson]) -> Text:
    first, last = group[0]["place"], group[-1]["place"]
    if not first:
        return Text()
    if len(group) == 1:
        return Text(str(first.number))
    return Text(f"{first.number}-{last.number}")


def _activity(task: TaskJson, now: float) -> Text:
    stage = _stage(task)
    text = Text(stage, _COLOURS[stage])
    if stage == Stage.CHECKING:
        text.append(f" {words.duration(now - task['place'].checking_since)}")
    if task["place"] and task["place"].is_suspect:
        text.append(", suspect", "yellow")
    return text


def _names(group: Sequence[TaskJson], width: int) -> Text:
    """As many ids as fit, and at least one."""
    ids = [words.one_line(task["id"]) for task in group]
    shown = min(len(ids), _MAX_NAMES)
    while shown > 1 and Text(words.listing(ids, shown)).cell_len > width:
        shown -= 1
    return Text(words.listing(ids, shown))
