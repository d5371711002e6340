"""ntfy. Questions and replies share one topic, so that a reply can be typed under its question in the app."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

from mdfleet.notify import request
from mdfleet.notify.channel import Button, Message, Reply

_OURS = "mdfleet"  # the tag that keeps a question, which shows its secret, from being read as a reply
_MAX_BUTTONS = 3
_SILENCE = 120  # the server sends a keepalive every 45 seconds
_MIN, _LOW, _DEFAULT, _HIGH = 1, 2, 3, 4


class Ntfy:
    name = "ntfy"
    recipients: Sequence[str] = ("",)

    def __init__(self, server: str, topic: str, token: str | None) -> None:
        self._server, self._topic = server.rstrip("/"), topic
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.identity = self._url = f"{self._server}/{topic}"

    def send(self, recipient: str, message: Message) -> None:
        # Three buttons cannot serve several questions. Those are typed, or called up one by one.
        buttons = message.buttons[0][:_MAX_BUTTONS] if len(message.buttons) == 1 else ()
        priority = _HIGH if message.buttons else _DEFAULT
        self._publish(message.text, title=message.title, priority=priority, actions=list(map(self._action, buttons)))

    def receive(self, position: str, wait: bool) -> Iterator[tuple[str, Reply | None]]:
        url = f"{self._url}/json?since={quote(position or 'all')}" + ("" if wait else "&poll=1")
        for event in request.stream(url, self._headers, _SILENCE if wait else request.TIMEOUT):
            reply = None
            if event.get("event") == "message":
                position = event["id"]
                if _OURS not in event.get("tags", ()):
                    reply = Reply(event.get("message", ""), "ntfy")
            yield position, reply

    def respond(self, reply: Reply, text: str) -> None:
        self._publish(text, priority=_LOW)

    def _action(self, button: Button) -> dict[str, Any]:
        headers = {**self._headers, "X-Priority": str(_MIN)}  # a tap must not ring the phone that made it
        post = {"url": self._url, "method": "POST", "headers": headers, "body": button.reply}
        return {"action": "http", "label": button.label, "clear": True, **post}

    def _publish(self, text: str, **fields: Any) -> None:
        body = {"topic": self._topic, "message": text, "tags": [_OURS], **fields}
        request.post(f"{self._server}/", body, self._headers)
