"""Who is at fault for a failed check: the work, or a target branch that was red already."""

from __future__ import annotations

import os
import time
from dataclasses import replace

from mdfleet import words
from mdfleet.budgets import escalation
from mdfleet.checks.check import Check, Failure
from mdfleet.checks.checker import Checker
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.git.target import Target
from mdfleet.landing.candidate import Candidate
from mdfleet.model import markdown
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.record import Question
from mdfleet.model.states import Block, Move
from mdfleet.model.transition import Transition
from mdfleet.model.verbs import Verb
from mdfleet.runs import policy
from mdfleet.store import red_target
from mdfleet.store.board import Board
from mdfleet.store.notices import Notices
from mdfleet.store.task_file import TaskFile

# A red target is checked again after this long even if it has not moved, since the cause may have been elsewhere.
RED_FOR = 600.0
TARGET_IS_RED = "the check already fails on the target; it lands once that is fixed"
_TAKES_OVER = """\
To the next agent: you take over from another model, whose work and notes you have. Keep what is right in them, and \
redo what is not."""


class Blame:
    def __init__(self, board: Board, target: Target, notices: Notices) -> None:
        self._board = board
        self._target = target
        self._notices = notices
        self._notice_key = ("red", (str(target.repo.root), target.branch))
        self._target_failures: dict[Check, Failure] = {}
        self._red_tip = ""  # the commit that has those failures
        self._recheck_at = 0.0
        self._first_red = ""  # the first commit of the target that was found to fail since work last landed

    def is_red(self, tip: str) -> bool:
        return bool(self._target_failures) and tip == self._red_tip

    @property
    def is_outdated(self) -> bool:
        return bool(self._target_failures) and time.time() >= self._recheck_at

    def forget(self) -> None:
        self._target_failures = {}

    def target_is_green(self) -> None:
        self.forget()
        self._first_red = ""
        self._notices.clear(self._notice_key)

    def may_be_mended(self, red: str, tip: str) -> bool:
        """Whether to try the new tip before reporting a red commit. A target that keeps moving gets one such try."""
        self._first_red = self._first_red or red
        return red != tip and red == self._first_red

    def send_back(self, candidate: Candidate, failure: Failure) -> Transition:
        """Where a task goes whose commit, directly on top of a green target, has failed a check."""
        record = policy.needing_rebase(candidate.task_file.record)
        record = replace(record, landing=replace(record.landing, suspect=True))
        what = f"{failure.subject} {failure.ended} on this work, on top of {self._target.branch}."
        output = markdown.code(words.tail(failure.ended.tail))
        escalated = escalation.escalate(candidate.task_file.task, record, candidate.resolved)
        if escalated is None:
            return policy.fail_attempt(record, candidate.resolved, what, output)

        # The failure costs an attempt as usual, but the next entry gets its try even if none is left.
        resolved = replace(candidate.resolved, attempts=record.attempts.failures + 2)
        *_, previous, entry = escalated.escalation.chain
        what = f"Escalated from {previous} to {entry}. {what}"
        return policy.fail_attempt(escalated, resolved, what, f"{output}\n\n{_TAKES_OVER}".strip())

    def wait_for_fix(self, task_file: TaskFile, resolved: ResolvedSettings, tip: str, failure: Failure) -> Transition:
        """Park work because the target fails without it. Parked work holds no paths, which the fix may need."""
        record = task_file.record
        if not failure.in_setup and failure.check.command != resolved.settings.check:
            old = markdown.inline(failure.check.command)
            text = f"The queue's check has changed since this task started. The old one, {old}, fails. Use the new one?"
            return Transition.block(record, Question(Block.LANDING, text))

        if not self.is_red(tip):
            self.forget()
            self._red_tip = tip
            # All parked work comes back at the same time, and so in one batch: together it may fix the target.
            self._recheck_at = time.time() + RED_FOR
        self._target_failures[failure.check] = failure
        self._announce(tip, failure)
        conditions = red_target.settings_digest(resolved.settings)
        red = red_target.TargetFailure(TARGET_IS_RED, tip, conditions, self._recheck_at, os.getpid())
        with self._board.locked():
            red_target.remember(self._board.layout, record.work.commit, red, time.time())
        return Transition(Move.PARK, TARGET_IS_RED, replace(record, landing=replace(record.landing, ready=True)))

    def failure_on_target(self, checker: Checker, candidate: Candidate, failure: Failure) -> Failure | None:
        """The target's own failure, if it excuses this one. A task's own check is expected to fail without the task."""
        check = failure.check
        is_queue_check = check in candidate.queue_checks and not check.scope
        if not is_queue_check and not failure.in_setup:
            return None
        known = self._target_failures.get(check) if self.is_red(candidate.parent) else None
        on_target = known or checker.confirmed_failure(candidate.parent, [check])
        if on_target and (is_queue_check or on_target.in_setup):
            return on_target
        return None

    def _announce(self, tip: str, failure: Failure) -> None:
        branch = self._target.branch
        text = f"{failure.subject} already fails on {branch}, so no task is blamed. Work waits until that is fixed."
        is_news = self._notices.set(self._notice_key, text, words.tail(failure.ended.tail, 1500))
        if is_news:
            self._board.note("", Verb.HELD, SUPERVISOR, f"{branch} is red at {tip[:10]}")
