"""The board at one moment: every unfinished task in scheduling order, and what each one waits for."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.config.resolved import QueueConfig, ResolvedSettings
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.git.pools import pool_of
from mdfleet.model import graph, ownership, schedule, times
from mdfleet.model.hold_keys import HoldKey, KeyIntent
from mdfleet.model.ownership import PathLock
from mdfleet.model.record import LONGEST_BACKOFF, Claim, LandedCommit
from mdfleet.model.schedule import Schedule, Wait
from mdfleet.model.states import Phase, State
from mdfleet.store import red_target
from mdfleet.store.board import Board
from mdfleet.store.reader import Scan
from mdfleet.store.task_file import TaskFile
from mdfleet.system import files

if TYPE_CHECKING:
    from mdfleet.git.repository import Repository

_NO_SUCH_TASK = "no such task"
_UNDONE = "undone"


class BoardSnapshot:
    """Covers the tasks that `scan` has read. By default that is every unfinished task.

    Pass the `previous` snapshot to reuse the settings that it resolved for tasks which have not changed.
    """

    def __init__(
        self,
        board: Board,
        now: float | None = None,
        scan: Scan | None = None,
        previous: BoardSnapshot | None = None,
        config: QueueConfig | None = None,
    ) -> None:
        self.board = board
        self.now = time.time() if now is None else now
        self.config = config or load_config(board.layout)
        self.scan = scan or board.scan()
        self.resolved: dict[str, ResolvedSettings] = {}
        self.problems: dict[str, BadInput] = {}
        self.waits: dict[str, Wait] = {}
        self.holders: list[PathLock] = []  # these two are as `assign_paths` found them
        self._needs: list[PathLock] = []
        self._tips: dict[tuple[str, str], str | None] = {}
        self._branch_work: set[tuple[str, str, str]] = set()  # the repo, target and commit of dependencies on branches

        dependents, cycles = analyse_dependencies(self.scan)
        self.order = [task_file for task_file in self.scan.task_files.values() if not task_file.empty]
        self.order.sort(key=lambda found: sort_key(found.id, found.task.priority, found.filed, dependents))
        self.order.sort(key=lambda found: not found.record.attempts.steered)  # A steered task gets its slot back.
        if previous and previous.config is self.config and not cycles:
            self._reuse_resolved(previous)
        for task_file in self.order:
            if task_file.id not in self.resolved:
                try:
                    self.resolved[task_file.id] = self._resolve(task_file, cycles.get(task_file.id))
                except BadInput as problem:
                    self.problems[task_file.id] = problem
            if _wants_a_run(task_file):
                wait = self._wait_for_user(task_file) or self._wait_for_tasks(task_file) or self._delay(task_file)
                if wait:
                    self.waits[task_file.id] = wait
        self._run_follow_ups_after_reverts()
        self._run_instances_in_turn()

    def assign_paths(self, start: Callable[[str], bool] | None = None) -> Schedule:
        """Decide who gets which paths, among the tasks that wait for nothing else. See `schedule.assign_paths`."""
        waiting_since = {reserved.task: reserved.since for reserved in load_reservations(self.board.layout)}
        needs = []
        for task_file in self.order:
            if _wants_a_run(task_file) and task_file.id not in self.waits:
                needs.append(self._paths_needed(task_file, waiting_since.get(task_file.id, 0.0)))
        self._needs = needs
        self.holders = self.board.holders(need.repo for need in needs)
        assigned = schedule.assign_paths(needs, self.holders, self.now, start)
        self.waits |= assigned.waits
        return assigned

    def waits_for_another_queue(self) -> bool:
        """Whether a task will be able to go on once another queue has done its work. Call `assign_paths` first."""
        if ownership.waits_for_another_queue(self._needs, self.holders):
            return True
        # The other queue may have claimed the paths in the instant before this one tried to.
        unstarted = [need for need in self._needs if need.patterns and need.task not in self.waits]
        if not unstarted:
            return False
        return ownership.waits_for_another_queue(unstarted, self.board.holders(need.repo for need in unstarted))

    def unclear_keys(self, task_file: TaskFile) -> list[HoldKey]:
        """The keys, such as `draft: true`, that the user must be asked about before the task starts."""
        if not task_file.task.hold_keys or task_file.record.claim.ref or task_file.id not in self.resolved:
            return []
        undecided = [key for key in task_file.task.hold_keys if str(key) not in task_file.record.approvals.overruled]
        return [key for key in undecided if not self._is_honoured(task_file, key)]

    @property
    def awaited_targets(self) -> list[tuple[str, str]]:
        """The repository and name of each target on whose tip it depends whether a task has to wait."""
        return list(self._tips)

    def prefetch_merges(self) -> None:
        """Ask git again whether the branches that tasks wait for are merged. The next snapshot reuses the answers."""
        for repo, target, commit in self._branch_work:
            tip = _read_tip(self.board.layout, repo, target)
            if tip:
                _is_merged(repo, tip, commit)

    def _is_honoured(self, task_file: TaskFile, key: HoldKey) -> bool:
        """Whether mdfleet will do what the key asks for anyway."""
        resolved = self.resolved[task_file.id]
        if key.intent is KeyIntent.ORDER:
            return bool(key.tasks) and all(self._why_unmet(task_id) != _NO_SUCH_TASK for task_id in key.tasks)
        if key.intent is KeyIntent.REVIEW:
            return resolved.land != "merge"
        if key.intent is KeyIntent.BRANCH:
            return key.value == resolved.target
        if key.intent is KeyIntent.LATER:
            with contextlib.suppress(BadInput):
                return times.parse_timestamp(key.value, task_file.filed) <= self.now
        return False

    def _paths_needed(self, task_file: TaskFile, since: float) -> PathLock:
        resolved = self.resolved[task_file.id]
        record = task_file.record
        repo = resolved.repo or ""
        if record.step:
            return PathLock(task_file.id, repo)  # a step's parent holds the paths
        phase = None
        if task_file.state is State.DOING and record.claim.owns == resolved.owns:
            phase = record.phase  # between runs a task keeps its place, unless its ownership has been edited
        taken: frozenset[str] = frozenset()
        if not resolved.owns:
            taken = frozenset((*record.claim.taken, *record.claim.wanted))
        return PathLock(task_file.id, repo, resolved.owns, taken, phase, since)

    def _reuse_resolved(self, previous: BoardSnapshot) -> None:
        for task_id, resolved in previous.resolved.items():
            task_file = previous.scan.task_files[task_id]
            # A task's own `repo` may be a symlink, which can change while the task does not.
            if self.scan.task_files.get(task_id) is task_file and not task_file.task.repo:
                self.resolved[task_id] = resolved

    def _resolve(self, task_file: TaskFile, cycle: list[str] | None) -> ResolvedSettings:
        if task_file.error:
            raise task_file.error
        if cycle:
            if len(cycle) >= 12:
                cycle = [*cycle[:10], "…", cycle[-1]]
            problem = BadInput(f"a dependency cycle: {' → '.join(cycle)}", "Take one of them out of depends_on.")
            raise problem.at(task_file.task.lines.get("depends_on"))
        resolved = self.config.resolve(task_file.effective_task)
        if resolved.repo is None and self.board.layout.central:
            raise BadInput("the task names no repository", "Add `repo: ~/path/to/it` to its frontmatter.")
        if task_file.record.is_review and task_file.task.agent:
            _, model = resolved.agent_named(task_file.task.agent)
            resolved = replace(resolved, model=model)
        if task_file.record.step:
            return replace(resolved, budget=None)  # a step is covered by its parent's budget
        return resolved

    # Why a task cannot start yet, apart from the paths that it needs.

    def _wait_for_user(self, task_file: TaskFile) -> Wait | None:
        record = task_file.record
        if task_file.id in self.problems:
            return Wait(str(self.problems[task_file.id]))
        if task_file.writing:
            return Wait("its file is still being written")
        if record.state is State.DONE and task_file.digest != record.digest:
            return Wait("it has the name of a finished task")
        if record.step and self.board.record(record.step.parent).phase is not record.step.parent_phase:
            return Wait(f"it works for {record.step.parent}, which is not under way")
        unclear = self.unclear_keys(task_file)
        if unclear:
            return Wait(f"held by {words.listing(f'`{key}`' for key in unclear)}")
        return None

    def _wait_for_tasks(self, task_file: TaskFile) -> Wait | None:
        unmet = {}
        for task_id in task_file.needs:
            why = self._why_unmet(task_id) or self._why_not_on_target(task_file, task_id)
            # Only `depends_on` waits for a missing task. A task filed from a run is not waited for once it is undone.
            if why == _NO_SUCH_TASK and task_id not in task_file.task.depends_on:
                continue
            if why == _UNDONE and task_id not in (*task_file.task.depends_on, *task_file.runs_after):
                continue
            if why:
                unmet[task_id] = why
        if not unmet:
            return None
        reasons = [f"{task_id} ({why})" for task_id, why in unmet.items()]
        return Wait(f"needs {words.listing(reasons)}", tuple(unmet))

    def _run_instances_in_turn(self) -> None:
        """A follow-up or a retry can bring an instance of a recurring task back while another is unfinished."""
        instances = [found for found in self.order if found.task.recurring and not found.record.step]
        first = {found.task.recurring: found.id for found in instances if found.state is State.DOING}
        for found in instances:
            if found.state is State.TODO and found.id not in self.waits:
                first_id = first.setdefault(found.task.recurring, found.id)
                if first_id != found.id:
                    why = f"in line behind {first_id}, of the same recurring task"
                    self.waits[found.id] = Wait(why, (first_id,))

    def _run_follow_ups_after_reverts(self) -> None:
        """A follow-up that began before its task's undo had landed would build on work that is about to go."""
        for revert in self.scan.task_files.values():
            undone = self.scan.task_files.get(revert.task.reverts or "")
            if undone and undone.state is State.TODO and undone.record.follow_up and not revert.record.follow_up:
                self.waits.setdefault(undone.id, Wait(f"needs {revert.id}, which undoes its work", (revert.id,)))

    def _delay(self, task_file: TaskFile) -> Wait | None:
        record = task_file.record
        if task_file.task.not_before:
            due = times.parse_timestamp(task_file.task.not_before, task_file.filed)
            if due > self.now:
                return Wait(f"not before {words.local_time(due)}", until=due)
        retry_at = record.attempts.retry_at
        if self.now < retry_at <= self.now + LONGEST_BACKOFF:  # a later time means that the clock was set back
            return Wait(f"tries again at {words.local_time(retry_at)}", until=retry_at)
        if record.landing.ready:
            red = self._red_targets.get(record.work.commit)
            settings = self.resolved[task_file.id].settings
            if red and red.still_applies(self._target_tip(record.claim), settings, self.now):
                return Wait(red.why, until=red.until)
        return None

    def _why_unmet(self, task_id: str) -> str | None:
        """Why a dependency on this task is not met, or None if it is."""
        unfinished = self.scan.task_files.get(task_id)
        if unfinished and not unfinished.record.follow_up:  # A follow-up holds up none of the task's dependents.
            return unfinished.state
        if task_id in self.scan.unread:
            return State.TODO
        record = self.board.record(task_id)
        if record.state is not State.DONE and not record.follow_up and task_id not in self.scan.done:
            return _NO_SUCH_TASK
        landed = record.standing_landing
        if landed and landed.undone_by:
            return _UNDONE
        if landed and self._is_on_unmerged_branch(landed):
            return f"{landed.branch} is not merged into {landed.target}; if it was but altered, edit depends_on"
        return None

    def _why_not_on_target(self, task_file: TaskFile, done_id: str) -> str | None:
        """Pull requests land on a remote, and other work may land on a local branch. Either can lack the other's."""
        landed = self.board.record(done_id).standing_landing
        resolved = self.resolved[task_file.id]
        if not landed or landed.repo != resolved.repo or not (landed.pull_request or resolved.land == "pr"):
            return None
        target = task_file.record.claim.target or _first_target(self.board.layout, landed.repo, resolved)
        if not target or target == landed.target:
            return None
        tip = self._target_tip(Claim(repo=landed.repo, target=target))
        if tip is None or _has_landing(pool_of(self.board.layout, landed.repo).repo, tip, landed):
            return None
        return f"it is on {landed.target}, but not yet on {target}"

    def _is_on_unmerged_branch(self, landed: LandedCommit) -> bool:
        if not landed.branch:
            return False
        self._branch_work.add((landed.repo, landed.target, landed.commit))
        tip = self._target_tip(Claim(repo=landed.repo, target=landed.target))
        return tip is None or not _is_merged(landed.repo, tip, landed.commit)

    @cached_property
    def _red_targets(self) -> dict[str, red_target.TargetFailure]:
        return red_target.read(self.board.layout)

    def _target_tip(self, claim: Claim) -> str | None:
        key = claim.repo, claim.target
        if key not in self._tips:
            self._tips[key] = _read_tip(self.board.layout, claim.repo, claim.target)
        return self._tips[key]


class Dependencies(NamedTuple):
    dependents: dict[str, int]  # how many tasks wait for each task, directly or not
    cycles: dict[str, list[str]]  # for each task on a cycle, the path from the task back to itself


def analyse_dependencies(scan: Scan) -> Dependencies:
    edges = [(task_id, stub.depends_on) for task_id, stub in scan.unread.items() if stub.depends_on]
    edges += [(task_id, task_file.needs) for task_id, task_file in scan.task_files.items() if task_file.needs]
    return _analyse_edges(frozenset(edges))


@lru_cache(maxsize=1)
def _analyse_edges(edges: frozenset[tuple[str, tuple[str, ...]]]) -> Dependencies:
    return Dependencies(*graph.counts_and_cycles(dict(edges)))


def sort_key(task_id: str, priority: int, filed: float, dependents: Mapping[str, int]) -> tuple[int, int, float, str]:
    """Scheduling order: the most urgent task first, then the one with the most dependents, then the oldest."""
    return priority, -dependents.get(task_id, 0), filed, task_id


def load_reservations(layout: Layout) -> list[PathLock]:
    """The paths that are reserved for waiting tasks, as the supervisor last saved them."""
    by_task = files.read_typed_json(layout.cache / "reserved.json", dict[str, PathLock]) or {}
    return list(by_task.values())


def save_reservations(layout: Layout, reserved: list[PathLock]) -> None:
    if reserved != load_reservations(layout):
        by_task = {lock.task: asdict(lock) | {"files": sorted(lock.files)} for lock in reserved}
        files.write_cache(layout.cache / "reserved.json", by_task)


def _wants_a_run(task_file: TaskFile) -> bool:
    if task_file.state is State.DOING:
        return task_file.record.phase is Phase.QUEUED
    return task_file.state is State.TODO


def _first_target(layout: Layout, repo: str, resolved: ResolvedSettings) -> str | None:
    from mdfleet.git import default_target  # late, since most commands that read the board need no git

    return default_target.predict(pool_of(layout, repo).repo, resolved.target, resolved.land == "pr")


def _read_tip(layout: Layout, repo: str, branch: str) -> str | None:
    try:
        return pool_of(layout, repo).repo.tip(branch)
    except MdfleetError:
        return None


@lru_cache(maxsize=1024)
def _is_merged(repo: str, tip: str, commit: str) -> bool:
    from mdfleet.git.repository import Repository  # late, since most commands that read the board need no git

    try:
        return Repository(repo).contains_work(tip, commit)
    except MdfleetError:
        return False


@lru_cache(maxsize=1024)
def _has_landing(repo: Repository, tip: str, landed: LandedCommit) -> bool:
    """A pull request's commit may be a merge, or the last of many, so its own changes are not the whole work."""
    from mdfleet.git import merged

    if not landed.base:
        return _is_merged(landed.repo, tip, landed.commit)
    try:
        if repo.is_ancestor(landed.commit, tip):
            return True
        work = repo.scratch_commit(f"{landed.commit}^{{tree}}", [landed.base], "A pull request")
        return merged.has_work(repo, tip, work)
    except MdfleetError:
        return False
