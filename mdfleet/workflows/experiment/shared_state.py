"""An experiment's state in memory, which the supervisor's loop shares with the threads that measure."""

from __future__ import annotations

import threading
import time

from mdfleet import words
from mdfleet.model.experiment import Experiment
from mdfleet.model.verbs import Verb
from mdfleet.store.task_log import TaskLog
from mdfleet.workflows.context import WorkflowContext, load_state
from mdfleet.workflows.experiment.ending.archive import archive_results, archives
from mdfleet.workflows.experiment.measuring.artifacts import KeptArtifacts
from mdfleet.workflows.experiment.results import figures, report_page
from mdfleet.workflows.experiment.state import ExperimentState, MetricRules, TrialRow
from mdfleet.workflows.experiment.trials import digest


def experiment_keys(context: WorkflowContext) -> Experiment:
    """The keys as the task's file has them at present. The user may change the limits while the experiment runs."""
    assert context.parent.task.experiment
    return context.parent.task.experiment


def current_rules(context: WorkflowContext) -> MetricRules:
    keys = experiment_keys(context)
    return MetricRules(keys.metric, keys.goal, keys.metric_pattern)


def new_state(context: WorkflowContext) -> ExperimentState:
    """The state of an experiment that starts from nothing. Any results that have its id are moved out of the way."""
    archive_results(context)
    record = context.parent.record
    began = 0.0
    if record.workflow.earlier_refs or archives(context.notes):
        began = time.time()
    return ExperimentState(current_rules(context), began=began, earlier_landings=len(record.landings))


def _load(context: WorkflowContext) -> ExperimentState:
    saved = load_state(context.board.layout, context.parent)
    if not saved.get("rows"):
        return new_state(context)
    state = ExperimentState.load(saved)
    if saved["ref"] != context.parent.record.claim.ref:
        state.reopen(saved["ref"])
    return state


def _log_verdict(context: WorkflowContext, trial: int, output: str, outcome: str) -> None:
    """Measurements are logged under the experiment. A trial's own log ends with what decided its status."""
    name = f"trial-{trial}"
    if not context.steps.is_listed(name):
        return
    log = TaskLog(context.board.layout, f"{context.parent.id}.{name}")
    if output:
        log.write(words.tail(output), "output")
    log.write(outcome, "result")


class SharedState:
    """The state and its two locks. A thread takes `confirmation_lock` before `lock`, and `lock` before the board's."""

    def __init__(self, context: WorkflowContext) -> None:
        keys = experiment_keys(context)
        self.state = _load(context)
        # This lock guards changes to the state. It is never held during a measurement.
        self.lock = threading.RLock()
        # This lock is held while a gain is confirmed, so that the best commit does not change meanwhile.
        self.confirmation_lock = threading.Lock()
        self._artifacts = KeptArtifacts(context)
        self.rows_in_digest = 0
        # A crash may have come after the state was saved and before its reports were written.
        self._artifacts.update(self.state, keys.artifacts_limit)
        report_page.write_all(context, self.state)

    def add_row(self, context: WorkflowContext, row: TrialRow, output: str = "") -> None:
        """End a trial. Only its first row counts, since the user may cancel a trial while it is being measured."""
        with self.lock:
            if self.state.find_row(row.trial):
                return
            self.state.rows.append(row)
            if row.was_best:  # The trials may have gone on after a final measurement that was interrupted.
                self.state.forget_final_measurement()
            digest.remember_output(self.state, row, output)
            self.save(context)
            _log_verdict(context, row.trial, output, figures.format_outcome(self.state, row))

    def count_measurement(self, context: WorkflowContext) -> None:
        """Count a run of the metric before it starts, so that the count survives a crash."""
        with self.lock:
            self.state.measurements += 1
            if not context.is_cancelled():
                context.save_state(self.state)

    def warn(self, context: WorkflowContext, warning: str) -> None:
        """Tell the user something once, in the supervisor's output and in the reports."""
        with self.lock:
            if warning not in self.state.warnings:
                self.state.warnings.append(warning)
                context.board.note(context.parent.id, Verb.WARNED, context.actor, warning)

    def save(self, context: WorkflowContext) -> None:
        with self.lock:
            # A later claim of the task has its own SharedState, whose file this one must not overwrite.
            if context.is_cancelled():
                return
            context.save_state(self.state)
            self._artifacts.update(self.state, experiment_keys(context).artifacts_limit)
            report_page.write_all(context, self.state)
            context.advance_again()
