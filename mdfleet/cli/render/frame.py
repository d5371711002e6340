"""Lays out one frame of the live board, from the fleet's status and the screen's size. No text in it is markup."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator, Sequence

from rich.text import Text

from mdfleet import words
from mdfleet.cli.render import agent_table, cells, merge_queue_table
from mdfleet.cli.render.cells import TaskJson
from mdfleet.reports.live_status import LiveStatus

_MAX_QUESTION_LINES = 3
_SEPARATOR_LINES = 4  # the blank lines between the five blocks of the board
_COUNT_COLOURS = {"working": "cyan", "blocked": "yellow", "done": "green"}


def draw(status: LiveStatus, events: Sequence[str], width: int, height: int) -> list[Text]:
    """At most `height` lines, none wider than `width`."""
    heights = _share_height(status, events, width, height)
    notices = [Text(f"! {words.one_line(text, 400)}", "yellow") for text in status.notices]
    cooldowns = [Text(f"Resting  {words.one_line(text)}", "magenta") for text in status.cooldowns]

    needs_you = _questions(status.questions, width, heights["questions"])
    needs_you += _limit_lines(notices, heights["header and notices"] - 1)
    queues = merge_queue_table.draw(status.landing, status.now, width, heights["merge queue"])
    queues += _limit_lines(cooldowns, heights["cooldowns"])
    queues += _waiting(status, width, heights["waiting"])
    agents = agent_table.draw(status.working, status.now, width, heights["agents"])

    lines = [_header(status, width)]
    for block in (needs_you, agents, queues, _events(events, heights["events"])):
        if block and heights["separators"]:
            lines.append(Text())
        lines += block
    for line in lines:
        line.truncate(width, overflow="ellipsis")
    return lines[:height]


def plain_lines(status: LiveStatus) -> Iterator[str]:
    """The board's facts for a pipe, with nothing cut or aligned."""
    yield f"{status.name}: {_counts(status).plain}; {_spending(status)}"
    for task in status.questions:
        label = f"question {task['id']}"
        if task["holds_up"]:
            label += f" (holds up {task['holds_up']})"
        yield f"{label}: {_question_text(task)}"
    for task in status.working:
        label = f"working {task['id']}"
        figures = _plain_figures(task)
        if figures:
            label += f" ({figures})"
        yield f"{label}: {task['status']}"
    for task in status.landing:
        yield f"landing {task['id']}: {task['status'].removeprefix('landing, ')}"
    for text in status.cooldowns:
        yield f"resting {text}"


def _plain_figures(task: TaskJson) -> str:
    figures = [cells.agent(task)]
    share = cells.context_share(task)
    if share is not None:
        figures.append(f"context {share:.0%}")
    if task["tokens"] is not None:
        figures.append(f"{words.short_count(task['tokens'])} tokens")
    figures.append(cells.cost(task))
    return ", ".join(figure for figure in figures if figure)


def _share_height(status: LiveStatus, events: Sequence[str], width: int, height: int) -> dict[str, int]:
    """The number of lines that each part of the board gets.

    Each part first gets its minimum, and then as much as it can use, in the orders given here, while lines remain.
    What is left goes to the blank separators and to the events.
    """
    minimum = {
        "header and notices": 1 + min(len(status.notices), 2),
        "questions": _with_heading(min(len(status.questions), max(height // 6, 1))),
        "merge queue": min(len(status.landing), 1),
        "cooldowns": min(len(status.cooldowns), 2),
        "agents": _with_heading(min(len(status.working), 3)),
        "events": _with_heading(min(len(events), height // 10)),
    }
    full = {
        "agents": _with_heading(agent_table.rows_needed(status.working, width)),
        "questions": len(_questions(status.questions, width, height)),
        "header and notices": 1 + len(status.notices),
        "merge queue": _with_heading(min(merge_queue_table.rows_needed(status.landing), height // 4)),
        "cooldowns": len(status.cooldowns),
        "waiting": _with_heading(min(len(status.waiting), height // 6)),
    }
    heights = dict.fromkeys([*minimum, *full, "separators"], 0)
    remaining = height
    for part, wanted in [*minimum.items(), *full.items()]:
        granted = min(max(wanted - heights[part], 0), remaining)
        heights[part] += granted
        remaining -= granted
    if remaining >= _SEPARATOR_LINES:
        heights["separators"] = _SEPARATOR_LINES
    heights["events"] += remaining - heights["separators"]
    return heights


def _with_heading(rows: int) -> int:
    return rows + 1 if rows else 0


def _header(status: LiveStatus, width: int) -> Text:
    """On a narrow screen, the budget's bar is dropped first, and then the queue's name."""
    counts = _counts(status)
    name_and_counts = Text(words.one_line(status.name, 24) + "  ", "bold") + counts
    spending = Text(_spending(status))
    variants = [(name_and_counts, spending + _budget_bar(status)), (name_and_counts, spending), (counts, spending)]
    for left, right in variants:
        gap = width - left.cell_len - right.cell_len
        if gap >= 2:
            return Text.assemble(left, " " * gap, right)
    counts_width = max(width - spending.cell_len - 1, width // 2)
    return Text.assemble(cells.fit(counts, counts_width), " ", spending)


def _counts(status: LiveStatus) -> Text:
    parts = [Text(f"{count} {name}", _COUNT_COLOURS.get(name, "")) for name, count in status.counts.items() if count]
    if not parts:
        parts.append(Text("no tasks"))
    if not status.supervised:
        parts.append(Text("no supervisor", "red"))
    return Text(", ").join(parts)


def _spending(status: LiveStatus) -> str:
    text = f"today {_spent_today(status)}"
    if status.budget:
        text += f" of {status.budget}"
    return text


def _spent_today(status: LiveStatus) -> str:
    today = status.today
    budget_is_in_tokens = status.budget is not None and status.budget.tokens < math.inf
    if today.cost_usd is not None and not budget_is_in_tokens:
        return words.money(today.cost_usd, today.estimated, status.unpriced)
    if today.tokens is not None:
        return f"{words.short_count(today.tokens)} tokens"
    if status.unpriced:
        return "cost unknown"
    return "nothing spent"


def _budget_bar(status: LiveStatus) -> Text:
    if not status.budget:
        return Text()
    share_of_dollars = (status.today.cost_usd or 0) / (status.budget.dollars or 1e-9)
    share_of_tokens = (status.today.tokens or 0) / (status.budget.tokens or 1)
    return Text(" ") + cells.bar(max(share_of_dollars, share_of_tokens))


def _questions(tasks: Sequence[TaskJson], width: int, height: int) -> list[Text]:
    """Every question gets one line before any question gets more."""
    if not tasks or height < 1:
        return []
    shown = tasks[: height - 1]
    count = str(len(tasks))
    if len(shown) < len(tasks):
        count += f", {len(tasks) - len(shown)} not shown"
    lines = [Text.assemble((f"Questions ({count})", "bold yellow"), ('  mdfleet answer ID "..."', "dim"))]

    id_width = cells.id_column_width(shown, width // 3)
    spare_lines = height - 1 - len(shown)
    for task in shown:
        question = _question(task, id_width, width, min(1 + spare_lines, _MAX_QUESTION_LINES))
        spare_lines -= len(question) - 1
        lines += question
    return lines


def _question(task: TaskJson, id_width: int, width: int, max_lines: int) -> list[Text]:
    holds_up = Text(style="yellow")
    if task["holds_up"]:
        holds_up.append(f"  holds up {task['holds_up']}")
    indent = id_width + 4
    text_width = max(width - indent - holds_up.cell_len, 1)

    wrapped = textwrap.wrap(_question_text(task), text_width, break_on_hyphens=False) or [""]
    if len(wrapped) > max_lines:  # The last line takes all the rest, and is cut with an ellipsis.
        wrapped[max_lines - 1 :] = [" ".join(wrapped[max_lines - 1 :])]
    first, *others = [cells.fit(Text(line), text_width) for line in wrapped]
    lines = [Text.assemble("  ", cells.task_id(task, id_width, "yellow"), "  ", first, holds_up)]
    return lines + [Text(" " * indent) + line for line in others]


def _question_text(task: TaskJson) -> str:
    text = task["status"]
    if task["options"]:
        text += f" [{' / '.join(task['options'])}]"
    return words.one_line(text, 600)


def _waiting(status: LiveStatus, width: int, height: int) -> list[Text]:
    if height < 2:
        return []
    shown = status.waiting[: height - 1]
    id_width = cells.id_column_width(shown, width // 3)
    lines = [Text(f"Waiting ({status.counts['waiting']})", "bold")]
    for task in shown:
        lines.append(Text.assemble("  ", cells.task_id(task, id_width), "  ", (words.one_line(task["status"]), "dim")))
    return lines


def _events(events: Sequence[str], height: int) -> list[Text]:
    if height < 2 or not events:
        return []
    latest = events[-(height - 1) :]
    return [Text("Events", "bold")] + [Text(f"  {words.one_line(text, 400)}", "dim") for text in latest]


def _limit_lines(lines: list[Text], height: int) -> list[Text]:
    """The lines that fit. The last line says how many are left out."""
    shown = lines[: max(height, 0)]
    hidden = len(lines) - len(shown)
    if shown and hidden:
        shown[-1] = Text.assemble((f"(+{hidden} more) ", "dim"), shown[-1])
    return shown
