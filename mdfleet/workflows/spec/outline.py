"""Splits a spec's document at its headings, and finds the numbered sections that tasks refer to."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mdfleet.errors import BadInput
from mdfleet.model import markdown

_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(.*)")
_HEADING_DECORATION = re.compile(r"\*\*|\s#+$")
_MAX_PROBLEMS_SHOWN = 30


class InvalidDocument(BadInput):
    """A document cannot be used. The error lists all its problems, so that one more run can fix them all."""

    def __init__(self, problems: Sequence[str]) -> None:
        lines = list(problems[:_MAX_PROBLEMS_SHOWN])
        if len(problems) > _MAX_PROBLEMS_SHOWN:
            lines.append(f"And {len(problems) - _MAX_PROBLEMS_SHOWN} more.")
        super().__init__("\n".join(lines))


@dataclass
class Heading:
    """A heading, and the range of lines that holds it and everything under it. Lines are counted from 0."""

    title: str
    level: int
    start: int
    end: int


class Outline:
    """A document's `lines` and `headings`. `prose` is the same list of lines, with None for each line of code."""

    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")
        self.prose = markdown.outside_code(text).lines
        self.headings: list[Heading] = []

        enclosing: list[Heading] = []
        for index, line in enumerate(self.prose):
            match = _HEADING.fullmatch(line or "")
            if not match:
                continue
            title = _HEADING_DECORATION.sub("", match[2].strip()).strip()
            heading = Heading(title, level=len(match[1]), start=index, end=len(self.lines))
            while enclosing and enclosing[-1].level >= heading.level:
                enclosing.pop().end = index
            enclosing.append(heading)
            self.headings.append(heading)

    def bodies(self, headings: Sequence[Heading]) -> Iterator[tuple[Heading, range]]:
        """Pair each of these headings with the lines under it, up to the next of them."""
        next_starts = [*(heading.start for heading in headings[1:]), len(self.lines)]
        for heading, next_start in zip(headings, next_starts, strict=False):
            yield heading, range(heading.start + 1, min(heading.end, next_start))


def numbered_sections(text: str, letter: str) -> dict[str, str]:
    """Map names like `R1` to the sections with headings like `## R1: Title`. Each section includes its heading."""
    outline = Outline(text)
    headings = numbered_headings(outline, letter)
    return {name: "\n".join(outline.lines[heading.start : heading.end]).strip() for name, heading in headings.items()}


def numbered_headings(outline: Outline, letter: str) -> dict[str, Heading]:
    sections: dict[str, Heading] = {}
    problems = []
    for heading in outline.headings:
        match = re.match(rf"\[?{letter}-?(\d+(?:\.\d+)*)\b", heading.title, re.I)
        if not match:
            continue
        name = letter + match[1]
        if name in sections:
            problems.append(f"Line {heading.start + 1}: there is already a section {name}. Give it another number.")
        sections[name] = heading
    if not sections:
        problems.append(f"It has no numbered section. Head each one like `## {letter}1: Its title`.")
    if problems:
        raise InvalidDocument(problems)
    return sections
