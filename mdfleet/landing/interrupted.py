"""Landings that were cut short: repairing the user's checkout, and finishing the tasks whose work had landed."""

from __future__ import annotations

import logging

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.errors import is_transient
from mdfleet.git.pin import Pin
from mdfleet.git.pools import pool_of
from mdfleet.git.target import Target, TargetBusy
from mdfleet.landing import finish, trouble
from mdfleet.landing.already_landed import fetch_interrupted_targets, landed_commit
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.verbs import Verb
from mdfleet.store import landing_marks
from mdfleet.store.board import Board
from mdfleet.store.notices import Notices
from mdfleet.store.run_folder import RunFolder

logger = logging.getLogger(__name__)

_REPAIR_TRIES = 2


def pin_for(layout: Layout, target: Target) -> Pin:
    return Pin(target.repo, f"{layout.key} {target.branch}")


def recover_all(board: Board, notices: Notices) -> None:
    """Call this when a supervisor starts. The tasks may have been paused, cancelled or deleted since the crash."""
    layout = board.layout
    marks = {task_id: landing_marks.read(layout, task_id) for task_id in landing_marks.task_ids(layout)}
    records = [board.record(folder.task_id) for folder in RunFolder.all(layout)]
    targets = {(record.claim.repo, record.claim.target) for record in records if record.work.commit}
    targets |= {(mark.repo, mark.target) for mark in marks.values() if mark}
    for repo, branch in targets:
        try:
            target = Target(pool_of(layout, repo), branch)
            repair_checkout(board, target, notices)
            pin_for(layout, target).release()
        except Exception:
            logger.debug("%s could not be repaired; its merge queue will say why", branch, exc_info=True)

    fetch_interrupted_targets(layout)
    for task_id in landing_marks.misplaced(board):  # The merge queue finishes the others.
        try:
            _finish_if_landed(board, task_id)
        except Exception as error:
            notices.set(("unfinished", task_id), f"{task_id} may have landed: {trouble.explain(error)}")
    for task_id in marks:
        landing_marks.remove(layout, task_id)


def repair_checkout(board: Board, target: Target, notices: Notices) -> None:
    """Roll back a half-made landing. If that keeps failing, leave the files to the user, so that other work lands."""
    for _ in range(_REPAIR_TRIES):
        try:
            target.recover()
            return
        except Exception as error:
            if isinstance(error, TargetBusy) or is_transient(error):
                raise
            logger.debug("a half-made landing could not be rolled back", exc_info=True)
            cause = words.one_line(trouble.explain(error), 300)
    target.abandon_recovery()
    text = (
        f"A landing on {target.branch} was cut short, and the files of your checkout could not all be put back. "
        f"Look at `git status` in {target.repo.root}, and restore those that you did not change. The cause: {cause}"
    )
    notices.set(("checkout", (str(target.repo.root), target.branch)), text)
    board.note("", Verb.HELD, SUPERVISOR, text)


def _finish_if_landed(board: Board, task_id: str) -> None:
    record = board.record(task_id)
    commit = landed_commit(board.layout, task_id, record)
    if not commit:
        return
    with board.locked():
        if not board.get(task_id):
            landing_marks.restore_file(board, task_id)
        task_file = board.require(task_id)
    finish.finish_found(board, task_file, commit)
