"""The supervisor's loop. On every file event or timer it reads the board, and starts whatever is due."""

from __future__ import annotations

import contextlib
import logging
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial

from mdfleet import words
from mdfleet.budgets.admission import Admission
from mdfleet.budgets.disk import free_bytes
from mdfleet.cluster import connection
from mdfleet.config import locate
from mdfleet.config.loader import load_config
from mdfleet.config.settings import Settings
from mdfleet.errors import MdfleetError, ProcessKilled
from mdfleet.git import watchdog
from mdfleet.git.command import require_version
from mdfleet.git.pools import pool_of
from mdfleet.model.states import Phase, State
from mdfleet.sandbox import gaps
from mdfleet.store import control
from mdfleet.store.board import Board
from mdfleet.store.board_snapshot import BoardSnapshot
from mdfleet.store.reconcile.reconciler import Reconciler
from mdfleet.store.supervisor_status import InstanceLock
from mdfleet.store.view import View
from mdfleet.store.watcher import Watcher
from mdfleet.supervisor import recovery
from mdfleet.supervisor.audit_committer import AuditCommitter
from mdfleet.supervisor.cleanup import Cleaner
from mdfleet.supervisor.dispatcher import Dispatcher
from mdfleet.supervisor.done_watch import DoneWatch
from mdfleet.supervisor.failures import Failures
from mdfleet.supervisor.forge_logins import ForgeLogins
from mdfleet.supervisor.landing_workers import LandingWorkers
from mdfleet.supervisor.notice_keeper import NoticeKeeper
from mdfleet.supervisor.pull_request_poller import PullRequestPoller
from mdfleet.supervisor.recurring_filer import RecurringFiler
from mdfleet.supervisor.remote_watch import RemoteWatch
from mdfleet.supervisor.timers import Timer, task_timers
from mdfleet.supervisor.workers import Workers
from mdfleet.system.sleep_inhibitor import SleepInhibitor
from mdfleet.workflows.driver import WorkflowDriver

logger = logging.getLogger(__name__)

RESCAN = 3.0  # the board is read this often in any case, since events can be lost and a merged branch raises none
_RETRY = 0.5  # after trouble, or when file events do not work
_IDLE_HORIZON = 900.0  # `--until-idle` stays for an account that is back within this long
NO_CHECK = "Warning: no check is set, so work lands unchecked. Set one: mdfleet config set check='make test'"


class Supervisor:
    def __init__(self, board: Board, say: Callable[[str], None], until: float = math.inf) -> None:
        self.board = board
        self._say = say
        self._until = until
        self._wake = threading.Event()
        self._keeper = NoticeKeeper(board, say)
        self._notices = self._keeper.notices
        self._workers = Workers(Failures(board, self._keeper.worker_notices), self._wake.set)
        self._background = Workers(self._workers.failures, self._wake.set)  # These keep no idle supervisor running.

        self._instance_lock = InstanceLock(board.layout)
        self._watcher = Watcher(board.layout, self._wake.set)
        self._reconciler = Reconciler(board)
        self._admission = Admission(board, self._notices)
        self._dispatcher = Dispatcher(board, self._workers, self._admission, self._notices)
        self._workflows = WorkflowDriver(board, self)
        self._landings = LandingWorkers(board, self._workers, self._notices, self.is_stopping, self._wake.set)
        self._remotes = RemoteWatch(board, self._workers, self._background, self._notices)
        self._logins = ForgeLogins(board.layout, self._workers, self._notices)
        self._pull_requests = PullRequestPoller(board, self._workers, self._notices, self.is_stopping)
        self._recurring = RecurringFiler(board, self._workers, self._notices, say, self.is_stopping)
        self._cleaner = Cleaner(board, self._workers, self._notices)
        self._done_watch = DoneWatch(board, self._background, self._notices)
        self._committer = AuditCommitter(board, self._notices)
        self._awake = SleepInhibitor()

        self._stopping = False
        self._draining = False  # it stops once its runs have ended
        self._last_resume = control.read(board.layout).resumed
        self._project: str | None = None  # the last one that the settings named and that existed
        self._passes_requested = 0
        self._next_timer = math.inf  # in seconds from the last pass
        self._expecting_work = False  # whether a timer is worth waiting for

    def run(self, until_idle: bool = False) -> dict[str, str]:
        """Supervise until stopped. Returns, by id, how each task stands that is left unfinished."""
        self._recurring.one_turn_each = until_idle
        with self._supervising():
            while not self._stopping and time.time() < self._until:
                self._wake.clear()
                cpu_before = time.thread_time()
                changes_before = self._changes
                workers_before = self._workers.started
                was_busy = bool(self._workers)

                self._make_pass(keep_going=not until_idle)

                # A worker may begin and end within one pass, and leave something for the next.
                idle = not was_busy and self._workers.started == workers_before and self._changes == changes_before
                if idle and (self._draining or (until_idle and not self._expecting_work)):
                    break
                # A burst of events that leads to nothing must leave the board's lock free for hooks and commands.
                cpu_per_change = (time.thread_time() - cpu_before) / (1 + self._changes - changes_before)
                time.sleep(min(cpu_per_change, 0.25))
                if self._changes == changes_before:
                    rescan = RESCAN if self._watcher.working else _RETRY
                    self._wake.wait(min(self._next_timer, self._until - time.time(), rescan))
        return self._unfinished()

    def stop(self) -> None:
        """Stop the agents, keep their work and return from `run`. It is safe to call from a signal handler."""
        self._stopping = True
        # The interrupted thread may hold the event's own lock, so another thread must set the event.
        threading.Thread(target=self._wake.set, name="stop").start()

    # What workflows may ask of the supervisor. See `WorkflowHost`.

    def start_worker(self, name: str, work: Callable[[], None], task_id: str) -> None:
        self._workers.start(name, work, task_id)

    def attempt(self, name: str, step: Callable[[], None], task_id: str) -> None:
        self._workers.failures.attempt_in_loop(name, step, task_id)

    def look_again(self) -> None:
        self._passes_requested += 1
        self._wake.set()

    def is_stopping(self) -> bool:
        return self._stopping or not self.board.layout.present

    # Starting and ending.

    @contextlib.contextmanager
    def _supervising(self) -> Iterator[None]:
        layout = self.board.layout
        config = load_config(layout)
        settings = config.settings.for_repo(config.project)
        require_version()
        if config.project and settings.target:
            pool_of(layout, config.project).repo.require_branch(settings.target)

        self._instance_lock.acquire()
        with contextlib.ExitStack() as on_exit:  # these are called in reverse order
            on_exit.enter_context(watchdog.impatient_when(self._must_stop_now))
            on_exit.callback(self._instance_lock.release)
            on_exit.enter_context(self._keeper.keeping())
            on_exit.callback(self._committer.close)
            on_exit.callback(self._watcher.stop)
            on_exit.callback(partial(self._awake.set_active, False))
            on_exit.callback(connection.close)
            on_exit.callback(self._stop_workers)
            self._announce_start(settings)
            for gap in gaps.find(config):
                self._say(f"Warning: {gap.message}. {gap.fix}")
            recovery.recover(self.board, self._notices)
            self._admission.start(time.time())
            self._committer.start()
            yield

    def _must_stop_now(self) -> bool:
        """The request is read from disk, because the loop's own thread may be waiting for git."""
        asked = control.read(self.board.layout)
        return self._stopping or (asked.now and asked.stop == self._instance_lock.status.started)

    def _announce_start(self, settings: Settings) -> None:
        text = f"Supervising {self.board.layout.root} with {words.plural(settings.max_concurrent, 'slot')}"
        if self._until < math.inf:
            text += f", until {words.local_time(self._until)}"
        self._say(f"{text}.")
        if not settings.check and not any(repo.get("check") for repo in settings.repos.values()):
            self._say(NO_CHECK)

    def _stop_workers(self) -> None:
        self._stopping = True
        runs = self._dispatcher.runs
        if runs:
            self._say(f"Stopping {words.plural(len(runs), 'run')} and keeping the work.")
        self._dispatcher.stop_all()
        self._workers.join()
        self._background.join()  # By now, a git that hangs is ended within two seconds.

    def _unfinished(self) -> dict[str, str]:
        if not self.board.layout.present:
            return {}
        view = View(self.board, self._instance_lock.status.holds)
        left = {}
        for task_file in view.unfinished():
            if task_file.record.phase is not Phase.BY_HAND:
                how = "blocked" if task_file.state is State.BLOCKED else "waiting"
                left[task_file.id] = f"is {how}: {view.describe(task_file)['status']}"
        return left

    # One pass.

    @property
    def _changes(self) -> int:
        """A counter that rises whenever something happens that another pass could act on."""
        return self.board.journal.performed + self._passes_requested

    def _make_pass(self, keep_going: bool) -> None:
        layout = self.board.layout
        self._next_timer = math.inf
        self._expecting_work = False
        self._require_project()
        if layout.present:
            self._instance_lock.acquire()
        self._instance_lock.publish()
        try:
            with self._keeper.forgetting_unwanted(self._workers):
                self._act_on_board()
            self._notices.clear("trouble")
        except ProcessKilled:
            logger.debug("a git command was killed, so the pass is made again", exc_info=True)
            self._next_timer = _RETRY
            self._expecting_work = True
        except (MdfleetError, OSError) as error:
            logger.debug("the pass failed", exc_info=True)
            self._require_project()
            queue_is_gone = not layout.present
            trouble = locate.vanished_error(layout) if queue_is_gone else error
            if self._draining or not keep_going:
                raise trouble from None
            if queue_is_gone:
                self._dispatcher.stop_all()
            self._notices.set("trouble", f"Paused: {trouble}")
            self._next_timer = _RETRY

    def _require_project(self) -> None:
        """A queue that was deleted can be restored under its supervisor. One that is elsewhere now cannot."""
        layout = self.board.layout
        if self._instance_lock.was_moved:
            gone = f"the queue at {layout.root} was moved or renamed"
        elif not layout.root.parent.is_dir():
            gone = f"the project at {layout.root.parent} is gone"
        elif self._project and not os.path.isdir(self._project):
            gone = f"the project at {self._project} is gone"
        else:
            return
        fix = "Put it back to keep the unsaved edits of running tasks. Then run `mdfleet run`."
        raise MdfleetError(f"{gone}, so the supervisor stops", fix)

    def _act_on_board(self) -> None:
        board, dispatcher = self.board, self._dispatcher
        paused = self._apply_control()  # first, so that trouble with the board cannot keep it from stopping
        self._watch_folders()
        self._reconciler.prefetch()
        with board.locked():
            snapshot = self._reconciler.reconcile(time.monotonic(), dispatcher.busy, self._watcher.touched(RESCAN))
            self._admission.begin_round(snapshot.config.settings)
            paused = paused or self._check_disk(snapshot) or self._logins.try_new(snapshot)
            dispatcher.dispatch(snapshot, self._reconciler.being_edited, paused)
        self._workflows.advance(snapshot, dispatcher.busy, not paused)
        self._landings.start_merge_queues(snapshot)
        self._remotes.follow_awaited_targets(snapshot)
        self._remotes.fetch_at_start(snapshot, dispatcher.repos)
        self._remotes.tell_of_trouble()
        self._set_timers(snapshot, self._recurring.take_turns(snapshot, dispatcher.busy, bool(paused)))
        self._cleaner.start_if_due(dispatcher.busy, dispatcher.repos, snapshot.config.settings.max_concurrent)
        self._done_watch.start_if_due(self._watcher.touched_in_done(), snapshot.config.settings.settle)
        self._committer.update(self._reconciler.unsettled, self._watcher.events, idle=not self._workers)
        has_work = self._has_work(snapshot)
        self._awake.set_active(has_work)
        is_at_a_standstill = not (has_work or dispatcher.busy or paused)
        self._keeper.tell_of_waits(dispatcher.holds if is_at_a_standstill else {})
        project = snapshot.config.project
        if project and not board.layout.central and os.path.isdir(project):
            self._project = project
        self._publish_status(snapshot)

    def _watch_folders(self) -> None:
        """Create any folder that the user has deleted, and watch them all. This may wait for a thread to end."""
        layout = self.board.layout
        if not layout.present:
            raise locate.vanished_error(layout)
        for folder in [*layout.folders.values(), layout.journal]:
            layout.make(folder)
        self._watcher.ensure_running()

    def _apply_control(self) -> str | None:
        """Act on `stop`, `pause` and `resume`. Returns why no run may start, if none may."""
        asked = control.read(self.board.layout)
        if asked.resumed != self._last_resume:
            self._last_resume = asked.resumed
            self._admission.reset(everything=True)
        self._draining = asked.stop == self._instance_lock.status.started
        if self._draining and asked.now:
            self.stop()

        if self._draining:
            why = "the supervisor is stopping"
        elif asked.paused_by:
            why = f"paused by {asked.paused_by}; `mdfleet resume` lets it go on"
        else:
            self._notices.clear("control")
            return None
        self._notices.set("control", f"No new runs: {why}.")
        return why

    def _check_disk(self, snapshot: BoardSnapshot) -> str | None:
        """Returns why no run may start, if the disk is too full."""
        wanted = snapshot.config.settings.min_free_disk
        if free_bytes(self.board.layout) >= wanted:
            self._notices.clear("disk")
            return None
        why = f"less than {wanted // 2**20} MB of disk is free (min_free_disk); it goes on when there is room"
        is_news = self._notices.set("disk", f"Paused: {why}.")
        if is_news:
            self._cleaner.start_making_room(self._dispatcher.repos, wanted)
        return why

    def _set_timers(self, snapshot: BoardSnapshot, turns: list[Timer]) -> None:
        now = snapshot.now
        horizon = self._until if self._until < math.inf else now + _IDLE_HORIZON
        timers = turns + self._landings.start_after_land(now)
        timers += self._pull_requests.start_if_due(snapshot)
        timers += task_timers(snapshot, self._dispatcher.holds.values(), horizon)
        soonest = min([self._reconciler.next_due, *(timer.due - now for timer in timers)])
        self._next_timer = max(soonest, 0)
        worth_waiting = any(timer.worth_waiting_for for timer in timers)
        self._expecting_work = worth_waiting or self._reconciler.pending or self._workers.failures.retrying

    def _has_work(self, snapshot: BoardSnapshot) -> bool:
        """Whether work is under way, or will go on by itself. The machine is kept awake for such work."""
        if any(hold.until for hold in self._dispatcher.holds.values()):
            return True
        phases = {task_file.record.phase for task_file in snapshot.order if task_file.id not in self._landings.holds}
        return not phases.isdisjoint((Phase.RUNNING, Phase.LANDING, Phase.WORKFLOW))

    def _publish_status(self, snapshot: BoardSnapshot) -> None:
        """Write what `mdfleet status` shows."""
        self._notices.replace("config", {problem: problem for problem in snapshot.config.problems})
        cluster = connection.poll_status(self.board.layout, snapshot.config.settings)
        cluster_notices = list(connection.notices(cluster))
        self._notices.replace("cluster", {text: text for text in cluster_notices})

        status = self._instance_lock.status
        status.cluster = asdict(cluster) if cluster else None
        status.cluster_notices = cluster_notices
        status.holds = {task_id: hold.why for task_id, hold in self._dispatcher.holds.items()} | self._landings.holds
        status.places = self._landings.places
        status.holds |= self._pull_requests.holds
        self._instance_lock.publish()
