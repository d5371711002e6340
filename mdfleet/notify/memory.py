"""What is remembered of one channel: what it was sent, each question's secret code, and how far it has been read.

This is saved in `notify/` in the queue's state folder, where the stored names are a file format.
"""

from __future__ import annotations

import time
from pathlib import Path

import msgspec

from mdfleet.config.layout import Layout
from mdfleet.system import files

_MAX_SPENT_CODES = 200


class Delivery(msgspec.Struct):
    """One news item, and the recipients that have been sent it."""

    kind: str
    task: str
    code: str | None  # The code is saved before the item is sent, so that it works however the sending ends.
    recipients: list[str] = msgspec.field(default_factory=list)


class ChannelMemory(msgspec.Struct):
    since: float = msgspec.field(default_factory=time.time)  # The channel was first used at this time.
    position: str = ""
    # The deliveries are keyed by `NewsItem.key`.
    deliveries: dict[str, Delivery] = msgspec.field(default_factory=dict, name="told")
    # The codes of closed questions are kept, so that a late reply can be told apart from a stray message.
    spent_codes: list[str] = msgspec.field(default_factory=list, name="spent")

    def forget(self, key: str) -> None:
        delivery = self.deliveries.pop(key)
        if delivery.code:
            self.spent_codes = [*self.spent_codes, delivery.code][-_MAX_SPENT_CODES:]


def memory_folder(layout: Layout) -> Path:
    return layout.state_dir / "notify"


class MemoryFile:
    """The file that holds one channel's memory. Only the user can read the file, since it holds the codes."""

    def __init__(self, layout: Layout, identity: str) -> None:
        self._path = memory_folder(layout) / f"{files.digest(identity.encode())[:16]}.json"
        self._saved = b""

    def load(self) -> ChannelMemory:
        """A missing or damaged file gives an empty memory, so the open questions are sent again."""
        memory = files.read_typed_json(self._path, ChannelMemory)
        if memory is None:
            return ChannelMemory()
        self._saved = msgspec.json.encode(memory)
        return memory

    def save(self, memory: ChannelMemory) -> None:
        data = msgspec.json.encode(memory)
        if data != self._saved:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            files.atomic_write(self._path, data, mode=0o600)
            self._saved = data
