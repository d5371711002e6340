"""Evaluates a trial's submitted work: the gates, the checks, one measurement, and more of them to confirm a gain."""

from __future__ import annotations

import time
from functools import partial

from msgspec.structs import replace

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.model.usage import totals
from mdfleet.store.task_file import TaskFile
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment import report
from mdfleet.workflows.experiment.measurer import MeasurementFailed, Measurer, borrow_measurer
from mdfleet.workflows.experiment.shared_state import SharedState, experiment_keys
from mdfleet.workflows.experiment.state import TrialRow, TrialStatus

MAX_REDOS = 2
_REDO = "Your change is a gain, but conflicts with one that was kept meanwhile. Make it again on top of that."
_LONGEST_NOTE = 400


def evaluate(context: WorkflowContext, shared: SharedState, step: TaskFile, number: int) -> None:
    """Add the trial's row. A gain that conflicts with one kept meanwhile is sent back to its agent instead."""
    _TrialEvaluation(context, shared, step, number).run()


def unmeasured_row(
    context: WorkflowContext, step: TaskFile, number: int, status: TrialStatus, note: str = ""
) -> TrialRow:
    """Make a trial's row without any samples. The trial's work gets a commit, and a ref that keeps the commit."""
    record = step.record
    hypothesis = words.one_line(record.work.summary, 300)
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
        self._min_gain = experiment_keys(context).min_gain
        self._redos = self._state.redos.get(str(number), 0)
        self._row = unmeasured_row(context, step, number, TrialStatus.DISCARD)
        self._base = context.repo.resolve(f"{self._row.commit}^") or ""
        self._note_suffix = ""  # Once the work has been rebased, the note says so.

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
            with borrow_measurer(self._context, self._state.rules, self._row.trial, self._redos) as measurer:
                self._measure(measurer)
        except MeasurementFailed as failure:
            self._finish_as_crash(failure)

    def _measure(self, measurer: Measurer) -> None:
        measurer.check(self._row.commit)
        first = measurer.sample(self._row.commit)
        self._row = replace(self._row, samples=[first])
        if not self._state.make_judge(self._min_gain, against=self._base).is_promising(first):
            note = "no gain"
            if self._min_gain:
                note += f" of {self._min_gain:g}"
            self._finish(TrialStatus.DISCARD, note)
            return

        with self._shared.confirmation_lock:
            if self._state.best.commit == self._base:
                self._confirm(measurer, known=first)
            else:
                self._rebase_and_confirm(measurer)

    def _rebase_and_confirm(self, measurer: Measurer) -> None:
        """Another trial was kept while this one ran, so this one's work must be a gain on top of that."""
        repo = self._context.repo
        row = self._row
        best = self._state.best.commit
        merge = repo.apply(row.commit, best)
        if merge.conflicts and self._redos < MAX_REDOS and not self._state.stopped:
            self._send_back(best)
        elif merge.conflicts:
            self._finish(TrialStatus.DISCARD, "it looked like a gain, but conflicts with one kept meanwhile")
        elif not repo.changes(best, merge.tree):
            self._finish(TrialStatus.DISCARD, "another trial made the same change first")
        else:
            rebased = repo.scratch_commit(merge.tree, [best], _commit_subject(row.trial, row.hypothesis))
            repo.set_ref(f"{report.trial_ref(self._context, row.trial)}-stacked", rebased)
            self._row = replace(row, commit=rebased)
            self._note_suffix = " on top of the new best"
            measurer.check(rebased)
            self._confirm(measurer, known=None)

    def _confirm(self, measurer: Measurer, known: float | None) -> None:
        sampler = partial(measurer.sample, self._row.commit)
        confirmation = self._state.make_judge(self._min_gain).confirm(sampler, known)
        self._row = replace(self._row, samples=confirmation.samples)
        if confirmation.keep:
            self._finish(TrialStatus.KEEP, "", measurer.last_output)
        else:
            self._finish(TrialStatus.DISCARD, f"no clear gain when measured again{self._note_suffix}")

    def _send_back(self, best: str) -> None:
        # The lock keeps the supervisor's loop from seeing the step as still submitted after this thread has ended.
        with self._shared.lock:
            self._state.redos[str(self._row.trial)] = self._redos + 1
            self._shared.save(self._context)
            diff = words.shorten(self._context.repo.diff(self._base, self._row.commit), 20_000)
            details = (
                f"The worktree now holds that new best, which scores {self._state.format_score(self._state.best)}. "
                f"Your hypothesis was: {markdown.escape(self._row.hypothesis)}\n\n{markdown.code(diff, 'diff')}"
            )
            self._context.steps.restart(self._step, best, _REDO, details)

    def _finish_as_crash(self, failure: MeasurementFailed) -> None:
        self._row = replace(self._row, samples=())
        note = failure.why + self._note_suffix
        last_output = words.tail(failure.output, 200).removeprefix("…\n")
        if last_output:
            note += f": {last_output}"
        self._finish(TrialStatus.CRASH, note)

    def _finish(self, status: TrialStatus, note: str, output: str = "") -> None:
        seconds = round(self._row.seconds + time.monotonic() - self._began, 2)
        row = replace(self._row, status=status, note=words.one_line(note, _LONGEST_NOTE), seconds=seconds)
        self._shared.add_row(self._context, row, output)


def _commit_subject(number: int, hypothesis: str) -> str:
    return f"Trial {number}: {hypothesis}"
