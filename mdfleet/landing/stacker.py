"""Making the batches of one merge queue, and remembering which work may not share one."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from mdfleet.checks.checker import Checker
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.git.target import Target
from mdfleet.landing.batch import Batch, CommitCache
from mdfleet.landing.candidate import Candidate, work_of
from mdfleet.landing.conflict_turns import ConflictTurns
from mdfleet.landing.examiner import Examiner
from mdfleet.landing.gates.hooks import HookGate
from mdfleet.landing.gates.registry import gates_for_batch
from mdfleet.landing.strategies.registry import strategy_for
from mdfleet.model.ownership import PathLock
from mdfleet.store.board import Board
from mdfleet.store.task_file import TaskFile


class Stacker:
    def __init__(self, board: Board, target: Target, checker: Checker, hooks: HookGate) -> None:
        self._board = board
        self._target = target
        self._hooks = hooks
        self._examiner = Examiner(checker, target.repo)
        self._commits: CommitCache = {}
        # The same work is looked at, and put on the same commit, for one batch after another.
        self._apply = lru_cache(1024)(target.repo.apply)
        self._paths_of = lru_cache(1024)(self._changed_paths)
        self._alone: set[str] = set()  # by work
        self._apart_for_now: set[str] = set()  # likewise, until the target moves
        # Work that does not fit on a running batch waits for that batch's top work, and is then tried on the target.
        self.waits_behind: dict[str, str] = {}
        self.turns = ConflictTurns(board)
        self.largest = math.inf  # This is lowered after an edit or an error, so that one task cannot spoil every batch.

    def new_batch(self, tip: str, checker: Checker) -> Batch:
        """`checker` runs the hooks."""
        self._hooks.start_batch(checker)
        gates = gates_for_batch(self._target, self._hooks)
        return Batch(self._board, self._target, tip, gates, self.turns, self._commits, self._apply)

    def restack(self, candidates: Sequence[Candidate], tip: str, checker: Checker) -> list[Candidate]:
        """The same work on another tip. The list is empty unless each commit changes the same files as before."""
        batch = self.new_batch(tip, checker)
        for candidate in candidates:
            added = batch.add(candidate.task_file, candidate.resolved)
            if added is None or added.paths != candidate.paths:
                return []
        return batch.candidates

    def must_go_alone(self, task_file: TaskFile, resolved: ResolvedSettings) -> bool:
        work = work_of(task_file)
        if work in self._alone or work in self._apart_for_now or work in self.waits_behind:
            return True
        if self._examiner.must_go_alone(task_file, resolved):
            return True
        record = task_file.record
        paths = self._paths_of(record.work.commit)
        return not paths or not strategy_for(record, resolved, paths).moves_target

    def keep_alone(self, candidates: Iterable[Candidate]) -> None:
        self._alone.update(candidate.work for candidate in candidates)

    def keep_apart_for_now(self, candidates: Iterable[Candidate]) -> None:
        self._apart_for_now.update(candidate.work for candidate in candidates)

    def target_has_moved(self) -> None:
        self._apart_for_now.clear()
        self._examiner.forget()

    def shrink_below(self, batch: Sequence[object]) -> None:
        self.largest = max(len(batch) // 2, 1)

    def grow_after(self, batch: Sequence[object]) -> None:
        if len(batch) >= self.largest:
            self.largest *= 2
        else:
            self.largest = math.inf

    def keep_only(self, works: Collection[str], holders: Sequence[PathLock], tip: str) -> None:
        """A commit on the tip is kept in any case, since its work may come back from a review."""
        self.turns.keep_only(holders)
        self._alone.intersection_update(works)
        self.waits_behind = {work: below for work, below in self.waits_behind.items() if work in works}
        self._commits = {key: commit for key, commit in self._commits.items() if key.work in works or key.parent == tip}

    def commits(self) -> set[str]:
        return set(self._commits.values())

    def forget_commits(self) -> None:
        self._commits.clear()
        self._apply.cache_clear()
        self._examiner.forget()

    def _changed_paths(self, work_commit: str) -> list[str]:
        return [change.path for change in self._target.repo.changes(f"{work_commit}^", work_commit)]
