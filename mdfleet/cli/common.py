"""What the commands share: finding the board, options, and printing."""

from __future__ import annotations

import contextlib
import getpass
import json
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from mdfleet import words
from mdfleet.errors import MdfleetError

if TYPE_CHECKING:
    from mdfleet.store.board import Board
    from mdfleet.store.run_folder import RunFolder

F = TypeVar("F", bound=Callable[..., Any])

NOTHING_TO_DO = 3


def _use_queue(ctx: click.Context, _: click.Parameter, value: str | None) -> None:
    if value:
        os.environ["MDFLEET_QUEUE"] = value


def queue_option(function: F) -> F:
    """`--queue` may also follow the command's name."""
    return click.option("--queue", metavar="DIR", expose_value=False, callback=_use_queue, hidden=True)(function)


def json_option(function: F) -> F:
    return click.option("--json", "as_json", is_flag=True, help="Print JSON.")(function)


def id_argument(required: bool = True, many: bool = False) -> Callable[[F], F]:
    metavar = ("ID" if required else "[ID]") + ("..." if many else "")
    name = "task_ids" if many else "task_id"
    return click.argument(name, metavar=metavar, required=required, nargs=-1 if many else 1, shell_complete=complete_id)


def complete_id(ctx: click.Context, _: click.Parameter, typed: str) -> list[str]:
    from mdfleet.store import actions

    with contextlib.suppress(MdfleetError, OSError):
        return [task_id for task_id in actions.ids(open_board()) if task_id.startswith(typed)]
    return []


def current_run() -> RunFolder | None:
    from mdfleet.store.run_folder import RunFolder

    return RunFolder.current()


def open_board() -> Board:
    """The board to read. Inside a run it is the run's own."""
    from mdfleet.config import locate
    from mdfleet.config.layout import Layout
    from mdfleet.store.board import Board

    if run := current_run():
        return Board(Layout(Path(run.info().queue)))
    board = Board(locate.find(None))
    if board.journal.interrupted:
        with contextlib.suppress(OSError), board.locked():  # taking the lock completes it, where we may write
            pass
    return board


def only_people() -> None:
    if os.environ.get("MDFLEET_RUN"):
        command = click.get_current_context().command_path
        raise MdfleetError(f"`{command}` is not for use inside a run", 'Ask a person: mdfleet ask "question"')


@contextlib.contextmanager
def acting() -> Iterator[Board]:
    """The board, for a person to change. What they did then goes to the audit trail."""
    from mdfleet.cli import auditing

    only_people()
    board = open_board()
    try:
        yield board
    finally:
        if board.journal.performed:
            try:
                auditing.record(board)
            except MdfleetError as error:
                warn(f"That is done, but the audit trail is behind and will catch up: {error}")


def person() -> str:
    try:
        return words.one_line(getpass.getuser(), 60)
    except (OSError, KeyError):
        return "a person"


def text_argument(parts: tuple[str, ...] | str | None) -> str:
    """Words from the command line, or standard input for `-`."""
    text = " ".join(parts) if isinstance(parts, tuple) else parts or ""
    if text == "-":
        from mdfleet.model.document import Document

        return Document.decode(sys.stdin.buffer.read()).text
    return text.encode(errors="replace").decode()


def say(text: str = "") -> None:
    click.echo(words.printable(text))


def warn(text: str) -> None:
    click.echo(words.printable(text), err=True)


def print_json(data: object) -> None:
    click.echo(json.dumps(data, indent=2, default=str))


def report(board: Board, task_id: str, as_json: bool, text: str) -> None:
    """Say what became of a task."""
    if as_json:
        from mdfleet.store.view import describe

        print_json(describe(board, board.require(task_id)))
    else:
        say(text)


def remind_to_run(board: Board) -> None:
    from mdfleet.store import supervisor_status

    if supervisor_status.read(board.layout) is None:
        warn("No supervisor is running; start one with `mdfleet run`.")
