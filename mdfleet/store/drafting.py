"""Composing the text of a new task, and checking it before it is filed."""

from __future__ import annotations

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.config.resolved import QueueConfig
from mdfleet.errors import BadInput
from mdfleet.model import edit, names, pasted, task
from mdfleet.model.document import Document


def draft(layout: Layout, title: str, description: str, keys: edit.Keys, task_id: str = "") -> tuple[str, str]:
    """The id and the text of a new task. Unless an id is given, one is made from the title."""
    if not words.one_line(title):
        raise BadInput("a task needs a title", 'Give one: mdfleet add "Fix the login page".')
    task_id = task_id or names.new_id(title)
    text = pasted.compose(title, description, keys)
    validate(load_config(layout), task_id, text.encode())
    return task_id, text


def validate(config: QueueConfig, task_id: str, data: bytes) -> task.Task:
    """Parse a task's text. Raises BadInput for a task that the supervisor would block as invalid."""
    if len(data) > task.MAX_BYTES:
        raise BadInput("the task is over the limit of 1 MiB", "Put the bulk in the repository and name it here.")
    try:
        parsed = task.parse(task_id, Document.decode(data).text)
        config.resolve(parsed)
    except BadInput as error:
        raise error.without_line() from None
    return parsed
