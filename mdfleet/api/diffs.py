"""Finds a task's diff, and lists its files."""

from __future__ import annotations

from dataclasses import dataclass

from mdfleet.api.session import Session
from mdfleet.api.tasks import find_finished_trial
from mdfleet.config.layout import Layout
from mdfleet.git.commit_stats import FileStat
from mdfleet.git.diff import Diff
from mdfleet.git.trees import ABSENT
from mdfleet.store import task_parts
from mdfleet.store.task_file import TaskFile


@dataclass(frozen=True)
class ChangedFile:
    """One file of a diff. `status` is "added", "deleted", "renamed" or "modified".

    `added` and `removed` count lines, and are None for a binary file. A mode is git's, such as "100755".
    """

    path: str
    status: str
    added: int | None
    removed: int | None
    old_path: str | None
    mode: str | None
    old_mode: str | None


def find(session: Session, task_id: str) -> Diff | None:
    trial = find_finished_trial(session, task_id)
    if trial:
        return trial.diff(session)
    return of_task(session.layout, session.find(task_id))


def of_task(layout: Layout, task_file: TaskFile) -> Diff | None:
    if not task_file.task.experiment:
        return task_parts.diff(layout, task_file)
    from mdfleet.api import experiments  # This import is slow.

    return experiments.diff(layout, task_file)


def read_patch(session: Session, task_id: str) -> str:
    diff = find(session, task_id)
    if diff is None:
        return ""
    return diff.patch()


def list_files(session: Session, task_id: str) -> list[ChangedFile]:
    diff = find(session, task_id)
    if diff is None:
        return []
    return [describe_file(file) for file in diff.files()]


def describe_file(file: FileStat) -> ChangedFile:
    new = file.change
    old = new.old
    if old.mode == ABSENT:
        return ChangedFile(new.path, "added", file.added, file.removed, None, new.mode, None)
    if new.mode == ABSENT:
        return ChangedFile(new.path, "deleted", file.added, file.removed, None, None, old.mode)
    if old.path != new.path:
        return ChangedFile(new.path, "renamed", file.added, file.removed, old.path, new.mode, old.mode)
    return ChangedFile(new.path, "modified", file.added, file.removed, None, new.mode, old.mode)
