"""Keeps a courier for each channel in the settings, for as long as a supervisor runs."""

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
from mdfleet.notify import memory
from mdfleet.store import supervisor_status
from mdfleet.store.board import Board
from mdfleet.system.locks import Lock

if TYPE_CHECKING:
    from mdfleet.notify.sender import Sender

_LOOK = 1.0
_FIRST_TRY = 1.0
_LAST_TRY = 3.0


@contextlib.contextmanager
def notifying(board: Board, say: Callable[[str], None], until_idle: bool) -> Iterator[None]:
    """A supervisor that runs `until_idle` may be gone in an instant, so it gives a moment to the replies that are
    waiting, and one at its end to what is unsent."""
    notifier = _Notifier(board, say)
    try:
        notifier.look()
        threading.Thread(target=notifier.keep_looking, name="notifier", daemon=True).start()
        if until_idle:
            _wait([courier.caught_up for courier in notifier.couriers], _FIRST_TRY)
        yield
        if until_idle:
            notifier.look()
            for courier in notifier.couriers:
                courier.hurry()
            _wait([courier.finished for courier in notifier.couriers], _LAST_TRY)
    finally:
        notifier.close()


def _wait(events: Iterable[threading.Event], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for event in events:
        event.wait(max(deadline - time.monotonic(), 0))


class _Notifier:
    def __init__(self, board: Board, say: Callable[[str], None]) -> None:
        self._board, self._say = board, say
        self._settings = NotifySettings()
        self._notices: list[str] = []
        self._noted: list[str] = []
        self._seat = Lock(memory.folder(board.layout) / "lock")  # a second supervisor, soon refused, must send nothing
        self._lock, self._closed = threading.Lock(), threading.Event()
        self.couriers: list[Sender] = []
        board.listeners.append(self._hear)

    def keep_looking(self) -> None:
        while not self._closed.wait(_LOOK):
            self.look()

    def look(self) -> None:
        # Trouble with the settings or the disk is the supervisor's to tell.
        with self._lock, contextlib.suppress(MdfleetError, OSError):
            if self._closed.is_set():
                return
            settings = load_config(self._board.layout).settings.notify
            if settings != self._settings and self._take_seat():
                self._hire(settings)
            if self.couriers:
                noted = len(self._noted)
                if running := supervisor_status.read(self._board.layout):
                    self._notices = [*running.notices, *self._noted[:noted]]
                    del self._noted[:noted]

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            self._dismiss()
            self._seat.give_up()

    def _hear(self, event: Event) -> None:
        """A supervisor may pause and leave between two looks at its notices."""
        if self.couriers and (event.task, event.verb, event.by) == ("", "paused", SUPERVISOR):
            self._noted.append(f"Paused: {event.why}.")

    def _standing(self) -> Iterable[str]:
        return dict.fromkeys([*self._notices, *self._noted])

    def _take_seat(self) -> bool:
        self._seat.path.parent.mkdir(parents=True, exist_ok=True)
        return self._seat.intact or self._seat.take()

    def _hire(self, settings: NotifySettings) -> None:
        from mdfleet.notify import registry  # most queues have no channel, and need no HTTP client
        from mdfleet.notify.sender import Sender

        self._dismiss()
        self._settings = settings
        for name, opener in registry.openers(settings, self._say):
            try:
                self.couriers.append(Sender(self._board, opener(), settings.gather, self._standing, self._say))
            except MdfleetError as error:
                self._say(f"{name} is off: {error}")

    def _dismiss(self) -> None:
        for courier in self.couriers:
            courier.stop()
        self.couriers = []
