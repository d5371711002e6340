"""Choosing the next batch to check. There is no I/O here.

A check tells the most when it is as likely to pass as to fail, so a batch grows until it is. With no failures seen,
that is the whole line. Among suspects it is a bisection, and where most work fails it is one task at a time.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from mdfleet.landing.verdicts import Verdicts

# These two are chances that a batch passes.
_EVEN = 0.53  # It is a little over half, since a pass also lands the work.
_LIKELY = 0.7  # Work is stacked on a running batch, or on work that has passed, at these odds.
# A queue that has seen less work than this takes a sample before it checks a long line as one batch.
_SAMPLE = 3
_LONG_LINE = 16


@dataclass(frozen=True)
class Running:
    """A batch that is being checked."""

    works: Sequence[str]
    can_land: bool  # False once the target has moved away from under it


@dataclass(frozen=True)
class Plan:
    """A batch to check: `works` on top of `below`, which is being checked already."""

    works: Sequence[str]
    below: Sequence[str] = ()


class Planner:
    def __init__(
        self, line: Sequence[str], alone: Collection[str], running: Sequence[Running], verdicts: Verdicts
    ) -> None:
        """`line` is the work that may be checked, the oldest first. `alone` is the work that may share no batch."""
        self._line = line
        self._alone = alone
        self._running = running
        self._verdicts = verdicts
        self._busy = {work for batch in running for work in batch.works}
        self._chances = verdicts.chances([*line, *self._busy])
        self._group_of = {work: group for group in verdicts.suspect_groups() for work in group}
        self._unchecked = [work for work in line if work not in self._busy and work not in verdicts.passed]
        self._new = [work for work in self._unchecked if work not in self._group_of and work not in alone]

    def next(self, free_slots: int, is_losing_races: bool = False) -> Plan | None:
        """None if there is nothing to start."""
        plan = self._choose(free_slots, is_losing_races)
        if plan and self._verdicts.must_fail([*plan.below, *plan.works]):
            return Plan(plan.works)
        return plan

    def _choose(self, free_slots: int, is_losing_races: bool) -> Plan | None:
        landing = {work for batch in self._running if batch.can_land for work in batch.works}
        if any(work in self._alone and work in self._verdicts.passed for work in landing):
            # That work has passed before, but another batch landed first. A new batch could do so again, for ever.
            return None
        for work in self._unchecked:
            if self._is_sole_suspect(work) and not self._awaits_fellows(work):
                return Plan([work])

        plan = self._plan_unchecked(free_slots)
        passed = [work for work in self._verdicts.passed if work in self._line and work not in landing]
        if not passed:
            return plan
        if plan and is_losing_races:
            return plan  # Another try at landing may be in vain, and the other work can be judged meanwhile.
        if passed[0] in self._alone:
            return Plan(passed[:1])
        passed = [work for work in passed if work not in self._alone]
        # With several slots, work that has passed goes into the suspects' batches, and lands with the first to pass.
        if plan and self._running and plan.works[0] in self._group_of and plan.works[0] not in self._alone:
            return Plan([*passed, *plan.works], plan.below)
        return Plan([*passed, *self._take(self._new, _LIKELY)], self._safest_stack())

    def _plan_unchecked(self, free_slots: int) -> Plan | None:
        first = next((work for work in self._unchecked if not self._is_sole_suspect(work)), None)
        if first is None:
            return None
        if first in self._alone:
            return Plan([first])
        if first in self._group_of:
            return self._narrow(self._group_of[first], free_slots)
        return Plan(self._new_batch(), self._safest_stack())

    def _is_sole_suspect(self, work: str) -> bool:
        return self._group_of.get(work) == [work]

    def _awaits_fellows(self, work: str) -> bool:
        """Whether to put off a sole suspect's second run until the rest of an earlier failed batch has been checked.

        If the rest passes, that batch's failure counts as this work's second, which saves a check.
        """
        failures = self._verdicts.fellow_suspects(work)
        if self._running or len(failures) < 2 or not self._verdicts.is_steady:
            return False
        fellows = failures[1]  # The first is the failure that has no other suspect.
        return bool(fellows) and all(other in self._line and other not in self._group_of for other in fellows)

    def _new_batch(self) -> Sequence[str]:
        batch = self._take(self._new, _EVEN) or self._new[:1]
        tried = self._verdicts.seen + len(self._busy)
        if tried < _SAMPLE and len(self._new) > _LONG_LINE:
            return batch[: tried + 1]
        return batch

    def _narrow(self, group: Sequence[str], free_slots: int) -> Plan:
        """Check the first suspects of a group: those that are as likely to hold its first culprit as the rest are."""
        suspects = [work for work in self._unchecked if work in group and work not in self._alone]
        halfway = (1 + self._chance_to_pass(group)) / 2
        size = min(len(self._take(suspects, halfway)), len(group) - 1, math.ceil(len(suspects) / free_slots))
        part = suspects[: max(size, 1)]

        # With a slot for each suspect, each goes on top of the last. One round then lands all below the culprit.
        stacks = [batch.works for batch in self._running if self._can_carry(batch) and batch.works[-1] in group]
        below = max(stacks, key=len, default=())
        if below and len(suspects) <= free_slots + 1:
            return Plan(part, below)
        return Plan(part, self._safest_stack())

    def _take(self, works: Sequence[str], chance_to_pass: float) -> Sequence[str]:
        """The first of these works, as many as bring the chance that all pass nearest to the given one."""
        chance = 1.0
        for count, work in enumerate(works):
            with_it = chance * (1 - self._chances[work])
            if (chance + with_it) / 2 < chance_to_pass:
                return works[:count]
            chance = with_it
        return works

    def _safest_stack(self) -> Sequence[str]:
        """The longest running batch that will probably land. What is checked on top of it can land right after it."""
        stacks: list[Sequence[str]] = [()]
        for batch in self._running:
            is_in_doubt = any(work in self._group_of for work in batch.works)
            if self._can_carry(batch) and not is_in_doubt and self._chance_to_pass(batch.works) >= _LIKELY:
                stacks.append(batch.works)
        return max(stacks, key=len)

    def _can_carry(self, batch: Running) -> bool:
        return batch.can_land and not any(work in self._alone for work in batch.works)

    def _chance_to_pass(self, works: Sequence[str]) -> float:
        return math.prod(1 - self._chances.get(work, 0.0) for work in works)
