"""An experiment's `KNOWLEDGE.md`, to which every trial adds and which the user may edit.

Each trial's lines go under a heading of their own. They are also kept in `notes/ID/trial-N/KNOWLEDGE.md`, which tells
them from the user's lines, and where `mdfleet search` finds them after they have made room for newer ones.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.store.notes import editable
from mdfleet.system import files

FILE_NAME = "KNOWLEDGE.md"
LIMIT = 12_000
LIMIT_PER_TRIAL = 2000

_OPENING = 300
_NEWEST_KEPT_WHOLE = 3
_TRIAL_HEADING = re.compile(r"(?m)^## Trial (\d+) *\n")
_DECORATION = re.compile(r"^\s*(?:[-*+]|\d+[.)])\s|\*\*|`|\.\s*$")


@dataclass
class _Section:
    trial: int
    body: str


def read(layout: Layout, experiment_id: str) -> str:
    return editable.read(layout.notes / experiment_id / FILE_NAME)


def add(layout: Layout, experiment_id: str, trial: int, given: str, written: str) -> None:
    """Add the lines that a trial has `written` and was not `given`. This is safe to repeat.

    What the trial deleted stays, so a trial that overwrites its copy destroys nothing.
    """
    notes = layout.notes / experiment_id
    with editable.lock(layout):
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
        editable.write(notes / FILE_NAME, _within_limit(grown, notes))


def _own_file(notes: Path, trial: int) -> Path:
    return notes / f"trial-{trial}" / FILE_NAME


def _new_lines(text: str, known_text: str) -> str:
    """A line without words, such as a code fence or a table's rule, is kept if the line above it was."""
    known = {_gist(line) for line in words.printable(known_text).split("\n")}
    lines = []
    is_new = False
    for line in words.printable(text).split("\n"):
        if re.search(r"\w", line) and not line.startswith("```"):
            # Only mdfleet writes the headings that part one trial's lines from another's.
            is_new = _gist(line) not in known and not _TRIAL_HEADING.match(f"{line}\n")
        if is_new and line.strip():
            lines.append(line.rstrip())
    return "\n".join(lines)


def _gist(line: str) -> str:
    """A trial that tidies the file changes bullets, emphasis and capitals. That makes no line new."""
    return " ".join(_DECORATION.sub("", line).casefold().split())


def _within_limit(text: str, notes: Path) -> str:
    """Make the text fit. Older trials first lose all but their opening lines, and only then do the oldest go."""
    top, *rest = _TRIAL_HEADING.split(text)
    sections = [_Section(int(trial), body.strip()) for trial, body in zip(rest[::2], rest[1::2], strict=True)]
    cuts = [(section, _OPENING) for section in sections[:-_NEWEST_KEPT_WHOLE]]
    cuts += [(section, 0) for section in sections[:-1]]
    for section, room in cuts:
        if len(text) <= LIMIT:
            break
        # Lines that the user wrote among a trial's move to the top.
        users_lines = _new_lines(section.body, files.read_text(_own_file(notes, section.trial)))
        top = f"{top.strip()}\n{users_lines}".strip()
        section.body = _opening(_new_lines(section.body, users_lines), room)
        kept = [f"## Trial {other.trial}\n{other.body}" for other in sections if other.body]
        text = "\n\n".join([top, *kept]).lstrip() + "\n"
    return text


def _opening(body: str, room: int) -> str:
    """The whole lines that begin within the first `room` characters, up to any code block."""
    if not room:
        return ""
    rest_of_line = body[room:].partition("\n")[0]
    return (body[:room] + rest_of_line).partition("\n```")[0]
