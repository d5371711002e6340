"""What one channel has been sent, each question's secret, and how far its replies have been read."""

from __future__ import annotations

import json
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from mdfleet.config.layout import Layout
from mdfleet.system import files

_MAX_SPENT = 200


@dataclass
class Told:
    kind: str
    task: str
    code: str | None  # saved before it is sent, so that it holds whatever becomes of the sending
    recipients: list[str] = field(default_factory=list)


@dataclass
class Memory:
    since: float = field(default_factory=time.time)
    position: str = ""
    told: dict[str, Told] = field(default_factory=dict)  # by the keys of the news
    spent: list[str] = field(default_factory=list)  # codes of closed questions, to tell a late reply from a stray one

    def forget(self, key: str) -> None:
        if code := self.told.pop(key).code:
            self.spent = [*self.spent, code][-_MAX_SPENT:]


def folder(layout: Layout) -> Path:
    return layout.state_dir / "notify"


class MemoryFile:
    def __init__(self, layout: Layout, identity: str) -> None:
        self._path = folder(layout) / f"{files.digest(identity.encode())[:16]}.json"
        self._saved: object = None

    def load(self) -> Memory:
        """A damaged file counts as none: open questions are then sent again."""
        memory = files.read_as(self._path, Memory)
        self._saved = memory and asdict(memory)
        return memory or Memory()

    def save(self, memory: Memory) -> None:
        if (data := asdict(memory)) != self._saved:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            files.atomic_write(self._path, json.dumps(data), mode=0o600)
            self._saved = data
