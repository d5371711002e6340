"""The executor that starts processes on this machine. `prepare_worktree` puts a sandbox around it."""

from __future__ import annotations

from pathlib import Path

from mdfleet.config.layout import Layout
from mdfleet.executors.local import LocalExecutor
from mdfleet.executors.protocol import Executor


def executor_for(layout: Layout, registry: Path | None = None) -> Executor:
    """A new supervisor ends every process in the default registry, so other commands pass a `registry` of their own."""
    return LocalExecutor(registry or layout.processes)
