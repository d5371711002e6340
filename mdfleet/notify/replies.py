"""What a reply does to the board. If that cannot be decided just now it raises, and the reply is read again."""

from __future__ import annotations

import hmac
import re

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.notify import news, wording
from mdfleet.notify.channel import Message, Reply
from mdfleet.notify.memory import Memory
from mdfleet.store import actions
from mdfleet.store.board import Board, Stale

_CLOSED = "That question is no longer open, so this reply was not used."
_HELP = (
    "To answer a question, tap a button, reply to its own message, or send its code and your answer.\n"
    "To file a task, send /add and its title, with any more lines as its description."
)


def act(board: Board, memory: Memory, reply: Reply) -> str | Message | None:
    """Returns what to tell the sender. One who has neither a secret nor our trust is told nothing."""
    if reply.trusted and (command := re.fullmatch(r"/add(?:@\w+)?(\s.*)?", reply.text, re.DOTALL)):
        return _file(board, (command[1] or "").strip(), reply.by)
    code, text = wording.read(reply)
    for key, told in memory.told.items():
        if code and told.code and hmac.compare_digest(code, told.code):
            return _answer(board, told.task, key, code, text, reply.by)
    if code in memory.spent:
        return _CLOSED
    return (_CLOSED if reply.tap else _HELP) if reply.trusted else None


def _answer(board: Board, task_id: str, key: str, code: str, text: str, by: str) -> str | Message:
    with board.locked():
        if news.question_key(task_id, board.record(task_id)) != key:
            return _CLOSED
        entry = board.require(task_id)
        item = news.blocked(entry)
        if item is None:  # a person has just moved its file
            raise Stale(task_id)
        if entry.answer:  # typed in the file, and about to be taken
            return _CLOSED
        text = wording.chosen(item, text)
        if not words.one_line(text) or (item.options and re.fullmatch(r"#\d+", text)):  # or no such option
            return wording.single(item, code)
        actions.answer(board, entry, text, by)
    return f"Answered {task_id}: {words.one_line(text)}"


def _file(board: Board, typed: str, by: str) -> str:
    title, _, description = typed.partition("\n")
    if not words.one_line(title):
        return "A task needs a title: /add Fix the login page"
    try:
        task_id, text = actions.draft(board, title, description.strip(), {})
    except BadInput as error:
        return f"Not filed: {error}"
    board.file(task_id, text.encode(), by, title)
    return f"Filed {task_id}."
