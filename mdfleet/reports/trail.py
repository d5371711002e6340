"""The audit trail, read back as events."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass

from mdfleet.store.audit import history
from mdfleet.store.board import Board
from mdfleet.system import files

# The inverse of `Event.__str__`, after the task's id.
_LINE = re.compile(r"(?P<verb>.+?)(?: by (?P<by>.+?))?(?: \([a-z]+ → [a-z]+\))?(?:: (?P<why>.*))?")


@dataclass(frozen=True)
class Happening:
    time: float
    task: str  # empty for the queue as a whole
    text: str

    @property
    def verb(self) -> str:
        return self._part("verb")

    @property
    def by(self) -> str:
        return self._part("by")

    @property
    def why(self) -> str:
        return self._part("why")

    def _part(self, name: str) -> str:
        parts = _LINE.fullmatch(self.text)
        return (parts and parts[name]) or ""

    def __str__(self) -> str:
        return f"{self.task or 'queue'}: {self.text}"


def read(board: Board, since: float) -> list[Happening]:
    """Oldest first. A commit knows its time only to the second."""
    # The journal is read first, so that an event that is committed meanwhile is seen twice rather than never.
    pending = [
        Happening(int(name.partition(".")[0]) / 1e9, event.task, str(event).removeprefix(f"{event.task or 'queue'}: "))
        for name, event in board.journal.pending().items()
    ]
    committed = _log(board, f"--max-age={int(since)}")
    latest = {(found.task, found.text): found.time for found in committed}
    return committed + [
        found for found in pending if found.time >= since and latest.get((found.task, found.text), 0) < int(found.time)
    ]


class Follower:
    """The last few commits, then each new one. While there is none, a look starts no process."""

    def __init__(self, board: Board, commits: int) -> None:
        self._board, self._commits = board, commits
        self._head: str | None = None
        self._signature: object = None

    def news(self) -> list[Happening]:
        layout = self._board.layout
        signature = [files.signature(layout.root / ".git" / refs) for refs in ("refs/heads", "reftable")]
        # A folder's time is coarse, so a change that is this fresh may not be the last with its signature.
        fresh = any(found and abs(time.time() - found[2] / 1e9) < 1 for found in signature)
        if signature == self._signature or not layout.present:
            return []
        git, known = history.queue_git(layout), self._head
        head, found = git.maybe("rev-parse", "--verify", "--quiet", "HEAD"), []
        if head and head != known:
            continues = known and git.maybe("cat-file", "-t", known)  # not if the queue was made anew
            found = _log(self._board, head, f"^{known}" if continues else f"--max-count={self._commits}")
        self._head, self._signature = head, None if fresh else signature
        return found


def _log(board: Board, *options: str) -> list[Happening]:
    entries = history.queue_git(board.layout).fields("log", "-z", "--reverse", "--format=%ct %B", *options, "--")
    return [found for entry in entries for found in _told(entry)]


def _told(entry: str) -> Iterator[Happening]:
    """An id may hold a colon, so the trailers say where it ends."""
    when, _, message = entry.partition(" ")
    lines, trailer = message.split("\n")[1:], f"{history.TRAILER}: "
    tasks = {line.removeprefix(trailer) for line in lines if line.startswith(trailer)}
    for line in lines:
        heads = (line[: colon.start()] for colon in re.finditer(": ", line))
        if task := next((head for head in heads if head in tasks), None):
            yield Happening(int(when), task, line.removeprefix(f"{task}: "))
        elif line.startswith("queue: "):
            yield Happening(int(when), "", line.removeprefix("queue: "))
