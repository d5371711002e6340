"""`demo`."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mdfleet import words
from mdfleet.cli.common import NOTHING_TO_DO, only_people, say
from mdfleet.git.pools import pool_of

if TYPE_CHECKING:
    from collections.abc import Callable

    from mdfleet.store.board import Board

_LOG = ("log", "--reverse", "--no-show-signature", "--format=  %h %s")
_CLOSING = """\
Look around in {project}: the tasks, with their evidence, are in queue/done/.

To do the same on your own repository:

  cd your-repository
  mdfleet init
  mdfleet config set check='your test command'
  mdfleet add "Your first task"      # or drop a .md file into queue/todo/
  mdfleet run"""
_CLOSING_OF_EXPERIMENT = """\
The report:  {notes}/report.md
The plot:    {notes}/progress.svg
The results: {notes}/results.tsv

To run one of your own, drop a file like this one into queue/todo/:

  {task}"""


@click.command()
@click.argument("show", type=click.Choice(["tasks", "experiment"]), default="tasks")
@click.option("--agent", metavar="NAME", help="Use this real agent, on your account, instead of the scripted one.")
@click.option(
    "--env", "variables", metavar="NAME", multiple=True, help="Pass a variable, such as a billing key, to it."
)
@click.option("--dir", "folder", type=click.Path(path_type=Path), help="An empty folder to work in.")
def demo(show: str, agent: str | None, variables: tuple[str, ...], folder: Path | None) -> None:
    """Watch a small fleet work on a scratch project: tasks, or an experiment.

    It needs no account and no network, and touches nothing outside its folder.

    \b
      mdfleet demo
      mdfleet demo experiment
      mdfleet demo --agent claude
    """
    from mdfleet.cli.running import stop_on_signals
    from mdfleet.demo import stage
    from mdfleet.supervisor.loop import Supervisor

    only_people()
    folder = (folder or Path(tempfile.mkdtemp(prefix="mdfleet-demo-"))).resolve()
    os.environ["MDFLEET_HOME"] = str(folder / "home")
    worker = f"the real agent {agent}" if agent else "a scripted agent that stands in for a model"
    if show == "experiment":
        board = stage.experiment(folder, agent, variables)
        say(f"A round trip to shorten in {board.layout.root.parent}, and eight trials for {worker}.")
        say("The measurements, their noise and the verdicts are the real ones.\n")
    else:
        board = stage.shop(folder, agent, variables)
        say(f"A small shop in {board.layout.root.parent}, and eight tasks for {worker}.")
        say("The queue, worktrees, lanes, checks and commits are the real ones.\n")
    with _progress(board) as tell:
        board.listeners += [lambda event: tell(str(event))]
        supervisor = Supervisor(board, tell)
        stop_on_signals(supervisor)
        stage.answer_questions(board, tell)
        unfinished = supervisor.run(until_idle=True)
    for task_id, why in unfinished.items():
        say(f"{task_id} {why}")
    (_show_results if show == "experiment" else _show_history)(board)
    sys.exit(NOTHING_TO_DO if unfinished else 0)


def _show_history(board: Board) -> None:
    from mdfleet.store.audit import history

    project = board.layout.root.parent
    say(f"\nThe audit trail: git -C queue log\n{history.queue_git(board.layout)(*_LOG)}")
    say(f"\nWhat landed: git log\n{pool_of(board.layout, str(project)).repo.git(*_LOG)}\n")
    say(_CLOSING.format(project=project))


def _show_results(board: Board) -> None:
    from mdfleet.demo.tour import TASK_ID
    from mdfleet.workflows.context import load_state
    from mdfleet.workflows.experiment import report
    from mdfleet.workflows.experiment.state import ExperimentState

    if not ((lead := board.get(TASK_ID)) and (saved := load_state(board, lead))):  # stopped before the baseline
        return
    state = ExperimentState.load(saved)
    say(f"\n{'Trial':>5}  {'Status':9}{'km':>8}  Hypothesis")
    for row in report.in_order(state):
        note = f" ({row.note})" if row.note else ""
        say(f"{row.trial:5}  {row.status:9}{state.shown(row):>8}  {row.hypothesis}{note}".rstrip())
    say(f"\n{report.headline(state)}. One measurement varies by about {state.judge().noise:.2g} km.")
    say(f"\nWhat landed: git log\n{pool_of(board.layout, lead.record.claim.repo).repo.git(*_LOG)}\n")
    say(_CLOSING_OF_EXPERIMENT.format(notes=board.layout.notes / TASK_ID, task=lead.path))


@contextlib.contextmanager
def _progress(board: Board) -> Iterator[Callable[[str], None]]:
    """Events as lines; on a terminal, with the board live beneath them."""
    if not sys.stdout.isatty():
        yield say
        return
    from rich.live import Live
    from rich.table import Table

    from mdfleet.cli import tables
    from mdfleet.store.view import View

    def table() -> Table:
        view = View(board)
        described = (view.describe(entry) for entry in view.unfinished() + view.finished())
        return tables.tasks({**task, "title": task["id"]} for task in sorted(described, key=lambda task: task["id"]))

    screen = tables.console()
    with Live(console=screen, get_renderable=table, refresh_per_second=5):
        yield lambda text: screen.print(words.printable(text), style="dim")
