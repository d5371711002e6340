"""Getting a claimed task's worktree ready, and saving what was done in it. The same for agents and people."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mdfleet import words
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.config.settings import Settings
from mdfleet.errors import MdfleetError
from mdfleet.executors import preparation
from mdfleet.executors.shell import Shell
from mdfleet.git import ignored
from mdfleet.git.pools import pool_of
from mdfleet.git.provision import expire
from mdfleet.git.worktree import Worktree
from mdfleet.isolation.isolation import Isolation
from mdfleet.model import globs, markdown
from mdfleet.model.record import Record
from mdfleet.runs import prompt
from mdfleet.store.board import SUPERVISOR, Board
from mdfleet.store.reader import TaskFile
from mdfleet.store.run_folder import RunFolder
from mdfleet.system.process import Ended

_MAX_TAKEN = 2000
_RESOLVE_FIRST = (
    "The project's setup has not run, because of the conflict in {files}. Resolve that first. Do not merge a lock file "
    "by hand: take either side, and regenerate the lock file with the package manager. Then run {setup}."
)


@dataclass(frozen=True)
class Prepared:
    worktree: Worktree
    folder: RunFolder
    aside: str  # news of the worktree, for the agent
    failed_setup: Ended | None
    isolation: Isolation


def prepare(
    board: Board,
    task_file: TaskFile,
    resolved: ResolvedSettings,
    port: int,
    should_stop: Callable[[], bool],
    registry: Path | None = None,
) -> Prepared:
    record, layout = task_file.record, board.layout
    pool = pool_of(board.layout, record.repo)
    tip = record.member.base if record.member else pool.repo.tip(record.target)
    worktree = pool.lease(record.ref)
    news = []
    if rescued := worktree.open(tip):
        board.note(task_file.id, "rescued", SUPERVISOR, f"git had forgotten its worktree; see {rescued}")
        news.append(f"The worktree was rebuilt from the work last saved. Its earlier files are in {rescued}.")
    if record.rebase and worktree.slot.base != tip:
        conflicts = worktree.rebase(tip, task_file.task.title, resolved.settings.shared)
        if worktree.slot.base == tip:
            news.append(f"Your work so far now sits on the latest {record.target}.")
        if conflicts:
            news.append(f"Resolve the conflicts in {words.listing(conflicts, 30)}, and leave no markers.")
    board.update(task_file.id, worktree=str(worktree.path), rebase=False)

    folder = RunFolder.of(layout, task_file.id, record.ref)
    folder.load_notes(layout.notes / task_file.id)
    folder.write("LANE.md", prompt.lane_file(board, task_file, resolved))
    shell = Shell(
        layout, [task_file.id], worktree.path, {"MDFLEET_PORT": str(port)}, resolved.timeout, should_stop, registry
    )
    unresolved = _unresolved_inputs(worktree, resolved.settings) if record.work else []
    if unresolved:  # `setup` could only fail on the markers
        news.append(
            _RESOLVE_FIRST.format(files=words.listing(unresolved), setup=markdown.inline(resolved.settings.setup or ""))
        )
    settings = replace(resolved.settings, setup=None) if unresolved else resolved.settings
    ready = preparation.prepare(worktree, settings, shell, strict=False)
    return Prepared(worktree, folder, " ".join(news), ready.failed_setup, ready.isolation)


def _unresolved_inputs(worktree: Worktree, settings: Settings) -> list[str]:
    """The files with conflict markers that `setup` may read."""
    if not settings.setup:
        return []
    snapshot = worktree.snapshot(None)
    marked = worktree.repo.conflict_markers(snapshot.base, snapshot.tree)
    return [path for path in marked if not settings.setup_inputs or globs.matches(settings.setup_inputs, path)]


def for_agent(text: str) -> str:
    """A task's text without the main checkout's path in its `repo` key, or the agent would go and edit there."""
    return re.sub(r"(?ims)^(---\s*\n(?:(?!---)[^\n]*\n){0,200}?[ \t]*repo[ \t]*:)[^\n]*", r"\1 .", text, count=1)


def starting_folder(worktree: Worktree, task_file: TaskFile) -> Path:
    folder = (worktree.path / task_file.task.dir).resolve()
    if not folder.is_relative_to(worktree.path) or folder.is_file():
        raise MdfleetError(f"dir: {task_file.task.dir} is not a folder in the repository", "Correct it.")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def save(
    board: Board, task_id: str, record: Record, resolved: ResolvedSettings
) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Keep the worktree on its ref and the notes in the queue. Returns changes for the record, and what cannot land."""
    pool = pool_of(board.layout, record.repo)
    worktree = pool.find(record.ref)
    changes: dict[str, Any] = {}
    stranded: tuple[str, ...] = ()
    if worktree and worktree.slot.base:
        target = f"refs/heads/{record.target}"
        worktree.detach(only_from=target)  # or this would pass for the user's checkout, with changes in the way
        work, snapshot = worktree.save(None if record.member else pool.repo.resolve(target))
        expire(worktree, resolved.settings)
        taken = [
            path for path in snapshot.paths if not record.owns and not globs.matches(resolved.settings.shared, path)
        ]
        changes, stranded = {"work": work, "taken": tuple(taken[:_MAX_TAKEN])}, tuple(snapshot.stranded)
        changes["ignored"] = tuple(ignored.written(worktree, snapshot))
        stranded += ("an unfinished rebase",) if worktree.interrupted_rebase else ()
    if board.layout.present:
        RunFolder.of(board.layout, task_id, record.ref).save_notes(board.layout)
    return changes, stranded
