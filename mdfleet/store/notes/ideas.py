"""An experiment's `IDEAS.md`: a list to which the user and the trials add ideas for later trials.

An idea is a line or a list item. A trial's idea ends with `(from trial N)`, and an idea that was tried is ticked.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.model import markdown
from mdfleet.model.document import visible_text
from mdfleet.model.frontmatter_block import indent_of
from mdfleet.store.notes import editable

FILE_NAME = "IDEAS.md"
MOST_PER_TRIAL = 5
LONGEST = 2000

_MOST_WAITING = 30  # Beyond this many untried ideas of trials, the oldest are dropped. The user's never are.
_ITEM = re.compile(r"(?:[-*+•–]|\d+[.)])\s+(?:\[(?P<tick>[ xX])\]\s*)?")
_COMMENT = re.compile(r"(?s)<!--.*?-->")
_SOURCE = re.compile(r" \(from (?P<source>trial \d+)\)$")


@dataclass(frozen=True)
class Idea:
    text: str
    source: str = ""  # This names the trial or the agent that had the idea, and is empty for a person.
    is_tried: bool = False
    lines: range = range(0)  # These are its lines in the file.


def read(layout: Layout, experiment_id: str) -> list[Idea]:
    return parse(editable.read(layout.notes / experiment_id / FILE_NAME))


def parse(text: str) -> list[Idea]:
    """An idea takes in code blocks and lines that are indented more. Headings, comments and `To try:` are no ideas."""
    # A comment leaves its line ends, so that each idea keeps its place in the file.
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), visible_text(text))
    lines = text.split("\n")
    spans: list[range] = []
    for index, prose in enumerate(markdown.outside_code(text).lines):
        line = lines[index]
        if not re.search(r"\w", line) or line.startswith("#"):
            continue
        if spans and (prose is None or indent_of(line) > indent_of(lines[spans[-1].start])):
            spans[-1] = range(spans[-1].start, index + 1)
        elif prose is not None:
            spans.append(range(index, index + 1))
    found = [_read_idea(" ".join(lines[span.start : span.stop]), span) for span in spans]
    return [idea for idea in found if idea.text and not idea.text.endswith(":")]


def add(layout: Layout, experiment_id: str, trial: int, texts: Iterable[str]) -> None:
    """Add a trial's ideas, except for those that the file has already. This is safe to repeat."""
    source = f"trial {trial}"
    path = layout.notes / experiment_id / FILE_NAME
    with editable.lock(layout):
        before = editable.read(path)
        listed = parse(before)
        known = {idea.text for idea in listed}
        room = MOST_PER_TRIAL - sum(idea.source == source for idea in listed)
        shortened = dict.fromkeys(words.one_line(text, LONGEST) for text in texts)
        new = [text for text in shortened if text and text not in known][: max(room, 0)]
        if not new:
            return
        lines = [before.rstrip(), *(f"- [ ] {text} (from {source})" for text in new)]
        layout.make(path.parent)
        editable.write(path, _without_oldest("\n".join(lines).lstrip()) + "\n")


def tick(layout: Layout, experiment_id: str, outcomes: Mapping[str, str]) -> None:
    """Tick the ideas that were tried. `outcomes` maps an idea's text to what became of it."""
    path = layout.notes / experiment_id / FILE_NAME
    with editable.lock(layout):
        before = editable.read(path)
        lines = before.split("\n")
        tried = [idea for idea in parse(before) if not idea.is_tried and idea.text in outcomes]
        for idea in reversed(tried):
            margin = " " * indent_of(lines[idea.lines.start])
            first = lines[idea.lines.start].strip()
            item = _ITEM.match(first)
            if item:
                first = first[item.end() :]
            lines[idea.lines.start] = f"{margin}- [x] {first}"
            lines.insert(idea.lines.stop, f"{margin}  → {outcomes[idea.text]}")
        if tried:
            editable.write(path, "\n".join(lines))


def _read_idea(text: str, lines: range) -> Idea:
    text = words.one_line(text, 2 * LONGEST)
    is_tried = False
    item = _ITEM.match(f"{text} ")
    if item:
        is_tried = item["tick"] in ("x", "X")
        text = text[item.end() :]
    if is_tried:
        text = text.rpartition(" → ")[0] or text
    source = _SOURCE.search(text)
    if source:
        return Idea(text[: source.start()], source["source"], is_tried, lines)
    return Idea(words.shorten(text, LONGEST), "", is_tried, lines)


def _without_oldest(text: str) -> str:
    waiting = [idea for idea in parse(text) if idea.source and not idea.is_tried]
    lines = text.split("\n")
    for idea in reversed(waiting[:-_MOST_WAITING]):
        del lines[idea.lines.start : idea.lines.stop]
    return "\n".join(lines)
