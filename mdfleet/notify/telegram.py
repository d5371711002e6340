"""The Telegram channel: a bot that reads its updates by long polling, and listens only to the allowed users."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mdfleet import words
from mdfleet.errors import MdfleetError
from mdfleet.notify import request
from mdfleet.notify.channel import Button, Message, Received, Reply

_LONG_POLL_SECONDS = 50
_MAX_BUTTONS_PER_QUESTION = 8
_MAX_BUTTONS = 100
_MAX_STRANGERS_REPORTED = 20


class Telegram:
    name = "Telegram"

    def __init__(self, server: str, token: str, users: Sequence[str], say: Callable[[str], None]) -> None:
        self._url = f"{server.rstrip('/')}/bot{token}"
        self._say = say
        self._strangers: set[str] = set()
        bot_id = token.partition(":")[0]  # The bot's id stays the same when its token is renewed.
        self.identity = f"{server} {bot_id}"
        self.recipients = users

    def send(self, recipient: str, message: Message) -> None:
        fields = {}
        keyboard = _build_keyboard(message.buttons)
        if keyboard:
            fields["reply_markup"] = {"inline_keyboard": keyboard}
        self._send_text(recipient, f"{message.title}\n\n{message.text}", **fields)

    def receive(self, position: str, wait: bool) -> Iterator[Received]:
        fields = {"timeout": _LONG_POLL_SECONDS if wait else 0, "allowed_updates": ["message", "callback_query"]}
        if position:
            fields["offset"] = int(position)
        updates = self._call("getUpdates", fields)
        for update in updates:
            yield Received(str(update["update_id"] + 1), self._read_reply(update))
        if not updates:
            # Every update has been confirmed. The position is dropped, because after a week without updates Telegram
            # starts its ids anew, and they may be lower.
            yield Received("", None)

    def respond(self, reply: Reply, text: str) -> None:
        if reply.tap:
            # Telegram refuses this call for an old tap, such as one made while no supervisor ran.
            with contextlib.suppress(MdfleetError):
                self._call("answerCallbackQuery", {"callback_query_id": reply.tap, "text": words.shorten(text, 200)})
        self._send_text(reply.chat, text, disable_notification=True)

    def _read_reply(self, update: dict[str, Any]) -> Reply | None:
        tap = update.get("callback_query")
        sent = tap or update.get("message") or {}
        user = str(sent.get("from", {}).get("id", ""))
        if user not in self.recipients:
            self._report_stranger(user)
            return None

        by = f"Telegram user {user}"
        if tap:
            return Reply(tap.get("data", ""), by, trusted=True, chat=user, tap=tap["id"])
        if sent["chat"]["type"] != "private":
            return None  # What a user says in a group is not meant for mdfleet.
        quoted = sent.get("reply_to_message", {}).get("text", "")
        return Reply(sent.get("text", ""), by, trusted=True, quoted=quoted, chat=user)

    def _report_stranger(self, user: str) -> None:
        if user and user not in self._strangers and len(self._strangers) < _MAX_STRANGERS_REPORTED:
            self._strangers.add(user)
            self._say(f"Telegram: user {user} is not in notify.telegram_users, and is ignored.")

    def _send_text(self, chat: str, text: str, **fields: Any) -> None:
        # Without a parse mode or link previews, an agent's words stay plain text and its links are not fetched.
        plain = {"chat_id": int(chat), "text": text, "link_preview_options": {"is_disabled": True}}
        self._call("sendMessage", plain | fields)

    def _call(self, method: str, fields: dict[str, Any]) -> Any:
        timeout = request.TIMEOUT + fields.get("timeout", 0)
        answer = request.post(f"{self._url}/{method}", fields, {}, timeout)
        if not answer.get("ok"):
            raise MdfleetError(f"the server refused: {words.one_line(str(answer.get('description')))}")
        return answer["result"]


def _build_keyboard(questions: Sequence[Sequence[Button]]) -> list[list[dict[str, str]]]:
    rows = []
    for buttons in questions:
        shown = buttons[:_MAX_BUTTONS_PER_QUESTION]
        rows.append([{"text": button.label, "callback_data": button.reply} for button in shown])
    if len(rows) == 1:
        # The buttons of a single question go one under another, which leaves more room for their labels.
        rows = [[button] for button in rows[0]]

    keyboard = [row for row in rows if row]
    while sum(len(row) for row in keyboard) > _MAX_BUTTONS:
        keyboard.pop()
    return keyboard
