"""An experiment's three stages: measure the baseline, keep trials going, and land what was kept."""

from __future__ import annotations

import time
from functools import partial

from mdfleet.model import markdown
from mdfleet.model.states import Block
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment import ending, judge, measurer, report, roster
from mdfleet.workflows.experiment.ledger import Ledger
from mdfleet.workflows.experiment.score import Crash
from mdfleet.workflows.experiment.state import Row, TrialStatus


class ExperimentWorkflow:
    def __init__(self) -> None:
        self._ledger: Ledger | None = None

    def advance(self, context: WorkflowContext) -> None:
        ledger = self._ledger = self._ledger or Ledger(context)
        with ledger.lock:
            if not ledger.state.rows:
                context.progress("measuring the baseline")
                context.in_background("the baseline", partial(_measure_baseline, context, ledger, context.tip()))
                return
            roster.tend(context, ledger)
            context.progress(report.headline(ledger.state))
            if ledger.state.stopped and not context.board.record(context.lead.id).workflow.steps:
                ending.step(context, ledger)


def _measure_baseline(context: WorkflowContext, ledger: Ledger, commit: str) -> None:
    began = time.monotonic()
    try:
        with measurer.take(context, ledger.state.rules, trial=0) as at:
            at.check(commit)
            samples = judge.baseline(partial(at.sample, commit))
    except Crash as crash:
        target = context.lead.record.claim.target
        fix = f"Mend the command, or commit a fix to {target}, and move this file back to todo/."
        context.ask(f"The baseline has no score: {crash.why}.", markdown.code(crash.output), fix, kind=Block.FAILED)
    else:
        context.repo.set_ref(report.trial_ref(context, 0), commit)
        ledger.add(
            context, Row(0, commit, TrialStatus.BASELINE, "", samples, round(time.monotonic() - began, 2)), at.output
        )
