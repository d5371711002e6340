"""What a way of reaching people must offer. A failure is an `MdfleetError` that shows no secret."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable


@dataclass(frozen=True)
class Button:
    label: str
    reply: str  # what a tap sends back; at most 64 bytes


@dataclass(frozen=True)
class Message:
    title: str
    text: str
    buttons: Sequence[Sequence[Button]] = ()  # a row for each question in it


@dataclass(frozen=True)
class Reply:
    text: str
    by: str  # for the audit trail
    trusted: bool = False  # the service vouches that an allowed person wrote it
    quoted: str = ""  # the text of the message that it replies to
    chat: str = ""  # where to respond
    tap: str = ""  # the service's id for a button's press


class Channel(Protocol):
    name: str
    identity: str  # what was sent and read is remembered for as long as this stays the same
    recipients: Sequence[str]  # each is tried, and remembered, apart from the others

    def send(self, recipient: str, message: Message) -> None: ...


@runtime_checkable
class TwoWay(Channel, Protocol):
    def receive(self, position: str, wait: bool) -> Iterator[tuple[str, Reply | None]]:
        """What has come since `position`, each with the position after it. It may end at any time."""

    def respond(self, reply: Reply, text: str) -> None:
        """Quietly tell the sender what came of a reply."""
