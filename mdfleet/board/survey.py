"""The board at one moment: every unfinished task in scheduling order, and what each waits for."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, lru_cache

from mdfleet import words
from mdfleet.board import red_target
from mdfleet.board.board import Board
from mdfleet.board.reader import Entry, Scan
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.system import files
from mdfleet.tasks import graph, schedule, values
from mdfleet.tasks.lookalikes import Lookalike, Wish
from mdfleet.tasks.ownership import Holding
from mdfleet.tasks.record import LONGEST_BACKOFF, Record
from mdfleet.tasks.schedule import Line, Wait
from mdfleet.tasks.settings import real_path
from mdfleet.tasks.states import Phase, State
from mdfleet.tasks.terms import Terms


def reservations(board: Board) -> list[Holding]:
    """The paths promised to waiting tasks, as the supervisor last saw them."""
    return list((files.read_as(board.layout.cache / "reserved.json", dict[str, Holding]) or {}).values())


def save_reservations(board: Board, reserved: list[Holding]) -> None:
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


class Survey:
    """Of the tasks that `scan` has read, which by default is all. An `earlier` one spares work on what is unchanged."""

    def __init__(
        self, board: Board, now: float | None = None, scan: Scan | None = None, earlier: Survey | None = None
    ) -> None:
        self.board = board
        self.now = time.time() if now is None else now
        self.config = board.config()
        self.scan = scan or board.scan()
        self.terms: dict[str, Terms] = {}
        self.problems: dict[str, BadInput] = {}
        self.waits: dict[str, Wait] = {}
        self._tips: dict[tuple[str, str], str | None] = {}
        self._real_path = cache(real_path)

        entries = [entry for entry in self.scan.entries.values() if not entry.empty]
        dependents, cycles = dependencies(self.scan)
        self.order = sorted(entries, key=lambda e: (e.task.priority, -dependents.get(e.id, 0), e.filed, e.id))
        for entry in self.order:
            try:
                known = earlier and entry.id not in cycles and self._still_true(earlier, entry)
                self.terms[entry.id] = known or self._terms(entry, cycles.get(entry.id))
            except BadInput as problem:
                self.problems[entry.id] = problem
            if _idle(entry) and (wait := self._wait(entry)):
                self.waits[entry.id] = wait

    def line_up(self, start: Callable[[str], bool] | None = None) -> Line:
        """Settle who gets which paths, among the tasks that wait for nothing else. See `schedule.line_up`."""
        since = {reserved.task: reserved.since for reserved in reservations(self.board)}
        needs = [self._need(e, since.get(e.id, 0.0)) for e in self.order if _idle(e) and e.id not in self.waits]
        line = schedule.line_up(needs, self.board.holders(), self.now, start)
        self.waits |= line.waits
        return line

    def unclear_keys(self, entry: Entry) -> list[Lookalike]:
        """The keys, such as `draft: true`, that a person must be asked about before the task starts."""
        if not entry.task.lookalikes or entry.record.ref or entry.id not in self.terms:
            return []
        undecided = [key for key in entry.task.lookalikes if str(key) not in entry.record.overruled]
        return [key for key in undecided if not self._is_honoured(entry, key)]

    def _is_honoured(self, entry: Entry, key: Lookalike) -> bool:
        terms = self.terms[entry.id]
        if key.wish is Wish.ORDER:
            return bool(key.tasks) and all(self._unmet(need) != "no such task" for need in key.tasks)
        if key.wish is Wish.REVIEW:
            return terms.land != "merge"
        if key.wish is Wish.BRANCH:
            return key.value == terms.target
        if key.wish is Wish.LATER:
            with contextlib.suppress(BadInput):
                return values.moment(key.value, entry.filed) <= self.now
        return False

    def _need(self, entry: Entry, since: float) -> Holding:
        terms, record = self.terms[entry.id], entry.record
        if record.member:
            return Holding(entry.id, terms.repo or "")
        # Between runs a task keeps its place, unless its ownership has been edited.
        phase = record.phase if entry.state is State.DOING and record.owns == terms.owns else None
        taken = frozenset(() if terms.owns else (*record.taken, *record.wanted))
        return Holding(entry.id, terms.repo or "", terms.owns, taken, phase, since)

    def _still_true(self, earlier: Survey, entry: Entry) -> Terms | None:
        old, terms, repo = earlier.scan.entries.get(entry.id), earlier.terms.get(entry.id), entry.task.repo
        if not (terms and old and old.task is entry.task and old.record is entry.record):
            return None
        relinked = repo and self._real_path(repo, self.config.project or "") != terms.repo
        return terms if earlier.config is self.config and not relinked else None

    def _terms(self, entry: Entry, cycle: list[str] | None) -> Terms:
        if entry.error:
            raise entry.error
        if cycle:
            route = " → ".join(cycle if len(cycle) < 12 else [*cycle[:10], "…", cycle[-1]])
            problem = BadInput(f"a dependency cycle: {route}", "Take one of them out of depends_on.")
            raise problem.at(entry.task.lines.get("depends_on"))
        terms = self.config.terms(entry.as_run)
        if terms.repo is None and self.board.layout.central:
            raise BadInput("the task names no repository", "Add `repo: ~/path/to/it` to its frontmatter.")
        return replace(terms, budget=None) if entry.record.member else terms  # its lead's covers it

    def _wait(self, entry: Entry) -> Wait | None:
        record = entry.record
        if problem := self.problems.get(entry.id):
            return Wait(str(problem))
        if entry.writing:
            return Wait("its file is still being written")
        if record.state is State.DONE and entry.digest != record.digest:
            return Wait("it has the name of a finished task")
        if record.member and self.board.record(record.member.lead).phase is not Phase.LEADING:
            return Wait(f"it works for {record.member.lead}, which is not under way")
        if unclear := self.unclear_keys(entry):
            return Wait(f"held by {words.listing(f'`{key}`' for key in unclear)}")
        unmet = {need: why for need in entry.task.depends_on if (why := self._unmet(need))}
        unmet |= {need: why for need in entry.follows if (why := self._unmet(need)) not in (None, "no such task")}
        # A task filed from a run is not waited for once it has been cancelled or undone.
        unmet |= {
            need: why for need in record.awaits if (why := self._unmet(need)) not in (None, "no such task", "undone")
        }
        if unmet:
            return Wait(f"needs {words.listing(f'{need} ({why})' for need, why in unmet.items())}", tuple(unmet))
        if entry.task.not_before and (due := values.moment(entry.task.not_before, entry.filed)) > self.now:
            return Wait(f"not before {words.moment(due)}", until=due)
        if self.now < record.retry_at <= self.now + LONGEST_BACKOFF:  # any later, and the clock was set back
            return Wait(f"tries again at {words.moment(record.retry_at)}", until=record.retry_at)
        red = self._red.get(record.work) if record.ready_to_land else None
        if red and red.stands(self._tip(record), self.terms[entry.id].settings, self.now):
            return Wait(red.why, until=red.until)
        return None

    @cached_property
    def _red(self) -> dict[str, red_target.Red]:
        return red_target.read(self.board.layout)

    def _tip(self, record: Record) -> str | None:

        place = record.repo, record.target
        if place not in self._tips:
            try:
                self._tips[place] = self.board.pool(record.repo).repo.tip(record.target)
            except MdfleetError:
                self._tips[place] = None
        return self._tips[place]

    def _unmet(self, need: str) -> str | None:
        if entry := self.scan.entries.get(need):
            return entry.state
        if need in self.scan.unread:
            return State.TODO
        record = self.board.record(need)
        if record.state is not State.DONE and need not in self.scan.done:
            return "no such task"
        if record.undone_by:
            return "undone"
        if record.branch and record.commit and not _merged(record.repo, self._tip(record), record.commit):
            return f"{record.branch} is not merged into {record.target}; if it was but altered, edit depends_on"
        return None


def _idle(entry: Entry) -> bool:
    """Whether the task wants a run."""
    return entry.state is State.TODO or (entry.state is State.DOING and entry.record.phase is Phase.QUEUED)


@lru_cache(maxsize=1024)
def _merged(repo: str, tip: str | None, commit: str) -> bool:
    from mdfleet.repo.repository import Repository

    try:
        return tip is not None and Repository(repo).holds(tip, commit)
    except MdfleetError:
        return False
