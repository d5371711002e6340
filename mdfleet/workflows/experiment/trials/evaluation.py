"""Evaluates a trial's submitted work: puts it through the gates, onto the best commit, and into a contest with that."""

from __future__ import annotations

import time

from msgspec.structs import replace

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.model.usage import totals
from mdfleet.runs import trial_run
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_file import TaskFile
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment.judging import pace
from mdfleet.workflows.experiment.judging.contest import Contest
from mdfleet.workflows.experiment.measuring.measurer import (
    MeasurementFailed,
    Measurer,
    OutOfMeasurements,
    borrow_measurer,
)
from mdfleet.workflows.experiment.measuring.output import error_line
from mdfleet.workflows.experiment.results import figures, report
from mdfleet.workflows.experiment.shared_state import SharedState, experiment_keys
from mdfleet.workflows.experiment.state import TrialRow, TrialStatus
from mdfleet.workflows.experiment.trials import mend

MAX_REDOS = 2
_REDO = "Your change beat the version that you started from, but conflicts with a gain that was kept meanwhile."
_CONFLICTS = "it looked like a gain, but conflicts with one kept meanwhile"
_LONGEST_NOTE = 400


def evaluate(context: WorkflowContext, shared: SharedState, step: TaskFile, number: int) -> None:
    """Add the trial's row. A gain that conflicts with one kept meanwhile is sent back to its agent instead."""
    _TrialEvaluation(context, shared, step, number).run()


def unmeasured_row(
    context: WorkflowContext, step: TaskFile, number: int, status: TrialStatus, note: str = ""
) -> TrialRow:
    """Make a trial's row without any samples. The trial's work gets a commit, and a ref that keeps the commit."""
    record = step.record
    hypothesis = words.one_line(_find_hypothesis(context, step), 300)
    saved = record.work.commit
    commit = ""
    if saved:
        commit = context.repo.scratch_commit(f"{saved}^{{tree}}", [f"{saved}^"], _commit_subject(number, hypothesis))
        context.repo.set_ref(report.trial_ref(context, number), commit)
    return TrialRow(
        number,
        commit,
        status,
        hypothesis,
        seconds=sum(run.seconds for run in record.runs),
        cost_usd=totals(record.runs).cost_usd,
        note=words.one_line(note, _LONGEST_NOTE),
    )


class _TrialEvaluation:
    """Builds up one trial's row. This runs in a background thread."""

    def __init__(self, context: WorkflowContext, shared: SharedState, step: TaskFile, number: int) -> None:
        self._context = context
        self._shared = shared
        self._state = shared.state
        self._step = step
        self._began = time.monotonic()
        self._keys = experiment_keys(context)
        self._redos = self._state.redos.get(str(number), 0)
        self._row = unmeasured_row(context, step, number, TrialStatus.DISCARD)
        self._base = context.repo.resolve(f"{self._row.commit}^") or ""
        self._note_suffix = ""  # Once the work has been rebased, a crash's note says so.

    def run(self) -> None:
        if not self._context.repo.changes(self._base, self._row.commit):
            self._finish(TrialStatus.DISCARD, "it changed nothing")
            return
        # A trial may not change `shared` files either, since they could be what measures the result.
        objection = self._context.objection(self._base, self._row.commit, shared=())
        if objection:
            self._finish(TrialStatus.REFUSED, objection)
            return
        try:
            with borrow_measurer(self._context, self._shared, self._row.trial) as measurer:
                self._measure(measurer)
        except MeasurementFailed as failure:
            self._finish_as_crash(failure)
        except OutOfMeasurements:
            self._finish(TrialStatus.DISCARD, "cut short: no measurement was left")

    def _measure(self, measurer: Measurer) -> None:
        # Rebasing first saves a measurement. Work that cannot be rebased is measured where it is.
        self._rebase_on_best()
        contest = Contest(self._context, self._shared, measurer, self._row, self._base)
        loss = contest.early_loss()
        if loss:
            self._add_row(loss, contest.output)
            return

        with self._shared.confirmation_lock:
            if self._state.best.commit != self._base:
                obstacle = self._rebase_on_best()
                if obstacle:
                    self._give_way(obstacle)
                    return
                contest = Contest(self._context, self._shared, measurer, self._row, self._base)
            row = contest.early_loss() or contest.decide()
            if row.status is TrialStatus.KEEP:
                measurer.artifacts.keep(row.commit)
            self._add_row(row, contest.output)

    def _rebase_on_best(self) -> str:
        """Put the work on top of any gains that were kept while it ran. Return what prevents that, if anything."""
        repo = self._context.repo
        row = self._row
        best = self._state.best.commit
        if best == self._base:
            return ""
        merge = repo.apply(row.commit, best)
        if merge.conflicts:
            return _CONFLICTS
        if not repo.changes(best, merge.tree):
            return "another trial made the same change first"
        rebased = repo.scratch_commit(merge.tree, [best], _commit_subject(row.trial, row.hypothesis))
        repo.set_ref(f"{report.trial_ref(self._context, row.trial)}-stacked", rebased)
        self._row = replace(row, commit=rebased)
        self._base = best
        self._note_suffix = " on top of the new best"
        return ""

    def _give_way(self, obstacle: str) -> None:
        if obstacle == _CONFLICTS and self._redos < MAX_REDOS and not self._state.stopped:
            self._send_back(self._state.best.commit)
        else:
            self._finish(TrialStatus.DISCARD, obstacle)

    def _send_back(self, best: str) -> None:
        # The lock keeps the supervisor's loop from seeing the step as still submitted after this thread has ended.
        with self._shared.lock:
            self._state.redos[str(self._row.trial)] = self._redos + 1
            self._shared.save(self._context)
            diff = words.shorten(self._context.repo.diff(self._base, self._row.commit), 20_000)
            score = figures.format_score(self._state, self._state.best)
            details = (
                f"The worktree now holds that new best, which scores {score}. "
                "Make your change again on top of it. If the two exclude each other, combine them or try another idea. "
                f"Your hypothesis was: {markdown.escape(self._row.hypothesis)}\n\n{markdown.code(diff, 'diff')}"
            )
            self._context.steps.restart(self._step, best, _REDO, details)

    def _finish_as_crash(self, failure: MeasurementFailed) -> None:
        with self._shared.lock:  # See `_send_back`.
            can_be_measured = not self._state.stopped and pace.measurements_left(self._keys, self._state) > 0
            if can_be_measured and not mend.had_its_chance(self._step):
                mend.send_back(self._context, self._step, self._base, failure.why, failure.output)
                return
        note = failure.why + self._note_suffix
        if failure.output:
            note += f": {error_line(failure.output)}"
        self._finish(TrialStatus.CRASH, note, failure.output)

    def _finish(self, status: TrialStatus, note: str, output: str = "") -> None:
        self._add_row(replace(self._row, status=status, note=note), output)

    def _add_row(self, row: TrialRow, output: str) -> None:
        seconds = round(row.seconds + time.monotonic() - self._began, 2)
        row = replace(row, note=words.one_line(row.note, _LONGEST_NOTE), seconds=seconds)
        self._shared.add_row(self._context, row, output)


def _find_hypothesis(context: WorkflowContext, step: TaskFile) -> str:
    """A trial that ended without a summary is known by its plan, or by the idea that it was given."""
    record = step.record
    assert record.step
    folder = RunFolder.of(context.board.layout, step.id, record.claim.ref)
    return record.work.summary or trial_run.read_plan(folder) or record.step.env.get("MDFLEET_IDEA", "")


def _commit_subject(number: int, hypothesis: str) -> str:
    return f"Trial {number}: {hypothesis}"
