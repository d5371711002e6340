"""Runs a Sender for each channel in the settings, for as long as a supervisor runs."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from mdfleet.config.loader import load_config
from mdfleet.config.notify_settings import NotifySettings
from mdfleet.errors import MdfleetError
from mdfleet.model.events import SUPERVISOR, Event
from mdfleet.model.verbs import Verb
from mdfleet.notify.failures import FailureReporter
from mdfleet.notify.memory import memory_folder
from mdfleet.store import supervisor_status
from mdfleet.store.board import Board
from mdfleet.system.locks import Lock

if TYPE_CHECKING:
    from mdfleet.notify.sender import Sender

_REFRESH_SECONDS = 1.0
_CATCH_UP_SECONDS = 1.0
_FLUSH_SECONDS = 3.0


@contextlib.contextmanager
def notifying(board: Board, say: Callable[[str], None], until_idle: bool) -> Iterator[None]:
    """Send news and act on replies while the block runs. `say` shows a line to the user.

    A supervisor that runs `until_idle` may exit at once. So it first waits briefly for the replies that are pending,
    and at its end it waits briefly for unsent news to go out.
    """
    notifier = _Notifier(board, say)
    try:
        notifier.start()
        if until_idle:
            notifier.wait_for_pending_replies()
        yield
        if until_idle:
            notifier.flush()
    finally:
        notifier.close()


class _Notifier:
    """Keeps the senders in step with the settings, and collects the supervisor's notices for them."""

    def __init__(self, board: Board, say: Callable[[str], None]) -> None:
        self._board = board
        self._say = say
        self._settings = NotifySettings()
        self._senders: list[Sender] = []
        self._status_notices: list[str] = []
        self._event_notices: list[str] = []
        # A second supervisor is soon refused, and this file lock keeps it from sending anything meanwhile.
        self._instance_lock = Lock(memory_folder(board.layout) / "lock")
        self._lock = threading.Lock()
        self._closed = threading.Event()
        board.listeners.append(self._on_event)

    def start(self) -> None:
        self._refresh()
        threading.Thread(target=self._refresh_loop, name="notifier", daemon=True).start()

    def wait_for_pending_replies(self) -> None:
        _wait_for_all([sender.caught_up for sender in self._senders], _CATCH_UP_SECONDS)

    def flush(self) -> None:
        self._refresh()
        for sender in self._senders:
            sender.request_flush()
        _wait_for_all([sender.flushed for sender in self._senders], _FLUSH_SECONDS)

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            self._stop_senders()
            self._instance_lock.release()

    def _refresh_loop(self) -> None:
        failures = FailureReporter("The notifier", self._say)
        problem = "cannot read the settings and notices"
        while not self._closed.wait(_REFRESH_SECONDS):
            try:
                self._refresh()
            except Exception as error:
                failures.report(problem, error)
            else:
                failures.clear(problem)

    def _refresh(self) -> None:
        # The supervisor itself reports trouble with the settings or the disk.
        with self._lock, contextlib.suppress(MdfleetError, OSError):
            if self._closed.is_set():
                return
            settings = load_config(self._board.layout).settings.notify
            if settings != self._settings and self._acquire_instance_lock():
                self._restart_senders(settings)
            if self._senders:
                self._read_status_notices()

    def _read_status_notices(self) -> None:
        # An event that comes while the status is being read stays in its list until the next refresh.
        count = len(self._event_notices)
        status = supervisor_status.read(self._board.layout)
        if status:
            self._status_notices = [*status.notices, *self._event_notices[:count]]
            del self._event_notices[:count]

    def _on_event(self, event: Event) -> None:
        """A supervisor may pause and exit between two refreshes, so its pause is also taken from the event."""
        is_fleet_pause = not event.task and event.verb == Verb.PAUSED and event.by == SUPERVISOR
        if self._senders and is_fleet_pause:
            self._event_notices.append(f"Paused: {event.why}.")

    def _current_notices(self) -> Iterable[str]:
        return dict.fromkeys([*self._status_notices, *self._event_notices])

    def _acquire_instance_lock(self) -> bool:
        self._instance_lock.path.parent.mkdir(parents=True, exist_ok=True)
        return self._instance_lock.intact or self._instance_lock.try_acquire()

    def _restart_senders(self, settings: NotifySettings) -> None:
        # These imports are late because most queues have no channel, and so need no HTTP client.
        from mdfleet.notify import registry
        from mdfleet.notify.sender import Sender

        self._stop_senders()
        self._settings = settings
        for name, open_channel in registry.channel_openers(settings, self._say):
            try:
                sender = Sender(self._board, open_channel(), settings.gather, self._current_notices, self._say)
            except MdfleetError as error:
                self._say(f"{name} is off: {error}")
            else:
                sender.start()
                self._senders.append(sender)

    def _stop_senders(self) -> None:
        for sender in self._senders:
            sender.stop()
        self._senders = []


def _wait_for_all(events: Iterable[threading.Event], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for event in events:
        event.wait(max(deadline - time.monotonic(), 0))
