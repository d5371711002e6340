"""The body of a task: reading its headings and sections, and writing the sections that mdfleet appends."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from mdfleet import words
from mdfleet.model.document import visible_text

FOR_THE_RECORD = "Note for the record"  # This section holds a remark on an answer, which is no instruction.
SECTIONS = ("Question", "Answer", "Message", "Evidence", FOR_THE_RECORD)

_FENCE = re.compile(r" {0,3}(?P<marks>`{3,}+(?!.*`)|~{3,}+)(?P<info>.*)")
_HEADING = re.compile(r" {0,3}#{1,6}[ \t]+(.*)")
_SECTION = re.compile(rf" {{0,3}}##[ \t]+(?P<name>{'|'.join(SECTIONS)})(?::(?P<text>.*)|\s*)", re.I)
_YES = re.compile(
    r"(?:(?:yes|y|yep|yeah|ok|okay|approved?|lgtm|looks good|go ahead|go|ship it) ?)+(?:please|thanks|thank you)?"
)
# Only these may stand around a yes: full stops and the like, quotes, emphasis, a bullet, and signs that agree.
_HARMLESS_MARKS = re.compile(r"""\A\s*[-+>]\s|:-?\)|\s[-–—]\s|(?<=\w)!+|[.,;'"‘’“”`*_。👍👌✅✔🚀🎉🙂😊🙏\ufe0f🏻-🏿]""")
_CODE_SPAN = re.compile(r"((?<![^\s(])`[^`\s](?:[^`]*[^`\s])?`(?!`))")
_INLINE_MARKUP = re.compile(r"[\\`*\[\]<>|&~]|(?<!\w)_|_(?!\w)")
# A match ends just before the character that would make a line a heading or a list item.
_BEFORE_BLOCK_MARKUP = re.compile(r"^(?=[#+=-])|^\d+(?=[.)](?: |$))")
# Issue templates give every task headings like these, so they say nothing about one task.
_GENERIC_HEADING = (
    r"(?:the )?(?:(?:current|expected|actual|desired|proposed|suggested|additional|technical|implementation) )?"
    r"(?:context|background|description|summary|overview|introduction|intro|motivation|rationale|purpose|goal"
    r"|objective|scope|detail|note|requirement|behaviou?r|result|outcome|solution|approach|proposal|plan|step|task"
    r"|bug|issue|problem|situation|symptom|environment|instruction|information|screenshot|checklist|reproduction)s?"
    r"|(?:task|bug|issue|problem|feature) (?:description|details|summary|overview|statement)"
    r"|what|why|how|to ?do|what to do|tl ?dr|what happened|what needs to be done|(?:steps |how )?to reproduce"
    r"|(?:acceptance|success) criteria|definition of done|user story|bug report|feature request|current state"
    r"|proposed changes?|describe the (?:bug|problem|feature)"
)


class Section(NamedTuple):
    """A `## Question`, `## Answer`, `## Message` or `## Evidence`, with the text under it."""

    name: str
    text: str


class Prose(NamedTuple):
    lines: list[str | None]  # A line in a code fence or an HTML comment is None.
    closer: str  # what would close a fence or comment that the text leaves open


def outside_code(text: str) -> Prose:
    """Blank out the code fences and HTML comments in `text`."""
    lines: list[str | None] = []
    closer = ""
    for line in visible_text(text).split("\n"):
        if closer:
            lines.append(None)
            if _closes(line, closer):
                closer = ""
        else:
            closer = _closer_for(line)
            lines.append(None if closer else line)
    return Prose(lines, closer)


def _closer_for(line: str) -> str:
    """Return what closes the fence or comment that `line` opens, or nothing if it opens neither."""
    fence = _FENCE.fullmatch(line)
    if fence:
        return fence["marks"]
    if line.startswith("<!--") and "-->" not in line:
        return "-->"
    return ""


def _closes(line: str, closer: str) -> bool:
    if closer == "-->":
        return closer in line
    fence = _FENCE.fullmatch(line)
    return fence is not None and fence["marks"].startswith(closer) and not fence["info"].strip()


def opens_section(line: str) -> bool:
    return bool(_SECTION.fullmatch(visible_text(line)))


def first_heading(body: str) -> str:
    """Return the first heading above mdfleet's sections, written either with `#` or with `===` under it."""
    previous = ""
    for line in outside_code(body).lines:
        if not line:
            previous = ""
            continue
        if _SECTION.fullmatch(line):
            break
        heading = _HEADING.fullmatch(line)
        if heading and heading[1].strip("# \t"):
            return re.sub(r"\s#+$", "", heading[1].strip()).strip()
        if previous and re.fullmatch(r"={3,}\s*", line):
            return previous
        previous = line.strip()
    return ""


def title(body: str) -> str:
    """Return the first heading, unless it is a generic one such as `## Context`."""
    heading = first_heading(body)
    unnumbered = re.sub(r"^\d+[.)]\s", "", heading.lower())
    heading_words = re.findall(r"[^\W_]+", re.sub("[&/]", " and ", unnumbered))
    topics = " ".join(heading_words).split(" and ")
    if all(re.fullmatch(_GENERIC_HEADING, topic) for topic in topics):
        return ""
    return heading


def sections(text: str) -> list[Section]:
    """Return mdfleet's sections in order. Each runs up to the next, so an answer may have headings of its own."""
    names: list[str] = []
    contents: list[list[str]] = []
    for line, prose in zip(text.split("\n"), outside_code(text).lines, strict=True):
        heading = _SECTION.fullmatch(prose or "")
        if heading:
            names.append(heading["name"].capitalize())
            contents.append([heading["text"] or ""])
        elif contents:
            contents[-1].append(line)
    return [Section(name, "\n".join(lines).strip()) for name, lines in zip(names, contents, strict=True)]


def question_and_answer(text: str) -> tuple[str | None, str]:
    """Return the last question, and everything that has been answered to it."""
    question = None
    answers: list[str] = []
    for section in sections(text):
        if section.name == "Question":
            question = unquote(section.text)
            answers = []
        elif section.name == "Answer":
            answers.append(section.text)
    answer = "\n".join(answers).strip()
    if not visible_text(answer).strip():
        return question, ""
    return question, answer


def question_digest(text: str) -> str:
    """Hash the text up to the end of its last question, with what has been typed as the answer."""
    found = sections(text)
    while found and found[-1].name != "Question":
        found.pop()
    _, answer = question_and_answer(text)
    return hashlib.sha256(ascii([without_sections(text).rstrip(), found, answer]).encode()).hexdigest()


def without_sections(text: str) -> str:
    """Return the task as it was filed, which is everything above the first of mdfleet's sections."""
    for index, line in enumerate(outside_code(text).lines):
        if line and _SECTION.fullmatch(line):
            return "\n".join(text.split("\n")[:index])
    return text


def fingerprint(text: str) -> str:
    """Hash a task's instructions. Spacing, mdfleet's questions and a bare yes are not instructions."""
    instructions = [without_sections(text)]
    found = [section for section in sections(text) if section.name != FOR_THE_RECORD]
    for section, following in zip_longest(found, found[1:]):
        # A `## Question` with no `## Answer` after it is the user's own heading.
        is_our_question = section.name == "Question" and following is not None and following.name == "Answer"
        if not is_our_question and not is_yes(section.text):
            instructions.append(section.text)
    normalized = " ".join(" ".join(instructions).split())
    return hashlib.sha256(normalized.encode(errors="replace")).hexdigest()[:16]


def is_yes(answer: str) -> bool:
    """Whether the answer is a bare yes. "Yes, but rename it" is feedback, and so is "ok 👎"."""
    normalized = " ".join(_HARMLESS_MARKS.sub(" ", visible_text(answer)).lower().split())
    return len(normalized) < 40 and bool(_YES.fullmatch(normalized))


def is_no(answer: str) -> bool:
    normalized = " ".join(re.findall(r"[^\W_]+|\?", answer.lower()))
    return normalized in ("no", "n", "nope", "no thanks", "cancel")


def separator_after(text: str) -> str:
    """Return what must follow `text` so that an appended heading is read as a heading."""
    separator = ""
    if text and not text.endswith("\n"):
        separator = "\n"
    closer = outside_code(text).closer
    if closer:
        return f"{separator}{closer}\n\n"
    if text.endswith("\n\n"):
        return ""
    return separator + "\n"


def section(name: str, *paragraphs: str) -> str:
    """Write a section. Whatever the paragraphs hold, they are read back as this one section."""
    escaped = [paragraph for paragraph in map(verbatim, paragraphs) if paragraph]
    return "\n\n".join([f"## {name}", *escaped]) + "\n"


def question(text: str, options: Sequence[str] = (), hint: str = "") -> str:
    """Write a question, and the empty `## Answer` that the user types under."""
    return section("Question", text, choices(options), hint) + "\n## Answer\n\n"


def choices(options: Sequence[str]) -> str:
    return "\n".join(f"- {words.one_line(option, 500)}" for option in options)


def quote(text: str, limit: int = 20_000) -> str:
    """Quote an agent's words, so that they cannot open a section or a code fence."""
    lines = words.shorten(words.printable(text).strip(), limit).split("\n")
    if not any(lines):
        return ""
    return "\n".join(f"> {line}".rstrip() for line in lines)


def verbatim(text: str) -> str:
    """Keep a user's words, but escape lines that would open one of mdfleet's sections, and close an open fence."""
    text = words.printable(text).strip()
    prose = outside_code(text)
    lines = text.split("\n")
    for index, line in enumerate(prose.lines):
        if line and opens_section(line):
            lines[index] = "\\" + lines[index].lstrip()
    if prose.closer:
        lines.append(prose.closer)
    return "\n".join(lines)


def code(text: str, language: str = "text") -> str:
    """Write a code block whose fence is longer than any run of backticks in `text`."""
    text = words.printable(text).strip("\n")
    if not text.strip():
        return ""
    longest_run = max(map(len, re.findall("`+", visible_text(text))), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def inline(text: str) -> str:
    """Write inline code."""
    text = words.one_line(text, 500)
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def unquote(text: str) -> str:
    """Take away the marks that `quote` puts before each line."""
    return re.sub(r"(?m)^> ?", "", text)


def escape(text: str) -> str:
    """Write one line in which nothing is markup."""
    return re.sub(r"[\\`*\[\]<>|&]|(?<!\w)_|_(?!\w)", r"\\\g<0>", words.one_line(text, 500))


def escape_outside_code(text: str) -> str:
    """The text on one line, with all markup escaped except for simple code spans."""
    pieces = _CODE_SPAN.split(words.one_line(text, 4000))
    for index in range(0, len(pieces), 2):  # The pieces with odd indexes are the code spans.
        pieces[index] = _INLINE_MARKUP.sub(r"\\\g<0>", pieces[index])
    return _BEFORE_BLOCK_MARKUP.sub(r"\g<0>\\", "".join(pieces), count=1)


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Write a table. Cells are padded to their column's width, up to 24 characters."""
    cells = [list(map(escape, row)) for row in [headings, *rows]]
    widths = []
    for column in range(len(headings)):
        widest = max(len(row[column]) for row in cells)
        widths.append(min(max(widest, 3), 24))
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)
