"""One channel's two threads: one sends what has not been sent, the other acts on replies.

They are daemons, and hold no lock while they wait for the service, so a dead one holds up nothing.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from threading import Event, Lock, Thread

from mdfleet.errors import MdfleetError
from mdfleet.notify import news, replies, wording
from mdfleet.notify.channel import Channel, Message, TwoWay
from mdfleet.notify.memory import Memory, MemoryFile, Told
from mdfleet.notify.news import News, NewsItem
from mdfleet.notify.pacing import TICK, Backoff, Burst
from mdfleet.store.board import Board, Stale

_PAUSE_OVER = 30  # seconds without its notice; a new supervisor takes a moment to find that it is still paused


class _Dismissed(Exception):
    """The courier was stopped while it waited for the service."""


class Sender:
    def __init__(
        self,
        board: Board,
        channel: Channel,
        gather: float,
        notices: Callable[[], Iterable[str]],
        say: Callable[[str], None],
    ) -> None:
        self._board, self._channel, self._notices, self._say = board, channel, notices, say
        self._file = MemoryFile(board.layout, channel.identity)
        self._memory = self._file.load()
        self._news = News(board, self._memory.since)
        self._burst = Burst(gather)
        self._backoffs = {recipient: Backoff() for recipient in channel.recipients}
        self._last_seen: dict[str, float] = {}
        self._troubles: dict[str, str] = {}
        self._lock, self._stopped, self._hurried = Lock(), Event(), Event()
        self.caught_up = Event()  # the replies that were waiting have been read, or cannot be
        self.finished = Event()  # the last try is over
        if not any(told.code for told in self._memory.told.values()):
            self.caught_up.set()
        Thread(target=self._keep_sending, name=f"to {channel.name}", daemon=True).start()
        if isinstance(channel, TwoWay):
            Thread(target=self._keep_listening, args=[channel], name=f"from {channel.name}", daemon=True).start()

    def hurry(self) -> None:
        """Make one last try at once."""
        self._hurried.set()

    def stop(self) -> None:
        """After this it changes neither the board nor its memory."""
        with self._lock:
            self._stopped.set()

    def _keep_sending(self) -> None:
        while not self._stopped.is_set() and not self.finished.is_set():
            last = self._hurried.is_set()
            with self._attempt("cannot read the board"):
                self._send_news(last)
            if last:
                self.finished.set()
            self._hurried.wait(TICK)

    def _send_news(self, last: bool) -> None:
        now = time.monotonic()
        items = self._news.read(self._notices())
        with self._remembering() as memory:
            self._forget_the_past(memory, items, now)
            for item in items:
                if item.key not in memory.told:
                    code = wording.new_code() if item.answerable and isinstance(self._channel, TwoWay) else None
                    memory.told[item.key] = Told(item.kind, item.task, code)
        if self._burst.is_over({item.key for item in items if not memory.told[item.key].recipients}, now) or last:
            for recipient, backoff in self._backoffs.items():
                unsent = [item for item in items if recipient not in memory.told[item.key].recipients]
                if unsent and (last or now >= backoff.until):
                    with self._attempt(f"cannot send to {recipient}" if recipient else "cannot send", backoff):
                        self._send(recipient, unsent)

    def _send(self, recipient: str, items: Sequence[NewsItem]) -> None:
        codes = {item.key: code for item in items if (code := self._memory.told[item.key].code)}
        for message, batch in wording.messages(items, codes):
            self._channel.send(recipient, message)
            with self._remembering() as memory:
                for item in batch:
                    memory.told[item.key].recipients.append(recipient)

    def _forget_the_past(self, memory: Memory, items: Sequence[NewsItem], now: float) -> None:
        standing = {item.key for item in items}
        self._last_seen = {key: now if key in standing else self._last_seen.get(key, now) for key in memory.told}
        for key, told in list(memory.told.items()):
            if key in standing or not self._board.layout.present:
                continue
            # The record decides, not the file, which vanishes for a moment while an editor saves it.
            closed = told.kind == news.BLOCKED and news.question_key(told.task, self._board.record(told.task)) != key
            if closed or (told.kind == news.PAUSE and now - self._last_seen[key] > _PAUSE_OVER):
                memory.forget(key)

    def _keep_listening(self, channel: TwoWay) -> None:
        backoff = Backoff()
        while not self._stopped.is_set():
            # After a failure the first call does not wait, so that the recovery is known at once.
            wait = self.caught_up.is_set() and not backoff.failing
            with self._attempt("cannot hear replies", backoff):
                self._listen(channel, wait)
            self.caught_up.set()
            self._stopped.wait(max(backoff.until - time.monotonic(), TICK))

    def _listen(self, channel: TwoWay, wait: bool) -> None:
        for position, reply in channel.receive(self._memory.position, wait):
            with self._remembering() as memory:
                response = replies.act(self._board, memory, reply) if reply else None
                memory.position = position
            if reply and response:
                with self._attempt("cannot confirm a reply"):
                    if isinstance(response, Message):
                        channel.send(reply.chat, response)
                    else:
                        channel.respond(reply, response)

    @contextlib.contextmanager
    def _remembering(self) -> Iterator[Memory]:
        with self._lock:
            if self._stopped.is_set():
                raise _Dismissed
            yield self._memory
            self._file.save(self._memory)

    @contextlib.contextmanager
    def _attempt(self, what: str, backoff: Backoff | None = None) -> Iterator[None]:
        """Whatever goes wrong is told once, and ends only this attempt."""
        try:
            yield
        except (_Dismissed, Stale):
            pass
        except Exception as error:
            if backoff:
                backoff.failed(time.monotonic())
            why = str(error) if isinstance(error, MdfleetError | OSError) else repr(error)
            if self._troubles.get(what) != why and not self._stopped.is_set():
                self._say(f"{self._channel.name} {what}, and will try again: {why}")
            self._troubles[what] = why
        else:
            if backoff:
                backoff.succeeded()
            self._troubles.pop(what, None)
