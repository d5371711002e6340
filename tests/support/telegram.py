"""A stand-in for Telegram's Bot API, written from its documentation: three methods, with their limits."""

import itertools
import threading

from support.fleet import wait_for

TOKEN = "4242:very-secret"


class Telegram:
    """Give `answer` to `endpoint.serving`. `write` and `tap` act as a user of the app."""

    def __init__(self):
        self.sent = []
        self.taps_answered = []
        self.blocked_by = set()
        self._updates = []
        self._ids = itertools.count(700)
        self._changed = threading.Condition()

    def answer(self, path, body):
        bot, _, method = path.rpartition("/")
        if bot != f"/bot{TOKEN}":
            return _refuse(401, "Unauthorized")
        methods = {"getUpdates": self._get, "sendMessage": self._send, "answerCallbackQuery": self._answer_tap}
        return methods[method](**body)

    def messages(self, user, text=""):
        return [message for message in self.sent if message["chat"]["id"] == user and text in message["text"]]

    def wait(self, user, text):
        return wait_for(lambda: self.messages(user, text), f"a message with {text!r}")[0]

    def write(self, user, text, reply_to=None, chat="private"):
        message = {"from": {"id": user}, "chat": {"id": user, "type": chat}, "text": text}
        if reply_to:
            message["reply_to_message"] = reply_to
        self._add(message=message)

    def tap(self, user, message, label):
        (button,) = (button for button in _buttons(message["reply_markup"]) if button["text"] == label)
        self._add(callback_query={"id": label, "from": {"id": user}, "data": button["callback_data"]})

    def _add(self, **update):
        with self._changed:
            self._updates.append({"update_id": next(self._ids), **update})
            self._changed.notify_all()

    def _get(self, allowed_updates, offset=0, timeout=0):
        """Return each update again and again, until a call's offset is past it."""
        with self._changed:
            self._updates = [update for update in self._updates if update["update_id"] >= offset]
            self._changed.wait_for(lambda: self._updates, timeout)
            return _ok([update for update in self._updates if update.keys() & allowed_updates][:100])

    def _send(self, chat_id, text, reply_markup=None, link_preview_options=None, disable_notification=False):
        if chat_id in self.blocked_by:
            return _refuse(403, "Forbidden: bot was blocked by the user")
        if not 1 <= len(text) <= 4096:
            return _refuse(400, "Bad Request")
        for button in _buttons(reply_markup or {}):
            if not 1 <= len(button["callback_data"].encode()) <= 64:
                return _refuse(400, "Bad Request")
        message = {"chat": {"id": chat_id}, "text": text.strip(), "reply_markup": reply_markup}
        self.sent.append(message)
        return _ok(message)

    def _answer_tap(self, callback_query_id, text=""):
        if len(text) > 200:
            return _refuse(400, "Bad Request")
        self.taps_answered.append(callback_query_id)
        return _ok(True)


def _buttons(reply_markup):
    for row in reply_markup.get("inline_keyboard", ()):
        yield from row


def _ok(result):
    return 200, {"ok": True, "result": result}


def _refuse(code, why):
    return code, {"ok": False, "error_code": code, "description": why}
