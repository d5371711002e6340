"""Takes in the user's edits to the draft that a question quotes in the spec's file."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path

from mdfleet.git import union
from mdfleet.git.command import Git
from mdfleet.model import markdown
from mdfleet.model.hints import HINTS
from mdfleet.model.states import Block
from mdfleet.store.audit.repository import queue_git
from mdfleet.system import files
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.spec import documents
from mdfleet.workflows.spec.state import ShownDraft, SpecState

_ANSWER_HEADING = re.compile(r"^ {0,3}##[ \t]+Answer\b", re.I | re.M)
_QUOTE_MARK = re.compile(r"^ {0,3}> ?", re.M)
_CLOSING_PARAGRAPHS = ("- yes", "- no", HINTS[Block.DECISION])
_OLD_QUOTE_LIMIT = 20_000
_OLD_INSTRUCTIONS = "You can edit {} first: yes takes it as it then reads. Other answers go to a new run, as feedback."


def unquote(text: str) -> str:
    lines = _QUOTE_MARK.sub("", text).split("\n")
    return "\n".join(line.rstrip() for line in lines).strip()


def take_draft_edits(context: WorkflowContext, state: SpecState) -> None:
    """Carry the user's edits to the quoted draft over to the document in the notes, which may have been edited too."""
    if state.shown is None:
        state.shown = _shown_by_older_version(context, state)
    shown = state.shown
    if shown is None:
        return

    if not shown.merged:
        edited = _read_draft(context.parent.text(), shown)
        # A draft that was deleted whole was only cleared out of the way.
        if not edited or documents.fingerprint(edited) == documents.fingerprint(shown.text):
            return
        shown.merged = _merge(context, shown, edited)
        shown.text = edited
        context.save_state(state)  # After a crash, the edits must not be merged a second time.
    context.write_note(shown.document.file_name, shown.merged)
    shown.merged = ""
    context.save_state(state)


def _read_draft(text: str, shown: ShownDraft) -> str:
    """Return all that stands between the question and its answer, but for mdfleet's own paragraphs.

    This is empty if the file lacks the question, as when an editor has put back the text of an earlier round.
    """
    openings = list(_pattern_of(shown.question).finditer(text))
    if not openings:
        return ""
    draft = _ANSWER_HEADING.split(text[openings[-1].end() :])[0]
    for paragraph in (*shown.paragraphs, *_CLOSING_PARAGRAPHS):
        draft = _pattern_of(paragraph).sub("", draft, count=1)
    return unquote(draft)


def _pattern_of(paragraph: str) -> re.Pattern[str]:
    """Match a paragraph that is not quoted, even if an editor has wrapped it or changed its bullet."""
    pattern = r"\s+".join(map(re.escape, paragraph.split()))
    if paragraph.startswith("- "):
        pattern = "[-*+]" + pattern.removeprefix(re.escape("-"))
    return re.compile(rf"^[ \t]*{pattern}[ \t]*$", re.M)


def _merge(context: WorkflowContext, shown: ShownDraft, edited: str) -> str:
    """Return the document with the edits of both places. Lines that were changed in both get git's conflict marks."""
    in_notes = documents.read_draft(context, shown.document)
    if not in_notes.strip() or documents.fingerprint(in_notes) == documents.fingerprint(shown.text):
        return edited + "\n"

    # Quoting a document changes its spacing, so the notes' version is treated alike.
    in_notes = unquote(markdown.quote(in_notes, len(in_notes)))
    versions = {"base": shown.text, "notes": in_notes, "file": edited}
    encoded = {name: f"{text}\n".encode(errors="replace") for name, text in versions.items()}
    merged = union.merge(encoded["base"], encoded["notes"], encoded["file"])
    if merged is not None:
        return merged.decode()

    labels = ["-L", documents.path_in_queue(context, shown.document), "-L", "base", "-L", "the spec's file"]
    with tempfile.TemporaryDirectory(prefix="mdfleet-") as scratch:
        folder = Path(scratch)
        for name, data in encoded.items():
            (folder / name).write_bytes(data)
        git = Git(folder)
        arguments = ("merge-file", *labels, "notes", "base", "file")
        result = git.attempt(*arguments)
        marked = files.read_text(folder / "notes")
        if documents.CONFLICT_START not in marked:
            raise git.error_for(arguments, result.code, result.err)
    return marked


def _shown_by_older_version(context: WorkflowContext, state: SpecState) -> ShownDraft | None:
    """An older version did not save the draft that it quoted, but the audit trail has it from when it asked."""
    if not state.open_question or state.questions_asked or state.open_question.endswith("cannot be used as it is."):
        return None
    git = queue_git(context.board.layout)
    state_file = f"notes/{context.parent.id}/spec.json"
    path = documents.path_in_queue(context, state.document)
    commit = git.maybe("log", "-1", "--format=%H", "--", state_file)
    if not commit or git.maybe("diff", "--quiet", commit, "--", state_file) is None:
        return None
    text = git.maybe("show", f"{commit}:{path}")
    if not text:
        return None
    instructions = _OLD_INSTRUCTIONS.format(path)
    paragraphs = [f"No finishes the spec as it stands. {instructions}", instructions]
    return ShownDraft(state.document, state.open_question, paragraphs, unquote(markdown.quote(text, _OLD_QUOTE_LIMIT)))
