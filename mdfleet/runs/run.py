"""One run of one agent on one task, from preparing its worktree until its task has moved on."""

from __future__ import annotations

import logging
import threading
import time
from contextlib import closing
from dataclasses import replace
from functools import partial

from mdfleet import words
from mdfleet.agents import permissions, registry
from mdfleet.agents.protocol import Agent, Launch
from mdfleet.budgets.admission import Admission
from mdfleet.budgets.assignment import Assignment
from mdfleet.budgets.pricing import Pricing
from mdfleet.checks.on_demand import OnDemandChecks
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import is_transient
from mdfleet.executors.protocol import ProcessSpec
from mdfleet.executors.registry import executor_for
from mdfleet.executors.shell import Stopped
from mdfleet.git.pools import pool_of
from mdfleet.git.private_git import PrivateGit
from mdfleet.model import markdown
from mdfleet.model.record import Conversation
from mdfleet.model.usage import RunRecord
from mdfleet.runs import prompt, requests, review_prompt
from mdfleet.runs.accounting import RunAccounting
from mdfleet.runs.checkout_watch import CheckoutWatch
from mdfleet.runs.classify import cannot_run, classify_exit
from mdfleet.runs.finalize import finalize_run
from mdfleet.runs.follower import TaskFollower
from mdfleet.runs.given_artifacts import give_artifacts
from mdfleet.runs.launch import access_for, build_launch
from mdfleet.runs.limits import Limits, StopReason
from mdfleet.runs.monitor import Monitor
from mdfleet.runs.result import RunResult
from mdfleet.runs.workspace import Workspace, hide_repo_path, prepare_workspace
from mdfleet.sandbox import support
from mdfleet.store.board import Board
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_file import TaskFile
from mdfleet.store.task_log import TaskLog
from mdfleet.system import folders, ports
from mdfleet.system.process import RunningProcess

logger = logging.getLogger(__name__)

_HANDOVER_TIMEOUT = 600.0  # such a run only has to write two notes


class Run:
    """Calling it makes the run, in the caller's thread. Setting `stop` ends the run and keeps its work."""

    def __init__(
        self,
        board: Board,
        task_file: TaskFile,
        resolved: ResolvedSettings,
        assignment: Assignment,
        admission: Admission,
    ) -> None:
        self.task_file = task_file  # as it was claimed
        self.resolved = resolved
        self.assignment = assignment
        self.folder = RunFolder.of(board.layout, task_file.id, task_file.record.claim.ref)
        self.stop = threading.Event()
        self._board = board
        self._log = TaskLog(board.layout, task_file.id)
        self._follower = TaskFollower(board, task_file, self.folder)
        self._accounting = RunAccounting(board, task_file, assignment, admission)
        self._checks = OnDemandChecks(board, task_file, resolved, self.folder)
        self._checkout = CheckoutWatch(pool_of(board.layout, task_file.record.claim.repo), self.folder)
        self._stop_reason: StopReason | None = None
        self._progress_saved = 0

    def __call__(self) -> None:
        layout = self._board.layout
        with self.folder.worktree_lock():
            try:
                with ports.reserve_block(layout.ports) as port, closing(self._checks):
                    result = self._prepare_and_run(port)
            except Stopped:
                result = RunResult(interrupted=True)
            except Exception as error:
                if is_transient(error) or not layout.present:
                    raise  # the task is not at fault, so the supervisor pauses and later takes it up again
                logger.debug("%s could not be run", self.task_file.id, exc_info=True)
                result = cannot_run(error)
            folders.tidy(self.folder.path)
            result = self._accounting.after_any_run(result, self.resolved, has_ended=bool(self.folder.endings()))
            finalize_run(self._board, self.task_file, self.resolved, result, f"agent {self.assignment.agent.name}")

    def _prepare_and_run(self, port: int) -> RunResult:
        layout = self._board.layout
        self._log.write(f"run {len(self.task_file.record.runs) + 1}: {self.assignment}", "mdfleet")
        self._checkout.forget_earlier_run()
        executor = executor_for(layout)
        workspace = prepare_workspace(self._board, self.task_file, self.resolved, executor, port, self._should_stop)
        failed_setup = workspace.failed_setup
        if failed_setup and not workspace.worktree.snapshot(None).paths:
            # The task has changed nothing yet, so its agent did not break `setup` and is not asked to fix it.
            return RunResult(failure=f"`setup` {failed_setup}.", output=words.tail(failed_setup.tail))

        agent = registry.create_adapter(self.assignment.agent.type)
        launch = build_launch(layout, self.task_file, self.resolved, self.assignment, agent, workspace)
        if self.task_file.record.conversation.handing_over and not launch.conversation:
            self._cancel_handover()
        pricing = Pricing(layout, self.resolved.settings.prices)
        monitor = Monitor(layout, self.task_file.id, agent, self._new_run(), pricing)
        dollars = self._accounting.dollar_cap(self.resolved, monitor.can_price)
        private_git = PrivateGit(workspace.worktree)
        users_git = private_git.read_users()
        if launch.sandbox != "mdfleet":
            launch = replace(launch, env=self._checkout.start(launch.env, users_git))
        launch = replace(launch, prompt=self._prompt(agent, launch, workspace), dollars=dollars)
        spec = self._process(agent, launch, workspace)
        fresh = not launch.conversation
        overage = self.assignment.allows_overage
        limits = Limits(monitor, self.task_file.record, self.resolved, self._reserve(), fresh, overage)
        if self._should_stop():
            raise Stopped

        monitor.poll()
        with private_git.in_use(users_git):
            ended = workspace.executor.run(spec, monitor.on_line, partial(self._tick, monitor, limits, private_git))
        monitor.close(ended.code)
        self._log.write(f"the agent {ended}", "mdfleet")
        self._save_progress(monitor, limits)
        result = classify_exit(ended, monitor, self._stop_reason, launch, agent.converses)
        return self._accounting.after_agent_exit(result, monitor.run, self.resolved)

    def _new_run(self) -> RunRecord:
        return RunRecord(
            self.assignment.agent.name,
            self.assignment.model,
            started=time.time(),
            account=self.assignment.account.name,
            lane=self.resolved.lane.name if self.resolved.lane else None,
            is_review=self.task_file.record.is_review,
            outcome=None if self.task_file.record.step else "open",
        )

    def _reserve(self) -> float:
        reserve = self.assignment.agent.reserve
        return self.resolved.settings.reserve if reserve is None else reserve

    def _prompt(self, agent: Agent, launch: Launch, workspace: Workspace) -> str:
        task_file = self.task_file
        if self._take_steering():
            attempts = replace(task_file.record.attempts, steered=True)
            task_file = replace(task_file, record=replace(task_file.record, attempts=attempts))
        latest = self._board.get(task_file.id) or task_file
        text = latest.text()
        attachments = self._follower.deliver(latest, text)
        if not task_file.record.conversation.handing_over:
            self.folder.shown_text = text

        news = [workspace.news]
        artifacts = give_artifacts(self._board.layout, task_file.record, self.folder)
        if not launch.conversation:  # A trial that is resumed has chosen its idea, and knows of them.
            news += artifacts
        if workspace.failed_setup:
            output = markdown.code(words.tail(workspace.failed_setup.tail))
            news.append(f"`setup` {workspace.failed_setup}. Your changes may be the cause:\n\n{output}")
        sandbox = ""
        if launch.sandbox == "mdfleet":
            sandbox = prompt.describe_sandbox(has_overlays=not support.probe(self._board.layout.home).no_overlays)
        if launch.conversation and bool(sandbox) != self.folder.was_sandboxed:
            news.append(sandbox or prompt.LEFT_SANDBOX)
        self.folder.was_sandboxed = bool(sandbox)

        step = task_file.record.step
        if launch.conversation and task_file.record.is_review:
            return review_prompt.continuation(self.folder, text)
        if launch.relocated and launch.cwd:
            opening = prompt.follow_up(self._board, task_file, self.resolved, self.folder, text, news, launch.cwd)
            return hide_repo_path(attachments.relink(opening))
        if launch.conversation:
            return hide_repo_path(attachments.relink(prompt.continuation(task_file, self.folder, text, news)))
        allowed = f"{sandbox} {permissions.describe(launch, agent)}".strip()
        text = attachments.relink(text)
        if step and step.is_review:
            return review_prompt.opening(workspace.worktree.repo, step.base, self.folder, text, allowed)
        return hide_repo_path(prompt.opening(self._board, task_file, self.resolved, self.folder, text, news, allowed))

    def _process(self, agent: Agent, launch: Launch, workspace: Workspace) -> ProcessSpec:
        command = agent.command(launch)
        timeout = self.resolved.timeout
        if self.task_file.record.conversation.handing_over:
            timeout = min(timeout, _HANDOVER_TIMEOUT)
        stdin = launch.prompt if command.stdin is None else command.stdin
        cwd = workspace.starting_folder(self.task_file.task.dir)
        access = access_for(launch, self.assignment, agent)
        return ProcessSpec(command.argv, cwd, {**launch.env, **command.env}, timeout, stdin, access)

    def _tick(self, monitor: Monitor, limits: Limits, private_git: PrivateGit, running: RunningProcess) -> bool:
        """Called a few times a second while the agent runs. Returns whether to stop it."""
        if self._should_stop() or self._checkout.poll() or self._is_steered():
            return True
        private_git.poll(self.task_file.record.claim.target)
        requests.serve(self._board, self.folder)
        if self._checks.serve():
            limits.count_as_active(running.elapsed)  # an agent that waits for `mdfleet check` has not stalled
        monitor.poll()
        self._save_progress(monitor, limits)

        self.resolved = self._follower.with_current_budget(self.resolved)
        over_budget = self._accounting.is_over_budget(monitor.run, self.resolved.budget)
        self._stop_reason = limits.reason_to_stop(
            running.elapsed, running.cpu_seconds, over_budget, has_ended=lambda: bool(self.folder.endings())
        )
        if self._stop_reason:
            logger.debug("stopping %s: %s", self.task_file.id, self._stop_reason.name)
        return self._stop_reason is not None

    def _should_stop(self) -> bool:
        if not self._follower.is_still_ours():
            self.stop.set()
        return self.stop.is_set()

    def _is_steered(self) -> bool:
        """Whether the agent must be interrupted for a message. It need not be if it has just read its inbox."""
        if not self._board.record(self.task_file.id).is_to_be_steered:
            return False
        with self._board.locked():
            latest = self._board.get(self.task_file.id)
            if latest and latest.text() == self.folder.shown_text:
                self._take_steering()
                return False
        return True

    def _take_steering(self) -> bool:
        """Clear any request to interrupt, and return whether there was one. Read the task's text only afterwards."""
        task_id = self.task_file.id
        if not self._board.record(task_id).is_to_be_steered:
            return False
        with self._board.locked():
            record = self._board.record(task_id)
            self._board.save_record(task_id, replace(record, attempts=replace(record.attempts, steered=False)))
        return True

    def _save_progress(self, monitor: Monitor, limits: Limits) -> None:
        """Book the usage so far, and remember the conversation so that it can be resumed after a crash."""
        self._accounting.book(monitor.run, limits.reason_to_rest, monitor.allowance)
        if monitor.progress <= self._progress_saved or not monitor.conversation or not self._board.layout.present:
            return
        self._progress_saved = monitor.progress
        self.folder.received_text = self.folder.shown_text
        saved = self._board.record(self.task_file.id).conversation
        current = replace(
            saved, id=monitor.conversation, agent=self.assignment.agent.name, account=self.assignment.account.name
        )
        if current != saved:
            self._save_conversation(current)

    def _cancel_handover(self) -> None:
        """The conversation that was to write its notes cannot be resumed, so this run starts afresh without them."""
        conversation = replace(self.task_file.record.conversation, handing_over=False)
        self._save_conversation(conversation)
        self.task_file = replace(self.task_file, record=replace(self.task_file.record, conversation=conversation))

    def _save_conversation(self, conversation: Conversation) -> None:
        with self._board.locked():
            record = self._board.record(self.task_file.id)
            if record.claim.ref == self.task_file.record.claim.ref:  # it has not been cancelled
                self._board.save_record(self.task_file.id, replace(record, conversation=conversation))
