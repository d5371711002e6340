"""Follow-ups: more work on a task that is done, asked for by a message or by new text in its file."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from mdfleet import words
from mdfleet.model import new_text
from mdfleet.model.record import Conversation, FollowUp, Record
from mdfleet.model.states import State
from mdfleet.store import finished_text
from mdfleet.store.board import Board
from mdfleet.store.task_file import TaskFile

_LONGEST_SUMMARY = 4000


def typed_request(board: Board, task_file: TaskFile) -> str:
    """The text that a user has added to a finished task's file."""
    record = task_file.record
    if record.state is not State.DONE or task_file.digest == record.digest:
        return ""
    finished = finished_text.read(board.layout, task_file.id, record.digest)
    if finished is None:
        return ""
    return new_text.added(finished, task_file.text())


def describe_request(board: Board, task_file: TaskFile, text: str) -> str:
    """What is new in the `text` of a task that is being followed up."""
    follow_up = task_file.record.follow_up
    assert follow_up
    finished = finished_text.read(board.layout, task_file.id, follow_up.finished)
    if finished is None:
        return f"The part of the task that begins with “{follow_up.title}”."
    return new_text.describe(finished, text) or "What the user asked for has been taken out of the task again."


def edited_in_done(board: Board, task_id: str) -> TaskFile | None:
    """The task's file, if it is in `done/` and no longer says what it said when the task was finished."""
    task_file = board.get(task_id)
    if task_file is None or task_file.state is not State.DONE or task_file.record.state is not State.DONE:
        return None
    if task_file.digest in ("", task_file.record.digest):
        return None
    finished = finished_text.read(board.layout, task_id, task_file.record.digest)
    with contextlib.suppress(FileNotFoundError):
        if finished is not None and new_text.is_edited(finished, task_file.text()):
            return task_file
    return None


def begin(board: Board, task_file: TaskFile, blank: Record, request: str) -> Record:
    """The record with which a follow-up starts. `blank` is the task's record without its earlier work."""
    old = task_file.record
    digest = old.digest
    if old.state is not State.DONE or finished_text.read_data(board.layout, task_file.id, digest) is None:
        digest = task_file.digest  # No earlier text is known, so only what is added from now on is new.
        finished_text.keep(board.layout, task_file.id, task_file.data())

    title = new_text.title(request)
    if title in ("", task_file.task.title):
        title = words.one_line(f"Follow up on: {task_file.task.title}")
    summary = words.shorten(old.whole_summary, _LONGEST_SUMMARY)
    record = replace(
        blank,
        follow_up=FollowUp(title, digest, len(old.runs), summary),
        conversation=Conversation(old.conversation.id, old.conversation.agent, old.conversation.account),
    )
    if not task_file.task.workflow:
        return record
    # A spec or comparison is not run again. One agent does the follow-up, and for a comparison that is its winner.
    return replace(
        record,
        workflow=replace(record.workflow, finished=True, picked=old.workflow.picked),
        relations=replace(record.relations, children=old.relations.children),
    )
