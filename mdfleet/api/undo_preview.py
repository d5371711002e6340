"""Tells what `undo` would do, for a face that asks before it acts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from mdfleet.api.errors import MdfleetError
from mdfleet.api.session import Session
from mdfleet.model.record import LandedCommit
from mdfleet.store import reverts
from mdfleet.store.task_file import TaskFile


@dataclass(frozen=True)
class UndoPreview:
    refusal: str | None = None  # why the task cannot be undone
    undone_by: str | None = None  # the revert that has been filed already
    landings: Sequence[LandedCommit] = ()  # what would be reverted, newest first
    staying: Sequence[LandedCommit] = ()
    dependents: Sequence[TaskFile] = ()


def preview(session: Session, task_file: TaskFile) -> UndoPreview:
    try:
        landings = reverts.require_revertible(task_file, last=False)
    except MdfleetError as error:
        return UndoPreview(refusal=error.cause)
    undone_by = reverts.find_revert(session.board, task_file.id, landings[0])
    if undone_by:
        return UndoPreview(undone_by=undone_by)
    staying = [landed for landed in task_file.record.landings if not landed.undone_by and landed not in landings]
    dependents = reverts.find_dependents(session.board, task_file.id)
    return UndoPreview(landings=landings, staying=staying, dependents=dependents)
