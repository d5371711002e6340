"""Writes the audit trail: one commit for all that has happened to the queue since the last one.

mdfleet's own moves come from the journal. What users did is inferred from the rest of the difference between the last
commit and the files, so it is recorded even if no supervisor was running to see it.

The audit lock is taken before the board's lock. No git command runs under the board's lock.
"""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping

from mdfleet.config import locate
from mdfleet.config.layout import Layout
from mdfleet.git.command import OWN_IDENTITY
from mdfleet.model.events import PERSON, Event
from mdfleet.model.states import Move, State
from mdfleet.model.verbs import Verb
from mdfleet.store.audit import manual_changes, messages, mirror, reader, recovery, staging
from mdfleet.store.audit.repository import audit_lock, queue_git, task_at
from mdfleet.store.board import Board
from mdfleet.store.notes import index
from mdfleet.store.reconcile.debouncer import SAVE_GRACE

# A message mentions the notes' index only if nothing else changed.
_REINDEXED = Event("", Verb.INDEXED, "", "its notes")


def commit(board: Board, unsettled: Collection[str] = (), patient: bool = False) -> None:
    """Commit all that has happened since the last commit, except to the `unsettled` paths, which a user is editing.

    Pass `patient` while the fleet may be running. A deletion is then looked at again a moment later, since an editor
    may be saving the file, or the user may be deleting the whole queue. And a change to a record alone is left for the
    commit of its task's next move.
    """
    layout = board.layout
    if not layout.present:
        raise locate.vanished_error(layout)
    with audit_lock(layout):
        was_interrupted = recovery.marker_path(layout).exists()
        if was_interrupted:
            recovery.recover(layout)
        recovery.mark_started(layout)

        changed = _find_changes(board, unsettled, patient)
        is_due = was_interrupted or not mirror.exists(layout) or _is_worth_a_commit(changed, patient)
        staging.discard_copies(layout)
        with board.locked():
            events = reader.pending_events(board)
            if not events and not is_due:
                recovery.mark_finished(layout)
                return
            paths = staging.paths_to_commit(board, changed, events.values())
            large = staging.large_attachments(layout, paths)
            copied = staging.copy_files(layout, paths - large)
        copied += staging.copy_files(layout, large)
        staging.stage_copies(layout, copied)

        head = _commit_staged(board, events)
        recovery.clear_journal(layout, events)
        if head:
            mirror.update(layout, head)
        recovery.mark_finished(layout)


def _find_changes(board: Board, unsettled: Collection[str], patient: bool) -> set[str]:
    changed = staging.changed_paths(board.layout, unsettled)
    if not patient or not _has_manual_deletion(board, changed):
        return changed
    time.sleep(SAVE_GRACE)
    if not board.layout.present:
        raise locate.vanished_error(board.layout)
    return staging.changed_paths(board.layout, unsettled)


def _has_manual_deletion(board: Board, changed: Collection[str]) -> bool:
    for path in staging.missing_paths(board.layout, changed):
        task_id = task_at(path)
        if task_id is None or board.get(task_id) is None:
            return True
    return False


def _is_worth_a_commit(changed: Collection[str], patient: bool) -> bool:
    if patient:
        return any(not path.endswith("/record.json") for path in changed)
    return bool(changed)


def _commit_staged(board: Board, journal: Mapping[str, Event]) -> str:
    """Commit git's index with the notes' index brought up to date, and return the new HEAD."""
    git = queue_git(board.layout)
    head, _, old_tree = (git.maybe("rev-parse", "HEAD", "HEAD^{tree}") or "").partition("\n")
    old, new = staging.staged_digests(git, journal.values())
    changed = {path for path in old.keys() | new.keys() if old.get(path) != new.get(path)}

    with index.open_index(board, head) as notes_index:
        changed_pages = notes_index.update(changed)
        if changed_pages:
            staging.stage(git, changed_pages)
        tree = git("write-tree")
        events = manual_changes.interleave(list(journal.values()), old, new)
        if events or tree != old_tree:
            _update_records_of_deleted(board, old.keys() - new.keys())
            message = messages.compose(events or [_REINDEXED])
            head = _write_commit(board.layout, tree, head, message, journal.keys())
        notes_index.save(head)
    return head


def _write_commit(layout: Layout, tree: str, parent: str, message: str, journal_names: Collection[str]) -> str:
    """This uses git's plumbing, because `git commit` would look at every file again."""
    git = queue_git(layout)
    parent_option = ["-p", parent] if parent else []
    new_commit = git("commit-tree", "--no-gpg-sign", *parent_option, tree, stdin=message, env=OWN_IDENTITY)
    recovery.mark_written(layout, new_commit, journal_names)
    subject = message.partition("\n")[0]
    git("update-ref", "-m", subject, "HEAD", new_commit, parent, env=OWN_IDENTITY)
    return new_commit


def _update_records_of_deleted(board: Board, deleted_paths: Collection[str]) -> None:
    """Update the records of deleted tasks that the supervisor does not follow.

    A task that a user put into `done/` and then deleted stays done. Any other record is cleared, so that its id can
    be used again.
    """
    for path in deleted_paths:
        task_id = task_at(path)
        if not task_id or board.get(task_id) or board.lookalike(task_id):
            continue
        with board.locked():
            record = board.record(task_id)
            if record.state is State.DONE or board.get(task_id):
                continue
            if path.startswith("done/"):
                board.move_deleted(task_id, Move.FINISH, PERSON, "", announce=False)
            elif record.state and not record.claim.ref:
                board.move_deleted(task_id, Move.CANCEL, PERSON, "", announce=False)
