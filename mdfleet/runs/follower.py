"""Following a task's file while its agent runs: passing on edits, and noticing when the task is taken away."""

from __future__ import annotations

import math
import time
from dataclasses import replace

from mdfleet.config.loader import load_config
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.model.states import State
from mdfleet.runs.finalize import still_running
from mdfleet.runs.workspace import hide_repo_path
from mdfleet.store.attachments.delivery import RunAttachments
from mdfleet.store.board import Board
from mdfleet.store.reconcile.debouncer import SAVE_GRACE
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_file import TaskFile


class TaskFollower:
    def __init__(self, board: Board, claimed: TaskFile, folder: RunFolder) -> None:
        self._board = board
        self._claimed = claimed
        self._folder = folder
        self._latest: TaskFile | None = claimed
        self._delivered_digest = claimed.digest
        self._missing_since = math.inf

    def deliver(self, task_file: TaskFile, text: str) -> RunAttachments:
        """Put the task's text, as TASK.md, and its attachments into the run folder."""
        attachments = RunAttachments(self._board, task_file, text, self._folder)
        self._folder.write("TASK.md", hide_repo_path(self._folder.with_briefing(attachments.relink(text))))
        return attachments

    def is_still_ours(self) -> bool:
        """Read the file again, and deliver any edit. False once the task has been moved, deleted or claimed anew."""
        latest = self._latest = self._board.get(self._claimed.id)
        if latest is None:
            self._missing_since = min(self._missing_since, time.monotonic())
            if time.monotonic() - self._missing_since > SAVE_GRACE:
                return False
        else:
            self._missing_since = math.inf
            if latest.digest != self._delivered_digest and not latest.writing and not latest.empty:
                self._delivered_digest = latest.digest
                self.deliver(latest, latest.text())
            if latest.state is not State.DOING:
                return False

        step = self._claimed.record.step
        if step and self._board.record(step.parent).phase is not step.parent_phase:
            return False
        return still_running(self._board, self._claimed)

    def with_current_budget(self, resolved: ResolvedSettings) -> ResolvedSettings:
        """The user may raise or lower a budget during the run. A workflow's step has no budget of its own."""
        latest = self._latest
        if latest is None or latest.error or latest.empty or latest.writing or latest.record.step:
            return resolved
        budget = latest.task.budget or load_config(self._board.layout).settings.for_repo(resolved.repo).budget
        if budget == resolved.budget:
            return resolved
        return replace(resolved, budget=budget)
