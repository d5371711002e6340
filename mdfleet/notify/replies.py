"""Acts on a reply from a phone: answers a question, or files a task.

A reply that cannot be acted on just now raises an error, and the sender reads it again later.
"""

from __future__ import annotations

import hmac
import re

from mdfleet import words
from mdfleet.api.errors import BadInput, Stale
from mdfleet.api.fleet import Fleet
from mdfleet.api.session import Session
from mdfleet.notify import messages, news
from mdfleet.notify.channel import Message, Reply
from mdfleet.notify.memory import ChannelMemory
from mdfleet.store.board import Board

_ADD_COMMAND = re.compile(r"/add(?:@\w+)?(\s.*)?", re.DOTALL)
_CLOSED = "That question is no longer open, so this reply was not used."
_HELP = (
    "To answer a question, tap a button, reply to its own message, or send its code and your answer.\n"
    "To file a task, send /add and its title, with any more lines as its description."
)


class PhoneSession(Session):
    can_name_a_repository = False

    def update_audit_trail(self) -> None:
        """Replies are read inside the supervisor's process, and the supervisor commits the audit trail itself."""


def handle_reply(board: Board, memory: ChannelMemory, reply: Reply) -> str | Message | None:
    """Return the response to send. Someone who is not trusted and knows no question's code gets no response."""
    fleet = Fleet.from_session(PhoneSession(board, reply.by))
    add_command = _ADD_COMMAND.fullmatch(reply.text)
    if reply.trusted and add_command:
        return _add(fleet, add_command[1] or "")

    code, text = messages.parse_reply(reply)
    for question_key, sent in memory.deliveries.items():
        if code and sent.code and hmac.compare_digest(code, sent.code):
            with board.locked():
                if news.question_key(sent.task, board.record(sent.task)) != question_key:
                    return _CLOSED
                return _answer(fleet, board, sent.task, code, text)
    if code in memory.spent_codes:
        return _CLOSED
    if not reply.trusted:
        return None
    return _CLOSED if reply.tap else _HELP


def _answer(fleet: Fleet, board: Board, task_id: str, code: str, text: str) -> str | Message:
    """Answer the task's open question. If the reply holds no answer, return the question to send again."""
    task_file = board.require(task_id)
    question = news.describe_blocked(task_file)
    if question is None:  # A user has just moved the task's file.
        raise Stale(task_id)
    if task_file.answer:  # An answer was typed into the file, and the supervisor is about to take it.
        return _CLOSED
    answer = messages.resolve_option(question, text)
    is_unknown_option = bool(question.options and re.fullmatch(r"#\d+", answer))
    if is_unknown_option or not words.one_line(answer):
        return messages.format_single(question, code)
    try:
        fleet.answer(task_id, answer)
    except BadInput as error:  # If this were raised, the reply would be read again for ever, and no later one.
        return f"Not answered: {error}"
    return f"Answered {task_id}: {words.one_line(answer)}"


def _add(fleet: Fleet, text: str) -> str:
    title, _, description = text.strip().partition("\n")
    if not words.one_line(title):
        return "A task needs a title: /add Fix the login page"
    try:
        task_id = fleet.enqueue(title, description.strip())
    except BadInput as error:
        return f"Not filed: {error}"
    return f"Filed {task_id}."
