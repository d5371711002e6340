"""One run of one agent on one task, from preparing its worktree until the program has ended."""

from __future__ import annotations

import math
import threading
import time
from contextlib import closing
from dataclasses import replace
from typing import Any

from mdfleet import words
from mdfleet.agents import permissions, registry
from mdfleet.board.attachments.delivery import Delivered
from mdfleet.board.board import Board
from mdfleet.board.log import Log
from mdfleet.board.reader import Entry
from mdfleet.board.run_folder import RunFolder
from mdfleet.board.settle import VANISH
from mdfleet.errors import is_passing
from mdfleet.supervisor import janitor, launch, prompt, requests, workspace
from mdfleet.supervisor.accounts import FIRST_REST, RESERVE
from mdfleet.supervisor.conclusion import conclude, still_running
from mdfleet.supervisor.diagnosis import cannot_run, diagnose
from mdfleet.supervisor.limits import Cut, Limits
from mdfleet.supervisor.meter import Meter
from mdfleet.supervisor.outcome import Report
from mdfleet.supervisor.pricing import Pricing
from mdfleet.supervisor.rations import Assignment, Rations
from mdfleet.supervisor.rehearsal import Rehearsals
from mdfleet.supervisor.shell import Stopped
from mdfleet.system import ports, process
from mdfleet.tasks import markdown
from mdfleet.tasks.record import RunRecord, totals
from mdfleet.tasks.states import Phase, State
from mdfleet.tasks.terms import Terms
from mdfleet.tasks.values import Budget

_HANDOVER_SECONDS = 600.0  # for writing two notes


class Run:
    def __init__(self, board: Board, entry: Entry, terms: Terms, to: Assignment, rations: Rations) -> None:
        self.board, self.entry, self.terms, self.to, self._rations = board, entry, terms, to, rations
        self.folder = RunFolder.of(board.layout, entry.id, entry.record.ref)
        self.log = Log(board.layout, entry.id)
        self._rehearsals = Rehearsals(board, entry, terms, self.folder)
        self.stop = threading.Event()
        self._cut: Cut | None = None
        self._missed_at = math.inf  # when its file was first found missing
        self._digest = entry.digest
        self._latest: Entry | None = entry  # as its file was last seen
        self._steps_heeded = 0

    def __call__(self) -> None:
        with self.folder.occupied():
            try:
                with ports.lend(self.board.layout.ports) as port, closing(self._rehearsals):
                    report = self._work(port)
            except Stopped:
                report = Report(interrupted=True)
            except Exception as error:
                if is_passing(error) or not self.board.layout.present:
                    raise  # not this task's fault: the loop pauses, and takes it up again
                report = cannot_run(error)
            conclude(self.board, self.entry, self.terms, self._spared(report), f"agent {self.to.agent.name}")

    def _work(self, port: int) -> Report:
        board, entry, terms, folder = self.board, self.entry, self.terms, self.folder
        self.log.write(f"run {len(entry.record.runs) + 1}: {self.to}", "mdfleet")
        place = workspace.prepare(board, entry, terms, port, self._called_off)
        asides = [place.aside]
        if failed := place.failed_setup:
            if not place.worktree.snapshot(None).paths:
                return Report(failure=f"`setup` {failed}.", output=words.tail(failed.tail))
            asides.append(
                f"`setup` {failed}. Your changes may be the cause:\n\n{markdown.code(words.tail(failed.tail))}"
            )

        agent = registry.adapter(self.to.agent.type)
        begun = launch.build(board.layout, entry, terms, self.to, agent, place, port)
        if entry.record.handing_over and not begun.conversation:
            self.entry = entry = replace(entry, record=board.update(entry.id, handing_over=False))
        latest = board.get(entry.id) or entry
        text = latest.text()
        attachments = self._show(latest, text)
        if not entry.record.handing_over:
            folder.shown = text
        if begun.conversation:
            told = attachments.relink(prompt.continuation(entry, folder, text, asides))
        else:
            allowed = permissions.describe(begun, agent)
            told = prompt.opening(board, entry, terms, folder, attachments.relink(text), asides, allowed)

        run = RunRecord(
            self.to.agent.name,
            self.to.model,
            time.time(),
            account=self.to.account.name,
            lane=terms.lane.name if terms.lane else None,
        )
        meter = Meter(board.layout, entry.id, agent, run, Pricing(board.layout, terms.settings.prices))
        begun = replace(begun, prompt=workspace.for_agent(told), dollars=self._dollars(meter))
        command = agent.command(begun)
        reserve = terms.settings.reserve if self.to.agent.reserve is None else self.to.agent.reserve
        limits = Limits(meter, entry.record, terms, reserve, fresh=not begun.conversation)
        if self._called_off():
            raise Stopped
        meter.poll()
        ended = process.run(
            command.argv,
            cwd=workspace.starting_folder(place.worktree, entry),
            env={**begun.env, **command.env},
            registry=board.layout.processes,
            timeout=min(terms.timeout, _HANDOVER_SECONDS if entry.record.handing_over else math.inf),
            on_line=meter.on_line,
            should_stop=lambda running: self._tend(meter, limits, running),
            stdin=begun.prompt if command.stdin is None else command.stdin,
        )
        meter.close(ended.code)
        self.log.write(f"the agent {ended}", "mdfleet")
        self._keep_books(meter, limits)
        return self._rested(diagnose(ended, meter, self._cut, begun, agent.converses), meter)

    def _dollars(self, meter: Meter) -> float | None:
        """A cap for the program itself, which may know its cost sooner than it tells."""
        budget = self.terms.budget
        task = budget.dollars - (totals(self.entry.record.runs).cost_usd or 0) if budget else math.inf
        shared = self._rations.shared_dollars_left(self.entry.record, time.time())
        # While its cost cannot be followed, a run gets only its part of what is shared. It is resumed if need be.
        left = min(task, shared if meter.can_price else shared / max(self.terms.settings.max_concurrent, 1))
        return max(left, 1e-6) if left < math.inf else None

    def _tend(self, meter: Meter, limits: Limits, running: process.Running) -> bool:
        """Called every so often while the agent runs. Returns whether to stop it."""
        if self._called_off():
            return True
        requests.serve(self.board, self.folder)
        if self._rehearsals.serve():
            limits.excuse(running.awake)
        meter.poll()
        self._keep_books(meter, limits)
        budget, rations = self._budget(), self._rations
        own = budget and totals((*self.entry.record.runs, meter.run)).exhausts(budget)
        shared = rations.day_is_spent(time.time()) or rations.sponsor_is_spent(self.entry.record)
        spent = (own or shared) and meter.run.usage.tokens is not None
        self._cut = limits.cut(running.awake, running.cpu_seconds, bool(spent), lambda: bool(self.folder.endings()))
        return self._cut is not None

    def _budget(self) -> Budget | None:
        """As it stands now, since a person may raise or lower it during the run."""
        entry = self._latest
        if entry and not (entry.error or entry.empty or entry.writing or entry.record.member):
            default = self.board.config().settings.for_repo(self.terms.repo).budget
            if (budget := entry.task.budget or default) != self.terms.budget:
                self.terms = replace(self.terms, budget=budget)
        return self.terms.budget

    def _called_off(self) -> bool:
        """Whether the fleet is stopping, or the task was taken away. Passes on edits to its file meanwhile."""
        self._latest = entry = self.board.get(self.entry.id)
        self._missed_at = math.inf if entry else min(self._missed_at, time.monotonic())
        if entry and entry.digest != self._digest and not entry.writing and not entry.empty:
            self._digest = entry.digest
            self._show(entry, entry.text())
        gone = time.monotonic() - self._missed_at > VANISH
        member = self.entry.record.member
        leaderless = member and self.board.record(member.lead).phase is not Phase.LEADING
        if (
            gone
            or leaderless
            or (entry and entry.state is not State.DOING)
            or not still_running(self.board, self.entry)
        ):
            self.stop.set()
        return self.stop.is_set()

    def _show(self, entry: Entry, text: str) -> Delivered:
        attachments = Delivered(self.board, entry, text, self.folder)
        self.folder.write("TASK.md", workspace.for_agent(attachments.relink(text)))
        return attachments

    def _keep_books(self, meter: Meter, limits: Limits) -> None:
        board, to, run = self.board, self.to, meter.run
        self._rations.book(self.entry.id, run)
        if limits.in_reserve and meter.allowance:
            self._rations.accounts.rest(to.key, RESERVE, "", meter.allowance.resets_at, run.started, time.time())
        if meter.steps > self._steps_heeded and meter.conversation and board.layout.present:
            self._steps_heeded = meter.steps
            self.folder.heard = self.folder.shown
            held: dict[str, Any] = {
                "conversation": meter.conversation,
                "agent": to.agent.name,
                "account": to.account.name,
            }
            record = board.record(self.entry.id)
            if record.ref == self.entry.record.ref and not held.items() <= vars(record).items():
                board.update(self.entry.id, **held)

    def _rested(self, report: Report, meter: Meter) -> Report:
        """Lay to the account what is the account's."""
        rations, key, run = self._rations, self.to.key, meter.run
        budgets = (self.terms.budget, self.terms.settings.daily_budget)
        if run.usage.tokens and run.usage.cost_usd is None and any(b and b.dollars < math.inf for b in budgets):
            rations.unpriced(run)
        if report.fault and report.fault in FIRST_REST:
            rations.accounts.rest(key, report.fault, report.output, report.resets_at, run.started, time.time())
            return replace(report, excuse=f"{key}: {report.fault}: {words.one_line(report.output)}")
        if report.progressed:
            rations.accounts.worked(key, run.started)
        return report

    def _spared(self, report: Report) -> Report:
        breaker = self._rations.breaker
        if report.failure and janitor.free_bytes(self.board) < self.terms.settings.min_free_disk:
            return replace(report, excuse="the disk is full")
        if report.failure and not self.folder.endings() and not self.board.record(self.entry.id).wanted:
            if breaker.fail(self.entry.id, report.failure, report.output, time.time()):
                return replace(report, excuse=f"it failed as all runs do: {report.failure}")
        elif not (report.interrupted or report.excuse):
            breaker.reset()
        return report
