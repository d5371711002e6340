"""Where commits are checked and measured: a clean checkout, with whatever resources the experiment needs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from mdfleet import words
from mdfleet.checks import check
from mdfleet.checks.checker import Checker, Checkers
from mdfleet.checks.runner import Job, JobCommand
from mdfleet.errors import Unmet
from mdfleet.model.states import Block
from mdfleet.store.board import Stale
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment.ledger import keys_of
from mdfleet.workflows.experiment.score import Crash, Score
from mdfleet.workflows.experiment.state import Rules

_SEEDS_PER_TRIAL = 1000
_SEEDS_PER_REDO = 100
_OUTPUT = 3000


class Measurer:
    """In use for one trial. Whatever fails on it raises Crash."""

    def __init__(self, context: WorkflowContext, checker: Checker, rules: Rules, trial: int, redos: int) -> None:
        self._context, self._checker, self._rules = context, checker, rules
        checker.env, checker.needs = {"MDFLEET_TRIAL": str(trial)}, keys_of(context).needs
        self._seed = trial * _SEEDS_PER_TRIAL + redos * _SEEDS_PER_REDO  # the last whose sample counted
        self._jobs: dict[tuple[str, str | None, int], tuple[Job, Score]] = {}
        self.output = ""  # of the last measurement

    def check(self, commit: str) -> None:
        context = self._context
        checks = check.all_checks(context.lead, context.resolved)
        if failure := self._checker.surely(commit, checks):
            subject = failure.subject[0].lower() + failure.subject[1:]
            raise Crash(f"{subject} {failure.ended}", words.tail(failure.ended.tail, _OUTPUT))

    def sample(self, commit: str, more: int = 0, holdout: str | None = None) -> float:
        """One run of the metric, or of `holdout` in its place, signed so that more is better.

        `more` is how many such may be asked for next. Their seeds are known, so they can be taken beside this one.
        """
        self._seed += 1
        job, score = self._job(commit, holdout, self._seed)
        likely = (self._job(commit, holdout, self._seed + ahead)[0] for ahead in range(1, more + 1))
        outcome = self._checker.run(job, likely)
        ended, label = outcome.last, job.commands[0].label
        self.output = words.tail(ended.tail, _OUTPUT)
        if not ended.ok:
            raise Crash(f"`setup` {ended}" if outcome.in_setup else f"the {label} {ended}", self.output)
        if (value := score.value) is None:
            raise Crash(f"the {label} printed {score.instead}", self.output)
        return self._rules.goal * value

    def _job(self, commit: str, holdout: str | None, seed: int) -> tuple[Job, Score]:
        if (key := (commit, holdout, seed)) not in self._jobs:
            lead, checker, score = self._context.lead, self._checker, Score(self._rules.pattern)
            timeout = keys_of(self._context).metric_timeout or lead.task.timeout
            command = JobCommand("holdout" if holdout else "metric", holdout or self._rules.metric, (lead.id,), timeout)
            env = {**checker.env, "MDFLEET_SEED": str(seed)}
            self._jobs[key] = Job(commit, (command,), env, checker.needs, score), score
        return self._jobs[key]


@contextlib.contextmanager
def take(context: WorkflowContext, rules: Rules, trial: int, redos: int = 0) -> Iterator[Measurer]:
    """The first bench that is free. If no node can do its work, the experiment is blocked, and no trial is blamed."""
    try:
        with _benches(context).borrow() as checker, checker.looking_ahead():
            yield Measurer(context, checker, rules, trial, redos)
    except Unmet as unmet:
        fix = f"{unmet.fix} Then move this file back to todo/."
        context.ask(f"It cannot be measured: {unmet.cause}.", fix, kind=Block.FAILED)
        raise Stale(context.lead.id) from None


def clear_away(context: WorkflowContext) -> None:
    _benches(context).clear_away()


def _benches(context: WorkflowContext) -> Checkers:
    return Checkers(context.board, context.lead.record.claim.repo, "bench", context.called_off)
