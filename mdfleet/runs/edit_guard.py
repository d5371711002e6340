"""The pre-edit hook's decision: may this run write this file?"""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.config.settings import Settings
from mdfleet.git.pools import pool_of
from mdfleet.model import globs, ownership
from mdfleet.model.ownership import PathLock
from mdfleet.model.record import Record
from mdfleet.model.states import Phase
from mdfleet.store.board import Board
from mdfleet.store.board_snapshot import load_reservations
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.spelling import ignores_case

_READ_ONLY_IN_RUN_FOLDER = ("TASK.md", "LANE.md", ".mdfleet")
_PARK = "Do what you can without it, then stop without `mdfleet done`: you are parked, and resumed on top of its work."


def protected_paths(layout: Layout, repo: str, settings: Settings) -> tuple[str, ...]:
    """The patterns that no agent may change. The queue itself is always among them."""
    if layout.root.is_relative_to(repo):
        return (*settings.protected, layout.root.relative_to(repo).as_posix())
    return settings.protected


def objection(board: Board, folder: RunFolder, written: str) -> str | None:
    """Why the write is denied, in words for the agent. A file that no task holds becomes this task's."""
    info = folder.info()
    record = board.record(info.task)
    worktree = record.claim.worktree
    if record.phase is not Phase.RUNNING or record.claim.ref != info.ref or not worktree:
        return "This run is over; stop now."

    path = Path(os.path.realpath(written))
    if folder.relay.exists():  # The path is one that the sandbox sees, and its links have been followed there.
        path = Path(os.path.normpath(written))
        if path.is_relative_to(info.repo) and not path.is_relative_to(folder.path):
            path = worktree / path.relative_to(info.repo)
        elif not path.is_relative_to(folder.path):
            return None  # Elsewhere, the sandbox decides.

    if path.is_relative_to(folder.path):
        if any(path.is_relative_to(folder.path / name) for name in _READ_ONLY_IN_RUN_FOLDER):
            return f"{path.name} is mdfleet's, and is for reading."
        return None
    if not path.is_relative_to(worktree) or ".git" in path.relative_to(worktree).parts:
        return f"That is outside your worktree, {worktree}. Scratch files can go in {folder.path}."
    if info.planning:
        return f"The plan is not approved yet. Write it to {folder.path}/PLAN.md and run `mdfleet done`."
    if info.reviewing:
        return f"A reviewer changes nothing. Say what must change with `mdfleet reject`, or write to {folder.path}."
    if record.step and record.step.read_only:
        return f"This step changes nothing in the repository. Write to {folder.path}."
    return _check_ownership(board, info.task, record, path.relative_to(worktree).as_posix())


def _check_ownership(board: Board, task_id: str, record: Record, name: str) -> str | None:
    claim = record.claim
    config = load_config(board.layout)
    settings = config.settings.for_repo(claim.repo)
    protected = protected_paths(board.layout, claim.repo, settings)
    if globs.matches(protected, name):
        why = config.explain_violation(name, protected)
        return f"You may not write {name}: {why}. If it must change, use `mdfleet ask`."
    shared = settings.shared
    if record.is_trial:  # A shared file could be what measures the result.
        shared = ()
    if ownership.violations([name], claim.owns, shared, protected, ignores_case(claim.repo)):
        if _is_ignored(record, name) or _is_conflict_of_its_branch(record, name):
            return None
        if record.step:  # It cannot wait for another task's change.
            return f"You may not write {name}: you own only {words.listing(claim.owns, 40)}. Do without that change."
        return _explain_violation(board, claim.repo, name, protected)

    needs_no_lock = claim.owns or record.step or name in claim.taken or globs.matches(settings.shared, name)
    if needs_no_lock:
        return None
    return _take_or_wait(board, task_id, record, name)


def _take_or_wait(board: Board, task_id: str, record: Record, name: str) -> str | None:
    """Decide on the first write to a file by a task that declared no paths."""
    holder = _take(board, task_id, name)
    if holder is None:
        # This is asked after the file is taken, so that its last holder cannot land unseen in between.
        if not _is_out_of_date(board, record, name):
            return None
        _remember_wanted(board, task_id, name)
        return f"Another task has changed {name} on {record.claim.target}, so your copy is out of date. {_PARK}"
    if _is_ignored(record, name):
        return None
    _remember_wanted(board, task_id, name)
    text = f"{name} is held by task {holder.task}. {_PARK}"
    if holder.queue:  # a note cannot be sent to another queue
        return text
    return f'{text} To tell it something: `mdfleet send {holder.task} "note"`.'


def _explain_violation(board: Board, repo: str, name: str, protected: Sequence[str]) -> str:
    config = load_config(board.layout)
    text = f"You may not write {name}: {config.explain_violation(name, protected)}."
    holders = [holder for holder in board.holders() if holder.repo == repo and holder.covers(name)]
    if holders:
        text += f" Task {holders[0].task} holds it now."
    lanes = config.lanes_of(name)
    if lanes:
        command = f'mdfleet send {lanes[0]} "request"'
    else:
        command = f'mdfleet add "title" --paths {shlex.quote(name)}'
    return f"{text} Ask with `{command}`, and add `--wait` if you need the change first."


def _take(board: Board, task_id: str, name: str) -> PathLock | None:
    """Give the file to a task that declared no paths. Returns who holds it instead, if another task does."""
    with board.locked():
        record = board.record(task_id)
        claim = record.claim
        if name in claim.taken:  # another tool call of the same agent was quicker
            return None
        write = PathLock(task_id, claim.repo, files=frozenset([name]), since=claim.time)
        holder = ownership.write_blocker(write, board.holders(), load_reservations(board.layout))
        if holder is None:
            wanted = tuple(path for path in claim.wanted if path != name)
            board.save_record(task_id, replace(record, claim=replace(claim, taken=(*claim.taken, name), wanted=wanted)))
        return holder


def _remember_wanted(board: Board, task_id: str, name: str) -> None:
    """However this run ends, the next one starts with the file, on the latest target."""
    with board.locked():
        record = board.record(task_id)
        taken = tuple(path for path in record.claim.taken if path != name)
        wanted = tuple(sorted({*record.claim.wanted, name}))
        claim = replace(record.claim, taken=taken, wanted=wanted, rebase=True)
        board.save_record(task_id, replace(record, claim=claim))


def _is_out_of_date(board: Board, record: Record, name: str) -> bool:
    """Whether another task has landed a change to the file that this task's worktree lacks."""
    claim = record.claim
    pool = pool_of(board.layout, claim.repo)
    worktree = pool.find_at(claim.worktree or "", claim.ref)
    return worktree is not None and pool.repo.is_changed_by_a_task(name, claim.target, since=worktree.slot.base)


def _is_ignored(record: Record, name: str) -> bool:
    """A file that git ignores never lands, so any task may write it."""
    from mdfleet.git.command import Git  # late, since the hook runs before every edit and rarely gets here

    return Git(Path(record.claim.worktree or "")).maybe("check-ignore", "--quiet", "--", f"./{name}") is not None


def _is_conflict_of_its_branch(record: Record, name: str) -> bool:
    """People may have changed any file on the task's own branch, and the task has to resolve its conflicts."""
    from mdfleet.git.command import Git

    if not record.published.head:
        return False
    git = Git(Path(record.claim.worktree or ""))
    return bool(git.maybe("--literal-pathspecs", "ls-files", "--unmerged", "--", name))
