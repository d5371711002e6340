"""One run of one agent on one task, from preparing its worktree until the program has ended."""

from __future__ import annotations

import math
import threading
import time
from contextlib import closing
from dataclasses import replace

from mdfleet import words
from mdfleet.agents import permissions, registry
from mdfleet.budgets.accounts import FIRST_COOLDOWN, RESERVE
from mdfleet.budgets.admission import Admission, Assignment
from mdfleet.budgets.pricing import Pricing
from mdfleet.checks.on_demand import OnDemandChecks
from mdfleet.config.loader import load_config
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import is_transient
from mdfleet.executors.shell import Stopped
from mdfleet.model import markdown
from mdfleet.model.states import Phase, State
from mdfleet.model.usage import RunRecord, totals
from mdfleet.model.values import Budget
from mdfleet.runs import launch, prompt, requests, workspace
from mdfleet.runs.classify import cannot_run, classify_exit
from mdfleet.runs.finalize import finalize_run, still_running
from mdfleet.runs.limits import Limits, StopReason
from mdfleet.runs.monitor import Monitor
from mdfleet.runs.result import RunResult
from mdfleet.store.attachments.delivery import Delivered
from mdfleet.store.board import Board
from mdfleet.store.reader import TaskFile
from mdfleet.store.reconcile.debouncer import SAVE_GRACE
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_log import TaskLog
from mdfleet.supervisor import cleanup
from mdfleet.system import ports, process

_HANDOVER_SECONDS = 600.0  # for writing two notes


class Run:
    def __init__(
        self, board: Board, task_file: TaskFile, resolved: ResolvedSettings, to: Assignment, admission: Admission
    ) -> None:
        self.board, self.task_file, self.resolved, self.to, self._admission = board, task_file, resolved, to, admission
        self.folder = RunFolder.of(board.layout, task_file.id, task_file.record.claim.ref)
        self.log = TaskLog(board.layout, task_file.id)
        self._rehearsals = OnDemandChecks(board, task_file, resolved, self.folder)
        self.stop = threading.Event()
        self._cut: StopReason | None = None
        self._missed_at = math.inf  # when its file was first found missing
        self._digest = task_file.digest
        self._latest: TaskFile | None = task_file  # as its file was last seen
        self._steps_heeded = 0

    def __call__(self) -> None:
        with self.folder.occupied():
            try:
                with ports.lend(self.board.layout.ports) as port, closing(self._rehearsals):
                    report = self._work(port)
            except Stopped:
                report = RunResult(interrupted=True)
            except Exception as error:
                if is_transient(error) or not self.board.layout.present:
                    raise  # not this task's fault: the loop pauses, and takes it up again
                report = cannot_run(error)
            finalize_run(self.board, self.task_file, self.resolved, self._spared(report), f"agent {self.to.agent.name}")

    def _work(self, port: int) -> RunResult:
        board, task_file, resolved, folder = self.board, self.task_file, self.resolved, self.folder
        self.log.write(f"run {len(task_file.record.runs) + 1}: {self.to}", "mdfleet")
        place = workspace.prepare(board, task_file, resolved, port, self._called_off)
        asides = [place.aside]
        if failed := place.failed_setup:
            if not place.worktree.snapshot(None).paths:
                return RunResult(failure=f"`setup` {failed}.", output=words.tail(failed.tail))
            asides.append(
                f"`setup` {failed}. Your changes may be the cause:\n\n{markdown.code(words.tail(failed.tail))}"
            )

        agent = registry.adapter(self.to.agent.type)
        begun = launch.build(board.layout, task_file, resolved, self.to, agent, place, port)
        if task_file.record.conversation.handing_over and not begun.conversation:
            with board.locked():
                record = board.record(task_file.id)
                record = replace(record, conversation=replace(record.conversation, handing_over=False))
                board.save_record(task_file.id, record)
            self.task_file = task_file = replace(task_file, record=record)
        latest = board.get(task_file.id) or task_file
        text = latest.text()
        attachments = self._show(latest, text)
        if not task_file.record.conversation.handing_over:
            folder.shown = text
        if begun.conversation:
            told = attachments.relink(prompt.continuation(task_file, folder, text, asides))
        else:
            allowed = permissions.describe(begun, agent)
            told = prompt.opening(board, task_file, resolved, folder, attachments.relink(text), asides, allowed)

        run = RunRecord(
            self.to.agent.name,
            self.to.model,
            time.time(),
            account=self.to.account.name,
            lane=resolved.lane.name if resolved.lane else None,
        )
        monitor = Monitor(board.layout, task_file.id, agent, run, Pricing(board.layout, resolved.settings.prices))
        begun = replace(begun, prompt=workspace.for_agent(told), dollars=self._dollars(monitor))
        command = agent.command(begun)
        reserve = resolved.settings.reserve if self.to.agent.reserve is None else self.to.agent.reserve
        limits = Limits(monitor, task_file.record, resolved, reserve, fresh=not begun.conversation)
        if self._called_off():
            raise Stopped
        monitor.poll()
        ended = process.run(
            command.argv,
            cwd=workspace.starting_folder(place.worktree, task_file),
            env={**begun.env, **command.env},
            registry=board.layout.processes,
            timeout=min(
                resolved.timeout, _HANDOVER_SECONDS if task_file.record.conversation.handing_over else math.inf
            ),
            on_line=monitor.on_line,
            should_stop=lambda running: self._tend(monitor, limits, running),
            stdin=begun.prompt if command.stdin is None else command.stdin,
        )
        monitor.close(ended.code)
        self.log.write(f"the agent {ended}", "mdfleet")
        self._keep_books(monitor, limits)
        return self._rested(classify_exit(ended, monitor, self._cut, begun, agent.converses), monitor)

    def _dollars(self, monitor: Monitor) -> float | None:
        """A cap for the program itself, which may know its cost sooner than it tells."""
        budget = self.resolved.budget
        task = budget.dollars - (totals(self.task_file.record.runs).cost_usd or 0) if budget else math.inf
        shared = self._admission.shared_dollars_left(self.task_file.record, time.time())
        # While its cost cannot be followed, a run gets only its part of what is shared. It is resumed if need be.
        left = min(task, shared if monitor.can_price else shared / max(self.resolved.settings.max_concurrent, 1))
        return max(left, 1e-6) if left < math.inf else None

    def _tend(self, monitor: Monitor, limits: Limits, running: process.Running) -> bool:
        """Called every so often while the agent runs. Returns whether to stop it."""
        if self._called_off():
            return True
        requests.serve(self.board, self.folder)
        if self._rehearsals.serve():
            limits.excuse(running.awake)
        monitor.poll()
        self._keep_books(monitor, limits)
        budget, admission = self._budget(), self._admission
        own = budget and totals((*self.task_file.record.runs, monitor.run)).exhausts(budget)
        shared = admission.day_is_spent(time.time()) or admission.sponsor_is_spent(self.task_file.record)
        spent = (own or shared) and monitor.run.usage.tokens is not None
        self._cut = limits.cut(running.awake, running.cpu_seconds, bool(spent), lambda: bool(self.folder.endings()))
        return self._cut is not None

    def _budget(self) -> Budget | None:
        """As it stands now, since a person may raise or lower it during the run."""
        task_file = self._latest
        if task_file and not (task_file.error or task_file.empty or task_file.writing or task_file.record.step):
            default = load_config(self.board.layout).settings.for_repo(self.resolved.repo).budget
            if (budget := task_file.task.budget or default) != self.resolved.budget:
                self.resolved = replace(self.resolved, budget=budget)
        return self.resolved.budget

    def _called_off(self) -> bool:
        """Whether the fleet is stopping, or the task was taken away. Passes on edits to its file meanwhile."""
        self._latest = task_file = self.board.get(self.task_file.id)
        self._missed_at = math.inf if task_file else min(self._missed_at, time.monotonic())
        if task_file and task_file.digest != self._digest and not task_file.writing and not task_file.empty:
            self._digest = task_file.digest
            self._show(task_file, task_file.text())
        gone = time.monotonic() - self._missed_at > SAVE_GRACE
        member = self.task_file.record.step
        leaderless = member and self.board.record(member.parent).phase is not Phase.WORKFLOW
        if (
            gone
            or leaderless
            or (task_file and task_file.state is not State.DOING)
            or not still_running(self.board, self.task_file)
        ):
            self.stop.set()
        return self.stop.is_set()

    def _show(self, task_file: TaskFile, text: str) -> Delivered:
        attachments = Delivered(self.board, task_file, text, self.folder)
        self.folder.write("TASK.md", workspace.for_agent(attachments.relink(text)))
        return attachments

    def _keep_books(self, monitor: Monitor, limits: Limits) -> None:
        board, to, run = self.board, self.to, monitor.run
        self._admission.book(self.task_file.id, run)
        if limits.in_reserve and monitor.allowance:
            self._admission.accounts.rest(to.key, RESERVE, "", monitor.allowance.resets_at, run.started, time.time())
        if monitor.steps > self._steps_heeded and monitor.conversation and board.layout.present:
            self._steps_heeded = monitor.steps
            self.folder.heard = self.folder.shown
            record = board.record(self.task_file.id)
            conversation = replace(
                record.conversation, id=monitor.conversation, agent=to.agent.name, account=to.account.name
            )
            if conversation != record.conversation:
                with board.locked():
                    record = board.record(self.task_file.id)
                    if record.claim.ref == self.task_file.record.claim.ref:
                        board.save_record(self.task_file.id, replace(record, conversation=conversation))

    def _rested(self, report: RunResult, monitor: Monitor) -> RunResult:
        """Lay to the account what is the account's."""
        admission, key, run = self._admission, self.to.key, monitor.run
        budgets = (self.resolved.budget, self.resolved.settings.daily_budget)
        if run.usage.tokens and run.usage.cost_usd is None and any(b and b.dollars < math.inf for b in budgets):
            admission.unpriced(run)
        if report.fault and report.fault in FIRST_COOLDOWN:
            admission.accounts.rest(key, report.fault, report.output, report.resets_at, run.started, time.time())
            return replace(report, retryable_reason=f"{key}: {report.fault}: {words.one_line(report.output)}")
        if report.progressed:
            admission.accounts.worked(key, run.started)
        return report

    def _spared(self, report: RunResult) -> RunResult:
        breaker = self._admission.breaker
        if report.failure and cleanup.free_bytes(self.board) < self.resolved.settings.min_free_disk:
            return replace(report, retryable_reason="the disk is full")
        if report.failure and not self.folder.endings() and not self.board.record(self.task_file.id).claim.wanted:
            if breaker.fail(self.task_file.id, report.failure, report.output, time.time()):
                return replace(report, retryable_reason=f"it failed as all runs do: {report.failure}")
        elif not (report.interrupted or report.retryable_reason):
            breaker.reset()
        return report
