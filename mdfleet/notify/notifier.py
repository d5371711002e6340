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
from mdfleet.notify import news
from mdfleet.notify.failures import FailureReporter
from mdfleet.notify.memory import memory_folder
from mdfleet.store.board import Board
from mdfleet.store.notices import Notices
from mdfleet.system.locks import Lock

if TYPE_CHECKING:
    from mdfleet.notify.sender import Sender

_REFRESH_SECONDS = 1.0
_REFRESH_SHARE = 0.05  # In a long queue, refreshing takes at most this share of a core.
_CATCH_UP_SECONDS = 1.0
_FLUSH_SECONDS = 3.0


@contextlib.contextmanager
def notifying(board: Board, say: Callable[[str], None], until_idle: bool) -> Iterator[None]:
    """Send news and act on replies while the block runs. `say` shows a line to the user.

    A supervisor that runs `until_idle` may exit at once. So it first waits briefly for the replies that are pending,
    and at its end it waits briefly for unsent news to go out. So does one that ends with an error.
    """
    notifier = _Notifier(board, say)
    try:
        notifier.start()
        if until_idle:
            notifier.wait_for_pending_replies()
        yield
        if until_idle:
            notifier.flush()
    except Exception:
        notifier.flush()
        raise
    finally:
        notifier.close()


class _Notifier:
    """Keeps the senders in step with the settings, and reads "Needs you" for them."""

    def __init__(self, board: Board, say: Callable[[str], None]) -> None:
        self._board = board
        self._say = say
        self._settings = NotifySettings()
        self._senders: list[Sender] = []
        self._news: list[news.NewsItem] = []
        self._reader = Board(board.layout)  # Reading the whole queue must not disturb the supervisor's caches.
        self._notices = Notices(say, board.layout, "notify")
        # A second supervisor is soon refused, and this file lock keeps it from sending anything meanwhile.
        self._instance_lock = Lock(memory_folder(board.layout) / "lock")
        self._lock = threading.Lock()
        self._closed = threading.Event()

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
        failures = FailureReporter("The notifier", self._say, self._notices)
        problem = "cannot read the settings and notices"
        interval = _REFRESH_SECONDS
        while not self._closed.wait(interval):
            cpu_before = time.thread_time()
            try:
                self._refresh()
            except Exception as error:
                failures.report(problem, error, needs_user=bool(self._senders))
            else:
                failures.clear(problem)
            interval = max(_REFRESH_SECONDS, (time.thread_time() - cpu_before) / _REFRESH_SHARE)

    def _refresh(self) -> None:
        # The supervisor itself reports trouble with the settings or the disk.
        with self._lock, contextlib.suppress(MdfleetError, OSError):
            if self._closed.is_set():
                return
            if not self._board.layout.present:  # Its settings have gone with it, so the senders stay as they are.
                self._news = [news.describe_vanished(self._board.layout)]
                return
            settings = load_config(self._board.layout).settings.notify
            if settings != NotifySettings():
                self._news = news.read_notices(self._reader)
            if settings != self._settings and self._acquire_instance_lock():
                self._restart_senders(settings)

    def _acquire_instance_lock(self) -> bool:
        self._instance_lock.path.parent.mkdir(parents=True, exist_ok=True)
        return self._instance_lock.intact or self._instance_lock.try_acquire()

    def _restart_senders(self, settings: NotifySettings) -> None:
        # These imports are late because most queues have no channel, and so need no HTTP client.
        from mdfleet.notify import registry
        from mdfleet.notify.sender import Sender

        self._stop_senders()
        self._settings = settings
        self._notices.load()
        self._notices.replace("notify", {})  # What still fails will fail again.
        for name, open_channel in registry.channel_openers(settings, self._say):
            try:
                channel = open_channel()
                failures = FailureReporter(channel.name, self._say, self._notices)
                sender = Sender(self._board, channel, settings.gather, lambda: self._news, failures)
            except MdfleetError as error:
                self._notices.set(("notify", name), f"{name} is off: {error}")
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
