"""Checks and measures commits in a clean worktree, with the resources that the experiment needs."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator

from mdfleet import words
from mdfleet.checks import check
from mdfleet.checks.checker import Checker, CheckerPool
from mdfleet.checks.runner import Job, JobCommand
from mdfleet.errors import NeedsUnmet
from mdfleet.model.states import Block
from mdfleet.store.board import Stale
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment.score import ScoreParser
from mdfleet.workflows.experiment.shared_state import experiment_keys
from mdfleet.workflows.experiment.state import MetricRules

_SEEDS_PER_TRIAL = 1000
_SEEDS_PER_REDO = 100
_LONGEST_OUTPUT = 3000


class MeasurementFailed(Exception):
    """A check failed, or a measurement gave no score."""

    def __init__(self, why: str, output: str = "") -> None:
        super().__init__(why)
        self.why = why
        self.output = output


class Measurer:
    """Runs the checks and measurements of one trial. Each method raises MeasurementFailed if its command fails."""

    def __init__(self, context: WorkflowContext, checker: Checker, rules: MetricRules, trial: int, redos: int) -> None:
        checker.env = {"MDFLEET_TRIAL": str(trial)}
        checker.needs = experiment_keys(context).needs
        self._context = context
        self._checker = checker
        self._rules = rules
        self._last_seed = trial * _SEEDS_PER_TRIAL + redos * _SEEDS_PER_REDO
        # A job that was started early must be the same object when its turn comes, so each job is made only once.
        self._job_for = functools.cache(self._make_job)
        self.last_output = ""

    def check(self, commit: str) -> None:
        checks = check.all_checks(self._context.parent, self._context.resolved)
        failure = self._checker.confirmed_failure(commit, checks)
        if failure:
            subject = failure.subject[0].lower() + failure.subject[1:]
            raise MeasurementFailed(f"{subject} {failure.ended}", words.tail(failure.ended.tail, _LONGEST_OUTPUT))

    def sample(self, commit: str, remaining: int = 0, holdout: str | None = None) -> float:
        """Run the metric once, or the `holdout` command in its place. The result is signed so that more is better.

        `remaining` is how many more such samples may be asked for. Their seeds are known, so they can start early.
        """
        self._last_seed += 1
        seed = self._last_seed
        job, score = self._job_for(commit, holdout, seed)
        next_seeds = range(seed + 1, seed + 1 + remaining)
        next_jobs = (self._job_for(commit, holdout, later)[0] for later in next_seeds)
        outcome = self._checker.run(job, next_jobs)

        ended = outcome.last
        self.last_output = words.tail(ended.tail, _LONGEST_OUTPUT)
        label = job.commands[0].label
        if not ended.ok:
            subject = "`setup`" if outcome.in_setup else f"the {label}"
            raise MeasurementFailed(f"{subject} {ended}", self.last_output)
        if score.value is None:
            raise MeasurementFailed(f"the {label} printed {score.describe_missing()}", self.last_output)
        return self._rules.goal * score.value

    def _make_job(self, commit: str, holdout: str | None, seed: int) -> tuple[Job, ScoreParser]:
        parent = self._context.parent
        timeout = experiment_keys(self._context).metric_timeout or parent.task.timeout
        if holdout:
            is_users_own = parent.record.relations.depth == 0  # An agent may file an experiment too.
            command = JobCommand("holdout", holdout, (parent.id,), timeout, sees_hidden=is_users_own)
        else:
            command = JobCommand("metric", self._rules.metric, (parent.id,), timeout)
        env = {**self._checker.env, "MDFLEET_SEED": str(seed)}
        score = ScoreParser(self._rules.pattern)
        return Job(commit, (command,), env, self._checker.needs, score), score


@contextlib.contextmanager
def borrow_measurer(context: WorkflowContext, rules: MetricRules, trial: int, redos: int = 0) -> Iterator[Measurer]:
    """Measure in the first worktree that is free.

    If no node of the cluster can run the jobs, the experiment is blocked and no trial is blamed.
    """
    try:
        with _checkers(context).borrow() as checker, checker.speculating():
            yield Measurer(context, checker, rules, trial, redos)
    except NeedsUnmet as unmet:
        fix = f"{unmet.fix} Then move this file back to todo/."
        context.ask(f"It cannot be measured: {unmet.cause}.", fix, kind=Block.FAILED)
        raise Stale(context.parent.id) from None


def remove_worktrees(context: WorkflowContext) -> None:
    _checkers(context).prune()


def _checkers(context: WorkflowContext) -> CheckerPool:
    # "bench" is part of the worktrees' names on disk.
    return CheckerPool(context.board, context.parent.record.claim.repo, "bench", context.is_cancelled)
