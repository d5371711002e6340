"""The two threads of one channel: one sends the news that has not been sent, and the other acts on replies.

Both are daemon threads and hold no lock while they wait for the service, so a dead service holds nothing up.
"""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

from mdfleet.notify import messages, news, replies
from mdfleet.notify.channel import Channel, Message, Reply, TwoWayChannel
from mdfleet.notify.failures import FailureReporter
from mdfleet.notify.memory import ChannelMemory, Delivery, MemoryFile
from mdfleet.notify.news import NewsItem, NewsReader
from mdfleet.notify.pacing import Backoff, Burst
from mdfleet.notify.request import SlowDown
from mdfleet.store.board import Board, Stale

_POLL_SECONDS = 0.25
# A need is over once it has been gone this long. A new supervisor takes a moment to find it again.
_PAUSE_OVER_SECONDS = 30
_LONG_SLOWDOWN_SECONDS = 900


class _SenderStopped(Exception):
    """The sender was stopped while one of its threads waited for the service."""


class Sender:
    """Serves one channel. News that comes within `gather` seconds of other news goes out in the same message."""

    def __init__(
        self,
        board: Board,
        channel: Channel,
        gather: float,
        read_notices: Callable[[], Iterable[NewsItem]],
        failures: FailureReporter,
    ) -> None:
        self._board = board
        self._channel = channel
        self._read_notices = read_notices
        self._memory_file = MemoryFile(board.layout, channel.identity)
        self._memory = self._memory_file.load()
        self._news = NewsReader(board, self._memory.since)
        self._burst = Burst(gather)
        self._backoffs = {recipient: Backoff() for recipient in channel.recipients}
        self._last_seen: dict[str, float] = {}
        self._failures = failures
        self._quiet_until = 0.0  # The service has asked for no request before this time, on the monotonic clock.

        self._lock = threading.Lock()  # This lock guards the memory, and is taken before the board's lock.
        self._stopped = threading.Event()
        self._flush_requested = threading.Event()
        self.flushed = threading.Event()  # The last try at sending is over.
        self.caught_up = threading.Event()  # The pending replies have been read, or cannot be read.

    def start(self) -> None:
        channel = self._channel
        has_open_questions = any(delivery.code for delivery in self._memory.deliveries.values())
        if not has_open_questions:
            self.caught_up.set()
        threading.Thread(target=self._send_loop, name=f"to {channel.name}", daemon=True).start()
        if isinstance(channel, TwoWayChannel):
            name = f"from {channel.name}"
            threading.Thread(target=self._receive_loop, args=[channel], name=name, daemon=True).start()

    def request_flush(self) -> None:
        """Ask the sending thread to send all unsent news at once, and then end."""
        self._flush_requested.set()

    def stop(self) -> None:
        """Once this returns, the sender changes neither the board nor its memory."""
        with self._lock:
            self._stopped.set()

    # Sending.

    def _send_loop(self) -> None:
        while not self._stopped.is_set():
            flushing = self._flush_requested.is_set()
            with self._reporting_failure("cannot read the board"):
                self._send_news(flushing)
            if flushing:
                self.flushed.set()
                return
            self._flush_requested.wait(_POLL_SECONDS)

    def _send_news(self, flushing: bool) -> None:
        now = time.monotonic()
        items = self._news.read(item for item in self._read_notices() if not self._is_about_this_channel(item))
        with self._updating_memory() as memory:
            self._forget_old_news(memory, items, now)
            for item in items:
                if item.key not in memory.deliveries:
                    memory.deliveries[item.key] = self._new_delivery(item)

        never_sent = {item.key for item in items if not memory.deliveries[item.key].recipients}
        if not self._burst.is_over(never_sent, now) and not flushing:
            return
        for recipient, backoff in self._backoffs.items():
            unsent = [item for item in items if recipient not in memory.deliveries[item.key].recipients]
            may_send = time.monotonic() >= self._quiet_until and (flushing or now >= backoff.retry_at)
            if unsent and may_send:
                problem = f"cannot send to {recipient}" if recipient else "cannot send"
                with self._reporting_failure(problem, backoff):
                    self._send_to(recipient, unsent)

    def _is_about_this_channel(self, item: NewsItem) -> bool:
        """Such news could be sent only once it is over."""
        return item.is_about_a_channel and item.text.startswith(self._channel.name)

    def _new_delivery(self, item: NewsItem) -> Delivery:
        code = None
        if item.answerable and isinstance(self._channel, TwoWayChannel):
            code = messages.new_code()
        return Delivery(item.kind, item.task, code)

    def _send_to(self, recipient: str, items: Sequence[NewsItem]) -> None:
        codes = {key: delivery.code for key, delivery in self._memory.deliveries.items() if delivery.code}
        for batch in messages.split_into_batches(items, codes):
            self._channel.send(recipient, messages.format_batch(batch, codes))
            with self._updating_memory() as memory:
                for item in batch:
                    memory.deliveries[item.key].recipients.append(recipient)

    def _forget_old_news(self, memory: ChannelMemory, items: Sequence[NewsItem], now: float) -> None:
        current = {item.key for item in items}
        self._last_seen = {key: self._last_seen.get(key, now) for key in memory.deliveries}
        for key, delivery in list(memory.deliveries.items()):
            if key in current:
                self._last_seen[key] = now
            elif self._board.layout.present and self._is_over(key, delivery, now):
                memory.forget(key)

    def _is_over(self, key: str, delivery: Delivery, now: float) -> bool:
        if delivery.kind == news.BLOCKED:
            # The task's record decides, because its file vanishes for a moment while an editor saves it.
            return news.question_key(delivery.task, self._board.record(delivery.task)) != key
        return delivery.kind == news.PAUSE and now - self._last_seen[key] > _PAUSE_OVER_SECONDS

    # Receiving.

    def _receive_loop(self, channel: TwoWayChannel) -> None:
        backoff = Backoff()
        while not self._stopped.is_set():
            # After a failure the next request does not wait for replies, so that a recovery is noticed at once.
            wait = self.caught_up.is_set() and not backoff.is_failing
            # A long-lived connection drops now and then, which is not worth the user's attention.
            with self._reporting_failure("cannot hear replies", backoff, needs_user=backoff.keeps_failing):
                self._receive(channel, wait)
            self.caught_up.set()
            next_try = max(backoff.retry_at, self._quiet_until)
            self._stopped.wait(max(next_try - time.monotonic(), _POLL_SECONDS))

    def _receive(self, channel: TwoWayChannel, wait: bool) -> None:
        for position, reply in channel.receive(self._memory.position, wait):
            response = None
            with self._updating_memory() as memory:
                if reply:
                    response = replies.handle_reply(self._board, memory, reply)
                memory.position = position
            if reply and response:
                self._respond(channel, reply, response)

    def _respond(self, channel: TwoWayChannel, reply: Reply, response: Message | str) -> None:
        self._stopped.wait(max(self._quiet_until - time.monotonic(), 0))
        with self._reporting_failure("cannot confirm a reply", needs_user=False, is_retried=False):
            if isinstance(response, Message):
                channel.send(reply.chat, response)
            else:
                channel.respond(reply, response)

    # Used by both threads.

    @contextlib.contextmanager
    def _updating_memory(self) -> Iterator[ChannelMemory]:
        with self._lock:
            if self._stopped.is_set():
                raise _SenderStopped
            yield self._memory
            self._memory_file.save(self._memory)

    @contextlib.contextmanager
    def _reporting_failure(
        self, problem: str, backoff: Backoff | None = None, needs_user: bool = True, is_retried: bool = True
    ) -> Iterator[None]:
        """Report any error in the block and swallow it, so that the thread lives to try again."""
        try:
            yield
        except (_SenderStopped, Stale):
            pass
        except Exception as error:
            if backoff:
                backoff.record_failure(time.monotonic())
            if isinstance(error, SlowDown):
                self._quiet_until = time.monotonic() + error.seconds
                needs_user = error.seconds > _LONG_SLOWDOWN_SECONDS
            if not self._stopped.is_set():
                self._failures.report(problem, error, needs_user, is_retried)
        else:
            if backoff:
                backoff.reset()
            self._failures.clear(problem)
