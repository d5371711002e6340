"""The text that every task of a spec is given: the request, and all that stands outside the sections and the tasks.

Each task also gets the whole documents as attachments.
"""

from __future__ import annotations

import re

from mdfleet.model import links, markdown
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.spec import documents, request, task_list
from mdfleet.workflows.spec.outline import Outline, numbered_headings
from mdfleet.workflows.spec.state import SpecDocument

# A task is given this many characters of the request, and as many of each document.
MAX_CHARACTERS = 20_000
_REQUEST_FILE = "request.md"
_HORIZONTAL_RULE = re.compile(r" {0,3}(?:[-*_=] *){3,}")

_INTRODUCTION = """\
## What holds for every task of this spec

Keep to the constraints in the text below. The work that it asks for is shared out, so do only your task's part."""
_CLOSING_NOTE = "(What follows stood at the end of “{}”. Ignore it if it is only about that.)"


def describe(context: WorkflowContext, task_document: SpecDocument) -> list[str]:
    """Return the paragraphs for each task that `task_document` lists."""
    request_text = request.read(context)
    context.write_note(_REQUEST_FILE, request_text + "\n")
    paragraphs = [_INTRODUCTION, *_quote(context, _REQUEST_FILE, request_text)]

    sources = [*task_document.earlier, task_document]
    for document in sources:
        text = documents.load_approved(context, document)
        if document is SpecDocument.ANALYSIS:
            shared = _under_constraints_heading(text)
        else:
            shared = outside_sections(text, document)
        paragraphs += _quote(context, document.file_name, shared)
    attached = ", ".join(_link(context, document.file_name) for document in sources)
    return [*paragraphs, f"When in doubt, consult the spec's whole documents: {attached}"]


def outside_sections(text: str, document: SpecDocument) -> str:
    """Return what a document says outside its numbered sections or tasks, and the notes at their ends."""
    outline = Outline(text)
    if document.lists_tasks:
        sections = task_list.task_headings(outline)
    else:
        sections = list(numbered_headings(outline, documents.SECTION_LETTERS[document]).values())

    outside = []
    notes = []
    position = 0
    for section, body in outline.bodies(sections):
        outside.append("\n".join(outline.lines[position : section.start]))
        position = body.stop
        if document.lists_tasks:
            section_text = task_list.text_without_keys(outline, body)
        else:
            section_text = "\n".join(outline.lines[body.start : body.stop]).strip()
        note = _closing_note(section_text, is_last=section is sections[-1])
        if re.search(r"\w", note):
            notes += [_CLOSING_NOTE.format(markdown.escape(section.title)), note]
    outside.append("\n".join(outline.lines[position:]))
    return "\n\n".join(part.strip("\n") for part in [*outside, *notes] if part.strip())


def _under_constraints_heading(text: str) -> str:
    outline = Outline(text)
    headings = [heading for heading in outline.headings if "constraint" in heading.title.lower()]
    return "\n".join("\n".join(outline.lines[heading.start : heading.end]) for heading in headings).strip()


def _closing_note(section_text: str, is_last: bool) -> str:
    """Return the part of a section that may be meant for all tasks, though markdown counts it to that section.

    That is what follows a horizontal rule. In the last section, it is all but the first paragraph.
    """
    outline = Outline(section_text)
    heading_starts = {heading.start for heading in outline.headings}
    for index, line in enumerate(outline.prose):
        if line is None:
            continue
        ends_paragraph = not line.strip() or index in heading_starts
        if _HORIZONTAL_RULE.fullmatch(line) or (is_last and ends_paragraph):
            return "\n".join(outline.lines[index:])
    return ""


def _quote(context: WorkflowContext, file_name: str, text: str) -> list[str]:
    if not text:
        return []
    introduction = f"From the spec's {file_name}:"
    if len(text) > MAX_CHARACTERS:
        half = MAX_CHARACTERS // 2
        text = f"{text[:half]}\n\n[…]\n\n{text[-half:]}"
        introduction = f"Before you start, read all of {_link(context, file_name)}. Its middle is left out here:"
    return [introduction, markdown.quote(text, len(text))]


def _link(context: WorkflowContext, file_name: str) -> str:
    """Link to one of the spec's notes, which makes it an attachment of the task."""
    return links.format_link(f"../notes/{context.parent.id}/{file_name}")
