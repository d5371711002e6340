"""A step's file as a list of headings, and the numbered sections that tasks refer to."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mdfleet.errors import BadInput
from mdfleet.model import markdown

_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(.*)")
_SHOWN = 30


class Flawed(BadInput):
    """All that is wrong with a step's file, so that one run can mend it."""

    def __init__(self, problems: Sequence[str]) -> None:
        more = [f"And {len(problems) - _SHOWN} more."] if len(problems) > _SHOWN else []
        super().__init__("\n".join([*problems[:_SHOWN], *more]))


@dataclass(frozen=True)
class Part:
    """A heading with all under it, as a range of lines counted from 0."""

    title: str
    start: int
    end: int


class Outline:
    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")
        self.prose = markdown.outside_code(text)[0]  # None for each line of code
        self.parts: list[Part] = []
        ends = [len(self.lines)] * 7  # where a part of each level would end
        for index in reversed(range(len(self.lines))):
            if heading := _HEADING.fullmatch(self.prose[index] or ""):
                level = len(heading[1])
                self.parts.append(Part(re.sub(r"\*\*|\s#+$", "", heading[2].strip()).strip(), index, ends[level]))
                ends[level:] = [index] * (7 - level)
        self.parts.reverse()


def numbered(text: str, letter: str) -> dict[str, str]:
    """The sections with headings like `## R1: Title`, each with its heading, by number."""
    outline = Outline(text)
    found: dict[str, str] = {}
    problems = []
    for part in outline.parts:
        if number := re.match(rf"\[?{letter}-?(\d+(?:\.\d+)*)\b", part.title, re.I):
            if (name := letter + number[1]) in found:
                problems.append(f"Line {part.start + 1}: there is already a section {name}. Give it another number.")
            found[name] = "\n".join(outline.lines[part.start : part.end]).strip()
    if not found:
        problems.append(f"It has no numbered section. Head each one like `## {letter}1: Its title`.")
    if problems:
        raise Flawed(problems)
    return found
