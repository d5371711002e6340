"""The checks that a merge queue has running: up to `max_checks`, each in a thread and a worktree of its own."""

from __future__ import annotations

import itertools
import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from mdfleet.checks.checker import Checker
from mdfleet.errors import Unavailable
from mdfleet.landing.candidate import Candidate
from mdfleet.landing.outcomes import Outcome

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class Slot:
    """One batch that is being checked."""

    number: int
    batch: Sequence[Candidate]  # The lower commits drop out of it as they land.
    since: float = field(default_factory=time.time)
    can_land: bool = True
    is_overtaken: bool = False  # Somebody else has moved the target since it began.
    cancelled: threading.Event = field(default_factory=threading.Event)
    outcome: Future[Outcome] = field(default_factory=Future)

    @property
    def works(self) -> list[str]:
        return [candidate.work for candidate in self.batch]


class Slots:
    def __init__(self, checker: Checker, should_stop: Callable[[], bool], on_end: Callable[[], None]) -> None:
        self._checker = checker
        self._should_stop = should_stop
        self._on_end = on_end
        self._taken: list[Slot] = []

    def __bool__(self) -> bool:
        return bool(self._taken)

    @property
    def running(self) -> list[Slot]:
        """A cancelled check keeps its slot until its processes have ended, but is not listed here."""
        return [slot for slot in self._taken if not slot.cancelled.is_set()]

    def free(self, seeks_culprit: bool) -> int:
        return self._checker.room_beside(len(self._taken), seeks_culprit)

    def idle_checker(self) -> Checker:
        """A checker in the worktree that the next check will use, for what has to run before that."""
        return self._checker.beside(self._free_number(), self._should_stop)

    def start(self, batch: Sequence[Candidate], check: Callable[[Checker], Outcome]) -> Slot:
        slot = Slot(self._free_number(), batch)
        logger.debug("checking a batch of %s", [candidate.task_file.id for candidate in batch])
        checker = self._checker.beside(slot.number, lambda: slot.cancelled.is_set() or self._should_stop())
        name = f"check {slot.number}"
        try:
            threading.Thread(target=self._run, args=(slot, check, checker), name=name, daemon=True).start()
        except RuntimeError as error:
            raise Unavailable("the machine can start no more threads") from error
        self._taken.append(slot)
        return slot

    def take_ended(self) -> Slot | None:
        """Free the slot of a check that has ended, and return it. Those of cancelled checks are only freed."""
        for slot in [slot for slot in self._taken if slot.outcome.done()]:
            self._taken.remove(slot)
            if not slot.cancelled.is_set():
                return slot
        return None

    def cancel_all(self) -> None:
        for slot in self._taken:
            slot.cancelled.set()
        while self._taken:
            self._taken.pop().outcome.exception()

    def _free_number(self) -> int:
        taken = {slot.number for slot in self._taken}
        return next(number for number in itertools.count() if number not in taken)

    def _run(self, slot: Slot, check: Callable[[Checker], Outcome], checker: Checker) -> None:
        try:
            slot.outcome.set_result(check(checker))
        except BaseException as error:
            slot.outcome.set_exception(error)
        self._on_end()
