"""Checks and measures commits in a clean worktree, with the resources that the experiment needs."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence

from mdfleet.checks import check
from mdfleet.checks.checker import Checker, CheckerPool
from mdfleet.checks.runner import Job, JobCommand
from mdfleet.errors import NeedsUnmet
from mdfleet.model.states import Block
from mdfleet.store.board import Stale
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment.judging import pace
from mdfleet.workflows.experiment.judging.judge import NoMoreSamples
from mdfleet.workflows.experiment.measuring.artifacts import PendingArtifacts
from mdfleet.workflows.experiment.measuring.measurement import Measurement
from mdfleet.workflows.experiment.measuring.output import readable
from mdfleet.workflows.experiment.measuring.score import ScoreParser
from mdfleet.workflows.experiment.shared_state import SharedState, experiment_keys


class MeasurementFailed(Exception):
    """A check failed, or a measurement gave no score."""

    def __init__(self, why: str, output: str = "") -> None:
        super().__init__(why)
        self.why = why
        self.output = output


class OutOfMeasurements(NoMoreSamples):
    """Trials have used all that the key `measurements` allows them."""


class Measurer:
    """Runs the checks and measurements of one trial. Each method raises MeasurementFailed if its command fails."""

    def __init__(self, context: WorkflowContext, checker: Checker, shared: SharedState, trial: int) -> None:
        checker.env = {"MDFLEET_TRIAL": str(trial)}
        checker.needs = experiment_keys(context).needs
        self.artifacts = PendingArtifacts(context, experiment_keys(context))
        self._context = context
        self._checker = checker
        self._shared = shared
        self._state = shared.state
        self._is_for_a_trial = 0 < trial <= shared.state.trials_spawned
        # A job that was started early must be the same object when its turn comes, so each job is made only once.
        self._job_for = functools.cache(self._make_job)

    def check(self, commit: str) -> None:
        checks = check.all_checks(self._context.parent, self._context.resolved)
        failure = self._checker.confirmed_failure(commit, checks)
        if failure:
            subject = failure.subject[0].lower() + failure.subject[1:]
            raise MeasurementFailed(f"{subject} {failure.ended}", readable(failure.ended.tail))

    def measure(
        self, commit: str, seed: int, likely_next: Sequence[tuple[str, int]] = (), holdout: str | None = None
    ) -> Measurement:
        """Run the metric once, or the `holdout` command in its place.

        `likely_next` has the commits and seeds that may be asked for next, which a cluster may start on early.
        """
        keys = experiment_keys(self._context)
        if not holdout:
            self._count_measurement()
        job, score = self._job_for(commit, holdout, seed)
        others = [later for later in likely_next if later != (commit, seed)]
        outcome = self._checker.run(job, (self._job_for(each, holdout, its_seed)[0] for each, its_seed in others))

        ended = outcome.last
        output = score.output.text
        if outcome.in_setup or (ended.code < 0 and not ended.timed_out):
            output = readable(ended.tail)  # Only this has the output of `setup`, or the reason why a job was killed.
        label = job.commands[0].label
        if not ended.ok:
            subject = "`setup`" if outcome.in_setup else f"the {label}"
            raise MeasurementFailed(f"{subject} {ended}", output)
        if score.value is None:
            raise MeasurementFailed(f"the {label} printed {score.describe_missing()}", output)
        for limit in keys.limits:
            if not holdout and limit.name not in score.tracked:
                raise MeasurementFailed(
                    f"the metric printed no line `{limit.name}: NUMBER`, which `limits` needs", output
                )
        self.artifacts.add(job, outcome)
        signed = self._state.rules.goal * score.value
        return Measurement(signed, ended.seconds, output, score.tracked, score.form, score.other_value)

    def _count_measurement(self) -> None:
        with self._shared.lock:
            if self._is_for_a_trial and pace.measurements_left(experiment_keys(self._context), self._state) <= 0:
                raise OutOfMeasurements
            self._shared.count_measurement(self._context)

    def _make_job(self, commit: str, holdout: str | None, seed: int) -> tuple[Job, ScoreParser]:
        parent = self._context.parent
        keys = experiment_keys(self._context)
        timeout = keys.metric_timeout or parent.task.timeout
        if holdout:
            is_users_own = parent.record.relations.depth == 0  # An agent may file an experiment too.
            command = JobCommand("holdout", holdout, (parent.id,), timeout, sees_hidden=is_users_own)
        else:
            command = JobCommand("metric", self._state.rules.metric, (parent.id,), timeout)
        env = {**self._checker.env, "MDFLEET_SEED": str(seed)}
        score = ScoreParser(self._state.rules.pattern, keys.tracked_names, self._state.score_form)
        outputs = None
        if seed == 1 and not holdout:
            outputs = self.artifacts.new_outputs()
        return Job(commit, (command,), env, self._checker.needs, score, outputs), score


@contextlib.contextmanager
def borrow_measurer(context: WorkflowContext, shared: SharedState, trial: int) -> Iterator[Measurer]:
    """Measure in the first worktree that is free.

    If no node of the cluster can run the jobs, the experiment is blocked and no trial is blamed.
    """
    try:
        with _checkers(context).borrow() as checker:
            measurer = Measurer(context, checker, shared, trial)
            with contextlib.closing(measurer.artifacts), checker.speculating():
                yield measurer
    except NeedsUnmet as unmet:
        fix = f"{unmet.fix} Then move this file back to todo/."
        context.ask(f"It cannot be measured: {unmet.cause}.", fix, kind=Block.FAILED)
        raise Stale(context.parent.id) from None


def remove_worktrees(context: WorkflowContext) -> None:
    _checkers(context).prune()


def _checkers(context: WorkflowContext) -> CheckerPool:
    # "bench" is part of the worktrees' names on disk.
    return CheckerPool(context.board, context.parent.record.claim.repo, "bench", context.is_cancelled)
