"""The plain actions on a task: block, pause, cancel, send a note and steer.

Commands, file edits and agents all act through these functions, and those of `answers.py` and `retries.py`.
"""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import replace

from mdfleet import words
from mdfleet.errors import MdfleetError
from mdfleet.model import hold_keys, markdown
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.hints import HINTS
from mdfleet.model.record import Question, Record, Work
from mdfleet.model.states import Block, Move, Phase, State
from mdfleet.model.transition import Transition
from mdfleet.model.verbs import Verb
from mdfleet.store import follow_ups, next_record
from mdfleet.store.board import Board
from mdfleet.store.task_file import TaskFile

ANSWER_HEADING = "\n## Answer\n\n"


def apply(board: Board, task_file: TaskFile, transition: Transition, by: str) -> TaskFile:
    """Make a move that has been decided on, and write its explanation into the task's file."""
    record = transition.record
    section = ""
    if transition.move.target is State.BLOCKED:
        section = _question_section(record.question, transition.details)
        record = replace(record, question=replace(record.question, text=words.shorten(transition.why, 20_000)))
    elif transition.details:
        section = markdown.section("Message", *transition.details)
    return board.move(task_file, transition.move, by, transition.why, section, record)


def _question_section(question: Question, details: Sequence[str]) -> str:
    assert question.kind and question.text is not None
    if question.kind is Block.QUESTION:
        opening = markdown.quote(question.text)
    else:
        opening = words.one_line(question.text, 2000)
    text = "\n\n".join(paragraph for paragraph in (opening, *details) if paragraph)
    section = markdown.question(text, question.options, HINTS[question.kind])
    if question.kind is Block.BROKEN:
        return section.removesuffix(ANSWER_HEADING)  # an invalid task is fixed, not answered
    return section


def block(
    board: Board, task_file: TaskFile, kind: Block, by: str, question: str, *details: str, options: Sequence[str] = ()
) -> TaskFile:
    """Move a task to `blocked/`, saying why and what to type. `question` is plain text, `details` are markdown."""
    transition = Transition.block(task_file.record, Question(kind, question, tuple(options)), *details)
    return apply(board, task_file, transition, by)


def pause(board: Board, task_file: TaskFile, by: str) -> TaskFile:
    """Record that a task, whose file has been moved to `blocked/`, is paused."""
    record = task_file.record
    request = follow_ups.typed_request(board, task_file)
    if request and not task_file.task.experiment:
        record = follow_ups.begin(board, task_file, next_record.without_work(record), request)
    elif record.state is State.DONE:
        record = next_record.without_work(record)
    if record.phase is Phase.PULL_REQUEST:  # Resuming it needs no run.
        record = replace(record, landing=replace(record.landing, ready=True))
    transition = Transition.block(record, Question(Block.PAUSED, "Paused; its work is kept."))
    return apply(board, task_file, replace(transition, move=Move.PAUSE), by)


def ask_about_keys(board: Board, task_file: TaskFile, keys: Sequence[hold_keys.HoldKey]) -> None:
    """Block a task that has keys such as `draft: true`, until they are changed or the user says yes."""
    held_by = tuple(map(str, keys))
    question = f"It has not started, because it says {words.listing(map(markdown.inline, held_by))}. Run it anyway?"
    advice = "\n".join(f"- {markdown.inline(key.key)}: {hold_keys.ADVICE[key.intent]}" for key in keys)
    details = f"{advice}\n\nOnce that is changed, it goes back to todo/ by itself. A yes runs it as it is."
    asked = Question(Block.DECISION, question, options=("yes",), held_by=held_by)
    apply(board, task_file, Transition.block(task_file.record, asked, details), SUPERVISOR)


def cancel(board: Board, task_file: TaskFile, by: str) -> TaskFile:
    """Delete an unfinished task. A follow-up, or the retry of a task that had landed, goes back to `done/`."""
    if task_file.state is State.DONE:
        fix = f"To take it back, run: mdfleet undo {shlex.quote(task_file.id)}"
        raise MdfleetError(f"{task_file.id} is done already", fix)
    record = task_file.record
    why = describe_kept_work(record)
    if not record.was_done:
        return board.move(task_file, Move.CANCEL, by, why)
    if record.follow_up:
        return _cancel_follow_up(board, task_file, by, why)
    section = markdown.section("Message", f"Its retry was cancelled; {why}. What it landed before stays.")
    return board.move(
        task_file, Move.CANCEL_RETRY, by, f"its retry only; {why}", section, next_record.without_work(record)
    )


def _cancel_follow_up(board: Board, task_file: TaskFile, by: str, why: str) -> TaskFile:
    old = task_file.record
    assert old.follow_up
    record = replace(next_record.without_work(old), work=Work(summary=old.follow_up.earlier_summary))
    if not old.claim.ref:  # Otherwise the conversation remembers work that has not landed.
        record = replace(record, conversation=old.conversation)
    text = f"The follow-up “{old.follow_up.title}” was cancelled, and is not to be done; {why}."
    section = markdown.section("Message", text)
    return board.move(task_file, Move.CANCEL_RETRY, by, f"its follow-up only; {why}", section, record)


def describe_kept_work(record: Record) -> str:
    """Tells the user where to find the work of a task that ends without landing."""
    if record.pull_request.stage == "open":
        return f"any work stays on {record.claim.ref}, and {record.pull_request.url} stays open"
    if record.claim.ref:
        return f"any work stays on {record.claim.ref}"
    return "it had not started"


def send_note(board: Board, task_file: TaskFile, text: str, by: str, quoted: bool = False) -> None:
    """Add to an unfinished task's instructions. Its work cannot land until the agent has been told."""
    if task_file.state is State.DONE:
        raise nobody_would_read(task_file)
    board.amend(task_file, Verb.SENT_NOTE, by, text, message_section(by, text, quoted) + answer_heading(task_file))


def nobody_would_read(task_file: TaskFile) -> MdfleetError:
    """The error for an agent's note to a task that is done."""
    fix = "Only a person may follow it up. File a new task with `mdfleet add`."
    return MdfleetError(f"{task_file.id} is done, so nobody would read a note", fix)


def steer(board: Board, task_file: TaskFile, text: str, by: str) -> None:
    """Send a running task a note, for which its agent is interrupted and resumed."""
    record = replace(task_file.record, attempts=replace(task_file.record.attempts, steered=True))
    board.amend(task_file, Verb.STEERED, by, text, message_section(by, text, quoted=False), record)


def message_section(sender: str, text: str, quoted: bool) -> str:
    body = markdown.quote(text) if quoted else markdown.verbatim(text)
    return markdown.section("Message", f"From {sender}:", body)


def answer_heading(task_file: TaskFile) -> str:
    """What must follow an appended section, so that a blocked file still ends with a place for the answer."""
    if task_file.state is State.BLOCKED and task_file.record.question.kind is not Block.BROKEN:
        return ANSWER_HEADING
    return ""
