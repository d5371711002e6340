"""Saves each run's final reply as a note of its task."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from mdfleet.config.layout import Layout
from mdfleet.errors import BadInput
from mdfleet.model import edit, markdown
from mdfleet.model.task import MAX_BYTES, Task, parse
from mdfleet.model.usage import RunRecord
from mdfleet.store.notes import artifacts
from mdfleet.system import files

_REPLY_NAME = re.compile(r"reply-\d{8}-\d{6}-\d{3}\.md")


def is_reply(file_name: str) -> bool:
    return bool(_REPLY_NAME.fullmatch(file_name))


def list_replies(layout: Layout, task_id: str) -> list[Path]:
    """The files of a task's replies, oldest first."""
    folder = layout.notes / task_id
    return [folder / name for name in sorted(files.list_folder(folder)) if is_reply(name)]


def save_reply(layout: Layout, task: Task, run: RunRecord, text: str) -> None:
    """Save a run's reply, unless it is saved already."""
    # The file is named for the run's start. A run's number would recur when a workflow spawns a step's name again.
    started = datetime.fromtimestamp(run.started, UTC)
    path = layout.notes / task.id / f"reply-{started:%Y%m%d-%H%M%S}-{started.microsecond // 1000:03}.md"
    if path.exists():
        return
    # The task's topics are repeated here, so that the index still knows them after the task's file is deleted.
    keys: dict[str, Any] = {
        "title": task.title,
        "lane": task.lane,
        "labels": task.labels,
        "parent": task.parent,
        "agent": run.agent,
        "model": run.model or "",
    }
    layout.make(path.parent)
    files.atomic_write(path, f"{edit.render_frontmatter(keys)}# {markdown.escape(task.title)}\n\n{text}\n")


def task_from_replies(layout: Layout, task_id: str) -> Task:
    """A task whose file is gone, as its last readable reply describes it."""
    for path in reversed(list_replies(layout, task_id)):
        try:
            return parse(task_id, artifacts.read(path, MAX_BYTES))
        except BadInput:
            continue
    return Task(task_id, task_id)
