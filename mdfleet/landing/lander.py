"""Handing work that has passed its checks to its strategy, and finishing its tasks."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from mdfleet import words
from mdfleet.git import pruned
from mdfleet.git.target import Target
from mdfleet.landing import approval
from mdfleet.landing.candidate import Candidate
from mdfleet.landing.finish import LandedWork, finish_tasks
from mdfleet.landing.results import Results
from mdfleet.landing.strategies.registry import strategy_for
from mdfleet.landing.waiting import WaitingLine
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.record import TestFindings
from mdfleet.model.transition import Transition
from mdfleet.store import actions, landing_marks
from mdfleet.store.board import Board, Stale
from mdfleet.store.notices import Notices


class NotLanded(Enum):
    TARGET_MOVED = auto()
    MUST_GO_APART = auto()  # Some of the batch turns out to need a strategy that takes one commit at a time.
    SENT_ELSEWHERE = auto()


@dataclass(frozen=True)
class Delivery:
    """Work that has landed. Its tasks keep their landing marks until `Lander.finish`."""

    works: Sequence[LandedWork]
    has_moved_target: bool


class Lander:
    def __init__(self, board: Board, target: Target, line: WaitingLine, results: Results, notices: Notices) -> None:
        self._board = board
        self._target = target
        self._line = line
        self._results = results
        self._notices = notices

    def land(self, batch: Sequence[Candidate], checked: str) -> Delivery | NotLanded:
        """`checked` is the commit that has passed: the top of the batch, unless `recheck` lets it be an earlier one.

        The batch comes from `with_evidence`.
        Raises Stale if a task has changed, and TargetBusy if the user is in the way.
        """
        if not batch[0].paths:
            self._mark(batch)
            results = self._results.lines(batch[0], checked)
            return Delivery([LandedWork(batch[0].task_file, None, [], results)], has_moved_target=False)

        pruned.secure(self._target.repo, batch[0].parent, batch[-1].commit)
        with contextlib.ExitStack() as unless_landed:
            unless_landed.callback(self._unmark, [candidate.task_file.id for candidate in batch])
            self._mark(batch)
            self._line.verified -= {candidate.task_file.record.work.commit for candidate in batch}
            outcome = self._run_strategy(batch, checked)
            if isinstance(outcome, Delivery):
                unless_landed.pop_all()
            return outcome

    def finish(self, delivery: Delivery, remarks: Sequence[str] = ()) -> None:
        try:
            finish_tasks(self._board, [replace(work, results=[*work.results, *remarks]) for work in delivery.works])
        finally:
            self._unmark([work.task_file.id for work in delivery.works])

    def with_evidence(
        self, batch: Sequence[Candidate], checked: str, findings: Sequence[TestFindings]
    ) -> Sequence[Candidate]:
        """Save what the checks found in the tasks' records, so that a crash after the landing cannot lose it."""
        if not batch[0].paths:
            return batch
        other_commit = checked if checked != batch[-1].commit else None
        return [self._save_evidence(each, tests, other_commit) for each, tests in zip(batch, findings, strict=True)]

    def _save_evidence(self, candidate: Candidate, tests: TestFindings, checked: str | None) -> Candidate:
        task_file = candidate.task_file
        record = approval.with_findings(task_file.record, candidate.resolved, tests)
        record = replace(record, landing=replace(record.landing, checked=checked))
        if record == task_file.record:
            return candidate
        with self._board.locked():
            self._require_unchanged([candidate])
            self._board.save_record(task_file.id, record)
        return replace(candidate, task_file=replace(task_file, record=record))

    def _run_strategy(self, batch: Sequence[Candidate], checked: str) -> Delivery | NotLanded:
        # A hook or a rename on the target may have brought a commit under `hold` since its batch was formed.
        strategies = [strategy_for(each.task_file.record, each.resolved, each.paths) for each in batch]
        if len(batch) > 1 and not all(strategy.moves_target for strategy in strategies):
            return NotLanded.MUST_GO_APART
        top, strategy = batch[-1], strategies[-1]
        outcome = strategy.land(self._target, batch, self._results.lines(top, checked))
        if outcome is None:
            return NotLanded.TARGET_MOVED
        if isinstance(outcome, Transition):
            actions.apply(self._board, top.task_file, outcome, SUPERVISOR)
            return NotLanded.SENT_ELSEWHERE

        remarks = []
        if outcome.warning:
            self._notices.warn(outcome.warning)
            remarks.append(f"- Warning: {words.one_line(outcome.warning, 600)}")
        if strategy.moves_target:
            for warning in self._results.warnings(top):
                self._notices.warn(warning)
        works = []
        for each in batch:
            results = self._results.lines(each, checked) + remarks
            commit = outcome.commit or each.commit
            works.append(LandedWork(each.task_file, commit, each.paths, results, outcome.branch))
        return Delivery(works, strategy.moves_target)

    def _mark(self, batch: Sequence[Candidate]) -> None:
        """This is the last moment at which a change to a task keeps its work from landing."""
        with self._board.locked():
            self._require_unchanged(batch)
            for candidate in batch:
                landing_marks.add(self._board.layout, candidate.task_file)

    def _unmark(self, task_ids: Sequence[str]) -> None:
        for task_id in task_ids:
            landing_marks.remove(self._board.layout, task_id)

    def _require_unchanged(self, batch: Sequence[Candidate]) -> None:
        changed = self._line.first_changed(batch)
        if changed:
            raise Stale(changed)
