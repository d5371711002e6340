"""Brings in tasks from other tools, for `mdfleet import`.

This is not a method of `Fleet`, because every method is served over HTTP and this one reads any path that it is given.
"""

from __future__ import annotations

from pathlib import Path

from mdfleet.api.session import Session
from mdfleet.importers import formats, writer
from mdfleet.importers.writer import ImportPlan

__all__ = ["ImportPlan", "import_tasks"]


def import_tasks(session: Session, path: Path, dry_run: bool) -> list[ImportPlan]:
    """Import each source that is found at `path`. Return what was imported, or would be in a `dry_run`."""
    with session.changing("import") as board:
        sources = formats.read(path)
        with board.locked():
            plans = writer.plan(board, sources)
            if not dry_run:
                writer.apply(board, plans, session.by)
    return plans
