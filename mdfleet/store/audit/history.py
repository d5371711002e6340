"""Writes the audit trail: a commit for each thing that has happened to the queue since the last one.

mdfleet's own moves come from the journal. What users did is inferred from the rest of the difference between the last
commit and the files, so it is recorded even if no supervisor was running to see it.

The audit lock is taken before the board's lock. No git command runs under the board's lock.
"""

from __future__ import annotations

import os
import time
from collections.abc import Collection, Mapping

from mdfleet.config import locate
from mdfleet.config.layout import Layout
from mdfleet.git.command import OWN_IDENTITY
from mdfleet.model.events import PERSON
from mdfleet.model.states import Move, State
from mdfleet.store import supervisor_status
from mdfleet.store.audit import mirror, other_files, reader, recovery, replay, shaping, staging, writer
from mdfleet.store.audit.repository import Head, audit_lock, queue_git, read_head, task_at
from mdfleet.store.audit.versions import Versions
from mdfleet.store.board import Board
from mdfleet.store.journal import JournalEntry
from mdfleet.store.notes import artifacts, index
from mdfleet.store.reconcile.debouncer import SAVE_GRACE


def commit(board: Board, unsettled: Collection[str] = (), patient: bool = False) -> None:
    """Commit all that has happened since the last commit, except to the `unsettled` paths, which a user is editing.

    Pass `patient` while the fleet may be running. A deletion is then looked at again a moment later, since an editor
    may be saving the file, or the user may be deleting the whole queue.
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
        if patient or _is_supervised_by_another_process(layout):
            changed = _without_lone_records(changed)
        is_due = was_interrupted or not mirror.exists(layout) or changed
        with board.locked():
            journal = reader.pending_entries(board)
            if not journal and not is_due:
                recovery.mark_finished(layout)
                return
            paths = staging.paths_to_commit(board, changed, [entry.intent.event for entry in journal.values()])
            found = staging.read_files(layout, paths)
        staging.stage(layout, found)

        head = _commit_staged(board, journal, found)
        recovery.clear_journal(layout, journal)
        if head:
            mirror.update(layout, head, len(journal))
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


def _is_supervised_by_another_process(layout: Layout) -> bool:
    supervisor = supervisor_status.read(layout)
    return supervisor is not None and supervisor.pid != os.getpid()


def _without_lone_records(changed: set[str]) -> set[str]:
    """A running fleet changes records all the time. Each such change waits for its task's next commit."""
    records = {path for path in changed if path.endswith("/record.json")}
    others = changed - records
    tasks = {task_at(path) or artifacts.task_of(path) for path in others}
    return others | {path for path in records if artifacts.task_of(path) in tasks}


def _commit_staged(board: Board, journal: Mapping[str, JournalEntry], found: staging.FilesToStage) -> str:
    """Commit git's index with the notes' index brought up to date, and return the new HEAD."""
    git = queue_git(board.layout)
    head = read_head(board.layout)
    events = [entry.intent.event for entry in journal.values()]
    staged = staging.read_staged(git, events, found)

    with index.open_index(board, head.commit) as notes_index:
        changed_pages = notes_index.update(staged.differing())
        if changed_pages:
            staging.stage(board.layout, staging.read_files(board.layout, changed_pages))
            staged = staging.read_staged(git, events, found)
        _update_records_of_deleted(board, staged.old.keys() - staged.new.keys())
        new_head = _write_commits(board, head, journal, staged)
        notes_index.save(new_head)
    return new_head


def _write_commits(board: Board, head: Head, journal: Mapping[str, JournalEntry], staged: staging.Staged) -> str:
    """HEAD moves once, to the last commit, so that a crash leaves all of them or none."""
    layout = board.layout
    commits = replay.commits_of_events(journal.values(), staged)
    versions = Versions(layout, journal.values(), staged)
    versions.replace_lost(commits)
    commits = other_files.add_to(commits, board, staged)
    commits = list(shaping.keep_renames(shaping.join_bulk(commits), staged.old, versions.read))
    if not commits:
        return head.commit

    last = writer.write_commits(layout, head, commits, versions.texts)
    recovery.mark_written(layout, last, head.commit, journal)
    queue_git(layout)("update-ref", "-m", "Record events", "HEAD", last, head.commit, env=OWN_IDENTITY)
    return last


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
