"""Gives a trial its own copy of what the best commit's measurement wrote, and tells it so."""

from __future__ import annotations

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.model import markdown
from mdfleet.model.record import Record
from mdfleet.store.artifacts import ArtifactStore
from mdfleet.store.run_folder import RunFolder

_MOST_LISTED = 15


def give_artifacts(layout: Layout, record: Record, folder: RunFolder) -> list[str]:
    """Fill `$MDFLEET_RUN/artifacts/` if the task is a trial. Return the paragraphs that say so in its prompt."""
    step = record.step
    if not step or not step.trial:
        return []
    manifest = ArtifactStore(layout, step.parent).give(folder, step.base)
    if not manifest:
        return []

    names = manifest.names()
    if not names:
        return ["The measurement of the best version left no files, so $MDFLEET_RUN/artifacts/ is empty."]
    lines = [
        f"The files that the best version's measurement wrote are in $MDFLEET_RUN/artifacts/ ({folder.artifacts}). "
        "Study them before you choose an idea. They are your own copy.",
        "",
    ]
    for name in names[:_MOST_LISTED]:
        lines.append(f"- {markdown.inline(name)} ({manifest.describe_size(name)})")
    if len(names) > _MOST_LISTED:
        lines.append(f"- and {len(names) - _MOST_LISTED:,} more")
    if manifest.left_out:
        lines += ["", f"Not kept: {words.listing(map(markdown.inline, manifest.left_out))}."]
    return ["\n".join(lines)]
