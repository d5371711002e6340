"""Puts the report into words, for markdown, the terminal and the dashboard alike.

Everything here is plain text, except that backticks mark code.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mdfleet import words
from mdfleet.landing.evidence import NO_CHECK
from mdfleet.model.events import PERSON
from mdfleet.reports.commands import task_command
from mdfleet.reports.evidence_section import is_reminder
from mdfleet.reports.need import Kind
from mdfleet.reports.read_first.reason import LABELS, ReasonKind
from mdfleet.store.view import Json

_STATE_PHRASES = {
    "todo": "it waits for another run",
    "doing": "it is under way",
    "blocked": "it is blocked",
    "done": "it is done now",
    None: "it is off the board",
}
_OUTPUT_LINES = 6


class SuggestedCommand(NamedTuple):
    label: str
    text: str


@dataclass(frozen=True)
class ReportItem:
    """One bullet of the report."""

    name: str  # The name is a task's id, or empty if the item is not about a task.
    head: str
    lines: Sequence[str] = ()
    output: str = ""  # The output is that of a command that failed.
    commands: Sequence[SuggestedCommand] = ()
    reasons: Sequence[str] = ()  # These say why a landing is worth reading, and come before its lines.
    aside: str = ""  # An item that has an aside takes one line, with the aside after its head.
    time: float | None = None  # One of the lines may have this time, as `minute` writes it.


def title(report: Json) -> str:
    return f"Report from {minute(report['since'])} to {minute(report['until'])}"


def headline(report: Json) -> str:
    needs = len(report["needs"])
    unapproved = [task for task in report["landed"] if not task["approved"]]
    broke_tests = [task for task in unapproved if ReasonKind.BROKEN_TESTS in task["kinds"]]
    parts = []
    if needs == 1:
        parts.append("1 thing needs you")
    elif needs:
        parts.append(f"{needs} things need you")
    elif not broke_tests:
        parts.append("Nothing needs you")

    if report["read_first"]:
        parts.append(f"{len(report['read_first'])} to read first")
    if broke_tests:
        parts.append(f"the old tests fail on {words.plural(len(broke_tests), 'landing')}")
    landings = [task for task in report["landed"] if not task["is_revert"]]
    parts.append(f"{len(landings)} landed")
    if report["undone"]:
        parts.append(f"{len(report['undone'])} undone")
    still_failed = [task for task in report["failed"] if task["state"] != "done"]
    if still_failed:
        parts.append(f"{len(still_failed)} failed")
    if report["unfinished"]:
        parts.append(f"{len(report['unfinished'])} unfinished")
    if report["spend"]["runs"]:
        parts.append(_tokens_and_cost(report["spend"]))
    else:
        parts.append("no runs")
    return "; ".join(parts) + "."


def sections(report: Json) -> dict[str, list[ReportItem]]:
    """The items under each heading. Empty sections are left out."""
    questions = [_question(task) for task in report["questions"]]
    notices = [ReportItem("", need["cause"], [need["fix"]]) for need in report["needs"] if need["kind"] != Kind.BLOCKED]
    read_first = {task["commit"] for task in report["read_first"]}
    others = [task for task in report["landed"] if task["commit"] not in read_first]
    others.sort(key=lambda task: not task["reasons"])
    all_sections = {
        "Needs you": questions + notices,
        "Read first": [*map(_landing_in_full, report["read_first"]), *_more_to_read(report["more_to_read"])],
        "Failed": [_failure(task) for task in report["failed"]],
        "Warnings": [ReportItem("", text) for text in report["warnings"]] + _reminders(others),
        "Landed": [_landing_in_brief(task) for task in others if not task["is_revert"]],
        "Done with no commit": [_no_commit(task) for task in report["finished"]],
        "Undone": [_task_item(task, [f"Undone by {task['undone_by']}"]) for task in report["undone"]],
        "Reverts": [_landing_in_brief(task) for task in others if task["is_revert"]],
        "Not landed yet": [
            _task_item(task, [f"In {task['state']}/: {task['status']}"]) for task in report["unfinished"]
        ],
        "Cancelled": [_task_item(task, [task["why"]]) for task in report["cancelled"]],
        "Answered": [_answer(task) for task in report["answered"]],
        "Experiments": [_experiment(task) for task in report["experiments"]],
        "Spend": _spend(report["spend"]),
        "Time lost to limits": _limits(report["limits"]),
    }
    return {heading: items for heading, items in all_sections.items() if items}


def _task_item(
    task: Json, lines: Sequence[str | None], output: str = "", commands: Sequence[SuggestedCommand] = ()
) -> ReportItem:
    head = "" if task["title"] == task["id"] else words.one_line(task["title"])
    if task.get("follow_up"):
        head = f"Follow-up: {words.one_line(task['follow_up'])}"
    short_lines = [words.one_line(line, 600) for line in lines if line]
    return ReportItem(words.one_line(task["id"]), head, short_lines, output, commands, time=task.get("time"))


def _question(task: Json) -> ReportItem:
    lines = [task["question"] or "Paused"]
    if task["options"]:
        lines.append(f"Options: {' / '.join(task['options'])}")
    if task["holds_up"]:
        lines.append(f"Holds up {words.plural(task['holds_up'], 'task')}")
    commands = []
    if task["answerable"]:
        commands.append(SuggestedCommand("Answer", task_command("answer", task["id"]) + ' "..."'))
    return _task_item(task, lines, commands=commands)


def _landing_in_full(task: Json) -> ReportItem:
    lines = []
    if task["summary"]:
        lines.append(f"Summary: {task['summary']}")
    lines.append(f"{task['commit'][:10]} on {task['branch']} at {minute(task['time'])}")
    effort = [fact for fact in task["evidence"] if fact.startswith(("Agent: ", "Time: ", "Cost: "))]
    lines += [fact for fact in task["evidence"] if fact not in effort and not fact.startswith("Denied: ")]
    lines += _denials(task)
    lines.append("; ".join(effort))
    item = _task_item(task, lines, _last_lines(task["output"]), _commands(Diff=task["diff"], Undo=task["undo"]))
    return replace(item, reasons=task["reasons"])


def _more_to_read(count: int) -> list[ReportItem]:
    if not count:
        return []
    return [ReportItem("", f"{count} more had reasons to be read, and come first under Landed.")]


def _landing_in_brief(task: Json) -> ReportItem:
    parts = [f"{task['commit'][:10]} on {words.one_line(task['branch'])}"]
    if NO_CHECK.removeprefix("- ") in task["evidence"]:
        parts.append("no check")
    if task["kinds"]:
        parts.append(", ".join(LABELS[kind] for kind in dict.fromkeys(task["kinds"])))
    if task["undone_by"]:
        parts.append(f"undone by {words.one_line(task['undone_by'])}")
    item = _task_item(task, [], commands=_commands(Undo=task["undo"]))
    return replace(item, aside="; ".join(parts))


def _commands(**by_label: str | None) -> list[SuggestedCommand]:
    return [SuggestedCommand(label, text) for label, text in by_label.items() if text]


def _reminders(landed: Sequence[Json]) -> list[ReportItem]:
    """What the evidence of these landings asks of the reader. A reminder that several of them have is given once."""
    task_ids = defaultdict(list)
    for task in landed:
        for fact in filter(is_reminder, task["evidence"]):
            task_ids[fact].append(words.one_line(task["id"]))
    return [ReportItem("", fact, [f"From {words.listing(ids)}"]) for fact, ids in task_ids.items()]


def _no_commit(task: Json) -> ReportItem:
    return _task_item(task, [task["summary"], task["why"], *_denials(task)])


def _denials(task: Json) -> list[str]:
    if not task["denials"]:
        return []
    count = f"Denied: {words.plural(task['denials'], 'tool call')}"
    if task["denials"] > len(task["denied"]):
        count += f", of which the last {len(task['denied'])} different ones follow"
    return [count, *(f"Denied call: {call}" for call in task["denied"])]


def _failure(task: Json) -> ReportItem:
    failures = words.plural(task["failures"], "failure")
    status = f"{failures}, the last at {minute(task['time'])}; {_STATE_PHRASES[task['state']]}"
    output = ""
    if task["state"] != "done":
        output = _last_lines(task["output"])
    return _task_item(task, [status, task["why"]], output=output)


def _last_lines(output: str | None) -> str:
    return "\n".join((output or "").split("\n")[-_OUTPUT_LINES:])


def _answer(task: Json) -> ReportItem:
    lines = []
    if task["question"]:
        lines.append(f"Asked: {task['question']}")
    lines.append(f"Answer: {task['answer']}")
    by = task["by"]
    if by == PERSON:  # The audit trail cannot know who typed into a file.
        by += ", in its file"
    lines.append(f"By {by}, at {minute(task['time'])}")
    return _task_item(task, lines)


def _experiment(task: Json) -> ReportItem:
    lines = [f"{task['progress']} ({task['better']} is better); {task['trials_in_period']} in this period"]
    holdout = task["holdout"]
    if holdout:
        lines.append(f"Holdout: {holdout['before']:.12g} → {holdout['after']:.12g}")
    lines += [f"Warning: {warning}" for warning in task["warnings"]]
    if task["flagged"]:
        lines.append(f"Flagged gains, by trial: {words.listing(map(str, task['flagged']), 20)}")
    if task["stopped"]:
        lines.append(f"Stopped because {task['stopped']}")
    lines.append(_STATE_PHRASES[task["state"]].capitalize())
    return _task_item(task, lines)


def _spend(spend: Json) -> list[ReportItem]:
    if not spend["runs"]:
        return []
    lines = []
    if len(spend["by"]) > 1:
        lines = [f"{row['name']}: {_runs_and_usage(row)}" for row in spend["by"]]
    return [ReportItem("", _runs_and_usage(spend), lines)]


def _runs_and_usage(row: Json) -> str:
    return f"{words.plural(row['runs'], 'run')}, {_tokens_and_cost(row)}"


def _tokens_and_cost(row: Json) -> str:
    return f"{_tokens(row)}, {_cost(row)}"


def _tokens(row: Json) -> str:
    if row["tokens"] is None:
        return "tokens unknown"
    text = f"{words.short_count(row['tokens'])} tokens"
    if row["unmetered_runs"]:
        text = f"at least {text}"
    return text


def _cost(row: Json) -> str:
    if row["cost_usd"] is None:
        return "cost unknown"
    return words.money(row["cost_usd"], row["cost_is_estimate"], row["unpriced_runs"] > 0)


def _limits(limits: Json) -> list[ReportItem]:
    if not limits["waits"]:
        return []
    lines = [f"{row['account']}, {row['cause']}: {_time_waited(row)}" for row in limits["by"]]
    return [ReportItem("", _time_waited(limits), [*lines, limits["method"]])]


def _time_waited(row: Json) -> str:
    text = f"{words.duration(row['seconds'])} in {words.plural(row['waits'], 'wait')}"
    if row["task_seconds"] > row["seconds"] + 1:
        text += f", {words.duration(row['task_seconds'])} summed over tasks"
    return text


def minute(timestamp: float) -> str:
    return words.local_time(timestamp).rpartition(":")[0]
