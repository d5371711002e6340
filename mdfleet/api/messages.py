"""The operation that sends a request to a lane, or a note, a follow-up or an interruption to a task."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from mdfleet import words
from mdfleet.api import filing
from mdfleet.api.arguments import require_flag, require_text
from mdfleet.api.errors import BadInput, MdfleetError, NoSuchTask
from mdfleet.api.session import Session
from mdfleet.api.tasks import TaskInfo, reread
from mdfleet.config.loader import load_config
from mdfleet.model.states import Phase, State
from mdfleet.store import actions, control, retries, supervisor_status
from mdfleet.store.reconcile import duplicates
from mdfleet.store.run_folder import AgentRequest
from mdfleet.store.task_file import TaskFile

SentAs = Literal["request", "note", "follow-up", "steering"]

_IN_INBOX = "Its agent reads it with `mdfleet inbox`, or else before its work lands."
_AT_NEXT_RUN = "It is not running, and its agent gets the message when it starts."
_EFFECTS_BY_PHASE = {
    Phase.RUNNING: _IN_INBOX,
    Phase.BY_HAND: "A person has claimed it, and finds the message in its file.",
    Phase.LANDING: "It is in the merge queue, and goes back to its agent with the message unless it is landing now.",
    Phase.REVIEW: "It is in review, and goes back to its agent with the message.",
    Phase.PULL_REQUEST: "Its agent is run with the message, for another round in the same pull request.",
    Phase.WORKFLOW: "Its later runs get the message. To interrupt one of its steps, send to that step's id.",
    Phase.SUBMITTED: "It has handed in its work, and gets the message only if it is run again.",
}


@dataclass(frozen=True)
class SentTask(TaskInfo):
    """The task that holds a message. `filed` is true if it is a new task in a lane.

    `sent_as` says what the message became, and `effect` tells the user in a sentence what happens next.
    """

    filed: bool
    sent_as: SentAs
    effect: str


def send(session: Session, to: str, text: str, to_task: bool, wait: bool, now: bool) -> SentTask:
    to = require_text("to", to)
    text = require_text("text", text)
    require_flag("task", to_task)
    require_flag("wait", wait)
    require_flag("now", now)
    if not to:
        raise BadInput("a message needs a lane or a task", "Give its name as `to`.")
    if not words.one_line(text):
        raise BadInput("the message is empty", "Type something.")
    if now:
        session.require_user("send --now")

    lane = load_config(session.layout).lane(to)
    if lane and not to_task:
        if now:
            fix = "Leave out --now, or send to the id of a running task."
            raise BadInput(f"{lane.name} is a lane, and only a task's agent can be interrupted", fix)
        filed = session.describe(_file_request(session, lane.name, text, wait))
        return SentTask(**filed, filed=True, sent_as="request", effect=f"It is a new task in the lane {lane.name}.")

    task_id = _find_recipient(session, to).id
    if wait:
        raise MdfleetError("a note has no reply to wait for", "Leave out --wait, or send to a lane.")
    sent_as, effect = _send_to_task(session, task_id, text, now)
    return SentTask(**session.describe(reread(session.board, task_id)), filed=False, sent_as=sent_as, effect=effect)


def _file_request(session: Session, lane: str, text: str, wait: bool) -> TaskFile:
    first_line = text.strip().partition("\n")[0]
    title = words.one_line(first_line, 100)
    description = "" if title == text.strip() else text
    if session.run and session.run.info().is_trial:
        description += f"\n\nRequested by {session.run.task_id}, a trial of an experiment."
    elif session.run:
        description += f"\n\nRequested by task {session.run.task_id}, which gets your summary as the reply."
    return filing.add(session, title, description, {"lane": lane, "wait": wait})


def _find_recipient(session: Session, to: str) -> TaskFile:
    try:
        return session.find(to)
    except NoSuchTask:
        known = [*load_config(session.layout).lanes, *session.board.scan().task_files]
        raise NoSuchTask(f"no lane or task {to}", words.suggest(to, known)) from None


def _send_to_task(session: Session, task_id: str, text: str, now: bool) -> tuple[SentAs, str]:
    if session.run:
        from mdfleet.runs.requests import check_may_send

        check_may_send(session.run)
        task_file = session.find(task_id)
        if task_file.state is State.DONE:
            raise actions.nobody_would_read(task_file)
        session.run.post(AgentRequest("note", text, task_id))
        return "note", _effect_of_note(task_file)

    with session.changing("send") as board, board.locked():
        task_file = board.require(task_id)
        # A finished task's file may have been moved back a moment ago, or while no supervisor ran.
        is_moved_back = task_file.record.state is State.DONE and task_file.state is not State.BLOCKED
        if task_file.state is State.DONE or (is_moved_back and duplicates.was_moved_back(board, task_file)):
            retries.follow_up(board, task_file, text, session.by)
            return "follow-up", _effect_of_follow_up(task_file)

        effect = _effect_of_note(task_file)
        if now and task_file.state is State.DOING and task_file.record.phase is Phase.RUNNING:
            obstacle = _why_not_interrupt(session, task_file)
            if not obstacle:
                actions.steer(board, task_file, text, session.by)
                return "steering", "Its agent is interrupted, and goes on with the message."
            effect = obstacle
        actions.send_note(board, task_file, text, session.by)
        return "note", effect


def _why_not_interrupt(session: Session, task_file: TaskFile) -> str | None:
    """An agent that was interrupted needs a new run, so it is left alone if none could start."""
    supervisor = supervisor_status.read(session.layout)
    asked = control.read(session.layout)
    if not supervisor:
        return "No supervisor is running, so its agent gets the message when one starts."
    if asked.paused_by or asked.stop == supervisor.started:
        return f"No new run may start, so it is not interrupted. {_IN_INBOX}"
    if task_file.record.conversation.handing_over:
        return "Its agent is writing notes for a fresh run, which gets the message."
    return None


def _effect_of_note(task_file: TaskFile) -> str:
    if task_file.state is State.BLOCKED:
        return "It is blocked, and stays so. Its agent gets the message once the task is answered or resumed."
    if task_file.state is State.DOING and task_file.record.phase:
        return _EFFECTS_BY_PHASE.get(task_file.record.phase, _AT_NEXT_RUN)
    return _AT_NEXT_RUN


def _effect_of_follow_up(task_file: TaskFile) -> str:
    if task_file.task.experiment:
        return "It was done, and goes on with trials that get the message. If a limit has been reached, it asks first."
    return "It was done, so this is a follow-up. What its agent changes lands as a further commit."
