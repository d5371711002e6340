"""`answer`, `send`, `retry`, `cancel` and `undo`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import click

from mdfleet import words
from mdfleet.cli import common
from mdfleet.cli.common import acting, id_argument, json_option, person, queue_option, say
from mdfleet.cli.filing import file_task, key_flags
from mdfleet.config.loader import load_config
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.model.states import State
from mdfleet.store import actions
from mdfleet.store.audit import history
from mdfleet.store.board import Board
from mdfleet.store.reader import TaskFile
from mdfleet.store.run_folder import Request
from mdfleet.store.view import View


@click.command()
@queue_option
@id_argument()
@click.argument("text", nargs=-1, required=True)
@json_option
def answer(task_id: str, text: tuple[str, ...], as_json: bool) -> None:
    """Answer a blocked task, as typing in its file does.

    \b
      mdfleet answer list-orders "Use Postgres"
      mdfleet answer list-orders yes      # approve a plan or a review
    """
    typed = common.text_argument(text)
    with acting() as board, board.locked():
        task_file = actions.answer(board, actions.resolve(board, task_id), typed, person())
    if board.get(task_file.id) is None:
        common.print_json({"id": task_file.id, "state": None}) if as_json else say(f"Dropped {task_file.id}.")
        return
    common.report(board, task_file.id, as_json, f"Answered {task_file.id}.")
    common.remind_to_run(board)


@click.command()
@queue_option
@click.argument("to", metavar="LANE|ID", shell_complete=common.complete_id)
@click.argument("text", nargs=-1, required=True)
@click.option("--wait", is_flag=True, help="Inside a run: park until the lane's task has landed, and get its reply.")
@click.option("--task", "to_task", is_flag=True, help="Send to the task, where a lane has the same name.")
@json_option
def send(to: str, text: tuple[str, ...], wait: bool, to_task: bool, as_json: bool) -> None:
    """Ask a lane for a change, or give a task a note.

    A request to a lane becomes a task in that lane. A note reaches its agent through `mdfleet inbox`, and before
    its work lands at the latest.

    \b
      mdfleet send db "Add an index on orders.created" --wait
      mdfleet send list-orders "Make it 100 a page"
    """
    board, run, typed = common.open_board(), common.current_run(), common.text_argument(text)
    if not words.one_line(typed):
        raise BadInput("the message is empty", "Type something.")
    if lane := None if to_task else load_config(board.layout).lane(to):
        title = words.one_line(typed.strip().partition("\n")[0], 100)
        reply = f"Requested by task {run.task_id}, which gets your summary as the reply." if run else ""
        file_task(title, f"{'' if title == typed.strip() else typed}\n\n{reply}", {"lane": lane.name}, wait, as_json)
        return
    try:
        task_file = actions.resolve(board, to)
    except actions.NoSuchTask:
        known = [*load_config(board.layout).lanes, *board.scan().entries]
        raise MdfleetError(f"no lane or task {to}", words.suggest(to, known)) from None
    if wait:
        raise MdfleetError("a note has no reply to wait for", "Leave out --wait, or send to a lane.")
    if run and task_file.state is not State.DONE:
        run.post(Request("note", typed, task_file.id))
    elif run:
        raise MdfleetError(f"{task_file.id} is done, so nobody would read a note")
    else:
        with acting() as board, board.locked():
            actions.send_note(board, board.require(task_file.id), typed, person())
    common.report(board, task_file.id, as_json, f"Sent to {task_file.id}.")


@click.command()
@queue_option
@id_argument(many=True)
@key_flags("agent", "model", "budget", "timeout", "attempts")
@json_option
def retry(task_ids: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Run a task again, with fresh attempts.

    An unfinished task keeps its work. Flags are written into its frontmatter.

    \b
      mdfleet retry list-orders
      mdfleet retry list-orders --model opus --budget '$10'
    """
    with acting() as board, board.locked():
        found = _resolve_all(board, task_ids)
        for task_file in found:
            actions.retry(board, task_file, person(), {key: value for key, value in flags.items() if value})
    if as_json:
        view = View(board)
        _print_each([view.describe(board.require(task_file.id)) for task_file in found], len(task_ids))
    else:
        say("\n".join(f"{task_file.id} is back in todo/." for task_file in found))
    common.remind_to_run(board)


def _resolve_all(board: Board, typed: Iterable[str]) -> list[TaskFile]:
    return list(
        {task_file.id: task_file for task_file in (actions.resolve(board, task_id) for task_id in typed)}.values()
    )


def _print_each(results: list[Any], asked: int) -> None:
    """Always one JSON document: an object for one id, an array for several."""
    common.print_json(results if asked > 1 else results[0])


@click.command()
@queue_option
@id_argument(many=True)
@json_option
def cancel(task_ids: tuple[str, ...], as_json: bool) -> None:
    """Stop a task and delete its file. Its work stays on a ref.

    \b
      mdfleet cancel list-orders
    """
    with acting() as board:
        history.commit(board)  # so that the text is in the history before the file goes
        with board.locked():
            # A finished task is refused, and so comes first: then nothing has been cancelled.
            found = sorted(_resolve_all(board, task_ids), key=lambda task_file: task_file.state is not State.DONE)
            for task_file in found:
                actions.cancel(board, task_file, person())
    gone = {task_file.id for task_file in found}
    if left := [other.id for other in board.scan().entries.values() if gone.intersection(other.task.depends_on)]:
        common.warn(f"Note: {words.listing(left)} will wait until you cancel them too, or edit their depends_on.")
    if as_json:
        _print_each([{"id": e.id, "state": None, "ref": e.record.claim.ref or None} for e in found], len(task_ids))
    else:
        say("\n".join(f"Cancelled {task_file.id}; {actions.work_kept(task_file.record)}." for task_file in found))


@click.command()
@queue_option
@id_argument()
@json_option
def undo(task_id: str, as_json: bool) -> None:
    """Revert a landed task, through the merge queue.

    The revert is checked like any other work. An agent is run only if it conflicts or fails.

    \b
      mdfleet undo list-orders
    """
    with acting() as board:
        task_file = actions.resolve(board, task_id)
        revert, affected = actions.undo(board, task_file, person())
    if as_json:
        common.print_json({"id": revert, "reverts": task_file.id, "dependents": [other.id for other in affected]})
        return
    say(f"Filed {revert}, which reverts {task_file.id}.")
    for other in affected:
        fate = "it has landed, and stays" if other.state is State.DONE else f"it is in {other.state}/"
        say(f"  {other.id} depends on it; {fate}")
    common.remind_to_run(board)
