"""The audit trail: the queue's own git history, and its mirror.

mdfleet's moves come from the journal. What people did is inferred from the rest of the difference between the last
commit and the files, so it is recorded even if no supervisor was running to see it.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from mdfleet.config import locate
from mdfleet.config.layout import Layout
from mdfleet.git.command import NO_HOOKS, OWN_IDENTITY, Git, nul_separated
from mdfleet.model import names
from mdfleet.model.events import PERSON, Event
from mdfleet.model.states import Move, State
from mdfleet.store.audit import messages, mirror
from mdfleet.store.audit.messages import Files
from mdfleet.store.board import Board
from mdfleet.store.notes import index, replies
from mdfleet.store.reconcile.debouncer import SAVE_GRACE
from mdfleet.system import files
from mdfleet.system.locks import Lock

TRAILER = "Mdfleet-Task"
_MARKER = "committing.json"
_DEAR = 500_000  # bytes of git's index: about 5,000 files
# The user's own git settings must not hide, convert or sign what is recorded.
_OPTIONS = (*NO_HOOKS, "-c", "core.excludesFile=", "-c", "core.autocrlf=false", "-c", "log.showSignature=false")


@dataclass(frozen=True)
class HistoryLine:
    commit: str
    time: int
    text: str


def queue_git(layout: Layout) -> Git:
    return Git(layout.root, (*_OPTIONS, f"--git-dir={layout.root / '.git'}", f"--work-tree={layout.root}"))


def lock(layout: Layout) -> Lock:
    """Held by whoever is committing."""
    return Lock(layout.private / "audit.lock")


def commit(board: Board, unsettled: Collection[str] = (), patient: bool = False) -> None:
    """Record all that has happened since the last commit, except to the `unsettled` paths, which are being typed.

    If `patient`, a deletion is given a moment to prove that it is not an editor's save, or the whole queue going.
    """
    layout, git = board.layout, queue_git(board.layout)
    marker = layout.private / _MARKER
    if not layout.present:
        raise locate.vanished(layout)
    with lock(layout):
        _recover(layout, git, files.read_json(marker))
        # The slow look at every file happens before the board is locked.
        paths = _changed(git, unsettled)
        if patient and _deleted_by_hand(board, paths):
            time.sleep(SAVE_GRACE)
            paths = _changed(git, unsettled) if layout.present else set()
        with board.locked():
            events = board.journal.pending()
            # While the fleet runs, a record that changed by itself can ride with its task's next move.
            news = [path for path in paths if not (patient and path.endswith("/record.json"))]
            if not news and not events and not marker.exists() and mirror.exists(layout):
                return
            files.write_cache(marker, {"events": []})
            _stage(git, _to_stage(board, paths, events.values()))
        head = _commit_staged(board, git, events)
        _drop(layout, events)
        # Without a mirror the queue is new here, and if it was copied, git would read each file at every look.
        if (cluttered := mirror.is_cluttered(layout)) or not mirror.exists(layout):
            git.attempt("update-index", "-q", "--refresh")
        if head:
            mirror.update(layout, head)
        if cluttered:
            mirror.repack(layout, git)
        marker.unlink(missing_ok=True)


def is_large(layout: Layout) -> bool:
    """Whether the queue has so many files that a commit takes longer than all the rest of a command."""
    found = files.signature(layout.root / ".git" / "index")
    return found is not None and found[1] > _DEAR


def _commit_staged(board: Board, git: Git, events: Mapping[str, Event]) -> str:
    """Returns HEAD. This is plumbing, since `git commit` would look at every file again."""
    head, _, old_tree = (git.maybe("rev-parse", "HEAD", "HEAD^{tree}") or "").partition("\n")
    old, new = _staged(git, [path for event in events.values() for path in (event.source, event.target) if path])
    with index.opened(board, git, head) as notes:
        if pages := notes.update({path for path in old.keys() | new.keys() if old.get(path) != new.get(path)}):
            _stage(git, pages)
        tree = git("write-tree")
        told = messages.tell(list(events.values()), old, new)
        if told or tree != old_tree:
            _remember_cleared(board, old, new)
            message = messages.message(told or [messages.REINDEXED], TRAILER)
            parent = ["-p", head] if head else []
            made = git("commit-tree", "--no-gpg-sign", *parent, tree, stdin=message, env=OWN_IDENTITY)
            files.atomic_write(board.layout.private / _MARKER, json.dumps({"events": list(events), "commit": made}))
            git("update-ref", "-m", message.partition("\n")[0], "HEAD", made, head, env=OWN_IDENTITY)
            head = made
        notes.seal(head)
    return head


def history(layout: Layout, task_id: str) -> list[HistoryLine]:
    """What happened to one task, oldest first."""
    grep = f"--grep={TRAILER}: {task_id}"
    log = queue_git(layout).fields("log", "-z", "--reverse", "--fixed-strings", grep, "--format=%h %ct %B")
    commits = [entry.split(" ", 2) for entry in log]
    return [
        HistoryLine(sha, int(when), line.removeprefix(f"{task_id}: "))
        for sha, when, message in commits
        for line in message.split("\n")[1:]
        if line.startswith(f"{task_id}: ")
    ]


def _changed(git: Git, unsettled: Collection[str]) -> set[str]:
    changed = set()
    for line in git.fields("status", "--porcelain", "-z", "--no-renames", "-uall"):
        path = line[3:]
        is_attachment = path.startswith(messages.FOLDERS) and not line.startswith("??")  # a move has committed it
        if path not in unsettled and (is_attachment or _recorded(path)):
            changed.add(path)
    return changed


def _gone(layout: Layout, paths: set[str]) -> list[str]:
    return [path for path in paths if not os.path.lexists(layout.root / path)]


def _deleted_by_hand(board: Board, paths: set[str]) -> bool:
    return any(
        (task := messages.task_of(path)) is None or board.get(task) is None for path in _gone(board.layout, paths)
    )


def _to_stage(board: Board, paths: set[str], events: Iterable[Event]) -> set[str]:
    root, paths = board.layout.root, set(paths)
    for event in events:
        paths |= {event.source, event.target, f"notes/{event.task}/record.json" if event.task else ""}
        paths.update(event.attachments)
        if event.task:  # a reply goes with the move that it led to, even if it came after the look at every file
            paths |= {f"notes/{event.task}/{reply.name}" for reply in replies.of(board.layout, event.task)[-1:]}
    # Half of a move would read as a deletion.
    moved = {task for path in _gone(board.layout, paths) if (task := messages.task_of(path))}
    paths |= {copy.place for task in moved for copy in board.copies(task)}
    # One unreadable file would fail the whole commit.
    return {path for path in paths if path and (os.access(root / path, os.R_OK) or not (root / path).exists())}


def _recorded(path: str) -> bool:
    name = path.rpartition("/")[2]
    if path.startswith(".mdfleet/"):  # even if .gitignore is gone: logs may hold secrets
        return False
    if not path.startswith(messages.FOLDERS):
        return bool(name)
    return name == ".gitkeep" or names.is_readme(name) or messages.task_of(path) is not None


def _stage(git: Git, paths: Iterable[str]) -> None:
    git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=nul_separated(paths))


def _staged(git: Git, also: list[str]) -> tuple[Files, Files]:
    """The files that differ from the last commit, and those in `also`: as they were, and as they are."""
    fields = git.fields("diff", "--cached", "--raw", "-z", "--no-renames", "--no-abbrev")
    changes = [(path, status.split()) for status, path in zip(fields[0::2], fields[1::2], strict=True)]
    old = {path: status[2] for path, status in changes if status[4] != "A"}
    new = {path: status[3] for path, status in changes if status[4] != "D"}
    if rest := [path for path in dict.fromkeys(also) if path not in old and path not in new]:
        found = git("cat-file", "--batch-check=%(objectname)", stdin="".join(f"HEAD:{path}\n" for path in rest))
        same = {path: blob for path, blob in zip(rest, found.split("\n"), strict=True) if " " not in blob}
        old, new = old | same, new | same
    return old, new


def _remember_cleared(board: Board, old: Files, new: Files) -> None:
    """Bring the records of deleted files up to date, for the tasks that the supervisor does not follow.

    One that was put in `done/` by hand stays done once it is cleared away. Any other must not haunt its name.
    """
    for path in old.keys() - new.keys():
        if (task := messages.task_of(path)) and not board.get(task):
            with board.locked():
                record = board.record(task)
                if record.state is State.DONE or board.get(task):
                    continue
                if path.startswith("done/"):
                    board.move_deleted(task, Move.FINISH, PERSON, "", announce=False)
                elif record.state and not record.claim.ref:
                    board.move_deleted(task, Move.CANCEL, PERSON, "", announce=False)


def _recover(layout: Layout, git: Git, unfinished: dict[str, Any]) -> None:
    """The last committer died. Its git may be finishing, or may have been killed and left its locks."""
    if not unfinished:
        return
    deadline = time.monotonic() + 2
    git_dirs = (layout.root / ".git", layout.mirror)
    while left := [file for top in git_dirs for glob in ("*.lock", "refs/heads/*.lock") for file in top.glob(glob)]:
        time.sleep(0.02)
        if time.monotonic() > deadline:
            for file in left:
                file.unlink(missing_ok=True)
    made = unfinished.get("commit")
    if made and git.maybe("merge-base", "--is-ancestor", made, "HEAD") is not None:
        _drop(layout, unfinished["events"])


def _drop(layout: Layout, events: Iterable[str]) -> None:
    for name in events:
        (layout.journal / name).unlink(missing_ok=True)
