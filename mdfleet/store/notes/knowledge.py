"""An experiment's `KNOWLEDGE.md`, to which every trial adds and which the user may edit.

Each trial's lines go under a heading of their own. They are also kept in `notes/ID/trial-N/KNOWLEDGE.md`, which tells
them from the user's lines, and where `mdfleet search` finds them after they have made room for newer ones.
"""

from __future__ import annotations

import re
from pathlib import Path

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.system import files
from mdfleet.system.locks import Lock

FILE_NAME = "KNOWLEDGE.md"
LIMIT = 12_000
LIMIT_PER_TRIAL = 2000

_TRIAL_HEADING = re.compile(r"(?m)^## Trial (\d+)\n")


def read(layout: Layout, experiment_id: str) -> str:
    return files.read_text(layout.notes / experiment_id / FILE_NAME)


def add(layout: Layout, experiment_id: str, trial: int, given: str, written: str) -> None:
    """Add the lines that a trial has `written` and was not `given`. This is safe to repeat.

    What the trial deleted stays, so a trial that overwrites its copy destroys nothing.
    """
    notes = layout.notes / experiment_id
    with Lock(layout.private / "experiment-notes.lock"):
        current = read(layout, experiment_id)
        addition = _new_lines(written, f"{given}\n{current}")
        if not addition:
            return
        own_file = _own_file(notes, trial)
        layout.make(own_file.parent)
        block = words.shorten(addition, LIMIT_PER_TRIAL)
        own = [files.read_text(own_file).strip(), addition]
        if block != addition:
            own.append(block.splitlines()[-1])  # The line that was cut must be known as the trial's too.
        files.atomic_write(own_file, "\n".join(own).strip() + "\n")
        grown = f"{current.rstrip()}\n\n## Trial {trial}\n{block}\n".lstrip()
        files.atomic_write(notes / FILE_NAME, _within_limit(grown, notes))


def _own_file(notes: Path, trial: int) -> Path:
    return notes / f"trial-{trial}" / FILE_NAME


def _new_lines(text: str, known_text: str) -> str:
    known = {line.strip() for line in words.printable(known_text).split("\n")}
    lines = []
    for line in words.printable(text).split("\n"):
        # Only mdfleet writes the headings that part one trial's lines from another's.
        if line.strip() not in known and not _TRIAL_HEADING.match(f"{line}\n"):
            lines.append(line.rstrip())
    return "\n".join(lines).strip()


def _within_limit(text: str, notes: Path) -> str:
    """Drop the oldest trials' lines until the text fits. Lines that the user wrote among them move to the top."""
    while len(text) > LIMIT:
        headings = list(_TRIAL_HEADING.finditer(text))
        if len(headings) < 2:
            break
        oldest, following = headings[:2]
        trials_own = files.read_text(_own_file(notes, int(oldest[1])))
        users_lines = _new_lines(text[oldest.end() : following.start()], trials_own)
        top = f"{text[: oldest.start()].strip()}\n{users_lines}".strip()
        text = f"{top}\n\n{text[following.start() :]}".lstrip()
    return text
