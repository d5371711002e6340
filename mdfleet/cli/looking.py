"""`tasks`, `ready` and `task`."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from typing import Any

import click

from mdfleet import words
from mdfleet.cli import graph
from mdfleet.cli.common import current_run, id_argument, json_option, open_board, print_json, queue_option, say, warn
from mdfleet.errors import MdfleetError
from mdfleet.model.states import State
from mdfleet.store import actions, task_parts
from mdfleet.store.board import Board
from mdfleet.store.reader import TaskFile
from mdfleet.store.task_log import TaskLog
from mdfleet.store.view import View, describe, first_ready

_GROUPS = (State.DOING, State.BLOCKED, State.TODO, State.DONE)
_FACTS: list[tuple[str, str, Callable[[Any], str]]] = [
    ("agent", "Agent", str),
    ("model", "Model", str),
    ("runs", "Runs", str),
    ("elapsed_seconds", "Time", words.duration),
    ("tokens", "Tokens", words.amount),
    ("context_tokens", "Context", words.amount),
    ("cost_usd", "Cost", words.dollars),
    ("commit", "Commit", str),
    ("worktree", "Worktree", str),
    ("file", "File", str),
]
_LIMIT = click.option("--limit", type=click.IntRange(min=0), metavar="N", help="Show at most this many.")


@click.command()
@queue_option
@click.option("--all", "everything", is_flag=True, help="Finished tasks too.")
@click.option("--state", type=click.Choice([state.value for state in State]), help="Only those in this folder.")
@click.option("--label", help="Only those with this label.")
@click.option("--lane", help="Only those in this lane.")
@_LIMIT
@click.option("--tree", is_flag=True, help="Children under their parents, each with what it depends on.")
@click.option("--mermaid", is_flag=True, help="The graph, as a Mermaid flowchart.")
@json_option
def tasks(
    everything: bool,
    state: str | None,
    label: str | None,
    lane: str | None,
    limit: int | None,
    tree: bool,
    mermaid: bool,
    as_json: bool,
) -> None:
    """List tasks, with what each is at or waits for.

    The table is grouped by folder, each in scheduling order. The JSON is in scheduling order throughout.

    \b
      mdfleet tasks
      mdfleet tasks --all --json
      mdfleet tasks --all --tree
    """
    if tree + mermaid + as_json > 1:
        raise click.UsageError("Give only one of --tree, --mermaid and --json.")
    view = View(open_board())
    entries = view.unfinished() + (view.finished() if everything or state == State.DONE else [])
    chosen = (
        task_file
        for task_file in entries
        if state in (None, task_file.state)
        and label in (None, *task_file.task.labels)
        and lane in (None, task_file.task.lane)
    )
    form = "tree" if tree else "mermaid" if mermaid else "json" if as_json else "table"
    _list(view, islice(chosen, limit), form, "No tasks." if everything else "No unfinished tasks.")


@click.command()
@queue_option
@_LIMIT
@json_option
def ready(limit: int | None, as_json: bool) -> None:
    """List the tasks that could start now, in scheduling order.

    \b
      mdfleet ready --json --limit 20
    """
    view, chosen = first_ready(open_board(), limit)
    _list(view, chosen, "json" if as_json else "table", "No task is ready.")


def _list(view: View, entries: Iterable[TaskFile], form: str, nothing: str) -> None:
    described = [view.describe(task_file) for task_file in entries]
    for problem in view.snapshot.config.problems:
        warn(f"Warning: {problem}")
    if form == "json":
        print_json(described)
    elif form == "mermaid" or (form == "tree" and described):
        draw = graph.tree if form == "tree" else graph.mermaid
        say("\n".join(draw(described, partial(_state_of, view))))
    elif described:
        from mdfleet.cli import tables

        tables.show(tables.tasks(sorted(described, key=lambda task: _GROUPS.index(task["state"]))))
    else:
        say(nothing)


def _state_of(view: View, task_id: str) -> str:
    scan = view.snapshot.scan
    if task_file := scan.entries.get(task_id):
        return task_file.state.value
    return "done" if task_id in scan.done or view.board.record(task_id).state is State.DONE else "missing"


@click.command()
@queue_option
@id_argument()
@click.argument("part", required=False, type=click.Choice([*task_parts.NAMES, "history"]))
@click.option("--follow", "-f", is_flag=True, help="Keep printing the log until the task is done or blocked.")
@json_option
def task(task_id: str, part: str | None, follow: bool, as_json: bool) -> None:
    """Show one task, or its log, notes, diff or history.

    \b
      mdfleet task list-orders
      mdfleet task list-orders log --follow
      mdfleet task list-orders diff
    """
    if follow and (as_json or part not in (None, "log")):
        raise click.UsageError("--follow goes with `log`, and not with --json.")
    board = open_board()
    if part == "history":
        _history(board, task_id, as_json)
        return
    task_file = actions.resolve(board, task_id)
    if (follow or part == "log") and current_run() and task_file.task.experiment and task_file.task.experiment.holdout:
        raise MdfleetError(f"the log of {task_file.id} may hold its holdout's result, which is not for agents")
    if follow:
        for text in TaskLog(board.layout, task_file.id).follow(lambda: _under_way(board, task_file.id)):
            click.echo(text, nl=False)
    elif part is None:
        _summary(board, task_file, as_json)
    elif as_json:
        print_json({"id": task_file.id, part: task_parts.read(board, task_file, part) or None})
    elif text := task_parts.read(board, task_file, part):
        # Piped, a diff stays exact so that it can be applied.
        exact = part == "diff" and not sys.stdout.isatty()
        click.echo(text.encode(errors="surrogateescape")) if exact else say(text.rstrip("\n"))
    else:
        warn(f"{task_file.id} has no {part} yet.")


def _under_way(board: Board, task_id: str) -> bool:
    task_file = board.get(task_id) or board.get(task_id)  # the first look may fall into a move
    return task_file is not None and task_file.state in (State.TODO, State.DOING)


def _summary(board: Board, task_file: TaskFile, as_json: bool) -> None:
    described = describe(board, task_file)
    if as_json:
        print_json(described)
        return
    say(f"{task_file.id} is in {task_file.state}/: {described['status']}")
    say("".join(f"  {label:<9} {form(described[key])}\n" for key, label, form in _FACTS if described[key]))
    say(task_file.text().rstrip())


def _history(board: Board, typed: str, as_json: bool) -> None:
    from mdfleet.store.audit import history

    if not current_run():
        with contextlib.suppress(MdfleetError, OSError):  # a queue that can only be read has a history too
            history.commit(board, patient=True)
    try:
        lines = history.history(board.layout, actions.resolve(board, typed).id)
    except actions.NoSuchTask:  # a cancelled task has a history still
        if not (lines := history.history(board.layout, typed)):
            raise
    if as_json:
        print_json([{"commit": line.commit, "time": line.time, "text": line.text} for line in lines])
    else:
        say("\n".join(f"{words.moment(line.time)}  {line.commit}  {line.text}" for line in lines) or "Nothing yet.")
