from __future__ import annotations

import click

from mdfleet import words
from mdfleet.api.cancelled import CancelledWork
from mdfleet.cli import common


@click.command()
@common.queue_option
@click.argument("task_id", metavar="[ID]", required=False)
@click.option("--diff", "only_diff", is_flag=True, help="With an ID: print the diff of its work.")
@common.limit_option
@common.json_option
def cancelled(task_id: str | None, only_diff: bool, limit: int | None, as_json: bool) -> None:
    """List cancelled tasks, or show one's text or work.

    A task whose file was deleted counts too. `mdfleet refile` files one again.

    \b
      mdfleet cancelled
      mdfleet cancelled list-orders
      mdfleet cancelled list-orders --diff | git apply
    """
    if only_diff and not task_id:
        raise click.UsageError("--diff needs an ID.")
    fleet = common.open_user_fleet()
    if not task_id:
        found = fleet.cancelled(limit)
        common.print_result(found, as_json, "\n".join(map(_summary, found)) or "No task has been cancelled.")
        return
    work = fleet.cancelled_diff(task_id)
    if as_json or not only_diff:
        common.print_result(work, as_json, f"{_summary(work)}\n\n{work.text.rstrip()}")
    elif work.diff:
        common.print_diff(work.diff)
    else:
        common.warn(f"{work.id} has no saved work.")


def _summary(work: CancelledWork) -> str:
    kept = "no work is saved"
    if work.ref:
        kept = f"its work is on {work.ref}"
    return f"{work.id}  {work.title}\n  cancelled by {work.by}, {words.local_time(work.time)}; {kept}"
