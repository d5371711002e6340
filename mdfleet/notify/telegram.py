"""A Telegram bot, by long polling. It hears only the allowed users."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mdfleet import words
from mdfleet.errors import MdfleetError
from mdfleet.notify import request
from mdfleet.notify.channel import Message, Reply

_POLL = 50
_MAX_BUTTONS = 8  # in a row
_MAX_KEYBOARD = 100
_MAX_STRANGERS = 20


class Telegram:
    name = "Telegram"

    def __init__(self, server: str, token: str, users: Sequence[str], say: Callable[[str], None]) -> None:
        self._url = f"{server.rstrip('/')}/bot{token}"
        self._say = say
        self._strangers: set[str] = set()
        self.identity = f"{server} {token.partition(':')[0]}"  # the bot, whose token may be renewed
        self.recipients = users

    def send(self, recipient: str, message: Message) -> None:
        rows = [[{"text": b.label, "callback_data": b.reply} for b in row[:_MAX_BUTTONS]] for row in message.buttons]
        if len(rows) == 1:  # one under another, where there is room for their labels
            rows = [[button] for button in rows[0]]
        keyboard = list(filter(None, rows))
        while sum(map(len, keyboard)) > _MAX_KEYBOARD:
            keyboard.pop()
        markup = {"reply_markup": {"inline_keyboard": keyboard}} if keyboard else {}
        self._write(recipient, f"{message.title}\n\n{message.text}", **markup)

    def receive(self, position: str, wait: bool) -> Iterator[tuple[str, Reply | None]]:
        asked = {"timeout": _POLL if wait else 0, "allowed_updates": ["message", "callback_query"]}
        updates = self._call("getUpdates", asked | ({"offset": int(position)} if position else {}))
        for update in updates:
            yield str(update["update_id"] + 1), self._reply(update)
        if not updates:  # all is confirmed, and after a quiet week the ids start anew, perhaps lower
            yield "", None

    def respond(self, reply: Reply, text: str) -> None:
        if reply.tap:
            with contextlib.suppress(MdfleetError):  # refused for a tap made while no supervisor ran
                self._call("answerCallbackQuery", {"callback_query_id": reply.tap, "text": words.shorten(text, 200)})
        self._write(reply.chat, text, disable_notification=True)

    def _reply(self, update: dict[str, Any]) -> Reply | None:
        tap = update.get("callback_query")
        sent = tap or update.get("message") or {}
        user = str(sent.get("from", {}).get("id", ""))
        if user not in self.recipients:
            if user and user not in self._strangers and len(self._strangers) < _MAX_STRANGERS:
                self._strangers.add(user)
                self._say(f"Telegram: user {user} is not in notify.telegram_users, and is ignored.")
            return None
        by = f"Telegram user {user}"
        if tap:
            return Reply(tap.get("data", ""), by, trusted=True, chat=user, tap=tap["id"])
        if sent["chat"]["type"] != "private":  # what they say in a group is not meant for us
            return None
        quoted = sent.get("reply_to_message", {}).get("text", "")
        return Reply(sent.get("text", ""), by, trusted=True, quoted=quoted, chat=user)

    def _write(self, chat: str, text: str, **fields: Any) -> None:
        # No parse mode and no preview: an agent's words stay plain text, and its links are not fetched.
        plain = {"chat_id": int(chat), "text": text, "link_preview_options": {"is_disabled": True}}
        self._call("sendMessage", plain | fields)

    def _call(self, method: str, fields: dict[str, Any]) -> Any:
        answer = request.post(f"{self._url}/{method}", fields, {}, request.TIMEOUT + fields.get("timeout", 0))
        if not answer.get("ok"):
            raise MdfleetError(f"the server refused: {words.one_line(str(answer.get('description')))}")
        return answer["result"]
