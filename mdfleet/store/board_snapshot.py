"""The board at one moment: every unfinished task in scheduling order, and what each waits for."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, lru_cache

from mdfleet import words
from mdfleet.config.loader import load_config
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.config.settings import real_path
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.git.pools import pool_of
from mdfleet.model import graph, schedule, values
from mdfleet.model.lookalikes import Lookalike, Wish
from mdfleet.model.ownership import PathLock
from mdfleet.model.record import LONGEST_BACKOFF, Record
from mdfleet.model.schedule import Schedule, Wait
from mdfleet.model.states import Phase, State
from mdfleet.store import red_target
from mdfleet.store.board import Board
from mdfleet.store.reader import Scan, TaskFile
from mdfleet.system import files


def reservations(board: Board) -> list[PathLock]:
    """The paths promised to waiting tasks, as the supervisor last saw them."""
    return list((files.read_as(board.layout.cache / "reserved.json", dict[str, PathLock]) or {}).values())


def save_reservations(board: Board, reserved: list[PathLock]) -> None:
    if reserved != reservations(board):
        data = {held.task: vars(held) | {"files": sorted(held.files)} for held in reserved}
        files.write_cache(board.layout.cache / "reserved.json", data)


def dependencies(scan: Scan) -> tuple[dict[str, int], dict[str, list[str]]]:
    """How many tasks wait on each, and the cycles."""
    edges = [(task_id, tuple(stub.needs)) for task_id, stub in scan.unread.items() if stub.needs]
    edges += [(e.id, needs) for e in scan.entries.values() if (needs := e.needs)]
    return _analysed(frozenset(edges))


@lru_cache(maxsize=1)
def _analysed(edges: frozenset[tuple[str, tuple[str, ...]]]) -> tuple[dict[str, int], dict[str, list[str]]]:
    return graph.counts_and_cycles(dict(edges))


class BoardSnapshot:
    """Of the tasks that `scan` has read, which by default is all. An `earlier` one spares work on what is unchanged."""

    def __init__(
        self, board: Board, now: float | None = None, scan: Scan | None = None, earlier: BoardSnapshot | None = None
    ) -> None:
        self.board = board
        self.now = time.time() if now is None else now
        self.config = load_config(board.layout)
        self.scan = scan or board.scan()
        self.resolved: dict[str, ResolvedSettings] = {}
        self.problems: dict[str, BadInput] = {}
        self.waits: dict[str, Wait] = {}
        self._tips: dict[tuple[str, str], str | None] = {}
        self._real_path = cache(real_path)

        entries = [task_file for task_file in self.scan.entries.values() if not task_file.empty]
        dependents, cycles = dependencies(self.scan)
        self.order = sorted(entries, key=lambda e: (e.task.priority, -dependents.get(e.id, 0), e.filed, e.id))
        for task_file in self.order:
            try:
                known = earlier and task_file.id not in cycles and self._still_true(earlier, task_file)
                self.resolved[task_file.id] = known or self._resolved(task_file, cycles.get(task_file.id))
            except BadInput as problem:
                self.problems[task_file.id] = problem
            if _idle(task_file) and (wait := self._wait(task_file)):
                self.waits[task_file.id] = wait

    def line_up(self, start: Callable[[str], bool] | None = None) -> Schedule:
        """Settle who gets which paths, among the tasks that wait for nothing else. See `schedule.line_up`."""
        since = {reserved.task: reserved.since for reserved in reservations(self.board)}
        needs = [self._need(e, since.get(e.id, 0.0)) for e in self.order if _idle(e) and e.id not in self.waits]
        line = schedule.assign_paths(needs, self.board.holders(), self.now, start)
        self.waits |= line.waits
        return line

    def unclear_keys(self, task_file: TaskFile) -> list[Lookalike]:
        """The keys, such as `draft: true`, that a person must be asked about before the task starts."""
        if not task_file.task.lookalikes or task_file.record.claim.ref or task_file.id not in self.resolved:
            return []
        undecided = [key for key in task_file.task.lookalikes if str(key) not in task_file.record.approvals.overruled]
        return [key for key in undecided if not self._is_honoured(task_file, key)]

    def _is_honoured(self, task_file: TaskFile, key: Lookalike) -> bool:
        resolved = self.resolved[task_file.id]
        if key.wish is Wish.ORDER:
            return bool(key.tasks) and all(self._unmet(need) != "no such task" for need in key.tasks)
        if key.wish is Wish.REVIEW:
            return resolved.land != "merge"
        if key.wish is Wish.BRANCH:
            return key.value == resolved.target
        if key.wish is Wish.LATER:
            with contextlib.suppress(BadInput):
                return values.moment(key.value, task_file.filed) <= self.now
        return False

    def _need(self, task_file: TaskFile, since: float) -> PathLock:
        resolved, record = self.resolved[task_file.id], task_file.record
        if record.step:
            return PathLock(task_file.id, resolved.repo or "")
        # Between runs a task keeps its place, unless its ownership has been edited.
        phase = record.phase if task_file.state is State.DOING and record.claim.owns == resolved.owns else None
        taken = frozenset(() if resolved.owns else (*record.claim.taken, *record.claim.wanted))
        return PathLock(task_file.id, resolved.repo or "", resolved.owns, taken, phase, since)

    def _still_true(self, earlier: BoardSnapshot, task_file: TaskFile) -> ResolvedSettings | None:
        old, resolved, repo = (
            earlier.scan.entries.get(task_file.id),
            earlier.resolved.get(task_file.id),
            task_file.task.repo,
        )
        if not (resolved and old and old.task is task_file.task and old.record is task_file.record):
            return None
        relinked = repo and self._real_path(repo, self.config.project or "") != resolved.repo
        return resolved if earlier.config is self.config and not relinked else None

    def _resolved(self, task_file: TaskFile, cycle: list[str] | None) -> ResolvedSettings:
        if task_file.error:
            raise task_file.error
        if cycle:
            route = " → ".join(cycle if len(cycle) < 12 else [*cycle[:10], "…", cycle[-1]])
            problem = BadInput(f"a dependency cycle: {route}", "Take one of them out of depends_on.")
            raise problem.at(task_file.task.lines.get("depends_on"))
        resolved = self.config.resolve(task_file.as_run)
        if resolved.repo is None and self.board.layout.central:
            raise BadInput("the task names no repository", "Add `repo: ~/path/to/it` to its frontmatter.")
        return replace(resolved, budget=None) if task_file.record.step else resolved  # its lead's covers it

    def _wait(self, task_file: TaskFile) -> Wait | None:
        record = task_file.record
        if problem := self.problems.get(task_file.id):
            return Wait(str(problem))
        if task_file.writing:
            return Wait("its file is still being written")
        if record.state is State.DONE and task_file.digest != record.digest:
            return Wait("it has the name of a finished task")
        if record.step and self.board.record(record.step.parent).phase is not Phase.WORKFLOW:
            return Wait(f"it works for {record.step.parent}, which is not under way")
        if unclear := self.unclear_keys(task_file):
            return Wait(f"held by {words.listing(f'`{key}`' for key in unclear)}")
        unmet = {need: why for need in task_file.task.depends_on if (why := self._unmet(need))}
        unmet |= {need: why for need in task_file.follows if (why := self._unmet(need)) not in (None, "no such task")}
        # A task filed from a run is not waited for once it has been cancelled or undone.
        unmet |= {
            need: why
            for need in record.relations.awaits
            if (why := self._unmet(need)) not in (None, "no such task", "undone")
        }
        if unmet:
            return Wait(f"needs {words.listing(f'{need} ({why})' for need, why in unmet.items())}", tuple(unmet))
        if task_file.task.not_before and (due := values.moment(task_file.task.not_before, task_file.filed)) > self.now:
            return Wait(f"not before {words.moment(due)}", until=due)
        if self.now < record.attempts.retry_at <= self.now + LONGEST_BACKOFF:  # any later, and the clock was set back
            return Wait(f"tries again at {words.moment(record.attempts.retry_at)}", until=record.attempts.retry_at)
        red = self._red.get(record.work.commit) if record.landing.ready else None
        if red and red.stands(self._tip(record), self.resolved[task_file.id].settings, self.now):
            return Wait(red.why, until=red.until)
        return None

    @cached_property
    def _red(self) -> dict[str, red_target.Red]:
        return red_target.read(self.board.layout)

    def _tip(self, record: Record) -> str | None:

        place = record.claim.repo, record.claim.target
        if place not in self._tips:
            try:
                self._tips[place] = pool_of(self.board.layout, record.claim.repo).repo.tip(record.claim.target)
            except MdfleetError:
                self._tips[place] = None
        return self._tips[place]

    def _unmet(self, need: str) -> str | None:
        if task_file := self.scan.entries.get(need):
            return task_file.state
        if need in self.scan.unread:
            return State.TODO
        record = self.board.record(need)
        if record.state is not State.DONE and need not in self.scan.done:
            return "no such task"
        if record.landing.undone_by:
            return "undone"
        if (
            record.landing.branch
            and record.landing.commit
            and not _merged(record.claim.repo, self._tip(record), record.landing.commit)
        ):
            branch, target = record.landing.branch, record.claim.target
            return f"{branch} is not merged into {target}; if it was but altered, edit depends_on"
        return None


def _idle(task_file: TaskFile) -> bool:
    """Whether the task wants a run."""
    return task_file.state is State.TODO or (task_file.state is State.DOING and task_file.record.phase is Phase.QUEUED)


@lru_cache(maxsize=1024)
def _merged(repo: str, tip: str | None, commit: str) -> bool:
    from mdfleet.git.repository import Repository

    try:
        return tip is not None and Repository(repo).holds(tip, commit)
    except MdfleetError:
        return False
