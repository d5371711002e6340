"""The report in words, for markdown and the terminal alike. All of it is plain text, in which `this` is code."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mdfleet import words
from mdfleet.reports.outcomes import answerer, command
from mdfleet.store.view import Json

_FATES = {
    "todo": "it waits for another run",
    "doing": "it is under way",
    "blocked": "it is blocked",
    "done": "it is done now",
    None: "it is off the board",
}


@dataclass(frozen=True)
class ReportItem:
    name: str  # a task's id, if it is about one
    head: str
    lines: Sequence[str] = ()
    output: str = ""
    command: tuple[str, str] | None = None  # what it does, and what to type


def title(report: Json) -> str:
    return f"Report from {_minute(report['since'])} to {_minute(report['until'])}"


def headline(report: Json) -> str:
    needs = len(report["questions"]) + len(report["notices"])
    failed = sum(failure["state"] != "done" for failure in report["failed"])
    parts = [
        f"{words.plural(needs, 'thing')} need{'s' * (needs == 1)} you" if needs else "Nothing needs you",
        f"{len(report['landed'])} landed",
        *([f"{len(report['undone'])} undone"] if report["undone"] else []),
        *([f"{failed} failed"] if failed else []),
        _used(report["spend"]) if report["spend"]["runs"] else "no runs",
    ]
    return "; ".join(parts) + "."


def sections(report: Json) -> dict[str, list[ReportItem]]:
    """Those with nothing to tell are left out."""
    found = {
        "Needs you": [
            *map(_question, report["questions"]),
            *(ReportItem("", each["text"]) for each in report["notices"]),
        ],
        "Landed": [*map(_landing, report["landed"])],
        "Done with no commit": [_item(task, task["summary"] or "", task["why"]) for task in report["finished"]],
        "Undone": [_item(task, f"Undone by {task['undone_by']}") for task in report["undone"]],
        "Failed": [*map(_failure, report["failed"])],
        "Answered": [*map(_answer, report["answered"])],
        "Experiments": [*map(_experiment, report["experiments"])],
        "Spend": [*_spend(report["spend"])],
        "Time lost to limits": [*_limits(report["limits"])],
    }
    return {heading: items for heading, items in found.items() if items}


def _item(task: Json, *lines: str, output: str = "", command: tuple[str, str] | None = None) -> ReportItem:
    head = "" if task["title"] == task["id"] else words.one_line(task["title"])
    return ReportItem(words.one_line(task["id"]), head, [words.one_line(x, 600) for x in lines if x], output, command)


def _question(task: Json) -> ReportItem:
    options = f"Options: {' / '.join(task['options'])}" if task["options"] else ""
    holds = f"Holds up {words.plural(task['holds_up'], 'task')}" if task["holds_up"] else ""
    reply = ("Answer", f'{command("answer", task["id"])} "..."') if task["answerable"] else None
    return _item(task, task["question"] or "Paused", options, holds, command=reply)


def _landing(task: Json) -> ReportItem:
    facts = [f"{task['commit'][:10]} on {task['branch']} at {_minute(task['time'])}"]
    effort = [fact for fact in task["evidence"] if fact.startswith(("Agent: ", "Time: ", "Cost: "))]
    facts += [*(fact for fact in task["evidence"] if fact not in effort), "; ".join(effort)]
    facts += [f"Undone by {task['undone_by']}"] if task["undone_by"] else []
    summary = f"Summary: {task['summary']}" if task["summary"] else ""
    return _item(task, summary, *facts, command=task["undo"] and ("Undo", task["undo"]))


def _failure(task: Json) -> ReportItem:
    fate = f"{words.plural(task['failures'], 'failure')}, the last at {_minute(task['time'])}; {_FATES[task['state']]}"
    output = "" if task["state"] == "done" else "\n".join((task["output"] or "").split("\n")[-6:])
    return _item(task, fate, task["why"], output=output)


def _answer(task: Json) -> ReportItem:
    asked = f"Asked: {task['question']}" if task["question"] else ""
    return _item(task, asked, f"Answer: {task['answer']}", f"By {answerer(task['by'])}, at {_minute(task['time'])}")


def _experiment(task: Json) -> ReportItem:
    progress = f"{task['progress']} ({task['better']} is better); {task['trials_in_period']} in this period"
    stopped = f"Stopped because {task['stopped']}" if task["stopped"] else ""
    return _item(task, progress, stopped, _FATES[task["state"]].capitalize())


def _spend(spend: Json) -> Iterator[ReportItem]:
    if spend["runs"]:
        rows = [f"{row['name']}: {words.plural(row['runs'], 'run')}, {_used(row)}" for row in spend["by"]]
        yield ReportItem("", f"{words.plural(spend['runs'], 'run')}, {_used(spend)}", rows if len(rows) > 1 else ())


def _used(row: Json) -> str:
    tokens, cost = "tokens unknown", "cost unknown"
    if row["tokens"] is not None:
        tokens = f"{'at least ' * bool(row['unmetered_runs'])}{words.amount(row['tokens'])} tokens"
    if row["cost_usd"] is not None:
        least, about = "at least " * bool(row["unpriced_runs"]), "about " * row["cost_is_estimate"]
        cost = f"{least}{about}{words.dollars(row['cost_usd'])}"
    return f"{tokens}, {cost}"


def _limits(limits: Json) -> Iterator[ReportItem]:
    def waited(row: Json) -> str:
        each = f", {words.duration(row['task_seconds'])} summed over tasks" * (row["task_seconds"] > row["seconds"] + 1)
        return f"{words.duration(row['seconds'])} in {words.plural(row['waits'], 'wait')}{each}"

    if limits["waits"]:
        rows = [f"{row['account']}, {row['cause']}: {waited(row)}" for row in limits["by"]]
        yield ReportItem("", waited(limits), [*rows, limits["method"]])


def _minute(moment: float) -> str:
    return words.moment(moment)[:-3]
