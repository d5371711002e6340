from __future__ import annotations

import click

from mdfleet.cli import common
from mdfleet.errors import MdfleetError
from mdfleet.store.run_folder import AgentRequest, RunFolder


@click.command()
@common.queue_option
@click.argument("summary_words", metavar="[SUMMARY]...", nargs=-1)
@click.option(
    "--task", "task_id", metavar="ID", shell_complete=common.complete_id, help="A task that you claimed by hand."
)
@click.option("--subject", metavar="TEXT", default="", help="The commit's first line, in place of the task's title.")
@click.option("--amend", is_flag=True, help="Replace the summary of earlier rounds, instead of adding to it.")
@common.json_option
def done(summary_words: tuple[str, ...], task_id: str | None, subject: str, amend: bool, as_json: bool) -> None:
    """Hand work in, to be checked and landed.

    The summary becomes the commit's body; - reads it from standard input.

    \b
      mdfleet done "Added the endpoint"                       # inside a run
      mdfleet done --subject 'feat: list orders' - < summary.txt
      mdfleet done --task list-orders "Added the endpoint"    # after `claim`
    """
    summary = common.text_argument(summary_words)
    subject = common.text_argument(subject)
    run = RunFolder.current()
    if run:
        if run.info().reviewing:
            fix = 'End with `mdfleet approve "why"` or `mdfleet reject "what to change"`.'
            raise MdfleetError("a review hands in no work", fix)
        if not run.info().task.startswith(task_id or ""):
            raise MdfleetError(f"this run can hand in only {run.task_id}", "Leave out --task.")
        run.post(AgentRequest("done", summary, subject=subject, amend=amend))
        common.print_result({"id": run.task_id}, as_json, "Handed in. Stop now; mdfleet takes it from here.")
        return

    from mdfleet.api.by_hand import claimed_here
    from mdfleet.api.fleet import Fleet

    session = common.open_session()
    fleet = Fleet.from_session(session)
    task = fleet.done(task_id or claimed_here(session), summary, subject=subject, amend=amend)
    common.print_result(task, as_json, f"Handed in {task.id}. The supervisor checks and lands it.")
    common.remind_to_run(fleet)
