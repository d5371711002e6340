"""The operation that replaces a task's text, as saving its file in an editor does."""

from __future__ import annotations

from mdfleet import words
from mdfleet.api.arguments import require_text
from mdfleet.api.errors import BadInput, MdfleetError
from mdfleet.api.session import Session
from mdfleet.api.tasks import TaskInfo, describe_again
from mdfleet.config.loader import load_config
from mdfleet.model import graph, markdown, task
from mdfleet.model.document import Document
from mdfleet.model.states import State
from mdfleet.store.board import Board
from mdfleet.store.task_file import TaskFile


def edit(session: Session, task_id: str, text: str, original: str | None) -> TaskInfo:
    text = Document(require_text("text", text)).text  # A browser ends its lines with CRLF.
    if original is not None:
        original = Document(require_text("original", original)).text
    with session.changing("edit") as board, board.locked():
        task_file = session.find(task_id)
        if task_file.state is State.DONE:
            raise MdfleetError(f"{task_file.id} is done, so an edit would start nothing", "Send a follow-up instead.")
        current = task_file.text()
        if text not in (current, original):
            text = _complete(task_file.id, text, original, current)
            _require_valid(board, task_file.id, text)
            board.replace_text(task_file, _encode(task_file, text), session.by, f"in {task_file.state}/")
    return describe_again(session, task_file.id)


def _complete(task_id: str, text: str, original: str | None, current: str) -> str:
    """Add to `text` what has been appended since `original` was read. Any other change would be lost, so it raises."""
    if not text.strip():
        raise BadInput("the text is empty", "Type something, or cancel the task.")
    if not text.endswith("\n"):
        text += "\n"
    if original is None:
        return text
    # Text that has been through the HTTP API has lost its control characters.
    before = words.printable(original).rstrip()
    now = words.printable(current)
    if now.rstrip() == before:
        return text
    if not before or not now.startswith(before) or now[len(before) :].partition("\n")[0].strip():
        cause = f"{task_id} has been edited since you opened it, so nothing was saved"
        raise MdfleetError(cause, "Make your change again in its present text.")
    appended = now[len(before) :].lstrip()
    return text + markdown.separator_after(text) + appended


def _require_valid(board: Board, task_id: str, text: str) -> None:
    """Refuse text that the supervisor would block as invalid. The error names the line."""
    if len(text.encode()) > task.MAX_BYTES:
        raise BadInput("the task is over the limit of 1 MiB", "Put the bulk in the repository and name it here.")
    edited = task.parse(task_id, Document.decode(text.encode()).text)
    load_config(board.layout).resolve(edited)
    needs = {task_id: edited.depends_on}
    reached = list(edited.depends_on)
    for other_id in reached:
        other = board.get(other_id)
        if other_id not in needs and other and other.state is not State.DONE:
            needs[other_id] = other.task.depends_on
            reached += other.task.depends_on
    cycle = graph.cycles(needs).get(task_id)
    if cycle:
        raise BadInput(f"`depends_on` goes in a cycle: {' → '.join(cycle)}", "Take one of those links out.")


def _encode(task_file: TaskFile, text: str) -> bytes:
    """Keep the file's encoding and line ends, if it could be read."""
    try:
        document = Document.decode(task_file.data())
    except BadInput:
        return text.encode()
    return document.bom + document.encode(document.convert_line_ends(text))
