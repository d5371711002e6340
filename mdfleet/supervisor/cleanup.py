"""Taking back what finished and cancelled tasks leave, and keeping the disk from filling."""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Collection

from mdfleet.config.loader import load_config
from mdfleet.errors import MdfleetError
from mdfleet.git.pools import pool_of
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.states import State
from mdfleet.model.verbs import Verb
from mdfleet.store.board import Board
from mdfleet.store.run_folder import RunFolder
from mdfleet.system import files


def leftovers(board: Board, busy: Collection[str]) -> list[RunFolder]:
    """The run folders of tasks that are over."""

    def over(folder: RunFolder) -> bool:
        record = board.record(folder.task_id)
        superseded = RunFolder.of(board.layout, folder.task_id, record.claim.ref).path != folder.path
        return superseded or (
            record.state is State.DONE and record.landing.after_land_due is None and not record.workflow.steps
        )

    with board.locked():
        found = (folder for folder in RunFolder.all(board.layout) if folder.task_id not in busy and over(folder))
        return [folder for folder in found if not folder.occupied().is_held()]  # by a person who is attached


def clear(board: Board, folders: Collection[RunFolder]) -> None:
    for folder in folders:
        try:
            info = folder.info()
        except MdfleetError:  # a claim that got no further
            pass
        else:
            record = board.record(info.task)
            if rescued := pool_of(board.layout, info.repo).release(
                info.ref, record.work.commit if record.claim.ref == info.ref else ""
            ):
                board.note(
                    info.task, Verb.RESCUED, SUPERVISOR, f"git could not save all of its worktree; see {rescued}"
                )
            elif (
                record.claim.ref == info.ref
                and record.work.commit
                and pool_of(board.layout, info.repo).repo.resolve(info.ref)
            ):
                board.note(info.task, Verb.SAVED, SUPERVISOR, f"its worktree changed after the hand-in; see {info.ref}")
        files.remove(folder.path)


def trim(board: Board, repos: Collection[str], keep: int) -> None:
    for repo in repos:
        pool_of(board.layout, repo).trim(keep)


def free_bytes(board: Board) -> int:
    places = [board.layout.root, board.layout.state_dir]
    return min(shutil.disk_usage(place).free for place in places)


def make_room(board: Board, repos: Collection[str], wanted: int) -> None:
    """Delete idle worktrees; then, if need be, those of blocked and parked tasks, once their work is saved."""
    folders = RunFolder.all(board.layout)
    # A central queue's repositories may not have been used since the supervisor started.
    known = {
        *repos,
        *load_config(board.layout).settings.repos,
        *(board.record(folder.task_id).claim.repo for folder in folders),
    }
    trim(board, known - {""}, 0)
    for folder in folders:
        if free_bytes(board) >= wanted:
            return
        # Locked, so that nobody claims it meanwhile. One that cannot be saved stays, and the next may yet go.
        with board.locked(), contextlib.suppress(MdfleetError, OSError):
            record = board.record(folder.task_id)
            if record.claim.ref and record.state in (State.BLOCKED, State.TODO) and not folder.occupied().is_held():
                pool_of(board.layout, record.claim.repo).evict(record.claim.ref)
