"""The ntfy channel. Questions and replies share a topic, so that a reply can be typed under its question in the app."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import Any
from urllib.parse import quote

from mdfleet.notify import request
from mdfleet.notify.channel import Button, Message, Received, Reply

# A question shows its secret code, so mdfleet tags its own messages in order not to read them as replies.
_OWN_TAG = "mdfleet"
_MAX_BUTTONS = 3
# The server sends a keepalive every 45 seconds, so a stream that is silent for this long is dead.
_STREAM_TIMEOUT = 120


class _Priority(IntEnum):
    MIN = 1
    LOW = 2
    DEFAULT = 3
    HIGH = 4


class Ntfy:
    name = "ntfy"
    recipients: Sequence[str] = ("",)  # Everyone reads the one topic, so there is one nameless recipient.

    def __init__(self, server: str, topic: str, token: str | None) -> None:
        self._server = server.rstrip("/")
        self._topic = topic
        self._topic_url = f"{self._server}/{topic}"
        self._headers = {}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        self.identity = self._topic_url

    def send(self, recipient: str, message: Message) -> None:
        # Three buttons cannot serve several questions. The user types the answers, or sends a code to get one question.
        actions = []
        if len(message.buttons) == 1:
            actions = [self._action(button) for button in message.buttons[0][:_MAX_BUTTONS]]
        priority = _Priority.HIGH if message.buttons else _Priority.DEFAULT
        self._publish(message.text, title=message.title, priority=priority, actions=actions)

    def receive(self, position: str, wait: bool) -> Iterator[Received]:
        url = f"{self._topic_url}/json?since={quote(position or 'all')}"
        timeout = _STREAM_TIMEOUT
        if not wait:
            url += "&poll=1"
            timeout = request.TIMEOUT
        for event in request.stream(url, self._headers, timeout):
            reply = None
            if event.get("event") == "message":
                position = event["id"]
                if _OWN_TAG not in event.get("tags", ()):
                    reply = Reply(event.get("message", ""), by="ntfy")
            yield Received(position, reply)

    def respond(self, reply: Reply, text: str) -> None:
        self._publish(text, priority=_Priority.LOW)

    def _action(self, button: Button) -> dict[str, Any]:
        """A tap publishes the button's reply to the topic, at a priority that does not make the same phone ring."""
        return {
            "action": "http",
            "label": button.label,
            "clear": True,
            "url": self._topic_url,
            "method": "POST",
            "headers": {**self._headers, "X-Priority": str(_Priority.MIN.value)},
            "body": button.reply,
        }

    def _publish(self, text: str, **fields: Any) -> None:
        body = {"topic": self._topic, "message": text, "tags": [_OWN_TAG], **fields}
        request.post(f"{self._server}/", body, self._headers)
