"""Moves an experiment's results to `notes/ID/earlier-N/`, so that a fresh start does not overwrite them."""

from __future__ import annotations

import os
from pathlib import Path
from urllib.parse import quote

from mdfleet.system import files
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment.measuring.artifacts import store_of

STATE_FILE = "experiment.json"
_REPORTS = ("results.tsv", "report.md", "progress.svg")


def archive_results(context: WorkflowContext) -> None:
    """Do nothing if there are no results. The state's file is moved last, so this is safe to repeat after a crash."""
    notes = context.notes
    saved = files.read_json(notes / STATE_FILE)
    if not saved.get("rows"):
        return
    folder = context.board.layout.make(notes / f"earlier-{len(archives(notes)) + 1}")
    ref = context.parent.record.claim.ref
    if saved.get("ref") == ref:  # The new trials will get the same refs as the old ones.
        for index, row in enumerate(saved["rows"]):
            if row["commit"]:
                context.repo.set_ref(f"{ref}-{folder.name}-row-{index}", row["commit"])
    for name in files.list_folder(notes):
        if name in _REPORTS or name.startswith("trial-"):
            os.replace(notes / name, folder / name)
    _move_artifacts(context, folder)
    files.rename(notes / STATE_FILE, folder / STATE_FILE)


def _move_artifacts(context: WorkflowContext, archive: Path) -> None:
    """The files that the old metric wrote get a folder of their own, and the old report's links follow them."""
    old = store_of(context).folder
    new = old.with_name(f"{old.name}.{archive.name}")
    if old.exists() and not new.exists():
        old.rename(new)
    report = files.read_text(archive / "report.md")
    report = report.replace(f"{old}/", f"{new}/").replace(quote(os.fsencode(f"{old}/")), quote(os.fsencode(f"{new}/")))
    files.atomic_write(archive / "report.md", report)


def archives(notes: Path) -> list[Path]:
    """The folders of earlier results, oldest first."""
    folders: list[Path] = []
    while (notes / f"earlier-{len(folders) + 1}" / STATE_FILE).exists():
        folders.append(notes / f"earlier-{len(folders) + 1}")
    return folders
