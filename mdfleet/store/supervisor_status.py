"""The lock that admits one supervisor to a queue, and the status that the supervisor publishes for commands."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.errors import MdfleetError
from mdfleet.store.merge_progress import Place
from mdfleet.system import files, holders
from mdfleet.system.locks import Lock

SILENCE = 120.0  # a supervisor that has made no pass for this many seconds is stuck
_POLL = 0.1
_SUSPENSION = 5.0  # a waiting command puts up with a suspended supervisor for this many seconds


@dataclass
class SupervisorStatus:
    """The contents of `supervisor.json`. The file's modification time is that of the supervisor's last pass."""

    pid: int = field(default_factory=os.getpid)
    host: str = field(default_factory=lambda: os.uname().nodename)
    started: float = field(default_factory=time.time)
    queue: str = ""  # the queue's path when the supervisor started
    holds: dict[str, str] = field(default_factory=dict)  # by id, the waits that only the supervisor knows of
    places: dict[str, Place] = field(default_factory=dict)  # by id, where each task stands in its merge queue
    cluster: dict[str, Any] | None = None  # the cluster's status, as it was last seen
    cluster_notices: list[str] = field(default_factory=list)

    @property
    def is_local(self) -> bool:
        return self.host == os.uname().nodename

    def __str__(self) -> str:
        return f"process {self.pid} on {self.host}"


def read(layout: Layout) -> SupervisorStatus | None:
    """The running supervisor, if there is one."""
    status = files.read_typed_json(_file(layout), SupervisorStatus)
    if status is None:
        return None
    with contextlib.suppress(OSError):  # a sandbox may not allow the lock to be tested
        if not Lock(layout.private / "supervisor.lock").is_held():
            return None
    return status


def trouble(layout: Layout, supervisor: SupervisorStatus) -> MdfleetError | None:
    """What is wrong with a supervisor that runs, but does no work."""
    if supervisor.is_local and holders.is_suspended(supervisor.pid):
        return _suspended(supervisor)
    last_pass = _last_pass(layout)
    if last_pass and time.time() - last_pass > SILENCE:
        return _stuck(supervisor)
    return _moved(layout, supervisor)


def death(layout: Layout) -> MdfleetError | None:
    """What became of the last supervisor, if it did not end in order. One that does removes its status first."""
    left = files.read_typed_json(_file(layout), SupervisorStatus)
    if left is None or read(layout):
        return None
    last_pass = _last_pass(layout)
    if last_pass is None or _is_of_another_queue(layout, left):
        return None
    cause = f"The supervisor, {left}, died after {words.local_time(last_pass)}"
    return _moved(layout, left) or MdfleetError(cause, "Start another with `mdfleet run`, or run `mdfleet stop`.")


def forget_dead(layout: Layout) -> None:
    """Remove the status that a dead supervisor has left."""
    if death(layout):
        instance_lock = InstanceLock(layout)
        instance_lock.acquire()
        instance_lock.release()


def follow(layout: Layout) -> Iterator[SupervisorStatus]:
    """Yield the status ten times a second while a supervisor runs. Raise if it is suspended or stuck.

    Time is counted in polls, so that a machine's sleep is not taken for the supervisor's silence.
    """
    last_pass = None
    silent_for = 0.0
    while True:
        supervisor = read(layout)
        if supervisor is None:
            return
        yield supervisor
        time.sleep(_POLL)
        silent_for += _POLL
        if _last_pass(layout) != last_pass:
            last_pass = _last_pass(layout)
            silent_for = 0
        if silent_for > _SUSPENSION and supervisor.is_local and holders.is_suspended(supervisor.pid):
            raise _suspended(supervisor)
        if silent_for > SILENCE:
            raise _stuck(supervisor)


def _file(layout: Layout) -> Path:
    return layout.private / "supervisor.json"


def _last_pass(layout: Layout) -> float | None:
    try:
        return _file(layout).stat().st_mtime
    except OSError:
        return None


def _suspended(supervisor: SupervisorStatus) -> MdfleetError:
    return MdfleetError(f"The supervisor, {supervisor}, is suspended", holders.how_to_wake(supervisor.pid))


def _stuck(supervisor: SupervisorStatus) -> MdfleetError:
    cause = f"The supervisor, {supervisor}, has not responded for over {words.duration(SILENCE)}"
    return MdfleetError(cause, f"End it with `kill -9 {supervisor.pid}`. The next one goes on with its work.")


def _is_of_another_queue(layout: Layout, supervisor: SupervisorStatus) -> bool:
    """Whether the status came here when another queue was copied."""
    other = Layout(Path(supervisor.queue))
    return bool(supervisor.queue) and other.present and not other.root.samefile(layout.root)


def _moved(layout: Layout, supervisor: SupervisorStatus) -> MdfleetError | None:
    old = supervisor.queue
    if not old or not supervisor.is_local or old == str(layout.root) or Layout(Path(old)).present:
        return None
    cause = f"The queue was moved from {old}, which stops its supervisor"
    return MdfleetError(cause, "Move it back to keep the unsaved edits of running tasks. Then run `mdfleet run`.")


class InstanceLock:
    """Held by the queue's one supervisor, which publishes its status through it."""

    def __init__(self, layout: Layout) -> None:
        self._lock = Lock(layout.private / "supervisor.lock")
        self._file = _file(layout)
        self._descriptor: int | None = None  # of the lock file, wherever that goes
        self._published: dict[str, Any] | None = None
        self.status = SupervisorStatus(queue=str(layout.root))

    @property
    def was_moved(self) -> bool:
        """Whether the lock file, and so the queue, still exists but at another path."""
        return self._descriptor is not None and not self._lock.intact and os.fstat(self._descriptor).st_nlink > 0

    def acquire(self) -> None:
        """Take the lock, or take it again if the queue was deleted and restored."""
        if self._lock.intact:
            return
        self.release()
        if not self._lock.try_acquire(timeout=0.5):  # `mdfleet stop` holds it briefly to clear up after a dead one
            other = files.read_typed_json(self._file, SupervisorStatus)
            who = ""
            if other:
                who = f"{other}, since {words.local_time(other.started)}"
            raise MdfleetError(f"a supervisor is already running on this queue: {who}", "Use that one, or stop it.")
        self._descriptor = os.open(self._lock.path, os.O_RDONLY)
        self._published = None
        self.publish()

    def publish(self) -> None:
        """Write the status if it has changed, and in any case show that the supervisor is alive."""
        if not self._lock.intact:
            return
        data = msgspec.to_builtins(self.status)
        if data != self._published or not self._file.exists():
            files.write_cache(self._file, data)
            self._published = data
        now = time.time()
        with contextlib.suppress(OSError):
            os.utime(self._file, (now, now))

    def release(self) -> None:
        if self._lock.intact:
            self._file.unlink(missing_ok=True)
        self._lock.release()
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
