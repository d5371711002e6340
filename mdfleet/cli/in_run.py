"""`ask`, `check`, `inbox`, `remember` and the pre-edit hook: commands that only an agent uses."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
import time

import click

from mdfleet import words
from mdfleet.cli import common
from mdfleet.cli.common import json_option, say
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.store.run_folder import Request, RunFolder, news

_DENY = 2
_HOOK_SECONDS = 25  # the programs let a write through when a hook outlasts their own time limit


def _run() -> RunFolder:
    run = RunFolder.current()
    if run is None:
        command = click.get_current_context().command_path
        raise MdfleetError(
            f"`{command}` is for an agent inside a run, and MDFLEET_RUN is not set", "See `mdfleet --help`."
        )
    run.info()
    return run


def _required(parts: tuple[str, ...]) -> str:
    if not words.one_line(text := common.text_argument(parts)):
        raise BadInput("the text is empty", "Type something.")
    return text


@click.command()
@click.argument("question", nargs=-1, required=True)
@click.option("--option", "options", metavar="TEXT", multiple=True, help="A possible answer. Repeatable.")
@click.option("--default", metavar="TEXT", help="The answer to take if none comes in time.")
@click.option("--after", metavar="TIME", help="How long to wait for one, like 2h.")
def ask(question: tuple[str, ...], options: tuple[str, ...], default: str | None, after: str | None) -> None:
    """Ask a person. The task is blocked when this run ends.

    \b
      mdfleet ask "Which database?" --option Postgres --option SQLite --default SQLite --after 2h
    """
    from mdfleet.model import values

    if (default is None) != (after is None):
        raise click.UsageError("--default and --after go together: --default SQLite --after 2h")
    seconds = values.duration(after) if after is not None else 0.0
    choices = [words.one_line(option, 500) for option in options[:20]]
    _run().post(Request("ask", _required(question), options=choices, default=default, after=seconds))
    say("Asked. Stop now; you are resumed with the answer.")


@click.command()
def check() -> None:
    """Run the task's checks on your work as it stands.

    They run as at landing: in a clean checkout, on the cluster if there is one. It exits with 1 unless all pass.

    \b
      mdfleet check
    """
    from mdfleet.model.states import Phase
    from mdfleet.store import supervisor_status
    from mdfleet.store.check_requests import CheckRequest

    run, board, shown, told = _run(), common.open_board(), 0, set[str]()
    with CheckRequest.post(run) as request:
        while True:
            answer = request.answer  # first, so that no output comes after it
            with contextlib.suppress(FileNotFoundError), request.output.open("rb") as output:
                output.seek(shown)
                lines, newline, _ = output.read().rpartition(b"\n")
                shown += len(lines + newline)
                if newline:
                    say(lines.decode(errors="replace"))
            if answer:
                break
            supervisor = supervisor_status.read(board.layout)
            if not supervisor or board.record(run.task_id).phase is not Phase.RUNNING:
                raise MdfleetError("no supervisor is tending this run", "Run the checks yourself.")
            for hitch in set(supervisor.cluster_notices) - told:
                common.warn(f"mdfleet: {hitch}")
                told.add(hitch)
            time.sleep(0.1)
    say(answer.text)
    sys.exit(0 if answer.passed else 1)


@click.command()
@json_option
def inbox(as_json: bool) -> None:
    """Print the notes and edits that have come since you last looked.

    \b
      mdfleet inbox
    """
    from mdfleet.runs.workspace import for_agent
    from mdfleet.store.attachments.delivery import Delivered

    run = _run()
    board = common.open_board()
    entry = board.require(run.task_id)
    text = entry.text()
    attachments = Delivered(board, entry, text, run)
    fresh = for_agent(attachments.relink(news(run.shown, text)))
    if as_json:
        common.print_json([fresh] if fresh else [])
    else:
        say(fresh or "No new messages.")
    run.shown = text


@click.command()
@click.argument("fact", nargs=-1, required=True)
def remember(fact: tuple[str, ...]) -> None:
    """Add a line to the memory that later tasks in this lane get.

    \b
      mdfleet remember "Handlers are registered in routes.py, not by decorator"
    """
    run = _run()
    lane = common.open_board().require(run.task_id).task.lane
    if lane is None:
        raise MdfleetError("this task is in no lane", f"Write it in {run.path}/KNOWLEDGE.md instead.")
    run.post(Request("remember", _required(fact), lane))
    say(f"Noted for lane {lane}.")


@click.command(hidden=True)
@click.argument("agent_type", default="command")
def guard(agent_type: str) -> None:
    """The pre-edit hook: reads a tool call as JSON, and exits with 2 to deny it."""

    def too_slow(*_: object) -> None:
        raise TimeoutError("the queue is busy")

    signal.signal(signal.SIGALRM, too_slow)
    signal.alarm(_HOOK_SECONDS)
    try:
        from mdfleet.agents import registry
        from mdfleet.runs.edit_guard import objection

        call, run, board = json.load(sys.stdin), _run(), common.open_board()
        paths = [os.path.join(call.get("cwd", ""), path) for path in registry.adapter(agent_type).writes(call)]
        reason = next(filter(None, (objection(board, run, path) for path in paths)), None)
    except Exception as error:  # whatever went wrong, the write must not happen
        reason = f"mdfleet could not tell whether you may write this ({error!r}), so it is denied. Try again."
    if reason:
        common.warn(reason)
        sys.exit(_DENY)
