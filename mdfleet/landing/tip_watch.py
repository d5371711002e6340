"""Following the target's tip, and stopping the running checks that a move or a verdict has made useless."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mdfleet.git.target import Target
from mdfleet.landing.candidate import Candidate
from mdfleet.landing.races import Races
from mdfleet.landing.slots import Slots
from mdfleet.landing.verdicts import Verdicts


class TipWatch:
    def __init__(
        self, target: Target, slots: Slots, verdicts: Verdicts, races: Races, on_move: Callable[[], None]
    ) -> None:
        self._target = target
        self._slots = slots
        self._verdicts = verdicts
        self._races = races
        self._on_move = on_move
        self.tip = ""  # as last seen

    def look(self) -> None:
        """Notice a move that this merge queue has not made."""
        tip = self._target.tip()
        if tip != self.tip:
            for slot in self._slots.running:
                slot.is_overtaken |= slot.can_land
            self._move_to(tip)

    def landed(self, batch: Sequence[Candidate]) -> None:
        """The checks that were stacked on these commits go on for the work above them. Others of this work stop."""
        commits = {candidate.commit for candidate in batch}
        works = {candidate.work for candidate in batch}
        for slot in self._slots.running:
            rest = [candidate for candidate in slot.batch if candidate.commit not in commits]
            has_older_copy = any(candidate.work in works for candidate in rest)
            if has_older_copy or (slot.batch and not rest):
                slot.cancelled.set()
            slot.batch = rest
        self._move_to(batch[-1].commit)

    def review_slots(self) -> None:
        """Stop the checks that can neither land their work nor tell anything new."""
        for slot in self._slots.running:
            if not slot.batch:
                continue
            slot.can_land = slot.batch[0].can_land_on(self.tip) or self._races.may_land_over(slot.batch, self.tip)
            if len(slot.batch) > 1 and self._verdicts.must_fail(slot.works):
                slot.cancelled.set()
            elif not slot.can_land and all(work in self._verdicts.passed for work in slot.works):
                slot.cancelled.set()
                if slot.is_overtaken:
                    self._races.lost(slot.batch, self.tip)

    def _move_to(self, tip: str) -> None:
        self.tip = tip
        self._on_move()
        self.review_slots()
