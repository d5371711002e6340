"""What can be done to a task. Commands, file edits and agents all act through these."""

from __future__ import annotations

import shlex
import time
from collections.abc import Sequence
from dataclasses import replace

from mdfleet import words
from mdfleet.config.loader import load_config
from mdfleet.config.resolved import Config
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.model import edit, graph, lookalikes, markdown, names, task, values
from mdfleet.model.document import Document
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.record import Approvals, Question, Record, Relations
from mdfleet.model.states import Block, Move, State
from mdfleet.model.transition import Transition
from mdfleet.model.verbs import Verb
from mdfleet.store.board import Board
from mdfleet.store.reader import TaskFile
from mdfleet.system import files

MENDED = markdown.section("Answer", "Mended.")
HINTS = {
    Block.QUESTION: "Type your answer below and save.",
    Block.PAUSED: "To resume it, type anything below and save, or move this file to todo/.",
    Block.FAILED: "To try again, type advice below and save, or move this file to todo/. To give up, delete it.",
    Block.PLAN: "Type yes below and save to let the work begin. Anything else goes to the agent as feedback.",
    Block.REVIEW: "Type yes below and save to land this. Anything else goes to the agent as feedback.",
    Block.LANDING: "Type yes below and save to try landing it again. Anything else goes to the agent.",
    Block.DECISION: "Type your answer below and save.",
    Block.BUDGET: "Type a new budget below, like $10 or 2M, or raise `budget` here or in the settings.",
    Block.ECHO: "Type yes below and save to run it again, or no to drop this copy.",
    Block.BROKEN: "Mend it and save: the task goes back to todo/ by itself.",
}


class NoSuchTask(MdfleetError):
    pass


def resolve(board: Board, typed: str) -> TaskFile:
    """The task with this id, file name or unique prefix."""
    name = typed.rpartition("/")[2]
    wanted = names.task_id(name) or names.task_id(f"{name}.md") or ""
    if wanted and (task_file := board.get(wanted)):
        return task_file
    known = ids(board)
    found = [task_id for task_id in known if wanted and task_id.startswith(wanted)]
    found = found or [task_id for task_id in known if wanted and task_id.lower().startswith(wanted.lower())]
    if found and all(_is_under(board, other, found[0]) for other in found[1:]):
        return board.require(found[0])
    if found:
        raise MdfleetError(f"{typed} could be {words.listing(found, 8)}", "Type more of the id.")
    near = words.suggest(wanted, known)
    raise NoSuchTask(f"no task {typed}", near if near.endswith("?") else "`mdfleet tasks --all` lists them.")


def _is_under(board: Board, task_id: str, lead: str) -> bool:
    """A workflow's runs and tasks are named after it, and do not make its own id ambiguous."""
    return board.record(task_id).relations.sponsor == lead


def ids(board: Board) -> list[str]:
    folders = board.layout.folders
    listed = (name for state in folders for name in files.names_in(folders[state]) if board.may_be_task(state, name))
    return sorted({task_id for name in listed if (task_id := names.task_id(name))})


def validate(config: Config, task_id: str, data: bytes) -> task.Task:
    """Refuse now what would be blocked later."""
    if len(data) > task.MAX_BYTES:
        raise BadInput("the task is over the limit of 1 MiB", "Put the bulk in the repository and name it here.")
    try:
        parsed = task.parse(task_id, Document.decode(data).text)
        config.resolve(parsed)
    except BadInput as error:
        raise error.without_line() from None
    return parsed


def draft(board: Board, title: str, description: str, keys: edit.Keys) -> tuple[str, str]:
    """The id and text of a new task."""
    if not words.one_line(title):
        raise BadInput("a task needs a title", 'Give one: mdfleet add "Fix the login page".')
    task_id = names.new_id(title)
    text = edit.compose(title, description, keys)
    validate(load_config(board.layout), task_id, text.encode())
    return task_id, text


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
    text = "\n\n".join(filter(None, [opening, *details]))
    section = markdown.question(text, question.options, HINTS[question.kind])
    if question.kind is Block.BROKEN:
        return section.removesuffix("\n## Answer\n\n")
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
    if record.state is State.DONE:
        record = Record(runs=record.runs)
    transition = Transition.block(record, Question(Block.PAUSED, "Paused; its work is kept."))
    return apply(board, task_file, replace(transition, move=Move.PAUSE), by)


def ask_about_keys(board: Board, task_file: TaskFile, keys: Sequence[lookalikes.Lookalike]) -> None:
    """Block a task that has keys such as `draft: true`, until they are changed or a person says yes."""
    held_by = tuple(map(str, keys))
    question = f"It has not started, because it says {words.listing(map(markdown.inline, held_by))}. Run it anyway?"
    advice = "\n".join(f"- {markdown.inline(key.key)}: {lookalikes.ADVICE[key.wish]}" for key in keys)
    details = f"{advice}\n\nOnce that is changed, it goes back to todo/ by itself. A yes runs it as it is."
    asked = Question(Block.DECISION, question, options=("yes",), held_by=held_by)
    apply(board, task_file, Transition.block(task_file.record, asked, details), SUPERVISOR)


def answer(
    board: Board, task_file: TaskFile, text: str, by: str, written: bool = False, attended: bool = True
) -> TaskFile:
    """Act on an answer, adding it to the file unless it is `written` there already."""
    kind = task_file.record.question.kind
    if task_file.state is not State.BLOCKED:
        fix = (
            f'To tell it something, use: mdfleet send {shlex.quote(task_file.id)} "..."'
            if task_file.state is not State.DONE
            else ""
        )
        raise MdfleetError(f"{task_file.id} is in {task_file.state}/ and has asked nothing", fix)
    if kind is Block.BROKEN:
        raise MdfleetError(f"{task_file.id} needs mending, not an answer: {task_file.record.question.text}")
    if not words.one_line(text):
        raise BadInput("the answer is empty", "Type something.")
    if kind is Block.ECHO and markdown.is_no(text):
        return board.move(task_file, Move.CANCEL, by, "not to be run again")
    if task_file.record.question.held_by and not markdown.is_yes(text):
        return _keep_held(board, task_file, text, by, written)
    if kind is Block.BUDGET:
        try:
            values.budget(text.strip())
        except BadInput as error:
            if not written:  # one in the file is taken, and the task is blocked again with a place for another
                raise BadInput(f"{task_file.id} needs a new budget as its answer", error.fix) from None
        else:
            task_file = board.rewrite(task_file, edit.set_keys(task_file.data(), {"budget": text.strip()}))
    record = _with_fresh_attempts(task_file.record) if attended else task_file.record
    if markdown.is_yes(text):
        record = _approved(record)
    section = "" if written else markdown.section("Answer", markdown.verbatim(text))
    return board.move(task_file, Move.ANSWER, by, text, section, record)


def _keep_held(board: Board, task_file: TaskFile, text: str, by: str, written: bool) -> TaskFile:
    """Take an answer that is no yes. The task stays in `blocked/`, with a new place to type in."""
    typed = "" if written else markdown.section("Answer", text) + "\n"
    section = typed + markdown.question("It stays here until you type yes below, or change the keys named above.")
    board.amend(task_file, Verb.KEPT_ON_HOLD, by, text, section)
    return board.require(task_file.id)


def _with_fresh_attempts(record: Record) -> Record:
    return replace(
        record,
        attempts=replace(record.attempts, failures=0, unattended=0, reminded=False, retry_at=0.0),
        landing=replace(record.landing, ready=False),
    )


def _overruling(record: Record, keys: Sequence[str]) -> Record:
    """Let the task run despite keys such as `draft: true`."""
    approvals = record.approvals
    return replace(record, approvals=replace(approvals, overruled=(*approvals.overruled, *keys)))


def _approved(record: Record) -> Record:
    """The record after a yes to its question."""
    question, approvals = record.question, record.approvals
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
    """Run a task again with fresh attempts. An unfinished one keeps its work."""
    with board.locked():
        if keys:
            data = edit.set_keys(task_file.data(), keys)
            validate(load_config(board.layout), task_file.id, data)
            task_file = board.rewrite(task_file, data)
        old = record = task_file.record
        if State.DONE in (task_file.state, old.state):
            relations = Relations(depth=old.relations.depth, sponsor=old.relations.sponsor)
            approvals = Approvals(overruled=old.approvals.overruled)
            record = Record(left=old.left, runs=old.runs, relations=relations, approvals=approvals)
        record = _with_fresh_attempts(replace(record, claim=replace(record.claim, person=None)))
        if old.question.held_by:
            record = _overruling(record, old.question.held_by)
        elif record.question.kind and markdown.is_yes(markdown.exchange(task_file.text())[1]):
            # People type their yes and then move the file, without waiting for it to move by itself.
            record = _approved(record)
        was = old.state or task_file.state
        why = f"back from {was}/ with fresh attempts" if was is not State.TODO else "with fresh attempts"
        return board.move(task_file, Move.RETRY, by, why, record=record)


def cancel(board: Board, task_file: TaskFile, by: str) -> None:
    if task_file.state is State.DONE:
        raise MdfleetError(
            f"{task_file.id} is done already", f"To take it back, run: mdfleet undo {shlex.quote(task_file.id)}"
        )
    board.move(task_file, Move.CANCEL, by, work_kept(task_file.record))


def work_kept(record: Record) -> str:
    return f"any work stays on {record.claim.ref}" if record.claim.ref else "it had not started"


def message(sender: str, text: str, quoted: bool) -> str:
    return markdown.section("Message", f"From {sender}:", markdown.quote(text) if quoted else markdown.verbatim(text))


def send_note(board: Board, task_file: TaskFile, text: str, by: str, quoted: bool = False) -> None:
    """Add to an unfinished task's instructions. Its work cannot land until the agent has been told."""
    if task_file.state is State.DONE:
        raise MdfleetError(
            f"{task_file.id} is done, so nobody would read a note", "File a new task with `mdfleet add`."
        )
    board.amend(task_file, Verb.SENT_NOTE, by, text, message(by, text, quoted) + reopening(task_file))


def reopening(task_file: TaskFile) -> str:
    """What must follow a section, so that a blocked file still ends with a place for the answer."""
    return (
        "\n## Answer\n\n"
        if task_file.state is State.BLOCKED and task_file.record.question.kind is not Block.BROKEN
        else ""
    )


def undo(board: Board, task_file: TaskFile, by: str) -> tuple[str, list[TaskFile]]:
    """File the task that reverts a landed one. Returns its id, and the tasks that depend on what it reverts."""
    record = task_file.record
    if task_file.state is not State.DONE or not record.landing.commit:
        fix = "" if task_file.state is State.DONE else f"To stop it, run: mdfleet cancel {shlex.quote(task_file.id)}"
        raise MdfleetError(f"{task_file.id} has landed no commit, so there is nothing to undo", fix)
    if record.landing.branch:
        raise MdfleetError(
            f"{task_file.id} was left on a branch", f"Delete {record.landing.branch}, or revert its merge."
        )
    with board.locked():
        everything = list(filter(None, map(board.get, ids(board))))
        pending = (e.id for e in everything if e.task.reverts == task_file.id and e.state is not State.DONE)
        if earlier := record.landing.undone_by or next(pending, None):
            raise MdfleetError(f"{task_file.id} is undone already, by {earlier}")
        needs = {other.id: (*other.task.depends_on, *other.record.relations.awaited) for other in everything}
        affected = [board.require(task_id) for task_id in graph.dependents(needs, task_file.id)]
        lines = [f"Revert commit {record.landing.commit}, which landed task {task_file.id}, and keep all later work."]
        if affected:
            lines.append(f"These tasks depend on it: {words.listing((other.id for other in affected), 50)}.")
        keys = {
            "reverts": task_file.id,
            "priority": "1",
            "land": "merge",
            "plan": "none",
            "target": record.claim.target,
        }
        if record.claim.repo != load_config(board.layout).project:
            keys["repo"] = record.claim.repo
        task_id = names.new_id(f"undo {task_file.id}")
        text = edit.compose(f'Revert "{task_file.task.title}"', "\n\n".join(lines), keys)
        board.file(task_id, text.encode(), by, f"to undo {task_file.id}")
    return task_id, affected


def answer_by_default(board: Board, task_file: TaskFile) -> None:
    default = task_file.record.question.default
    text = f"{default}\n\n(Nobody answered by {words.moment(time.time())}, so this default was taken.)"
    answer(board, task_file, text, "its default", attended=False)
