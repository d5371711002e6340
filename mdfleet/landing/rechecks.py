"""Checking the result of a landing that `recheck = "overlap"` let through. Its tasks are done once that is known."""

from __future__ import annotations

from collections.abc import Sequence

from mdfleet import words
from mdfleet.checks.checker import Checker
from mdfleet.errors import MdfleetError
from mdfleet.landing import trouble
from mdfleet.landing.candidate import Candidate, checks_of
from mdfleet.landing.lander import Delivery, Lander
from mdfleet.landing.outcomes import Failed, Outcome, Passed
from mdfleet.landing.slots import Slot, Slots
from mdfleet.store.board import Board
from mdfleet.store.merge_progress import Place
from mdfleet.store.notices import Notices

# These are groups of notices. No later landing runs a task's own check, so only the user can end a notice of that.
_QUEUE_CHECK = "recheck"
_OWN_CHECK = "own recheck"


class Rechecks:
    def __init__(self, board: Board, lander: Lander, slots: Slots, notices: Notices) -> None:
        self._board = board
        self._lander = lander
        self._slots = slots
        self._notices = notices
        self._deliveries: dict[Slot, Delivery] = {}

    def __contains__(self, task_id: str) -> bool:
        return task_id in self.places()

    def places(self) -> dict[str, Place]:
        """The tasks that have landed, and wait for the check of the result."""
        places: dict[str, Place] = {}
        for slot, delivery in self._deliveries.items():
            place = Place(0, 0, slot.since, checked_with=len(delivery.works) - 1, has_landed=True)
            places |= {work.task_file.id: place for work in delivery.works}
        return places

    def start(self, landed: Sequence[Candidate], delivery: Delivery) -> None:
        def check(checker: Checker) -> Outcome:
            failure = checker.confirmed_failure(landed[-1].commit, checks_of(landed))
            return Failed(failure) if failure else Passed({})

        try:
            self._deliveries[self._slots.start((), check)] = delivery
        except MdfleetError as error:
            self._warn(delivery, f"the result was not checked: {error}")

    def end(self, slot: Slot) -> None:
        delivery = self._deliveries.pop(slot)
        try:
            outcome = slot.outcome.result()
        except Exception as error:
            cause = trouble.explain(error) if trouble.is_one_tasks(error) else str(error)
            self._warn(delivery, f"the result was not checked: {words.one_line(cause, 300) or 'mdfleet was stopped'}")
            return
        if isinstance(outcome, Failed) and outcome.failure:
            failure = outcome.failure
            output = words.one_line(words.tail(failure.ended.tail, 300), 300) or "it printed nothing"
            group = _OWN_CHECK if failure.check.scope and not failure.in_setup else _QUEUE_CHECK
            self._warn(delivery, f"the result fails. {failure.subject} {failure.ended}: {output}", group)
        else:
            self._lander.finish(delivery, ["- Recheck: the result passed right after it landed"])

    def abandon(self) -> None:
        """Finish the tasks whose check was cut short. The slots have ended."""
        for slot in list(self._deliveries):
            self.end(slot)

    def clear_warnings(self, landed: Sequence[Candidate]) -> None:
        """This batch has passed on top of all earlier landings, so the warnings about their results are over."""
        if not any(candidate.queue_checks for candidate in landed):
            return
        ours = landed[0].task_file.record.claim
        for notice in self._notices.all():
            if notice.group != _QUEUE_CHECK:
                continue
            theirs = self._board.record(notice.name).claim
            if (theirs.repo, theirs.target) == (ours.repo, ours.target):
                self._notices.clear((notice.group, notice.name))

    def _warn(self, delivery: Delivery, what: str, group: str = _QUEUE_CHECK) -> None:
        ids = [work.task_file.id for work in delivery.works]
        commit = delivery.works[-1].commit or ""
        text = f"{words.listing(ids)} landed over other commits as {commit[:10]}, and {what}"
        self._notices.set((group, ids[-1]), text)
        self._lander.finish(delivery, [f"- Warning: {what}"])
