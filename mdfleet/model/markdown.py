"""The body of a task: its headings, and the sections that mdfleet appends to it."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from mdfleet import words
from mdfleet.model.values import plain

SECTIONS = ("Question", "Answer", "Message", "Evidence")

_FENCE = re.compile(r" {0,3}(`{3,}+(?!.*`)|~{3,}+)(.*)")
_HEADING = re.compile(r" {0,3}#{1,6}[ \t]+(.*)")
_SECTION = re.compile(rf" {{0,3}}##[ \t]+({'|'.join(SECTIONS)})(?::(.*)|\s*)", re.I)
_YES = re.compile(
    r"(?:(?:yes|y|yep|yeah|ok|okay|approved?|lgtm|looks good|go ahead|go|ship it) ?)+(?:please|thanks|thank you)?"
)
# Headings that name a part of any task, as in issue templates, and so say nothing about this one.
_PART = (
    r"(?:the )?(?:(?:current|expected|actual|desired|proposed|suggested|additional|technical|implementation) )?"
    r"(?:context|background|description|summary|overview|introduction|intro|motivation|rationale|purpose|goal"
    r"|objective|scope|detail|note|requirement|behaviou?r|result|outcome|solution|approach|proposal|plan|step|task"
    r"|bug|issue|problem|situation|symptom|environment|instruction|information|screenshot|checklist|reproduction)s?"
    r"|(?:task|bug|issue|problem|feature) (?:description|details|summary|overview|statement)"
    r"|what|why|how|to ?do|what to do|tl ?dr|what happened|what needs to be done|(?:steps |how )?to reproduce"
    r"|(?:acceptance|success) criteria|definition of done|user story|bug report|feature request|current state"
    r"|proposed changes?|describe the (?:bug|problem|feature)"
)


@dataclass(frozen=True)
class Section:
    name: str
    text: str


def outside_code(text: str) -> tuple[list[str | None], str]:
    """The lines, with None for each in a code fence or a comment, and what would close one left open."""
    lines: list[str | None] = []
    closer = ""
    for line in map(plain, text.split("\n")):
        fence = _FENCE.fullmatch(line)
        hidden = bool(closer)
        if closer == "-->":
            closer = "" if closer in line else closer
        elif closer:
            closer = "" if fence and fence[1].startswith(closer) and not fence[2].strip() else closer
        elif fence:
            closer = fence[1]
        elif line.startswith("<!--") and "-->" not in line:
            closer = "-->"
        lines.append(None if hidden or closer else line)
    return lines, closer


def opens_section(line: str) -> bool:
    return bool(_SECTION.fullmatch(plain(line)))


def first_heading(body: str) -> str:
    previous = ""
    for line in outside_code(body)[0]:
        if line and _SECTION.fullmatch(line):
            break
        if line and (heading := _HEADING.fullmatch(line)) and heading[1].strip("# \t"):
            return re.sub(r"\s#+$", "", heading[1].strip()).strip()
        if line and previous and re.fullmatch(r"={3,}\s*", line):
            return previous
        previous = (line or "").strip()
    return ""


def title(body: str) -> str:
    """The first heading, unless it only opens a part of the text, as `## Context` does."""
    heading = first_heading(body)
    unnumbered = re.sub(r"^\d+[.)]\s", "", heading.lower())
    spelled = " ".join(re.findall(r"[^\W_]+", re.sub("[&/]", " and ", unnumbered)))
    if all(re.fullmatch(_PART, part) for part in spelled.split(" and ")):
        return ""
    return heading


def sections(text: str) -> list[Section]:
    """mdfleet's sections, in order. Each runs up to the next, so an answer may hold headings of its own."""
    found: list[tuple[str, list[str]]] = []
    for line, visible in zip(text.split("\n"), outside_code(text)[0], strict=True):
        if visible and (heading := _SECTION.fullmatch(visible)):
            found.append((heading[1].title(), [heading[2] or ""]))
        elif found:
            found[-1][1].append(line)
    return [Section(name, "\n".join(lines).strip()) for name, lines in found]


def exchange(text: str) -> tuple[str | None, str]:
    """The last question, and whatever has been answered to it."""
    question = None
    answers: list[str] = []
    for section in sections(text):
        if section.name == "Question":
            question, answers = re.sub(r"(?m)^> ?", "", section.text), []
        elif section.name == "Answer":
            answers.append(section.text)
    answer = "\n".join(answers).strip()
    return question, answer if plain(answer).strip() else ""


def head(text: str) -> str:
    """The task as it was filed: all before the first of mdfleet's sections."""
    lines = outside_code(text)[0]
    end = next((index for index, line in enumerate(lines) if line and _SECTION.fullmatch(line)), len(lines))
    return "\n".join(text.split("\n")[:end])


def fingerprint(text: str) -> str:
    """Changes when the instructions do. Spacing, questions and a bare yes are not instructions."""
    parts, found = [head(text)], sections(text)
    for part, after in zip_longest(found, found[1:]):
        asked = part.name == "Question" and after and after.name == "Answer"  # else the heading is the person's own
        parts += [] if asked or is_yes(part.text) else [part.text]
    return hashlib.sha256(" ".join(" ".join(parts).split()).encode(errors="replace")).hexdigest()[:16]


def _gist(answer: str) -> str:
    return " ".join(re.findall(r"[^\W_]+|\?", answer.lower()))


def is_yes(answer: str) -> bool:
    """Only a bare yes: "yes, but rename it" is feedback."""
    return len(gist := _gist(answer)) < 40 and bool(_YES.fullmatch(gist))


def is_no(answer: str) -> bool:
    return _gist(answer) in ("no", "n", "nope", "no thanks", "cancel")


def separator(text: str) -> str:
    """What must follow `text` for a heading to be read as one."""
    closer = outside_code(text)[1]
    ending = "" if text.endswith("\n") or not text else "\n"
    if closer:
        return f"{ending}{closer}\n\n"
    return ending + ("" if text.endswith("\n\n") else "\n")


def section(name: str, *paragraphs: str) -> str:
    """Whatever the paragraphs hold, they are read back as this one section."""
    return "\n\n".join([f"## {name}", *filter(None, map(verbatim, paragraphs))]) + "\n"


def question(text: str, options: Sequence[str] = (), hint: str = "") -> str:
    """A question and the empty `## Answer` that a person types under."""
    choices = "\n".join(f"- {words.one_line(option, 500)}" for option in options)
    return section("Question", text, choices, hint) + "\n## Answer\n\n"


def quote(text: str, limit: int = 20_000) -> str:
    """An agent's words, which cannot open a section or a fence."""
    lines = words.shorten(words.printable(text).strip(), limit).split("\n")
    return "\n".join(f"> {line}".rstrip() for line in lines) if any(lines) else ""


def verbatim(text: str) -> str:
    """A person's words, unchanged but for lines that would be read as one of our sections, and a fence left open."""
    text = words.printable(text).strip()
    visible, closer = outside_code(text)
    lines = zip(text.split("\n"), visible, strict=True)
    kept = [f"\\{line.lstrip()}" if seen and opens_section(seen) else line for line, seen in lines]
    return "\n".join([*kept, closer] if closer else kept)


def code(text: str, language: str = "text") -> str:
    text = words.printable(text).strip("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", plain(text)))])
    return f"{fence}{language}\n{text}\n{fence}" if text.strip() else ""


def inline(text: str) -> str:
    text = words.one_line(text, 500)
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def escape(text: str) -> str:
    """One line in which nothing is markup."""
    return re.sub(r"[\\`*\[\]<>|&]|(?<!\w)_|_(?!\w)", r"\\\g<0>", words.one_line(text, 500))


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    cells = [[escape(cell) for cell in row] for row in [headings, *rows]]
    widths = [min(max(3, *(len(row[index]) for row in cells)), 24) for index in range(len(headings))]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)
