"""The actions on a task: block, pause, answer, retry, follow up, cancel, send a note and steer.

Commands, file edits and agents all act through these functions.
"""

from __future__ import annotations

import shlex
import time
from collections.abc import Sequence
from dataclasses import replace

from mdfleet import words
from mdfleet.config.loader import load_config
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.model import edit, hold_keys, markdown, new_text, values
from mdfleet.model.events import PERSON, SUPERVISOR
from mdfleet.model.experiment import trials_to_drop
from mdfleet.model.hints import HINTS
from mdfleet.model.lenient_keys import NOBODY
from mdfleet.model.record import Approvals, Question, Record, Relations, Work, WorkflowProgress
from mdfleet.model.states import Block, Move, Phase, State
from mdfleet.model.transition import Transition
from mdfleet.model.verbs import Verb
from mdfleet.store import follow_ups
from mdfleet.store.board import Board
from mdfleet.store.drafting import validate
from mdfleet.store.task_file import TaskFile

_ANSWER_HEADING = "\n## Answer\n\n"
# This closes the question of a task that was unblocked by an edit instead of an answer.
FIXED_SECTION = markdown.section("Answer", "Mended.")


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
        return section.removesuffix(_ANSWER_HEADING)  # an invalid task is fixed, not answered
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
        record = follow_ups.begin(board, task_file, without_work(record), request)
    elif record.state is State.DONE:
        record = without_work(record)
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


def answer(
    board: Board, task_file: TaskFile, text: str, by: str, written: bool = False, attended: bool = True
) -> TaskFile:
    """Act on an answer, and add it to the file unless it is `written` there already.

    `attended` is False for a default answer, which does not give the task fresh attempts.
    """
    question = task_file.record.question
    require_answerable(task_file, text)
    if question.kind is Block.ECHO and markdown.is_no(text):
        return board.move(task_file, Move.CANCEL, by, "not to be run again")
    if task_file.record.is_asking_to_reopen and markdown.is_no(text):
        return cancel(board, task_file, by)
    if question.held_by and not markdown.is_yes(text):
        return _keep_on_hold(board, task_file, text, by, written)
    resumes_review = question.for_review and _is_unedited(task_file)
    if question.kind is Block.BUDGET:
        task_file = _set_budget(board, task_file, text.strip(), written)

    record = task_file.record
    if attended:
        record = _with_fresh_attempts(record)
    drops = drops_in_answer(task_file, text)
    if drops:
        record = with_drops(record, drops)
    elif markdown.is_yes(text):
        record = _approved(record)
    elif question.kind is Block.REVIEW:
        record = record.with_outcome("failed")
    section = "" if written else markdown.section("Answer", markdown.verbatim(text))
    if record.relations.is_question:
        return board.move(task_file, Move.CLOSE_QUESTION, by, text, section)
    if resumes_review and not drops:
        record = _answered_for_review(record, task_file.text() + section)
    return board.move(task_file, Move.ANSWER, by, text, section, record)


def answer_by_default(board: Board, task_file: TaskFile) -> None:
    default = task_file.record.question.default
    text = f"{default}\n\n(Nobody answered by {words.local_time(time.time())}, so this default was taken.)"
    answer(board, task_file, text, "its default", attended=False)


def unblock_for_budget(board: Board, task_file: TaskFile, by: str, why: str) -> None:
    """Let a task go on whose budget has been raised without an answer."""
    record = task_file.record
    if record.question.for_review and _is_unedited(task_file):
        record = _answered_for_review(record, task_file.text() + FIXED_SECTION)
    board.move(task_file, Move.UNBLOCK, by, why, FIXED_SECTION, record)


def unblock_reopened(board: Board, task_file: TaskFile, record: Record) -> TaskFile:
    """Let a task go on whose pull request has been reopened. Its agent runs only if it has something new to read."""
    record = replace(record, landing=replace(record.landing, ready=True))
    section = markdown.section("Answer", "Yes")  # A bare yes is no new instruction.
    return board.move(task_file, Move.UNBLOCK, PERSON, "its pull request was reopened", section, record)


def require_answerable(task_file: TaskFile, text: str) -> None:
    if task_file.state is not State.BLOCKED:
        fix = ""
        if task_file.state is not State.DONE:
            fix = f'To tell it something, use: mdfleet send {shlex.quote(task_file.id)} "..."'
        raise MdfleetError(f"{task_file.id} is in {task_file.state}/ and has asked nothing", fix)
    question = task_file.record.question
    if question.kind is Block.BROKEN:
        raise MdfleetError(f"{task_file.id} needs its file fixed, not an answer: {question.text}")
    if not words.one_line(text):
        raise BadInput("the answer is empty", "Type something.")


def _is_unedited(task_file: TaskFile) -> bool:
    """Whether the task is as its author last read it, apart from the answer to its last question."""
    before_answer, heading, _ = task_file.text().rpartition(_ANSWER_HEADING.rstrip())
    return markdown.fingerprint(before_answer + heading) == task_file.record.work.instructions


def _answered_for_review(record: Record, text: str) -> Record:
    """The answer is for the reviewer, so the work goes on without its author having read it."""
    work = replace(record.work, instructions=markdown.fingerprint(text))
    return replace(record, work=work, landing=replace(record.landing, ready=True))


def _set_budget(board: Board, task_file: TaskFile, budget: str, written: bool) -> TaskFile:
    try:
        values.parse_budget(budget)
    except BadInput as error:
        if written:
            return task_file  # the answer is taken, and the task is blocked again with a place for another
        raise BadInput(f"{task_file.id} needs a new budget as its answer", error.fix) from None
    return board.rewrite(task_file, edit.set_keys(task_file.data(), {"budget": budget}))


def _keep_on_hold(board: Board, task_file: TaskFile, text: str, by: str, written: bool) -> TaskFile:
    """Take an answer other than yes. The task stays in `blocked/`, with a new place to type in."""
    section = markdown.question("It stays here until you type yes below, or change the keys named above.")
    if not written:
        section = markdown.section("Answer", text) + "\n" + section
    board.amend(task_file, Verb.KEPT_ON_HOLD, by, text, section)
    return board.require(task_file.id)


def _with_fresh_attempts(record: Record) -> Record:
    return replace(
        record,
        attempts=replace(record.attempts, failures=0, unattended=0, reviews=0, reminded=False, retry_at=0.0),
        landing=replace(record.landing, ready=False),
    )


def _overruling(record: Record, keys: Sequence[str]) -> Record:
    """Let the task run despite keys such as `draft: true`."""
    approvals = record.approvals
    return replace(record, approvals=replace(approvals, overruled=(*approvals.overruled, *keys)))


def _approved(record: Record) -> Record:
    """The record after a yes to its question."""
    question = record.question
    approvals = record.approvals
    if question.held_by:
        return _overruling(record, question.held_by)
    if question.kind is Block.PLAN:
        return replace(record, approvals=replace(approvals, plan=True))
    if question.kind is Block.REVIEW:
        approvals = replace(approvals, review=True)
    elif question.kind is Block.LANDING:
        approvals = replace(approvals, waived=tuple(sorted({*approvals.waived, *record.work.doubted})))
    else:
        return record
    return replace(record, approvals=approvals, landing=replace(record.landing, ready=True))


def retry(board: Board, task_file: TaskFile, by: str, keys: edit.Keys | None = None) -> TaskFile:
    """Run a task again with fresh attempts. An unfinished task keeps its work.

    A finished task whose file has new text gets a follow-up instead.
    """
    with board.locked():
        if task_file.record.relations.is_question:
            return _close_moved_question(board, task_file, by)
        if keys:
            data = edit.set_keys(task_file.data(), keys)
            config = load_config(board.layout)
            task = validate(config, task_file.id, data)
            if keys.keys() & {"agent", "model"} and config.resolve(task).escalate:
                data = edit.set_keys(data, {"escalate": NOBODY})  # The user's choice keeps the task.
            task_file = board.rewrite(task_file, data)
        request = follow_ups.typed_request(board, task_file)
        if request:
            return _reopen(board, task_file, request, by, _typed_for_trials(task_file, request, by))
        old = task_file.record
        record = old
        if task_file.task.experiment:
            record = _retried_experiment(task_file)
        elif State.DONE in (task_file.state, old.state):
            record = without_work(old)
        record = _with_fresh_attempts(replace(record, claim=replace(record.claim, person=None)))
        if old.question.held_by:
            record = _overruling(record, old.question.held_by)
        elif record.question.kind and markdown.is_yes(markdown.question_and_answer(task_file.text())[1]):
            # Users often type their yes and then move the file, without waiting for it to move by itself.
            record = _approved(record)
        if _goes_back_to_waiting(old) and not keys:
            record = replace(record, landing=replace(record.landing, ready=True))
        origin = old.state or task_file.state
        why = "with fresh attempts"
        if origin is not State.TODO:
            why = f"back from {origin}/ {why}"
        return board.move(task_file, Move.RETRY, by, why, record=record)


def follow_up(board: Board, task_file: TaskFile, text: str, by: str) -> TaskFile:
    """Ask for more of a task that is done. An experiment goes on with its trials, which get the message."""
    if task_file.record.relations.is_question or task_file.record.step:
        raise MdfleetError(f"{task_file.id} is done, and was only a part of another task", "Send it to that task.")
    typed = follow_ups.typed_request(board, task_file)
    sections = [_typed_for_trials(task_file, typed, by), message_section(by, text, quoted=False)]
    return _reopen(board, task_file, text, by, "\n".join(filter(None, sections)))


def _typed_for_trials(task_file: TaskFile, request: str, by: str) -> str:
    """Trials are given only the description and the messages, so text that was typed elsewhere becomes a message."""
    if not task_file.task.experiment:
        return ""
    text = task_file.text()
    messages = [section.text for section in markdown.sections(text) if section.name == "Message"]
    given = "\n".join([markdown.without_sections(text), *messages])
    unread = [line for line in request.split("\n") if line not in given and not markdown.opens_section(line)]
    if not unread:
        return ""
    return message_section(by, "\n".join(unread), quoted=False)


def _reopen(board: Board, task_file: TaskFile, request: str, by: str, section: str) -> TaskFile:
    if task_file.task.experiment:
        record = _reopened(task_file.record)
    else:
        record = follow_ups.begin(board, task_file, without_work(task_file.record), request)
    return board.move(task_file, Move.FOLLOW_UP, by, new_text.title(request) or request, section, record)


def _close_moved_question(board: Board, task_file: TaskFile, by: str) -> TaskFile:
    """A trial's question is no work for an agent, so one that is moved to `todo/` goes to `done/`."""
    if task_file.state in (State.BLOCKED, State.DONE):
        raise MdfleetError(f"{task_file.id} is a trial's question, and has nothing to run", "Answer it in its file.")
    _, typed = markdown.question_and_answer(task_file.text())
    return board.move(task_file, Move.CLOSE_QUESTION, by, typed or "with no answer")


def drops_in_answer(task_file: TaskFile, text: str) -> tuple[int, ...]:
    """The trials that an answer such as `drop 7` names, if the task is an experiment that can take such an answer."""
    record = task_file.record
    if not task_file.task.experiment or record.lands_by_pull_request or record.question.held_by:
        return ()
    if record.question.kind not in (Block.DECISION, Block.REVIEW, Block.LANDING, Block.PAUSED, Block.FAILED):
        return ()
    return trials_to_drop(text)


def with_drops(record: Record, trials: Sequence[int]) -> Record:
    """Ask an experiment to drop gains. One that has ended is taken up again only for that, and starts no trial."""
    ends_now = record.workflow.ends_now or record.question.kind is Block.DECISION
    if record.workflow.finished or record.state is State.DONE:
        record = _reopened(record)
        ends_now = True
    drops = tuple(dict.fromkeys([*record.workflow.drops, *trials]))
    return replace(record, workflow=replace(record.workflow, ends_now=ends_now, drops=drops))


def _retried_experiment(task_file: TaskFile) -> Record:
    """An experiment that is moved back with no answer goes on with its trials, even from the review of its gains."""
    record = task_file.record
    if State.DONE in (task_file.state, record.state):
        return _reopened(record)
    question = record.question
    _, typed = markdown.question_and_answer(task_file.text())
    drops = drops_in_answer(task_file, typed)
    if drops:
        return with_drops(record, drops)
    if question.kind is Block.REVIEW and not typed and not record.lands_by_pull_request:
        return _reopened(record)
    if question.kind is Block.DECISION:
        return replace(record, workflow=replace(record.workflow, ends_now=False))
    return record


def _reopened(old: Record) -> Record:
    """An experiment that is taken up again keeps the tasks that its trials filed, whose cost is part of its own."""
    record = without_work(old)
    return replace(record, relations=replace(record.relations, children=old.relations.children))


def _goes_back_to_waiting(record: Record) -> bool:
    """Whether the task was paused, or its pull request closed, when its agent had nothing to do."""
    was_paused = record.question.kind is Block.PAUSED and record.landing.ready
    return record.lands_by_pull_request and (was_paused or record.is_asking_to_reopen)


def without_work(old: Record) -> Record:
    """The record with which a task starts from nothing. It keeps only what does not depend on earlier work."""
    relations = Relations(depth=old.relations.depth, sponsor=old.relations.sponsor)
    if not old.claim.ref:  # Only an experiment that has been taken up again has children and no claim.
        relations = replace(relations, children=old.relations.children)
    approvals = Approvals(overruled=old.approvals.overruled)
    record = Record(left=old.left, runs=old.runs, earlier=old.landings, relations=relations, approvals=approvals)
    return replace(record, workflow=_with_history(old), landing=old.landing.unfinished_part())


def _with_history(old: Record) -> WorkflowProgress:
    """Remember the claim that is given up. What was asked of an experiment that has no claim yet still stands."""
    if not old.claim.ref and old.state is not State.DONE:
        return old.workflow
    refs = (*old.workflow.earlier_refs, old.claim.ref)
    return WorkflowProgress(earlier_refs=tuple(filter(None, refs)))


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
    return board.move(task_file, Move.CANCEL_RETRY, by, f"its retry only; {why}", section, without_work(record))


def _cancel_follow_up(board: Board, task_file: TaskFile, by: str, why: str) -> TaskFile:
    old = task_file.record
    assert old.follow_up
    record = replace(without_work(old), work=Work(summary=old.follow_up.earlier_summary))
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
        return _ANSWER_HEADING
    return ""
