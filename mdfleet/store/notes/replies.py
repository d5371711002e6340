"""A run's final reply, as a note of its task."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from mdfleet.config.layout import Layout
from mdfleet.errors import BadInput
from mdfleet.model import edit, markdown, task
from mdfleet.model.task import Task
from mdfleet.model.usage import RunRecord
from mdfleet.store.notes import artifacts
from mdfleet.system import files

_NAME = re.compile(r"reply-\d{8}-\d{6}-\d{3}\.md")


def is_reply(path: str) -> bool:
    return bool(_NAME.fullmatch(path.rpartition("/")[2]))


def of(layout: Layout, task_id: str) -> list[Path]:
    """Oldest first."""
    folder = layout.notes / task_id
    return [folder / name for name in sorted(files.names_in(folder)) if is_reply(name)]


def keep(layout: Layout, about: Task, run: RunRecord, text: str) -> None:
    """Safe to repeat. The name is the run's start: a number would recur when a workflow hires a namesake."""
    started = datetime.fromtimestamp(run.started, UTC)
    path = layout.notes / about.id / f"reply-{started:%Y%m%d-%H%M%S}-{started.microsecond // 1000:03}.md"
    if path.exists():
        return
    # With the task's topics, so that the index still knows them once `done/` has been tidied.
    topics: dict[str, Any] = {"title": about.title, "lane": about.lane, "labels": about.labels, "parent": about.parent}
    head = edit.render_frontmatter({**topics, "agent": run.agent, "model": run.model or ""})
    layout.make(path.parent)
    files.atomic_write(path, f"{head}# {markdown.escape(about.title)}\n\n{text}\n")


def last_known(layout: Layout, task_id: str) -> Task:
    """A task whose file is gone, as its last reply describes it."""
    for path in reversed(of(layout, task_id)):
        try:
            return task.parse(task_id, artifacts.read(path, task.MAX_BYTES))
        except BadInput:
            continue
    return Task(task_id, task_id)
