from __future__ import annotations

import sys
from pathlib import Path

import click

from mdfleet.cli import common
from mdfleet.errors import MdfleetError
from mdfleet.model.states import Phase
from mdfleet.store import supervisor_status
from mdfleet.store.check_requests import CheckRequest


@click.command()
def check() -> None:
    """Run the task's checks on your work as it stands.

    They run as at landing: in a clean checkout, on the cluster if there is one. It exits with 1 unless all pass.

    \b
      mdfleet check
    """
    run = common.require_run()
    board = common.open_session().board
    offset = 0
    shown_notices: set[str] = set()
    with CheckRequest.post(run) as request:
        supervisors = supervisor_status.follow(board.layout)
        while True:
            supervisor = next(supervisors, None)
            answer = request.answer  # If there is an answer, the output that is read after it is complete.
            offset = _print_new_lines(request.output, offset)
            if answer:
                break
            if not supervisor or board.record(run.task_id).phase is not Phase.RUNNING:
                raise MdfleetError("no supervisor is tending this run", "Run the checks yourself.")
            for notice in set(supervisor.cluster_notices) - shown_notices:
                common.warn(f"mdfleet: {notice}")
                shown_notices.add(notice)
    common.say(answer.text)
    if not answer.passed:
        sys.exit(1)


def _print_new_lines(path: Path, offset: int) -> int:
    """Print the file's complete lines after `offset`, and return the offset that follows them."""
    try:
        with path.open("rb") as file:
            file.seek(offset)
            lines, newline, _ = file.read().rpartition(b"\n")
    except FileNotFoundError:
        return offset
    if newline:
        common.say(lines.decode(errors="replace"))
    return offset + len(lines) + len(newline)
