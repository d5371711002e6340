"""An experiment's state, shared by the supervisor's loop and the threads that measure."""

from __future__ import annotations

import threading
from dataclasses import asdict

from mdfleet.model.experiment import Experiment
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment import report
from mdfleet.workflows.experiment.state import ExperimentState, Row, Rules


def keys_of(context: WorkflowContext) -> Experiment:
    """As the task's file has them now: limits may be changed while it runs."""
    assert context.lead.task.experiment
    return context.lead.task.experiment


class Ledger:
    def __init__(self, context: WorkflowContext) -> None:
        keys, saved = keys_of(context), context.load()
        self.state = (
            ExperimentState.load(saved)
            if saved
            else ExperimentState(Rules(keys.metric, keys.goal, keys.metric_pattern))
        )
        self.lock = threading.RLock()  # for changing the state; never held during a measurement
        self.turn = threading.Lock()  # for confirming a gain, so that the best does not move under it
        report.publish(context, self.state)  # a crash may have come between the state and its reports

    def add(self, context: WorkflowContext, row: Row, output: str = "") -> None:
        """End a trial. Its first row stands: a person may have cancelled it while it was measured."""
        with self.lock:
            if self.state.row(row.trial):
                return
            self.state.rows.append(row)
            if row is self.state.kept[-1]:
                self.state.best_output = output
            self.save(context)

    def save(self, context: WorkflowContext) -> None:
        with self.lock:
            if not context.called_off():  # or it could overwrite what a later ledger knows
                context.save(asdict(self.state))
                report.publish(context, self.state)
                context.look_again()  # so that the next step comes at once
