"""Moves a spec's past questions, with their drafts and answers, out of its file and into `notes/ID/rounds.md`."""

from __future__ import annotations

from mdfleet.errors import BadInput
from mdfleet.model import markdown
from mdfleet.model.document import Document
from mdfleet.system import files
from mdfleet.workflows.context import WorkflowContext

FILE_NAME = "rounds.md"
_TITLE = "# Earlier rounds\n\nThe spec's earlier questions, drafts and answers, oldest first.\n"


def archive(context: WorkflowContext) -> None:
    """Leave only the user's own text and messages in the spec's file. This is safe to repeat after a crash.

    The rounds are saved before the file is shortened, and Stale is raised if the user has saved the file meanwhile.
    """
    try:
        document = Document.decode(context.parent.data())
    except BadInput:
        return
    in_rounds = _lines_of_rounds(document.text, context.parent.id)
    if not in_rounds:
        return

    lines = document.text.split("\n")
    past = "\n".join(lines[index] for index in sorted(in_rounds)).strip() + "\n"
    saved = files.read_text(context.notes / FILE_NAME) or _TITLE
    if not saved.endswith(past):
        context.write_note(FILE_NAME, saved + markdown.separator_after(saved) + past)

    kept = "".join(line for index, line in enumerate(document.lines) if index not in in_rounds)
    why = f"its earlier rounds are in notes/{context.parent.id}/{FILE_NAME}"
    context.board.replace_text(context.parent, document.bom + document.encode(kept), context.actor, why)


def _lines_of_rounds(text: str, spec_id: str) -> set[int]:
    """Find the lines of each question that names the spec's notes, and of the answers to it."""
    prose = markdown.outside_code(text).lines
    starts = [index for index, line in enumerate(prose) if line and markdown.opens_section(line)]
    ends = [*starts[1:], len(prose)]

    found: set[int] = set()
    is_in_round = False
    for section, start, end in zip(markdown.sections(text), starts, ends, strict=False):
        if section.name == "Question":
            is_in_round = f"notes/{spec_id}/" in section.text
        if is_in_round and section.name in ("Question", "Answer"):
            found.update(range(start, end))
    return found
