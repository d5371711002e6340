"""Choosing the executor that starts a task's processes."""

from __future__ import annotations

from pathlib import Path

from mdfleet.config.layout import Layout
from mdfleet.executors.local import LocalExecutor
from mdfleet.executors.protocol import Executor


def executor_for(layout: Layout, registry: Path | None = None) -> Executor:
    """Commands other than the supervisor pass their own `registry`, since a new supervisor ends all that is in its."""
    return LocalExecutor(registry or layout.processes)
