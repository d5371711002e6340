"""`claim`, `done` and `release`."""

from __future__ import annotations

import sys

import click

from mdfleet.cli import common
from mdfleet.cli.common import acting, id_argument, json_option, person, queue_option, say, warn
from mdfleet.errors import MdfleetError


@click.command()
@queue_option
@id_argument(required=False)
@json_option
def claim(task_id: str | None, as_json: bool) -> None:
    """Take a ready task to do yourself, and print its worktree.

    Exits with 3 if no task is ready. The claim lasts until `done --task` or `release`, and takes no slot.

    \b
      cd "$(mdfleet claim)"
      mdfleet claim list-orders --json
    """
    from mdfleet.runs import by_hand
    from mdfleet.store import actions

    with acting() as board:
        claimed = by_hand.claim(board, task_id and actions.resolve(board, task_id).id, person())
    if claimed is None:
        if as_json:
            common.print_json(None)
        warn("No task is ready; `mdfleet tasks` says why.")
        sys.exit(common.NOTHING_TO_DO)
    task_file, warning = claimed
    common.report(board, task_file.id, as_json, task_file.record.claim.worktree or "")
    if not as_json:
        warn(
            f"Claimed {task_file.id}: {task_file.task.title}\n"
            f'Hand it in with: mdfleet done --task {task_file.id} "summary"'
        )
    if warning:
        warn(warning)


@click.command()
@queue_option
@click.argument("summary", nargs=-1)
@click.option(
    "--task", "task_id", metavar="ID", shell_complete=common.complete_id, help="A task that you claimed by hand."
)
@click.option("--subject", metavar="TEXT", default="", help="The commit's first line, in place of the task's title.")
@click.option("--amend", is_flag=True, help="Replace the summary of earlier rounds, instead of adding to it.")
@json_option
def done(summary: tuple[str, ...], task_id: str | None, subject: str, amend: bool, as_json: bool) -> None:
    """Hand work in, to be checked and landed.

    The summary becomes the commit's body; - reads it from standard input.

    \b
      mdfleet done "Added the endpoint"                       # inside a run
      mdfleet done --subject 'feat: list orders' - < summary.txt
      mdfleet done --task list-orders "Added the endpoint"    # after `claim`
    """
    from mdfleet.store.run_folder import Request

    request = Request("done", common.text_argument(summary), subject=common.text_argument(subject), amend=amend)
    if run := common.current_run():
        if not run.info().task.startswith(task_id or ""):
            raise MdfleetError(f"this run can hand in only {run.task_id}", "Leave out --task.")
        run.post(request)
        common.print_json({"id": run.task_id}) if as_json else say("Handed in. Stop now; mdfleet takes it from here.")
        return
    from mdfleet.runs import by_hand
    from mdfleet.store import actions

    with acting() as board:
        task_file = actions.resolve(board, task_id) if task_id else by_hand.claimed_here(board)
        by_hand.hand_in(board, task_file, request, person())
    common.report(board, task_file.id, as_json, f"Handed in {task_file.id}. The supervisor checks and lands it.")
    common.remind_to_run(board)


@click.command()
@queue_option
@id_argument()
@json_option
def release(task_id: str, as_json: bool) -> None:
    """Give a claimed task back, keeping the work so far.

    \b
      mdfleet release list-orders
    """
    from mdfleet.runs import by_hand
    from mdfleet.store import actions

    with acting() as board:
        task_file = actions.resolve(board, task_id)
        by_hand.release(board, task_file, person())
    common.report(board, task_file.id, as_json, f"{task_file.id} is back in todo/.")
