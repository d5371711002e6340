"""A second file with a task's name: a late save to its old folder, a copy restored by a sync tool, or a new task."""

from __future__ import annotations

import logging
from dataclasses import replace

from mdfleet.errors import BadInput
from mdfleet.model import edit, markdown, new_text
from mdfleet.model.document import Document
from mdfleet.model.events import PERSON, SUPERVISOR
from mdfleet.model.states import Block, State
from mdfleet.model.verbs import Verb
from mdfleet.store import actions, finished_text, follow_ups, retries
from mdfleet.store.board import Board
from mdfleet.store.task_file import READ_LIMIT, TaskFile
from mdfleet.system import files

logger = logging.getLogger(__name__)


def merge(board: Board, task_file: TaskFile, copy: TaskFile) -> None:
    """Merge a late copy into an unfinished task's file, keeping what was typed in either."""
    ours = task_file.data()
    theirs = copy.data()
    if max(len(ours), len(theirs)) >= READ_LIMIT:  # one file was not read to its end
        _rename_oversized(board, copy)
        return
    base_size, base_digest = task_file.record.left.get(copy.state, (0, ""))
    merged = _merge_texts(ours, theirs, base_size, base_digest)
    if merged is None:
        logger.debug("%s conflicts with %s, so it is quoted there", copy.place, task_file.place)
        _quote_copy(board, task_file, copy)
    elif merged != ours:
        logger.debug("%s has edits that %s lacks, so they are merged in", copy.place, task_file.place)
        board.rewrite(task_file, merged)
        left = {**task_file.record.left, copy.state: (len(theirs), copy.digest)}
        board.save_record(task_file.id, replace(board.record(task_file.id), left=left))
    board.clear_copy(copy, task_file.id, Verb.MERGED, f"with a copy that was saved to {copy.state}/")


def _merge_texts(ours: bytes, theirs: bytes, base_size: int, base_digest: str) -> bytes | None:
    """One text with the changes of both, or None if that is uncertain.

    The base is our text as it was when the task left the folder that their text was saved to.
    """
    if files.digest(theirs) == base_digest:
        return ours
    if theirs.startswith(ours.rstrip()):
        return theirs
    base = ours[:base_size]
    appended = ours[base_size:]
    if files.digest(base) == base_digest and _may_replace(base, theirs):
        if not appended:
            return theirs
        return theirs + edit.bytes_to_append(theirs, "") + appended
    if ours.startswith(theirs.rstrip()):
        return ours
    return None


def _may_replace(base: bytes, theirs: bytes) -> bool:
    """False if their text has another encoding, or comes from a buffer so old that it lacks some answers."""
    try:
        old = Document.decode(base)
        new = Document.decode(theirs)
    except BadInput:
        return False
    # A spec's file holds only its latest round, so the number of its sections does not grow.
    question, _ = markdown.question_and_answer(old.text)
    if question and question.partition("\n")[0].strip() not in new.text:
        return False
    return old.encoding == new.encoding and len(markdown.sections(new.text)) >= len(markdown.sections(old.text))


def _quote_copy(board: Board, task_file: TaskFile, copy: TaskFile) -> None:
    intro = f"This version was saved to {copy.state}/ while the task was in {task_file.state}/. Follow both."
    section = markdown.section("Message", intro, markdown.code(copy.text(), "markdown"))
    if section not in task_file.text():
        why = f"a different version was saved to {copy.state}/"
        board.amend(task_file, Verb.EDITED, PERSON, why, section + actions.answer_heading(task_file))


def _rename_oversized(board: Board, copy: TaskFile) -> None:
    new_id = _unused_id(board, copy.id)
    board.clear_copy(copy, new_id, Verb.RENAMED, f"it is too long to merge with {copy.id}", State.BLOCKED)
    question = f"This version of {copy.id} was not merged, as one of them is over the limit of 1 MiB. Run it too?"
    _ask_whether_to_run(board, new_id, question)


def was_moved_back(board: Board, task_file: TaskFile) -> bool:
    """Whether a file is the finished task itself, rather than another task under its name."""
    if task_file.digest == task_file.record.digest:
        return True
    text = task_file.text()
    if any(section.name == "Evidence" for section in markdown.sections(text)):
        return True
    # A task that the user marked as done has no evidence.
    finished = finished_text.read(board.layout, task_file.id, task_file.record.digest)
    return finished is not None and text.startswith(finished.rstrip())


def is_follow_up(board: Board, finished: TaskFile, copy: TaskFile) -> bool:
    """Whether a finished task's file is in `todo/` as well, and one of the two has new text.

    That happens if the file is copied instead of moved, or if an editor saves it to `done/` after the move.
    """
    record = finished.record
    if record.state is not State.DONE or record.step or record.relations.is_question:
        return False
    if copy.state is not State.TODO or not was_moved_back(board, copy):
        return False
    if max(len(finished.data()), len(copy.data())) >= READ_LIMIT:
        return False
    if _is_redundant(finished, copy):
        return bool(follow_ups.typed_request(board, finished))
    return bool(new_text.appended(finished.text(), copy.text()))


def merge_follow_up(board: Board, finished: TaskFile, copy: TaskFile) -> None:
    """Start the follow-up from the file in `todo/`, and then delete the one in `done/`.

    In the other order, a crash in between would leave only an edit in `done/`, which starts nothing.
    """
    if _is_redundant(finished, copy):
        board.rewrite(copy, finished.data())
        copy = replace(finished, state=copy.state, path=copy.path)
    retries.retry(board, copy, PERSON)
    board.clear_copy(finished, finished.id, Verb.MERGED, "with the copy that was left in done/")


def _is_redundant(finished: TaskFile, copy: TaskFile) -> bool:
    """Whether the copy is the file in `done/`, as that is now or as it was before the user edited it."""
    return copy.digest in (finished.digest, finished.record.digest)


def give_new_id(board: Board, copy: TaskFile, finished: TaskFile | None) -> None:
    """Give a file that is named like a finished task an id of its own. Only new text in `todo/` runs unasked."""
    new_id = _unused_id(board, copy.id)
    why = f"it was dropped as {copy.path.name}, and {copy.id} is finished"
    if _repeats(copy, finished):
        likeness = "has the same text as"
    elif copy.state is not State.TODO:
        likeness = f"was saved to {copy.state}/ with the name of"
    else:
        board.clear_copy(copy, new_id, Verb.RENAMED, why, State.TODO)
        return
    # The file goes straight to blocked/, so that a crash before the question cannot leave it to run.
    board.clear_copy(copy, new_id, Verb.RENAMED, why, State.BLOCKED)
    question = f"This file {likeness} the finished task {copy.id}; a sync tool may have brought it back. Run it again?"
    _ask_whether_to_run(board, new_id, question)


def rename_lookalike(board: Board, task_file: TaskFile, other: str) -> None:
    """Give a new id to a new task, such as `Fix`, that the file system cannot tell from the task `fix`."""
    why = f"this file system cannot tell its name, {task_file.id}, from {other}"
    board.clear_copy(task_file, _unused_id(board, task_file.id), Verb.RENAMED, why, task_file.state)


def _repeats(copy: TaskFile, finished: TaskFile | None) -> bool:
    """Whether `copy` has a text that the finished task has had."""
    earlier_digests = [digest for _, digest in copy.record.left.values()]
    if copy.digest == copy.record.digest or copy.digest in earlier_digests:
        return True
    if finished is None:
        return False
    text = finished.text()
    return markdown.fingerprint(copy.text()) in (
        markdown.fingerprint(text),
        markdown.fingerprint(markdown.without_sections(text)),
    )


def _ask_whether_to_run(board: Board, task_id: str, question: str) -> None:
    actions.block(board, board.require(task_id), Block.ECHO, SUPERVISOR, question, options=("yes", "no"))


def _unused_id(board: Board, taken: str) -> str:
    number = 2
    while _is_in_use(board, f"{taken}-{number}"):
        number += 1
    return f"{taken}-{number}"


def _is_in_use(board: Board, task_id: str) -> bool:
    return bool(board.get(task_id) or board.record(task_id).state or board.lookalike(task_id))
