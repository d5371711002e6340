"""The part of an experiment's report that links the kept files, and says which were left out."""

from __future__ import annotations

import os
from collections import defaultdict
from pathlib import Path
from urllib.parse import quote

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.store.artifacts import ArtifactStore
from mdfleet.system.written_files import TOO_LARGE, Manifest
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment.measuring.artifacts import store_of
from mdfleet.workflows.experiment.state import ExperimentState, TrialRow

_MOST_LINKED = 20
_MOST_EARLIER = 10


def describe_artifacts(context: WorkflowContext, state: ExperimentState) -> list[str]:
    """Return the section's paragraphs. There are none if the experiment keeps no files."""
    keys = context.parent.task.experiment
    assert keys
    store = store_of(context)
    if not keys.artifacts and not store.commits():
        return []

    limit = f"`artifacts_limit`, which is {words.small_file_size(keys.artifacts_limit)}"
    paragraphs = ["## Artifacts"]
    manifest = store.manifest(state.best.commit)
    if manifest and store.has_files(state.best.commit):
        paragraphs += _describe_best(store, manifest, state.best)
        paragraphs += _describe_left_out(manifest, limit)
        paragraphs += _describe_unmatched(manifest)
    else:
        paragraphs.append("The best commit has no files: they were deleted, or `artifacts` was not set at the time.")
    return paragraphs + _describe_earlier(store, state, limit)


def warn_of_missing_files(context: WorkflowContext, commit: str) -> list[str]:
    """Return warnings about a commit's set, so that the user can mend the keys before the night is spent."""
    manifest = store_of(context).manifest(commit) or Manifest()
    warnings = _describe_unmatched(manifest)
    too_large = [markdown.inline(name) for name, reason in manifest.left_out.items() if reason == TOO_LARGE]
    if too_large:
        warnings.append(f"The metric's files are over `artifacts_limit`. Raise it to keep {words.listing(too_large)}.")
    return warnings


def _describe_unmatched(manifest: Manifest) -> list[str]:
    if not manifest.unmatched:
        return []
    patterns = words.listing(map(markdown.inline, manifest.unmatched))
    cause = f"The metric wrote no file that matches {patterns} in `artifacts`."
    return [f"{cause} Patterns start at the repository's root, and links are not followed."]


def _describe_best(store: ArtifactStore, manifest: Manifest, best: TrialRow) -> list[str]:
    names = manifest.names()
    paragraphs = []
    if names:
        lines = []
        for name in names[:_MOST_LINKED]:
            lines.append(f"- {_link(name, store.best / name)} ({manifest.describe_size(name)})")
        if len(names) > _MOST_LINKED:
            lines.append(f"- and {len(names) - _MOST_LINKED:,} more")
        folder = markdown.inline(str(store.best))
        source = markdown.escape(_name(best))
        paragraphs += [f"What the best commit's measurement wrote ({source}) is in {folder}:", "\n".join(lines)]
    return paragraphs


def _describe_left_out(manifest: Manifest, limit: str) -> list[str]:
    names_by_reason = defaultdict(list)
    for name, reason in manifest.left_out.items():
        names_by_reason[reason].append(markdown.inline(name))
    paragraphs = []
    for reason, names in names_by_reason.items():
        if reason == TOO_LARGE:
            reason = f"over {limit}"
        paragraphs.append(f"Left out ({reason}): {words.listing(names, 10)}.")
    return paragraphs


def _describe_earlier(store: ArtifactStore, state: ExperimentState, limit: str) -> list[str]:
    stored = set(store.commits()) - {state.best.commit}
    kept = []
    deleted = []
    for row in reversed(state.kept):
        if row.commit in stored and store.has_files(row.commit):
            kept.append(_link(_name(row), store.files_of(row.commit)))
        elif row.commit in stored:
            deleted.append(markdown.escape(_name(row)))
    paragraphs = []
    if kept:
        paragraphs.append(f"Earlier files: {words.listing(kept, _MOST_EARLIER)}.")
    if deleted:
        paragraphs.append(f"Deleted to stay within {limit}: the files of {words.listing(deleted, _MOST_EARLIER)}.")
    return paragraphs


def _name(row: TrialRow) -> str:
    """A new start has the baseline's number, so it goes by its description."""
    if row.hypothesis and not row.trial:
        return row.hypothesis
    return f"trial {row.trial}"


def _link(text: str, path: Path) -> str:
    return f"[{markdown.escape(text)}]({quote(os.fsencode(path))})"
