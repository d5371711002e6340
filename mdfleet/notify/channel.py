"""The protocols that a notification channel implements, and the messages that pass through it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable


@dataclass(frozen=True)
class Button:
    label: str
    reply: str  # A tap sends this text back. It may be at most 64 bytes long.


@dataclass(frozen=True)
class Message:
    title: str
    text: str
    buttons: Sequence[Sequence[Button]] = ()  # There is one row of buttons for each question in the message.


@dataclass(frozen=True)
class Reply:
    text: str
    by: str  # The sender's name in the audit trail.
    trusted: bool = False  # The service vouches that an allowed user wrote the reply.
    quoted: str = ""  # The text of the message that is replied to.
    chat: str = ""  # A response goes to this chat.
    tap: str = ""  # If the reply came from a button, this is the service's id for the tap.


class Received(NamedTuple):
    """One event from a service, which may or may not be a reply, and the read position after that event."""

    position: str
    reply: Reply | None


class Channel(Protocol):
    """A way of reaching users. Its methods fail with an MdfleetError whose text shows no secret."""

    name: str
    # What was sent and read is remembered under the identity. The identity may hold a secret.
    identity: str
    # Sending is tried and remembered for each recipient separately. A topic or a URL has the one recipient "".
    recipients: Sequence[str]

    def send(self, recipient: str, message: Message) -> None: ...


@runtime_checkable
class TwoWayChannel(Channel, Protocol):
    """A channel on which users can also reply."""

    def receive(self, position: str, wait: bool) -> Iterator[Received]:
        """Yield the events after `position`, waiting for new ones if `wait` is set. The stream may end at any time."""

    def respond(self, reply: Reply, text: str) -> None:
        """Tell the sender what came of a reply, without making their phone ring."""
