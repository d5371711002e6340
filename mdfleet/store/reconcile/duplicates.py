"""A second file with a task's name: a late save to its old folder, a sync tool's echo, or a new task."""

from __future__ import annotations

import itertools
from dataclasses import replace

from mdfleet.errors import BadInput
from mdfleet.model import edit, markdown
from mdfleet.model.document import Document
from mdfleet.model.events import PERSON, SUPERVISOR
from mdfleet.model.states import Block, State
from mdfleet.model.verbs import Verb
from mdfleet.store import actions
from mdfleet.store.board import Board
from mdfleet.store.reader import READ_LIMIT, TaskFile
from mdfleet.system import files


def fold(board: Board, task: TaskFile, late: TaskFile) -> None:
    """Make one file of an unfinished task and a late copy, keeping what was typed in either."""
    ours, theirs = task.data(), late.data()
    if max(len(ours), len(theirs)) >= READ_LIMIT:  # not read whole
        task_id = _free_id(board, task.id)
        board.clear_copy(late, task_id, Verb.RENAMED, f"it is too long to merge with {task.id}", State.BLOCKED)
        question = f"This version of {task.id} was not merged, as one of them is over the limit of 1 MiB. Run it too?"
        actions.block(board, board.require(task_id), Block.ECHO, SUPERVISOR, question, options=("yes", "no"))
        return
    merged = _merge(ours, theirs, *task.record.left.get(late.state, (0, "")))
    if merged is None:
        intro = f"This version was saved to {late.state}/ while the task was in {task.state}/. Follow both."
        section = markdown.section("Message", intro, markdown.code(late.text(), "markdown"))
        if section not in task.text():
            why = f"a different version was saved to {late.state}/"
            board.amend(task, Verb.EDITED, PERSON, why, section + actions.reopening(task))
    elif merged != ours:
        board.rewrite(task, merged)
        left = {**task.record.left, late.state: (len(theirs), late.digest)}
        board.save_record(task.id, replace(board.record(task.id), left=left))
    board.clear_copy(late, task.id, Verb.MERGED, f"with a copy that was saved to {late.state}/")


def _merge(ours: bytes, theirs: bytes, size: int, digest: str) -> bytes | None:
    """One text with the changes of both, if that is certain. `size` and `digest` are ours on leaving their folder."""
    base, appended = ours[:size], ours[size:]
    if files.digest(theirs) == digest:
        return ours
    if theirs.startswith(ours.rstrip()):
        return theirs
    if files.digest(base) == digest and _may_replace(base, theirs):
        return theirs + (edit.appendix(theirs, "") + appended if appended else b"")
    return ours if ours.startswith(theirs.rstrip()) else None


def _may_replace(base: bytes, theirs: bytes) -> bool:
    """Not if the editor has held the file since an earlier stay in that folder: it would drop the answers since."""
    try:
        old, new = Document.decode(base), Document.decode(theirs)
    except BadInput:
        return False
    return old.encoding == new.encoding and len(markdown.sections(new.text)) >= len(markdown.sections(old.text))


def was_moved_back(task_file: TaskFile) -> bool:
    """Whether a file is the finished task itself, rather than another under its name."""
    return task_file.digest == task_file.record.digest or any(
        s.name == "Evidence" for s in markdown.sections(task_file.text())
    )


def renew(board: Board, copy: TaskFile, finished: TaskFile | None) -> None:
    """Give a file that is named like a finished task an id of its own. Only new text in `todo/` runs unasked."""
    echoes = {copy.record.digest, *(digest for _, digest in copy.record.left.values())}
    echo = copy.digest in echoes or (finished is not None and _same_text(copy.text(), finished.text()))
    task_id = _free_id(board, copy.id)
    ask = echo or copy.state is not State.TODO
    # Straight to blocked/, so that a crash here cannot leave an echo to run.
    why = f"it was dropped as {copy.path.name}, and {copy.id} is finished"
    board.clear_copy(copy, task_id, Verb.RENAMED, why, State.BLOCKED if ask else State.TODO)
    if ask:
        what = "has the same text as" if echo else f"was saved to {copy.state}/ with the name of"
        question = f"This file {what} the finished task {copy.id}; a sync tool may have brought it back. Run it again?"
        actions.block(board, board.require(task_id), Block.ECHO, SUPERVISOR, question, options=("yes", "no"))


def _free_id(board: Board, taken: str) -> str:
    numbered = (f"{taken}-{number}" for number in itertools.count(2))
    return next(name for name in numbered if not board.get(name) and board.record(name).state is None)


def _same_text(first: str, second: str) -> bool:
    return markdown.fingerprint(first) in (markdown.fingerprint(second), markdown.fingerprint(markdown.head(second)))
