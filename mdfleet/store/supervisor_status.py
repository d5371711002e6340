"""The lock that admits one supervisor to a queue, and the status that the supervisor publishes for commands."""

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
    """The contents of `supervisor.json`."""

    pid: int = field(default_factory=os.getpid)
    host: str = field(default_factory=lambda: os.uname().nodename)
    started: float = field(default_factory=time.time)
    notices: list[str] = field(default_factory=list)
    holds: dict[str, str] = field(default_factory=dict)  # by id, the waits that only the supervisor knows of
    cluster: dict[str, Any] | None = None  # the cluster's status, as it was last seen
    cluster_notices: list[str] = field(default_factory=list)  # the `notices` that are about the cluster


def read(layout: Layout) -> SupervisorStatus | None:
    """The running supervisor, if there is one."""
    status = files.read_typed_json(layout.private / "supervisor.json", SupervisorStatus)
    if status is None:
        return None
    with contextlib.suppress(OSError):  # in a read-only sandbox, the lock cannot be tested
        if not Lock(layout.private / "supervisor.lock").is_held():
            return None
    return status


class InstanceLock:
    """Held by the queue's one supervisor, which publishes its status through it."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._lock = Lock(layout.private / "supervisor.lock")
        self._file = layout.private / "supervisor.json"
        self._published: dict[str, Any] | None = None
        self.status = SupervisorStatus()

    def acquire(self) -> None:
        """Take the lock, or take it again if the queue was deleted and restored."""
        if self._lock.intact:
            return
        self._lock.release()
        if not self._lock.try_acquire(timeout=0.5):  # `read` holds the lock for an instant to test it
            other = files.read_typed_json(self._file, SupervisorStatus)
            who = ""
            if other:
                who = f"process {other.pid} on {other.host}, since {words.local_time(other.started)}"
            raise MdfleetError(f"a supervisor is already running on this queue: {who}", "Use that one, or stop it.")
        self._published = None
        self.publish()

    def publish(self) -> None:
        data = asdict(self.status)
        if data != self._published:
            files.write_cache(self._file, data)
            self._published = data

    def release(self) -> None:
        if self._lock.intact:
            self._file.unlink(missing_ok=True)
        self._lock.release()
