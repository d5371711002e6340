"""The supervisor: on every hint it looks at the board and starts whatever is due."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial

from mdfleet import words
from mdfleet.budgets.admission import Admission
from mdfleet.cluster import connection
from mdfleet.config import locate
from mdfleet.config.loader import load_config
from mdfleet.errors import Killed, MdfleetError
from mdfleet.git.command import require_version
from mdfleet.git.pools import pool_of
from mdfleet.model import ownership
from mdfleet.model.states import Phase, State
from mdfleet.store import control
from mdfleet.store.board import Board
from mdfleet.store.board_snapshot import BoardSnapshot
from mdfleet.store.notices import Notices
from mdfleet.store.reconcile.reconciler import Reconciler
from mdfleet.store.supervisor_status import InstanceLock
from mdfleet.store.view import View
from mdfleet.store.watcher import Watcher
from mdfleet.supervisor import cleanup, recovery
from mdfleet.supervisor.audit_committer import AuditCommitter
from mdfleet.supervisor.dispatcher import Dispatcher
from mdfleet.supervisor.landing_workers import LandingWorkers
from mdfleet.supervisor.workers import Workers
from mdfleet.system.awake import Awake
from mdfleet.workflows.driver import WorkflowDriver

RESCAN = 3.0  # behind the file events, and for what has none: a merged branch, a cleaned checkout
SHORT_REST = 900.0  # `--until-idle` stays for an account that is back within this long
_MOVES_REMEMBERED = 300  # about a hundred tasks
NO_CHECK = "Warning: no check is set, so work lands unchecked. Set one: mdfleet config set check='make test'"


class Supervisor:
    def __init__(self, board: Board, say: Callable[[str], None], until: float = math.inf) -> None:
        self.board = board
        self._say = say
        self._until = until
        self._wake = threading.Event()
        self._stopping = self._draining = False
        self._notices = Notices(say)
        self._jobs = Workers(self._notices, self._wake.set)
        self._intake = Reconciler(board)
        self._admission = Admission(board, self._notices)
        self._dispatcher = Dispatcher(board, self._jobs, self._admission)
        self._landings = LandingWorkers(board, self._jobs, self._notices, self.is_stopping)
        self._leads = WorkflowDriver(board, self)
        self._looks_asked_for = 0
        self._committer = AuditCommitter(board, self._notices)
        self._seat = InstanceLock(board.layout)
        self._watcher = Watcher(board.layout, self._wake.set)
        self._awake = Awake()
        self._resumed = control.read(board.layout).resumed
        self._trimmed = self._forgot = 0
        self._next = math.inf  # seconds until something falls due
        self._expecting = False  # whether any of that is worth staying for

    def stop(self) -> None:
        """Stop the agents, keep their work and return from `run`. Safe in a signal handler."""
        self._stopping = True
        threading.Thread(target=self._wake.set).start()

    def run(self, until_idle: bool = False) -> dict[str, str]:
        """Returns how each task stands that is neither finished nor claimed by hand."""
        with self._in_office():
            while not self._stopping and time.time() < self._until:
                self._wake.clear()
                began, moves, was_busy = time.thread_time(), self._changes, bool(self._jobs)
                started = self._jobs.started
                self._look(patient=not until_idle)
                # A job may begin and end within one look, and leave something for the next.
                quiet = not was_busy and self._jobs.started == started and self._changes == moves
                if quiet and (self._draining or (until_idle and not self._expecting)):
                    break
                # A burst of events that leads to nothing must leave the lock free for hooks and commands.
                time.sleep(min((time.thread_time() - began) / (1 + self._changes - moves), 0.25))
                if self._changes == moves:
                    self._wake.wait(
                        min(self._next, self._until - time.time(), RESCAN if self._watcher.working else 0.5)
                    )
        if not self.board.layout.present:
            return {}
        view = View(self.board, self._seat.presence.holds)
        left = (
            view.describe(task_file) for task_file in view.unfinished() if task_file.record.phase is not Phase.BY_HAND
        )
        return {t["id"]: f"is {'blocked' if t['state'] == State.BLOCKED else 'waiting'}: {t['status']}" for t in left}

    @contextlib.contextmanager
    def _in_office(self) -> Iterator[None]:
        board, config = self.board, load_config(self.board.layout)
        settings = config.settings.for_repo(config.project)
        require_version()
        if config.project and settings.target:
            pool_of(board.layout, config.project).repo.tip(settings.target)
        self._seat.keep()
        with contextlib.ExitStack() as on_leaving:
            for step in (self._seat.leave, self._committer.close, self._watcher.stop, partial(self._awake.keep, False)):
                on_leaving.callback(step)
            on_leaving.callback(connection.close)
            on_leaving.callback(self._stop_work)
            until = f", until {words.moment(self._until)}" if self._until < math.inf else ""
            self._say(f"Supervising {board.layout.root} with {words.plural(settings.max_concurrent, 'slot')}{until}.")
            if not settings.check and not any(repo.get("check") for repo in settings.repos.values()):
                self._say(NO_CHECK)
            recovery.recover(board)
            self._admission.open_books(time.time())
            self._committer.start()
            yield

    @property
    def _changes(self) -> int:
        return self.board.journal.performed + self._looks_asked_for

    def look_again(self) -> None:
        self._looks_asked_for += 1
        self._wake.set()

    def start_worker(self, name: str, work: Callable[[], None]) -> None:
        self._jobs.start(name, work)

    def is_stopping(self) -> bool:
        return self._stopping or not self.board.layout.present

    def _stop_work(self) -> None:
        self._stopping = True
        if runs := self._dispatcher.runs:
            self._say(f"Stopping {words.plural(len(runs), 'run')} and keeping the work.")
        self._dispatcher.stop_all()
        self._jobs.join()

    def _look(self, patient: bool) -> None:
        """One step. If `patient`, trouble with the queue pauses the fleet instead of ending it."""
        self._next, self._expecting = math.inf, False
        if self.board.layout.present:
            self._seat.keep()
        try:
            self._tick()
            self._notices.clear("trouble")
        except Killed:
            self._next, self._expecting = 0.5, True
        except (MdfleetError, OSError) as error:
            gone = not self.board.layout.present
            trouble = locate.vanished(self.board.layout) if gone else error
            if not patient or self._draining:
                raise trouble from None
            if gone:
                self._dispatcher.stop_all()
            self._notices.set("trouble", f"Paused: {trouble}")
            self._next = 0.5

    def _tick(self) -> None:
        board, dispatcher = self.board, self._dispatcher
        asked = self._obey()  # first, so that trouble with the board cannot keep it from stopping
        with board.locked():
            for folder in [*board.layout.folders.values(), board.layout.journal]:
                board.layout.make(folder)
            self._watcher.keep()
            snapshot = self._intake.snapshot(time.monotonic(), dispatcher.busy, self._watcher.touched(RESCAN))
            self._admission.review(snapshot.config.settings)
            paused = asked or self._short_of_disk(snapshot)
            dispatcher.dispatch(snapshot, self._intake.typing, paused)
        self._leads.advance(snapshot, dispatcher.busy, hiring=not paused)
        self._landings.land(snapshot)
        self._plan_ahead(snapshot)
        self._clean_up(snapshot)
        self._committer.nudge(self._intake.unsettled, self._watcher.events, idle=not self._jobs)
        self._awake.keep(self._has_work(snapshot))
        self._publish(snapshot)

    def _has_work(self, snapshot: BoardSnapshot) -> bool:
        """Under way, or due to go on by itself."""
        phases = {task_file.record.phase for task_file in snapshot.order if task_file.id not in self._landings.holds}
        resting = any(wait.until for wait in self._dispatcher.holds.values())
        return resting or not phases.isdisjoint((Phase.RUNNING, Phase.LANDING, Phase.WORKFLOW))

    def _publish(self, snapshot: BoardSnapshot) -> None:
        holds = {task: wait.why for task, wait in self._dispatcher.holds.items()}
        self._notices.replace("config", {problem: problem for problem in snapshot.config.problems})
        sight = connection.follow(self.board.layout, snapshot.config.settings)
        self._seat.presence.cluster_notices = hitches = list(connection.notices(sight))
        self._notices.replace("cluster", {text: text for text in hitches})
        self._seat.presence.cluster = asdict(sight) if sight else None
        self._seat.presence.holds = holds | self._landings.holds
        self._seat.presence.notices = self._notices.all()
        self._seat.publish()

    def _obey(self) -> str | None:
        """Act on `stop`, `pause` and `resume`. Returns why no run may start."""
        asked = control.read(self.board.layout)
        if asked.resumed != self._resumed:
            self._resumed = asked.resumed
            self._admission.forgive(everything=True)
        self._draining = asked.stop == self._seat.presence.started
        why = f"paused by {asked.paused_by}; `mdfleet resume` lets it go on" if asked.paused_by else None
        if self._draining:
            why = "the supervisor is stopping"
            if asked.now:
                self.stop()
        self._notices.replace("control", {why: f"No new runs: {why}."} if why else {})
        return why

    def _short_of_disk(self, snapshot: BoardSnapshot) -> str | None:
        wanted = snapshot.config.settings.min_free_disk
        if cleanup.free_bytes(self.board) >= wanted:
            self._notices.clear("disk")
            return None
        why = f"less than {wanted // 2**20} MB of disk is free (min_free_disk); it goes on when there is room"
        if self._notices.set("disk", f"Paused: {why}."):
            repos = self._dispatcher.repos | set(filter(None, [snapshot.config.project]))
            self._jobs.start("making room", partial(cleanup.make_room, self.board, repos, wanted))
        return why

    def _plan_ahead(self, snapshot: BoardSnapshot) -> None:
        """Work out when to look again, and whether `--until-idle` has anything to stay for."""
        now = snapshot.now
        horizon = self._until if self._until < math.inf else now + SHORT_REST
        dues = self._landings.follow_up(now)
        dues += [(wait.until, wait.until < horizon) for wait in self._dispatcher.holds.values() if wait.until]
        for task_file in snapshot.order:
            if (wait := snapshot.waits.get(task_file.id)) and wait.until:
                dues.append((wait.until, wait.until == task_file.record.attempts.retry_at < horizon))
        self._next = max(min([self._intake.next_look, *(due - now for due, _ in dues)]), 0)
        self._expecting = self._intake.pending or self._jobs.retrying or any(worth_it for _, worth_it in dues)

    def _clean_up(self, snapshot: BoardSnapshot) -> None:
        if self._changes >= self._forgot + _MOVES_REMEMBERED:
            self._forgot = self._changes
            ownership.forget()
        if "cleaning up" in self._jobs:
            return
        if folders := cleanup.leftovers(self.board, self._dispatcher.busy):
            self._jobs.start("cleaning up", partial(cleanup.clear, self.board, folders))
        elif not self._jobs and self._trimmed != self._changes:
            self._trimmed = self._changes
            keep = max(snapshot.config.settings.max_concurrent, 1)
            self._jobs.start("cleaning up", partial(cleanup.trim, self.board, set(self._dispatcher.repos), keep))
