"""Picking up after a supervisor that was killed."""

from __future__ import annotations

import contextlib
import logging
import os
from collections.abc import Iterator

from mdfleet.config.resolved import ResolvedSettings
from mdfleet.executors.environment import SUPERVISOR_MARK
from mdfleet.landing import interrupted
from mdfleet.runs.finalize import book_lost_run, finalize_run
from mdfleet.runs.result import RunResult
from mdfleet.store import claim_origin
from mdfleet.store.board import Board
from mdfleet.store.notices import Notices
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_file import TaskFile
from mdfleet.system import files, folders, process_tree

logger = logging.getLogger(__name__)

_GIT_SECONDS = 60.0


def recover(board: Board, notices: Notices) -> None:
    """The first thing that a supervisor does. Tasks that were running are left to `finalize_lost_run`."""
    layout = board.layout
    layout.state_dir.mkdir(parents=True, exist_ok=True)
    for registry in (layout.processes, *claim_origin.former_registries(board)):
        process_tree.end_orphans(registry)
    # The old supervisor's git commands are left to finish. Killing them would leave locks and half-written checkouts.
    process_tree.wait_for_git_processes(SUPERVISOR_MARK, layout.key, _GIT_SECONDS)
    os.environ[SUPERVISOR_MARK] = layout.key
    for name in files.list_folder(layout.live):
        if name.endswith(".json"):
            with _passing_over(f"the lost run in {name} could not be booked; finalizing it will say why"):
                book_lost_run(board, name.removesuffix(".json"))
    interrupted.recover_all(board, notices)


def finalize_lost_run(board: Board, task_file: TaskFile, resolved: ResolvedSettings) -> None:
    """End a run that has no thread."""
    folders.tidy(RunFolder.of(board.layout, task_file.id, task_file.record.claim.ref).path)
    finalize_run(board, task_file, resolved, RunResult(interrupted=True), f"agent {resolved.agent.name}")


@contextlib.contextmanager
def _passing_over(message: str) -> Iterator[None]:
    """An error in a step that is made again later must not keep the supervisor from starting."""
    try:
        yield
    except Exception:
        logger.debug("%s", message, exc_info=True)
