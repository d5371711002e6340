from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click

from mdfleet import words
from mdfleet.api.fleet import Fleet
from mdfleet.cli import common
from mdfleet.store import task_parts

# The fields of the summary, each with its label and the function that formats it.
_SUMMARY_FIELDS: list[tuple[str, str, Callable[[Any], str]]] = [
    ("agent", "Agent", str),
    ("model", "Model", str),
    ("runs", "Runs", str),
    ("elapsed_seconds", "Time", words.duration),
    ("tokens", "Tokens", words.short_count),
    ("context_tokens", "Context", words.short_count),
    ("cost_usd", "Cost", words.dollars),
    ("commit", "Commit", str),
    ("worktree", "Worktree", str),
    ("file", "File", str),
]


@click.command()
@common.queue_option
@common.id_argument
@click.argument("part", required=False, type=click.Choice([*task_parts.NAMES, "files", "history"]))
@click.option("--follow", "-f", is_flag=True, help="Keep printing the log until the task is done or blocked.")
@common.json_option
def task(task_id: str, part: str | None, follow: bool, as_json: bool) -> None:
    """Show one task, or its log, notes, diff, changed files or history.

    \b
      mdfleet task list-orders
      mdfleet task list-orders log --follow
      mdfleet task list-orders diff
    """
    if follow and (as_json or part not in (None, "log")):
        raise click.UsageError("--follow goes with `log`, and not with --json.")
    fleet = common.open_fleet()
    if follow:
        for text in fleet.follow(task_id):
            click.echo(text, nl=False)
    elif part is None:
        _print_summary(fleet, task_id, as_json)
    elif part == "files":
        _print_files(fleet, task_id, as_json)
    elif part == "history":
        _print_history(fleet, task_id, as_json)
    else:
        _print_part(fleet, fleet.full_id(task_id), part, as_json)


def _print_summary(fleet: Fleet, task_id: str, as_json: bool) -> None:
    info = fleet.task(task_id)
    if as_json:
        common.print_json(info)
        return
    common.say(f"{info.id} is in {info.state}/: {info.status}")
    for field, label, format_value in _SUMMARY_FIELDS:
        value = getattr(info, field)
        if value:
            common.say(f"  {label:<9} {format_value(value)}")
    common.say()
    common.say(fleet.read(info.id).rstrip())


def _print_files(fleet: Fleet, task_id: str, as_json: bool) -> None:
    changed = fleet.files(task_id)
    lines = []
    for file in changed:
        size = "binary" if file.added is None else f"+{file.added} -{file.removed}"
        name = f"{file.old_path} -> {file.path}" if file.old_path else file.path
        lines.append(f"{file.status:<9} {size:<13} {words.escaped(name)}")
    common.print_result(changed, as_json, "\n".join(lines) or "No file has changed.")


def _print_history(fleet: Fleet, task_id: str, as_json: bool) -> None:
    entries = fleet.history(task_id)
    lines = [f"{words.local_time(entry.time)}  {entry.commit}  {entry.text}" for entry in entries]
    common.print_result(entries, as_json, "\n".join(lines) or "Nothing yet.")


def _print_part(fleet: Fleet, task_id: str, part: str, as_json: bool) -> None:
    text = fleet.read(task_id, part)
    if as_json:
        common.print_json({"id": task_id, part: text or None})
    elif not text:
        common.warn(f"{task_id} has no {part} yet.")
    elif part == "diff":
        common.print_diff(text)
    else:
        common.say(text.rstrip("\n"))
