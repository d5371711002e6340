"""Reads an experiment's saved state, for the commands that show it. Only the supervisor writes it."""

from __future__ import annotations

from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.git.pools import pool_of
from mdfleet.git.repository import Repository
from mdfleet.store.task_file import TaskFile
from mdfleet.workflows.context import load_state
from mdfleet.workflows.experiment.state import ExperimentState


def read_state(layout: Layout, task_file: TaskFile) -> ExperimentState | None:
    """Return None for a task that is no experiment, and before the baseline has been measured."""
    if not task_file.task.experiment:
        return None
    saved = load_state(layout, task_file)
    if not saved.get("rows"):
        return None
    return ExperimentState.load(saved)


def repository_of(layout: Layout, task_file: TaskFile) -> Repository:
    """An experiment that has been moved back has no claim to name its repository, until it starts again."""
    path = task_file.record.claim.repo or load_config(layout).resolve(task_file.task).repo
    return pool_of(layout, path or "").repo
