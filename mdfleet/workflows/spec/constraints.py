"""The text that every task of a spec is given: the request, and all that stands outside the sections and the tasks."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from mdfleet.model import links, markdown
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.spec import documents, task_list
from mdfleet.workflows.spec.outline import Heading, Outline, numbered_headings
from mdfleet.workflows.spec.state import SpecDocument

MAX_CHARACTERS = 12_000
_FILE_NAME = "constraints.md"
_LONGEST_PASSAGE = 1000
# A passage's rank says how likely it is to be a constraint.
_LIKELY, _POSSIBLE, _UNLIKELY = 1, 2, 3

_INTRODUCTION = """\
## What holds for every task of this spec

Keep to the constraints in the text below. The work that it asks for is shared out, so do only your task's part."""
_SOURCES = {
    SpecDocument.REQUIREMENTS: "the requirements",
    SpecDocument.DESIGN: "the design",
    SpecDocument.TASKS: "the task list",
}
_LABEL = (
    r"constraints?|non[- ]?goals?|out of scope|not in scope|assumptions?|rules|conventions|limits|restrictions"
    r"|important|warning|notes?|general|finally|throughout|(?:all|every|each)(?: of the(?:se)?)? tasks?"
)
_CONSTRAINT_HEADING = re.compile(rf"\b(?:{_LABEL})\b", re.I)
# A closing note begins with a rule, or with words like `**Note:**`, `### Constraints` or `For all tasks`.
_CLOSING_NOTE = re.compile(rf" {{0,3}}(?:[-*_] *){{3,}}$|[#*_> ]*(?:\w+ ){{0,2}}(?:{_LABEL})\b", re.I)
_CONSTRAINT_WORDS = re.compile(r"\b(?:must|never|not|no|only|always|avoid|keep|without|cannot)\b|n['’]t\b", re.I)
# A text that is too long is cut between paragraphs, else between items, lines or sentences.
_BREAKS = (r"\n\s*\n", r"\n(?=\s*(?:[-*+]|\d+[.)]) )", r"\n", r"(?<=[.!?])\s+")


@dataclass(frozen=True)
class _Passage:
    source: str
    heading: str
    text: str
    rank: int


def describe(context: WorkflowContext) -> list[str]:
    """Return the paragraphs for each task. If the text is too long for that, all of it is attached as a file."""
    sources = {"From the request:": context.instructions()}
    for document, name in _SOURCES.items():
        sources |= outside_sections(documents.load_approved(context, document), document, name)

    whole = _quote_each(sources)
    if sum(map(len, whole)) <= MAX_CHARACTERS:
        return [_INTRODUCTION, *whole]
    context.write_note(_FILE_NAME, "\n\n".join(whole) + "\n")
    link = links.format_link(f"../notes/{context.parent.id}/{_FILE_NAME}")
    return [_INTRODUCTION, f"These are excerpts. Read all of it in {link} first.", *_quote_each(excerpts(sources))]


def outside_sections(text: str, document: SpecDocument, name: str) -> dict[str, str]:
    """Return what a document says outside its numbered sections or tasks, keyed by a line that introduces it."""
    outline = Outline(text)
    if document is SpecDocument.TASKS:
        sections = task_list.task_headings(outline)
    else:
        sections = list(numbered_headings(outline, documents.SECTION_LETTERS[document]).values())
    inside = {index for section in sections for index in range(section.start, section.end)}
    outside = "\n".join(line for index, line in enumerate(outline.lines) if index not in inside).strip()

    found = {}
    is_only_a_title = outside.startswith("# ") and "\n" not in outside
    if outside and not is_only_a_title:
        found[f"From {name}:"] = outside
    if sections:
        note = _closing_note(outline, sections[-1])
        if re.search(r"\w", note):
            last = markdown.escape(sections[-1].title)
            found[f"From the end of {name}. Ignore this if it is only about “{last}”:"] = note
    return found


def excerpts(sources: Mapping[str, str]) -> dict[str, str]:
    """Shorten the sources to MAX_CHARACTERS in all. What looks most like a constraint stays, from each source alike."""
    passages = [passage for source, text in sources.items() for passage in _passages(source, text)]
    sizes: Counter[tuple[str, int]] = Counter()
    priorities = []
    for index, passage in enumerate(passages):
        sizes[passage.source, passage.rank] += len(passage.text)
        # The sources and the first two ranks take turns, so that one long list does not crowd out all the rest.
        turn = sizes[passage.source, passage.rank] * passage.rank
        priorities.append((passage.rank == _UNLIKELY, turn, index))

    chosen = []
    headings = set()
    room = MAX_CHARACTERS - sum(map(len, sources))
    for _, _, index in sorted(priorities):
        passage = passages[index]
        text = passage.text
        if (passage.source, passage.heading) not in headings:
            text = f"{passage.heading}\n\n{text}"
        size = len(markdown.quote(text)) + len("\n>\n")
        if size <= room:
            room -= size
            chosen.append(index)
            headings.add((passage.source, passage.heading))

    kept: dict[str, list[str]] = {}
    for index in sorted(chosen):
        passage = passages[index]
        paragraphs = kept.setdefault(passage.source, [])
        if passage.heading and passage.heading not in paragraphs:
            paragraphs.append(passage.heading)
        paragraphs.append(passage.text)
    return {source: "\n\n".join(paragraphs) for source, paragraphs in kept.items()}


def _quote_each(sources: Mapping[str, str]) -> list[str]:
    paragraphs = []
    for introduction, text in sources.items():
        if text:
            paragraphs += [introduction, markdown.quote(text, len(text))]
    return paragraphs


def _closing_note(outline: Outline, last: Heading) -> str:
    """Return the end of the last section. In markdown, a note with no heading of its own belongs to that section."""
    starts = []
    for index in range(last.start + 1, last.end):
        line = outline.prose[index]
        previous = outline.lines[index - 1]
        follows_a_break = index == last.start + 1 or not previous.strip() or task_list.is_key(previous)
        if line and line.strip() and not task_list.is_key(line) and (follows_a_break or line.startswith("#")):
            starts.append(index)

    # The first paragraph is the section's own. Of the others, the note is the last, unless one is marked as a note.
    marked = [index for index in starts[1:] if _CLOSING_NOTE.match(outline.lines[index])]
    if marked:
        start = marked[0]
    elif len(starts) > 1 and last.end == len(outline.lines):
        start = starts[-1]
        if len(starts) > 2 and outline.lines[starts[-2]].rstrip("*_ ").endswith(":"):
            start = starts[-2]  # This line introduces a list.
    else:
        return ""
    return "\n".join(line for line in outline.lines[start : last.end] if not task_list.is_key(line)).strip()


def _passages(source: str, text: str) -> Iterator[_Passage]:
    """Split a source. Its first and last passages are likely constraints, as are those under `Non-goals` or so."""
    outline = Outline(text)
    headings = {heading.start: outline.lines[heading.start][:200] for heading in outline.headings}
    starts = sorted({-1, *headings})
    ends = [*starts[1:], len(outline.lines)]
    constraining = [heading for heading in outline.headings if _CONSTRAINT_HEADING.search(heading.title)]

    pieces = []
    for start, end in zip(starts, ends, strict=True):
        body = "\n".join(outline.lines[start + 1 : end])
        pieces += [(start, piece) for piece in _split(body, _BREAKS)]
    for number, (start, piece) in enumerate(pieces):
        is_labelled = any(heading.start <= start < heading.end for heading in constraining)
        rank = _UNLIKELY
        if number in (0, len(pieces) - 1) or is_labelled:
            rank = _LIKELY
        elif _CONSTRAINT_WORDS.search(piece) or _CLOSING_NOTE.match(piece):
            rank = _POSSIBLE
        yield _Passage(source, headings.get(start, ""), piece, rank)


def _split(text: str, breaks: Sequence[str]) -> Iterator[str]:
    for piece in re.split(breaks[0], text):
        if len(piece) > _LONGEST_PASSAGE and len(breaks) > 1:
            yield from _split(piece, breaks[1:])
        elif piece.strip():
            yield piece.strip("\n")
