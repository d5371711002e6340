"""Races with whoever else moves the target: telling the user of those that are lost, and `recheck = "overlap"`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from mdfleet.errors import MdfleetError
from mdfleet.git.repository import CLAIM_TRAILER
from mdfleet.git.target import Target
from mdfleet.landing.candidate import Candidate, checks_of
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.verbs import Verb
from mdfleet.store.board import Board
from mdfleet.store.notices import Notices

_TOLD_AFTER = 2
_FIXES = {
    "always": 'Commit less often for a while, or set `recheck = "overlap"` to land over commits to other files.',
    "overlap": "The new commits touch the same files, or come from another fleet. Pause those for one check.",
}


class Races:
    def __init__(self, board: Board, target: Target, notices: Notices) -> None:
        self._board = board
        self._target = target
        self._notices = notices
        self._notice_key = ("races", (str(target.repo.root), target.branch))
        self._lost_to: set[str] = set()  # the tips that have come first since work last landed
        self._losers: set[str] = set()  # the ids of the tasks
        self._touched = lru_cache(64)(self._files_touched_by_people)

    @property
    def keep_being_lost(self) -> bool:
        return len(self._lost_to) >= _TOLD_AFTER

    def lost(self, batch: Sequence[Candidate], tip: str) -> None:
        self._lost_to.add(tip)
        self._losers.update(candidate.task_file.id for candidate in batch)
        if not self.keep_being_lost:
            return
        cause = f"{self._target.branch} keeps moving while work is checked"
        fix = _FIXES[batch[0].resolved.settings.recheck]
        if self._notices.set(self._notice_key, f"{cause}, so it is checked again and again. {fix}"):
            self._board.note("", Verb.HELD, SUPERVISOR, cause)

    def are_over(self) -> None:
        self._lost_to.clear()
        self._losers.clear()
        self._notices.clear(self._notice_key)

    def holds(self) -> dict[str, str]:
        """Why each task that keeps losing has not landed."""
        if not self.keep_being_lost:
            return {}
        return dict.fromkeys(self._losers, f"{self._target.branch} keeps moving during its check")

    def may_land_over(self, batch: Sequence[Candidate], tip: str) -> bool:
        """Whether `recheck` lets a batch land although the target has moved on to `tip`."""
        return self.overlapping(batch, tip) == []

    def overlapping(self, batch: Sequence[Candidate], tip: str) -> list[Candidate] | None:
        """The work whose files the new commits touch. None if any new commit calls for a new check."""
        if batch[0].resolved.settings.recheck != "overlap" or not checks_of(batch):
            return None
        try:
            touched = self._touched(batch[0].parent, tip)
        except MdfleetError:  # For example, the target was rewritten and its old commits were pruned.
            return None
        if touched is None:
            return None
        return [candidate for candidate in batch if not touched.isdisjoint(candidate.paths)]

    def _files_touched_by_people(self, base: str, tip: str) -> set[str] | None:
        """None if the target was rewritten, or if any of the commits is a task's."""
        repo = self._target.repo
        if not repo.is_ancestor(base, tip) or repo.trailers(f"{base}..{tip}", CLAIM_TRAILER):
            return None
        return {change.path for change in repo.changes(base, tip)}
