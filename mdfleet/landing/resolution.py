"""The settings under which a task's work is reviewed and landed."""

from __future__ import annotations

from dataclasses import replace

from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import BadInput
from mdfleet.model.task import TEST_CHANGES_CHOICES
from mdfleet.store.task_file import TaskFile


def resolve_for_landing(layout: Layout, task_file: TaskFile) -> ResolvedSettings | None:
    """None if the task's file is no longer valid.

    An agent could have edited its own task. So until a user acts on the task, an edit may add a review, not drop one.
    """
    if task_file.error:
        return None
    config = load_config(layout)
    task, claim = task_file.effective_task, task_file.record.claim
    try:
        now = config.resolve(task)
    except BadInput:
        return None
    try:
        then = config.resolve(replace(task, reviewer=claim.reviewer, test_changes=claim.test_changes))
    except BadInput:  # The reviewer that it started with has been taken out of the settings.
        then = now

    reviewer = None if task_file.is_plain_revert else now.reviewer or then.reviewer
    strictest = min(now.test_changes, then.test_changes, key=TEST_CHANGES_CHOICES.index)
    land = "pr" if task_file.record.lands_by_pull_request else now.land
    return replace(now, reviewer=reviewer, test_changes=strictest, land=land)
