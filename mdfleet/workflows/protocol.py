"""What a workflow implements, and what it needs from the supervisor."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from mdfleet.workflows.context import WorkflowContext


class Workflow(Protocol):
    """An instance is made anew after each question and each restart, so its state belongs in the task's notes."""

    def advance(self, context: WorkflowContext) -> None:
        """Called whenever anything changes. It must be quick, and safe to repeat after a crash at any point."""


class WorkflowHost(Protocol):
    """The supervisor, as workflows see it."""

    def start_worker(self, name: str, work: Callable[[], None], task_id: str) -> None:
        """Run `work` in a thread, unless a thread of this name is running. If it keeps failing, block the task."""

    def attempt(self, name: str, step: Callable[[], None], task_id: str) -> None:
        """Run `step` at once. If it fails, block the task."""

    def look_again(self) -> None:
        """Advance the workflows once more, although no task has moved."""

    def is_stopping(self) -> bool: ...
