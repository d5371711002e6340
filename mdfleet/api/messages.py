"""The operation that sends a request to a lane, or a note to a task."""

from __future__ import annotations

from dataclasses import dataclass

from mdfleet import words
from mdfleet.api import filing
from mdfleet.api.arguments import require_flag, require_text
from mdfleet.api.errors import BadInput, MdfleetError, NoSuchTask
from mdfleet.api.session import Session
from mdfleet.api.tasks import TaskInfo, reread
from mdfleet.config.loader import load_config
from mdfleet.model.states import State
from mdfleet.store import actions
from mdfleet.store.run_folder import AgentRequest
from mdfleet.store.task_file import TaskFile


@dataclass(frozen=True)
class SentTask(TaskInfo):
    """The task that holds a message. `filed` is true if it is a new task in a lane, and false if it got a note."""

    filed: bool


def send(session: Session, to: str, text: str, to_task: bool, wait: bool) -> SentTask:
    to = require_text("to", to)
    text = require_text("text", text)
    require_flag("task", to_task)
    require_flag("wait", wait)
    if not to:
        raise BadInput("a message needs a lane or a task", "Give its name as `to`.")
    if not words.one_line(text):
        raise BadInput("the message is empty", "Type something.")
    lane = load_config(session.layout).lane(to)
    if lane and not to_task:
        return SentTask(**session.describe(_file_request(session, lane.name, text, wait)), filed=True)
    return SentTask(**session.describe(_send_note(session, to, text, wait)), filed=False)


def _file_request(session: Session, lane: str, text: str, wait: bool) -> TaskFile:
    first_line = text.strip().partition("\n")[0]
    title = words.one_line(first_line, 100)
    description = "" if title == text.strip() else text
    if session.run and session.run.info().is_trial:
        description += f"\n\nRequested by {session.run.task_id}, a trial of an experiment."
    elif session.run:
        description += f"\n\nRequested by task {session.run.task_id}, which gets your summary as the reply."
    return filing.add(session, title, description, {"lane": lane, "wait": wait})


def _send_note(session: Session, to: str, text: str, wait: bool) -> TaskFile:
    try:
        task_file = session.find(to)
    except NoSuchTask:
        known = [*load_config(session.layout).lanes, *session.board.scan().task_files]
        raise NoSuchTask(f"no lane or task {to}", words.suggest(to, known)) from None
    if wait:
        raise MdfleetError("a note has no reply to wait for", "Leave out --wait, or send to a lane.")

    if session.run:
        from mdfleet.runs.requests import check_may_send

        check_may_send(session.run)
        if task_file.state is State.DONE:
            raise MdfleetError(f"{task_file.id} is done, so nobody would read a note")
        session.run.post(AgentRequest("note", text, task_file.id))
    else:
        with session.changing("send") as board, board.locked():
            actions.send_note(board, board.require(task_file.id), text, session.by)
    return reread(session.board, task_file.id)
