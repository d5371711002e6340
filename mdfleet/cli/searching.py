"""`search`."""

from __future__ import annotations

from dataclasses import asdict

import click

from mdfleet import words
from mdfleet.cli.common import current_run, json_option, open_board, print_json, queue_option, say, warn
from mdfleet.errors import MdfleetError
from mdfleet.store.board import Board
from mdfleet.store.notes import search as finding


@click.command()
@queue_option
@click.argument("query", metavar="WORDS...", nargs=-1)
@click.option("--limit", type=click.IntRange(min=0), default=10, metavar="N", help="Show at most this many (10).")
@click.option("--show", metavar="PATH", help="Print one result whole.")
@json_option
def search(query: tuple[str, ...], limit: int, show: str | None, as_json: bool) -> None:
    """Find the tasks and notes that hold all of these words.

    \b
      mdfleet search rate limit
      mdfleet search --show notes/list-orders/KNOWLEDGE.md
    """
    typed = " ".join(query).strip()
    if bool(typed) == bool(show):
        raise click.UsageError("Give either words to look for, or --show PATH.")
    board = open_board()
    censor = _censor(board)
    if show:
        if show not in finding.places(board):
            raise MdfleetError(f"there is no task or note at {show}", "Give a path as `mdfleet search` prints it.")
        text = censor(show, finding.read(board, show))
        print_json({"path": show, "text": text}) if as_json else say(text.rstrip("\n"))
        return
    hits = finding.find(board, typed, limit, censor)
    if as_json:
        print_json(list(map(asdict, hits)))
    elif hits:
        say("\n".join(f"{hit.path}  {hit.title}\n    {hit.snippet}" for hit in hits))
        warn("Read one with `mdfleet search --show PATH`.")
    else:
        say(f"Nothing holds {'all of ' if len(typed.split()) > 1 else ''}{words.one_line(typed)!r}.")


def _censor(board: Board) -> finding.Censor:
    """People see everything. An agent sees neither a task's `repo` nor where a holdout's result is told."""
    run = current_run()
    if run is None:
        return lambda _, text: text
    from mdfleet.runs.workspace import for_agent

    def censor(path: str, text: str) -> str:
        task_id = finding.owner(path)
        if task_id and (path == f"notes/{task_id}/report.md" or not path.startswith("notes/")):
            task_file = board.get(task_id)
            if task_file and task_file.task.experiment and task_file.task.experiment.holdout:
                return ""
        return for_agent(text)

    return censor
