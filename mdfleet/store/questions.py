"""Tells one question of a task from the next, so that an answer counts only for what was shown."""

from __future__ import annotations

import re
from pathlib import Path

from mdfleet.config.layout import Layout
from mdfleet.model.states import Block, State
from mdfleet.store.task_file import TaskFile
from mdfleet.system import files


def question_id(layout: Layout, task_file: TaskFile) -> str | None:
    """The id changes with the question, the task's own text, the work, and the document that a yes would approve.

    A note that is sent to the task meanwhile leaves it as it is.
    """
    if task_file.state is not State.BLOCKED:
        return None
    shown = [task_file.question_digest or task_file.digest, task_file.record.work.commit]
    document = document_in_question(layout, task_file)
    if document:
        shown.append(files.read_text(document))
    return files.digest(ascii(shown).encode())[:16]


def document_in_question(layout: Layout, task_file: TaskFile) -> Path | None:
    """The document that a spec asks about. It is the first of the spec's notes that the question names."""
    if task_file.task.workflow != "spec" or task_file.record.question.kind is not Block.DECISION:
        return None
    named = re.search(rf"notes/{re.escape(task_file.id)}/(\w+\.md)", task_file.question or "")
    if not named:
        return None
    return layout.notes / task_file.id / named[1]
