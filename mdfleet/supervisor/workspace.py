"""Getting a claimed task's worktree ready, and saving what was done in it. The same for agents and people."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mdfleet import words
from mdfleet.board.board import SUPERVISOR, Board
from mdfleet.board.reader import Entry
from mdfleet.board.run_folder import RunFolder
from mdfleet.errors import MdfleetError
from mdfleet.isolation.isolation import Isolation
from mdfleet.repo import ignored
from mdfleet.repo.provision import expire
from mdfleet.repo.worktree import Worktree
from mdfleet.supervisor import preparation, prompt
from mdfleet.supervisor.shell import Shell
from mdfleet.system.process import Ended
from mdfleet.tasks import globs, markdown
from mdfleet.tasks.record import Record
from mdfleet.tasks.settings import Settings
from mdfleet.tasks.terms import Terms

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
    board: Board, entry: Entry, terms: Terms, port: int, should_stop: Callable[[], bool], registry: Path | None = None
) -> Prepared:
    record, layout = entry.record, board.layout
    pool = board.pool(record.repo)
    tip = record.member.base if record.member else pool.repo.tip(record.target)
    worktree = pool.lease(record.ref)
    news = []
    if rescued := worktree.open(tip):
        board.note(entry.id, "rescued", SUPERVISOR, f"git had forgotten its worktree; see {rescued}")
        news.append(f"The worktree was rebuilt from the work last saved. Its earlier files are in {rescued}.")
    if record.rebase and worktree.slot.base != tip:
        conflicts = worktree.rebase(tip, entry.task.title, terms.settings.shared)
        if worktree.slot.base == tip:
            news.append(f"Your work so far now sits on the latest {record.target}.")
        if conflicts:
            news.append(f"Resolve the conflicts in {words.listing(conflicts, 30)}, and leave no markers.")
    board.update(entry.id, worktree=str(worktree.path), rebase=False)

    folder = RunFolder.of(layout, entry.id, record.ref)
    folder.load_notes(layout.notes / entry.id)
    folder.write("LANE.md", prompt.lane_file(board, entry, terms))
    shell = Shell(layout, [entry.id], worktree.path, {"MDFLEET_PORT": str(port)}, terms.timeout, should_stop, registry)
    unresolved = _unresolved_inputs(worktree, terms.settings) if record.work else []
    if unresolved:  # `setup` could only fail on the markers
        news.append(
            _RESOLVE_FIRST.format(files=words.listing(unresolved), setup=markdown.inline(terms.settings.setup or ""))
        )
    settings = replace(terms.settings, setup=None) if unresolved else terms.settings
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


def starting_folder(worktree: Worktree, entry: Entry) -> Path:
    folder = (worktree.path / entry.task.dir).resolve()
    if not folder.is_relative_to(worktree.path) or folder.is_file():
        raise MdfleetError(f"dir: {entry.task.dir} is not a folder in the repository", "Correct it.")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def save(board: Board, task_id: str, record: Record, terms: Terms) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Keep the worktree on its ref and the notes in the queue. Returns changes for the record, and what cannot land."""
    pool = board.pool(record.repo)
    worktree = pool.find(record.ref)
    changes: dict[str, Any] = {}
    stranded: tuple[str, ...] = ()
    if worktree and worktree.slot.base:
        target = f"refs/heads/{record.target}"
        worktree.detach(only_from=target)  # or this would pass for the user's checkout, with changes in the way
        work, snapshot = worktree.save(None if record.member else pool.repo.resolve(target))
        expire(worktree, terms.settings)
        taken = [path for path in snapshot.paths if not record.owns and not globs.matches(terms.settings.shared, path)]
        changes, stranded = {"work": work, "taken": tuple(taken[:_MAX_TAKEN])}, tuple(snapshot.stranded)
        changes["ignored"] = tuple(ignored.written(worktree, snapshot))
        stranded += ("an unfinished rebase",) if worktree.interrupted_rebase else ()
    if board.layout.present:
        RunFolder.of(board.layout, task_id, record.ref).save_notes(board.layout)
    return changes, stranded
