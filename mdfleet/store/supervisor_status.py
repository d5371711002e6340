"""Who supervises a queue, and what it wants people to know."""

from __future__ import annotations

import contextlib
import os
import time
from dataclasses import asdict, dataclass, field
from typing import Any

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.errors import MdfleetError
from mdfleet.system import files
from mdfleet.system.locks import Lock


@dataclass
class SupervisorStatus:
    pid: int = field(default_factory=os.getpid)
    host: str = field(default_factory=lambda: os.uname().nodename)
    started: float = field(default_factory=time.time)
    notices: list[str] = field(default_factory=list)
    holds: dict[str, str] = field(default_factory=dict)  # why a task waits, where only the supervisor can know
    cluster: dict[str, Any] | None = None  # as it was last seen
    cluster_notices: list[str] = field(default_factory=list)  # those of `notices` that are about it


def read(layout: Layout) -> SupervisorStatus | None:
    """The running supervisor, if there is one."""
    found = files.read_as(layout.private / "supervisor.json", SupervisorStatus)
    if found is None:
        return None
    with contextlib.suppress(OSError):  # a sandbox that may only read
        if not Lock(layout.private / "supervisor.lock").is_held():
            return None
    return found


class InstanceLock:
    """The one supervisor's place at a queue."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._lock = Lock(layout.private / "supervisor.lock")
        self._file = layout.private / "supervisor.json"
        self._published: object = None
        self.presence = SupervisorStatus()

    def keep(self) -> None:
        """Take the seat, or take it again if the queue was deleted and restored."""
        if self._lock.intact:
            return
        self._lock.give_up()
        if not self._lock.take(timeout=0.5):  # `status` holds it for an instant
            other = files.read_as(self._file, SupervisorStatus)
            who = f"process {other.pid} on {other.host}, since {words.moment(other.started)}" if other else ""
            raise MdfleetError(f"a supervisor is already running on this queue: {who}", "Use that one, or stop it.")
        self._published = None
        self.publish()

    def publish(self) -> None:
        if (data := asdict(self.presence)) != self._published:
            files.write_cache(self._file, data)
            self._published = data

    def leave(self) -> None:
        if self._lock.intact:
            self._file.unlink(missing_ok=True)
        self._lock.give_up()
