"""Who made a commit: a task of this queue, a task that the queue does not have, or a person."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, replace

from mdfleet import words
from mdfleet.git.repository import CLAIM_TRAILER, Repository
from mdfleet.landing import commit_message
from mdfleet.model import names
from mdfleet.model.record import LandedCommit
from mdfleet.store.audit.messages import TASK_TRAILER
from mdfleet.store.board import Board
from mdfleet.store.task_file import TaskFile

_SQUASHED = "Squashed commit of the following:"  # `git merge --squash` writes this above the indented messages.


@dataclass(frozen=True)
class Commit:
    id: str
    parents: list[str]
    author: str
    authored: str
    subject: str
    body: str

    @classmethod
    def read(cls, repo: Repository, commit: str) -> Commit:
        fields = "--format=%P%x00%an%x00%at%x00%s%x00%b"
        text = repo.git("log", "-1", "--no-show-signature", "--encoding=UTF-8", fields, commit, "--")
        parents, author, authored, subject, body = text.split("\0", 4)
        if _SQUASHED in (subject, *body.splitlines()):
            body = re.sub(r"(?m)^ {4}", "", body)
        return cls(commit, parents.split(), words.one_line(author), authored, words.one_line(subject), body)

    def trailers(self, key: str) -> list[str]:
        values = re.findall(rf"(?m)^{key}: (.+(?:\n \S.*)*)", self.body)  # A long value goes on in indented lines.
        return [value.replace("\n", "").strip() for value in values]

    @property
    def summary(self) -> str:
        return textwrap.dedent(re.split(rf"(?m)^{TASK_TRAILER}: ", self.body)[0]).strip()

    def is_copy_of(self, other: Commit) -> bool:
        """Whether a rebase or a cherry-pick made this commit from the other."""
        claims = self.trailers(CLAIM_TRAILER)
        if claims:
            return claims == other.trailers(CLAIM_TRAILER)
        return (self.authored, self.subject) == (other.authored, other.subject)  # mdfleet 0.1.0 wrote no claim.


@dataclass(frozen=True)
class Origin:
    commit: Commit
    named: tuple[str, ...] = ()  # The tasks that the trailers name, in the commit or in those that it merges.
    task: str | None = None
    task_file: TaskFile | None = None  # This is None if the queue no longer has the task.
    landed: LandedCommit | None = None  # Which of the task's landings the commit is.
    amends: str | None = None  # This names the task's commit that a person changed into this one, if that passes.


def trace(board: Board, repo: Repository, commit_id: str) -> Origin:
    commit = Commit.read(repo, commit_id)
    if len(commit.parents) > 1 and not commit.trailers(TASK_TRAILER):
        return _trace_merge(board, repo, commit)

    named = tuple(dict.fromkeys(commit.trailers(TASK_TRAILER)))
    if len(named) != 1 or "/" in named[0] or not names.task_id(f"{named[0]}.md"):
        return Origin(commit, named)
    [task_id] = named
    task_file = board.get(task_id)
    if task_file is None:
        return Origin(commit, named, task_id)

    landed = _matching_landing(repo, commit, task_file)
    claims = [f"{CLAIM_TRAILER}: {claim}" for claim in commit.trailers(CLAIM_TRAILER)]
    # The record has no landing yet if the task is landing at this moment.
    if landed or commit_message.claim_trailer(task_file.record) in claims:
        return Origin(commit, named, task_id, task_file, landed)
    return Origin(commit, named)  # The id was used again, or is from a teammate's queue.


def blame(board: Board, repo: Repository, commit_id: str, passes: Callable[[str], bool]) -> Origin:
    """Trace a commit that fails. A person who amends a task's commit keeps its trailers, and is blamed all the same."""
    traced = trace(board, repo, commit_id)
    if traced.landed is None or len(traced.commit.parents) > 1:
        return traced
    original = traced.landed.commit
    if not repo.resolve(f"{original}^{{commit}}"):
        return traced
    if _patch_id(repo, original) == _patch_id(repo, commit_id) or not passes(original):
        return traced
    return Origin(traced.commit, amends=f"{original[:10]}, from task {traced.task}")


def _patch_id(repo: Repository, commit: str) -> str:
    """Identify the lines that a commit changes. The lines around them are left out, since a rebase changes those."""
    patch = repo.git("diff-tree", "--root", "--no-commit-id", "--patch", "--unified=0", commit)
    return repo.git("patch-id", "--stable", stdin=f"{patch}\n")


def revert_of(board: Board, repo: Repository, commit_id: str) -> str | None:
    """Return the commit with which `mdfleet undo` took this one back."""
    landed = trace(board, repo, commit_id).landed
    if landed is None or landed.undone_by is None:
        return None
    return board.record(landed.undone_by).landing.commit


def _trace_merge(board: Board, repo: Repository, merge: Commit) -> Origin:
    """A merge is a task's if it brings in nothing but that task's commit."""
    mainline, *branches = merge.parents
    merged = repo.git("rev-list", "--no-merges", f"^{mainline}", *branches, "--").split()
    if len(merged) == 1:
        return replace(trace(board, repo, merged[0]), commit=merge)
    lines = repo.trailers(f"{mainline}..{merge.id}", f"{TASK_TRAILER}: ")
    return Origin(merge, tuple(line.partition(": ")[2] for line in lines))


def _matching_landing(repo: Repository, commit: Commit, task_file: TaskFile) -> LandedCommit | None:
    pruned = []
    for landed in task_file.record.landings:
        if landed.commit == commit.id:
            return landed
        if not repo.resolve(f"{landed.commit}^{{commit}}"):
            pruned.append(landed)
        elif commit.is_copy_of(Commit.read(repo, landed.commit)):
            return landed
    # After a rebase, `git gc` deletes the commit that landed, and then there is nothing to compare with.
    for landed in reversed(pruned):
        if landed.repo == str(repo.root):
            return landed
    return None
