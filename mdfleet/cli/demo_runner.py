"""Runs a demo's fleet to its end, and prints the result."""

from __future__ import annotations

import contextlib
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from rich.live import Live
from rich.table import Table

from mdfleet import words
from mdfleet.cli.common import say
from mdfleet.cli.render import tables
from mdfleet.cli.supervising import stop_on_signals
from mdfleet.config.layout import Layout
from mdfleet.demo import scaffold
from mdfleet.demo.tour_project import TASK_ID
from mdfleet.git.pools import pool_of
from mdfleet.store.audit import repository
from mdfleet.store.board import Board
from mdfleet.store.view import View
from mdfleet.supervisor.loop import Supervisor
from mdfleet.workflows.experiment.results import figures, report
from mdfleet.workflows.experiment.saved import read_state

_GIT_LOG = ("log", "--reverse", "--no-show-signature", "--format=  %h %s")
_ONE_TASK = "--grep=^Mdfleet-Task: shipping$"
_NEXT_STEPS = """\
Look around in {project}: the tasks, with their evidence, are in queue/done/.

To do the same on your own repository:

  cd your-repository
  mdfleet init --auto                # works out the settings, and proves the check
  mdfleet add "Your first task"      # or drop a .md file into queue/todo/
  mdfleet run"""
_NEXT_STEPS_FOR_EXPERIMENT = """\
The report:  {notes}/report.md
The plot:    {notes}/progress.svg
The results: {notes}/results.tsv

To run one of your own, drop a file like this one into queue/todo/:

  {task}"""


def run(show: str, folder: Path, agent: str | None, variables: Sequence[str]) -> bool:
    """Create the demo that `show` names, and run it. Return whether every task finished."""
    worker = f"the real agent {agent}" if agent else "a scripted agent that stands in for a model"
    if show == "experiment":
        board = scaffold.create_experiment(folder, agent, variables)
        say(f"A round trip to shorten in {board.layout.root.parent}, and eight trials for {worker}.")
        say("The measurements, their noise and the verdicts are the real ones.\n")
        all_finished = _run_fleet(board)
        _print_experiment(board)
    else:
        board = scaffold.create_shop(folder, agent, variables)
        say(f"A small shop in {board.layout.root.parent}, and eight tasks for {worker}.")
        say("The queue, worktrees, lanes, checks and commits are the real ones.\n")
        all_finished = _run_fleet(board, follows_up=not agent)
        _print_history(board.layout)
    return all_finished


def _run_fleet(board: Board, follows_up: bool = False) -> bool:
    """Run a supervisor until it is idle. Return whether every task finished."""
    with _live_output(board) as show:
        board.listeners.append(lambda event: show(str(event)))
        supervisor = Supervisor(board, show)
        stop_on_signals(supervisor)
        scaffold.answer_questions(board, show)
        if follows_up:
            scaffold.follow_up(board, show)
        unfinished = supervisor.run(until_idle=True)
    for task_id, why in unfinished.items():
        say(f"{task_id} {why}")
    return not unfinished


def _print_history(layout: Layout) -> None:
    project = layout.root.parent
    audit_log = repository.queue_git(layout)(*_GIT_LOG, "--format=  %h %<(16,trunc)%an %s", _ONE_TASK)
    say(f"\nOne task in the audit trail: git -C queue log {shlex.quote(_ONE_TASK)}\n{audit_log}")
    _print_landed_commits(layout, str(project))
    say(_NEXT_STEPS.format(project=project))


def _print_experiment(board: Board) -> None:
    task_file = board.get(TASK_ID)
    if not task_file:
        return
    state = read_state(board.layout, task_file)
    if not state:  # The demo was stopped before the baseline was measured.
        return

    say(f"\n{'Trial':>5}  {'Status':9}{'km':>8}  Hypothesis")
    for row in report.rows_by_trial(state):
        line = f"{row.trial:5}  {row.status:9}{figures.format_score(state, row):>8}  {row.hypothesis}"
        if row.note:
            line += f" ({row.note})"
        say(line.rstrip())
    say(f"\n{report.headline(state)}. One measurement varies by about {state.noise:.2g} km.")
    say(figures.describe_gain(state))
    _print_landed_commits(board.layout, task_file.record.claim.repo)
    say(_NEXT_STEPS_FOR_EXPERIMENT.format(notes=board.layout.notes / TASK_ID, task=task_file.path))


def _print_landed_commits(layout: Layout, project: str) -> None:
    log = pool_of(layout, project).repo.git(*_GIT_LOG)
    say(f"\nWhat landed: git log\n{log}\n")


@contextlib.contextmanager
def _live_output(board: Board) -> Iterator[Callable[[str], None]]:
    """Yield a function that prints a line. On a terminal, a live table of the tasks stays below the lines."""
    if not sys.stdout.isatty():
        yield say
        return

    def render_table() -> Table:
        view = View(board)
        tasks = [view.describe(task_file) for task_file in view.unfinished() + view.finished()]
        tasks.sort(key=lambda task: task["id"])
        return tables.task_table({**task, "title": task["id"]} for task in tasks)

    console = tables.console()
    with Live(console=console, get_renderable=render_table, refresh_per_second=5):
        yield lambda text: console.print(words.printable(text), style="dim")
