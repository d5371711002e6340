"""The pre-edit hook's decision: may this run write this path?"""

from __future__ import annotations

import os
import shlex
from dataclasses import replace
from pathlib import Path

from mdfleet.config.loader import load_config
from mdfleet.config.settings import Settings
from mdfleet.model import globs, ownership
from mdfleet.model.ownership import PathLock
from mdfleet.model.record import Record
from mdfleet.model.states import Phase
from mdfleet.store.board import Board
from mdfleet.store.board_snapshot import reservations
from mdfleet.store.run_folder import RunFolder


def protected_patterns(board: Board, repo: str, settings: Settings) -> tuple[str, ...]:
    """The queue itself is always protected."""
    root = board.layout.root
    return (*settings.protected, *([root.relative_to(repo).as_posix()] if root.is_relative_to(repo) else []))


def objection(board: Board, folder: RunFolder, written: str) -> str | None:
    """Why the write is denied, in words for the agent. A file that nobody holds is taken by being allowed."""
    info, path = folder.info(), Path(os.path.realpath(written))
    record = board.record(info.task)
    if record.phase is not Phase.RUNNING or record.claim.ref != info.ref or not record.claim.worktree:
        return "This run is over; stop now."
    if path.is_relative_to(folder.path):
        ours = path.relative_to(folder.path).parts[:1] in (("TASK.md",), ("LANE.md",), (".mdfleet",))
        return f"{path.name} is mdfleet's, and is for reading." if ours else None
    if not path.is_relative_to(record.claim.worktree) or ".git" in path.relative_to(record.claim.worktree).parts:
        return f"That is outside your worktree, {record.claim.worktree}. Scratch files can go in {folder.path}."
    if info.planning:
        return f"The plan is not approved yet. Write it to {folder.path}/PLAN.md and run `mdfleet done`."
    if record.step and record.step.read_only:
        return f"This step changes nothing in the repository. Write to {folder.path}."
    name = path.relative_to(record.claim.worktree).as_posix()
    config = load_config(board.layout)
    settings = config.settings.for_repo(record.claim.repo)
    protected = protected_patterns(board, record.claim.repo, settings)
    if ownership.violations([name], record.claim.owns, settings.shared, protected):
        if globs.matches(protected, name):
            return (
                f"You may not write {name}: {config.owner_of(name, protected)}. If it must change, use `mdfleet ask`."
            )
        lanes = config.lanes_of(name)
        holder = next(
            (
                f" Task {h.task} holds it now."
                for h in board.holders()
                if h.repo == record.claim.repo and h.covers(name)
            ),
            "",
        )
        ask = f'mdfleet send {lanes[0]} "request"' if lanes else f'mdfleet add "title" --paths {shlex.quote(name)}'
        why = f"You may not write {name}: {config.owner_of(name, protected)}.{holder} Ask with `{ask}`"
        return None if _ignored(record, name) else f"{why}, and add `--wait` if you need the change first."
    if record.claim.owns or record.step or name in record.claim.taken or globs.matches(settings.shared, name):
        return None
    return _take(board, info.task, name)


def _take(board: Board, task_id: str, name: str) -> str | None:
    with board.locked():
        record = board.record(task_id)
        if name in record.claim.taken:  # by another of its calls, made at the same time
            return None
        write = PathLock(task_id, record.claim.repo, files=frozenset([name]), since=record.claim.time)
        holder = ownership.write_blocker(write, board.holders(), reservations(board))
        if holder is None:
            wanted = tuple(path for path in record.claim.wanted if path != name)
            claim = replace(record.claim, taken=(*record.claim.taken, name), wanted=wanted)
            board.save_record(task_id, replace(record, claim=claim))
            return None
    if _ignored(record, name):
        return None
    with board.locked():
        record = board.record(task_id)
        claim = replace(record.claim, wanted=tuple(sorted({*record.claim.wanted, name})))
        board.save_record(task_id, replace(record, claim=claim))
    return (
        f"{name} is held by task {holder.task}. Do what you can without it, then stop without `mdfleet done`: "
        f'you are parked, and resumed on top of its work. To tell it something: `mdfleet send {holder.task} "note"`.'
    )


def _ignored(record: Record, name: str) -> bool:
    """An ignored file never lands, so it is nobody's."""
    from mdfleet.git.command import Git

    return Git(Path(record.claim.worktree or "")).maybe("check-ignore", "--quiet", "--", f"./{name}") is not None
