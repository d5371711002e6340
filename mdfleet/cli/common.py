"""What the commands share: options, opening the queue, and printing.

The API is imported only when a queue is opened, because an agent's `done` and `ask` never open one.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from mdfleet import words
from mdfleet.errors import BadInput, MdfleetError

if TYPE_CHECKING:
    from mdfleet.api.fleet import Fleet
    from mdfleet.api.session import Session
    from mdfleet.api.tasks import TaskInfo
    from mdfleet.store.run_folder import RunFolder

NOTHING_TO_DO = 3  # An exit code.
_STATE_ORDER = ("doing", "blocked", "todo", "done")


# Options and arguments


def _use_queue(ctx: click.Context, _: click.Parameter, value: str | None) -> None:
    if value:
        os.environ["MDFLEET_QUEUE"] = value


def complete_id(ctx: click.Context, _: click.Parameter, typed: str) -> list[str]:
    from mdfleet.api import tasks

    try:
        return tasks.ids_starting_with(open_session(), typed)
    except (MdfleetError, OSError):
        return []


# This option lets `--queue` also follow a command's name.
queue_option = click.option("--queue", metavar="DIR", expose_value=False, callback=_use_queue, hidden=True)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
limit_option = click.option("--limit", type=click.IntRange(min=0), metavar="N", help="Show at most this many.")
id_argument = click.argument("task_id", metavar="ID", shell_complete=complete_id)
optional_id_argument = click.argument("task_id", metavar="[ID]", required=False, shell_complete=complete_id)
ids_argument = click.argument("task_ids", metavar="ID...", required=True, nargs=-1, shell_complete=complete_id)


def text_argument(parts: tuple[str, ...] | str | None) -> str:
    """Join words from the command line, or read standard input for `-`."""
    if isinstance(parts, tuple):
        text = " ".join(parts)
    else:
        text = parts or ""
    if text == "-":
        from mdfleet.model.document import Document

        return Document.decode(sys.stdin.buffer.read()).text
    return text.encode(errors="replace").decode()


def required_text(parts: tuple[str, ...]) -> str:
    text = text_argument(parts)
    if not words.one_line(text):
        raise BadInput("the text is empty", "Type something.")
    return text


# Opening the queue. Inside a run, the queue is always the run's own. The `user` forms are refused inside a run.


def open_fleet() -> Fleet:
    from mdfleet.api.fleet import Fleet

    return Fleet(warn=warn)


def open_user_fleet() -> Fleet:
    refuse_inside_run()
    return open_fleet()


def open_session() -> Session:
    """Open the queue for an operation that `Fleet` does not offer."""
    from mdfleet.api import session

    return session.open_session(None, warn=warn)


def open_user_session() -> Session:
    refuse_inside_run()
    return open_session()


def refuse_inside_run() -> None:
    """Refuse the current command if an agent is running it."""
    if os.environ.get("MDFLEET_RUN"):
        from mdfleet.api.session import refused_inside_a_run

        raise refused_inside_a_run(click.get_current_context().command_path)


def require_run() -> RunFolder:
    """Return the run that this process is inside, for a command that only agents use."""
    from mdfleet.store.run_folder import RunFolder

    run = RunFolder.current()
    if run is None:
        command = click.get_current_context().command_path
        cause = f"`{command}` is for an agent inside a run, and MDFLEET_RUN is not set"
        raise MdfleetError(cause, "See `mdfleet --help`.")
    run.info()  # This raises if MDFLEET_RUN does not name a run.
    return run


# Printing


def say(text: str = "") -> None:
    click.echo(words.printable(text))


def warn(text: str) -> None:
    click.echo(words.printable(text), err=True)


def print_json(data: object) -> None:
    from mdfleet.api.convert import json_default

    click.echo(json.dumps(data, indent=2, default=json_default))


def print_result(result: object, as_json: bool, text: str) -> None:
    if as_json:
        print_json(result)
    else:
        say(text)


def print_json_for_ids(results: Sequence[object], task_ids: Sequence[str]) -> None:
    """Print one JSON document: an object if one id was given, and an array for several."""
    print_json(results if len(task_ids) > 1 else results[0])


def print_section(title: str, lines: Sequence[str]) -> None:
    """Print a heading and its indented lines, if there are any."""
    if lines:
        say(f"\n{title}")
        for line in lines:
            say(f"  {line}")


def print_tasks(tasks: Sequence[TaskInfo], if_empty: str) -> None:
    """Print a table of tasks, grouped by folder, and in their given order within each folder."""
    if not tasks:
        say(if_empty)
        return

    from mdfleet.cli.render import tables

    grouped = sorted(tasks, key=lambda task: _STATE_ORDER.index(task.state))
    tables.show(tables.task_table(vars(task) for task in grouped))
    if any(task.cost_is_estimate for task in tasks):
        say("~ marks a cost that is estimated from tokens.")


def print_diff(diff: str) -> None:
    """A piped diff keeps its exact bytes, so that it can be applied."""
    if sys.stdout.isatty():
        say(diff.rstrip("\n"))
    else:
        click.echo(diff.encode(errors="surrogateescape"))


def remind_to_run(fleet: Fleet) -> None:
    if not fleet.running:
        warn("No supervisor is running; start one with `mdfleet run`.")
