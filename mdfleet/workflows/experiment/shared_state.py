"""An experiment's state in memory, which the supervisor's loop shares with the threads that measure."""

from __future__ import annotations

import threading

from mdfleet.model.experiment import Experiment
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment import digest, report
from mdfleet.workflows.experiment.artifacts import KeptArtifacts
from mdfleet.workflows.experiment.state import ExperimentState, MetricRules, TrialRow


def experiment_keys(context: WorkflowContext) -> Experiment:
    """The keys as the task's file has them at present. The user may change the limits while the experiment runs."""
    assert context.parent.task.experiment
    return context.parent.task.experiment


class SharedState:
    """The state and its two locks. A thread takes `confirmation_lock` before `lock`, and `lock` before the board's."""

    def __init__(self, context: WorkflowContext) -> None:
        keys = experiment_keys(context)
        rules = MetricRules(keys.metric, keys.goal, keys.metric_pattern)
        self.state = context.load_state(ExperimentState) or ExperimentState(rules)
        # This lock guards changes to the state. It is never held during a measurement.
        self.lock = threading.RLock()
        # This lock is held while a gain is confirmed, so that the best commit does not change meanwhile.
        self.confirmation_lock = threading.Lock()
        self._artifacts = KeptArtifacts(context)
        self.rows_in_digest = 0
        # A crash may have come after the state was saved and before its reports were written.
        self._artifacts.update(self.state, keys.artifacts_limit)
        report.write_all(context, self.state)

    def add_row(self, context: WorkflowContext, row: TrialRow, output: str = "") -> None:
        """End a trial. Only its first row counts, since the user may cancel a trial while it is being measured."""
        with self.lock:
            if self.state.find_row(row.trial):
                return
            self.state.rows.append(row)
            digest.remember_output(self.state, row, output)
            self.save(context)

    def save(self, context: WorkflowContext) -> None:
        with self.lock:
            # A later claim of the task has its own SharedState, whose file this one must not overwrite.
            if context.is_cancelled():
                return
            context.save_state(self.state)
            self._artifacts.update(self.state, experiment_keys(context).artifacts_limit)
            report.write_all(context, self.state)
            context.advance_again()
