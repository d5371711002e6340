"""Evaluates a trial's submitted work: the gates, the checks, one measurement, and more of them to confirm a gain."""

from __future__ import annotations

import time

from msgspec.structs import replace

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.model.usage import totals
from mdfleet.store.task_file import TaskFile
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment import flags, judge, mend, pace, report, side_goals, stopping
from mdfleet.workflows.experiment.measurement import Measurement, with_measurements
from mdfleet.workflows.experiment.measurer import MeasurementFailed, Measurer, OutOfMeasurements, borrow_measurer
from mdfleet.workflows.experiment.output import error_line
from mdfleet.workflows.experiment.shared_state import SharedState, experiment_keys
from mdfleet.workflows.experiment.state import TrialRow, TrialStatus

MAX_REDOS = 2
_REDO = "Your change looks like a gain, but conflicts with one that was kept meanwhile. Make it again on top of that."
_CONFLICTS = "it looked like a gain, but conflicts with one kept meanwhile"
_LONGEST_NOTE = 400
_SEEDS_AHEAD = 4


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
        self._keys = experiment_keys(context)
        self._redos = self._state.redos.get(str(number), 0)
        self._row = unmeasured_row(context, step, number, TrialStatus.DISCARD)
        self._base = context.repo.resolve(f"{self._row.commit}^") or ""
        self._measurements: list[Measurement] = []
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
            with borrow_measurer(self._context, self._shared, self._row.trial) as measurer:
                self._measure(measurer)
        except MeasurementFailed as failure:
            self._finish_as_crash(failure)
        except OutOfMeasurements:
            self._finish(TrialStatus.DISCARD, "cut short: no measurement was left")

    def _measure(self, measurer: Measurer) -> None:
        # Rebasing first saves a measurement. Work that cannot be rebased is measured where it is.
        self._rebase_on_best()
        if not self._measure_first(measurer):
            return
        with self._shared.confirmation_lock:
            if self._state.best.commit != self._base:
                obstacle = self._rebase_on_best()
                if obstacle:
                    self._give_way(obstacle)
                    return
                if not self._measure_first(measurer):
                    return
            self._conclude(measurer, self._make_judge().decide(*self._samplers(measurer)))

    def _measure_first(self, measurer: Measurer) -> bool:
        """Check the work and measure it once. Return whether it may be a gain; if not, the trial is over."""
        measurer.check(self._row.commit)
        self._measurements = [measurer.measure(self._row.commit, seed=1)]
        self._row = with_measurements(self._row, self._measurements)
        trial_judge = self._make_judge()
        verdict = trial_judge.verdict()
        if (verdict.keep or trial_judge.wants_repeat()) and not side_goals.broken_limit(self._keys, self._row):
            return True
        self._conclude(measurer, verdict)
        return False

    def _make_judge(self) -> judge.Judge:
        """Compare the work with the commit that it is on."""
        with self._shared.lock:
            state = self._state.as_when_best(self._base)
            others = self._state.trials_spawned - len(self._state.rows)
            seconds_left = stopping.seconds_left(self._context, self._state)
            trial_pace = pace.choose_pace(self._keys, self._state, seconds_left, waiting=max(others, 0))
        reason = side_goals.reason_to_prefer(self._keys, self._context.repo, state, self._row)
        self._row = replace(self._row, preferred_for=reason)
        bar = judge.Bar(self._keys.min_gain, self._keys.confidence, is_preferred=bool(reason))
        return judge.Judge(state, bar, trial_pace, self._measurements[0].score)

    def _samplers(self, measurer: Measurer) -> tuple[judge.Sampler, judge.Sampler]:
        def sample_trial(seed: int) -> float:
            self._measurements.append(measurer.measure(self._row.commit, seed, range(seed + 1, seed + _SEEDS_AHEAD)))
            return self._measurements[-1].score

        def sample_best(seed: int) -> float:
            try:
                sample = measurer.measure(self._base, seed).score
            except MeasurementFailed as failure:
                raise judge.NoMoreSamples from failure  # The trial is not at fault.
            with self._shared.lock:
                self._state.add_sample_of_best(sample)
            return sample

        return sample_trial, sample_best

    def _conclude(self, measurer: Measurer, verdict: judge.Verdict) -> None:
        row = with_measurements(self._row, self._measurements)
        found = flags.find_flags(self._state.as_when_best(self._base), self._measurements)
        self._row = replace(row, flags=found)
        # What a trial shows about an earlier best would mislead the judge about the present one.
        if self._base == self._state.best.commit:
            self._row = replace(self._row, finding=verdict.finding)

        broken_limit = side_goals.broken_limit(self._keys, row)
        if broken_limit:
            self._finish(TrialStatus.DISCARD, broken_limit)
        elif verdict.keep:
            note = f"as good, and {row.preferred_for}" if row.preferred_for else ""
            measurer.artifacts.keep(row.commit)
            self._finish(TrialStatus.KEEP, note)
        elif len(verdict.samples) > 1:
            self._finish(TrialStatus.DISCARD, f"no clear gain on {len(verdict.samples)} seeds{self._note_suffix}")
        elif self._keys.min_gain:
            self._finish(TrialStatus.DISCARD, f"no gain of {self._keys.min_gain:g}{self._note_suffix}")
        else:
            self._finish(TrialStatus.DISCARD, f"no gain{self._note_suffix}")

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
            details = (
                f"The worktree now holds that new best, which scores {self._state.format_score(self._state.best)}. "
                f"Your hypothesis was: {markdown.escape(self._row.hypothesis)}\n\n{markdown.code(diff, 'diff')}"
            )
            self._context.steps.restart(self._step, best, _REDO, details)

    def _finish_as_crash(self, failure: MeasurementFailed) -> None:
        with self._shared.lock:  # See `_send_back`.
            can_be_measured = not self._state.stopped and pace.measurements_left(self._keys, self._state) > 0
            if can_be_measured and not mend.had_its_chance(self._step):
                mend.send_back(self._context, self._step, self._base, failure.why, failure.output)
                return
        self._row = replace(self._row, samples=())
        note = failure.why + self._note_suffix
        if failure.output:
            note += f": {error_line(failure.output)}"
        self._finish(TrialStatus.CRASH, note, failure.output)

    def _finish(self, status: TrialStatus, note: str, output: str = "") -> None:
        if self._measurements and status is not TrialStatus.CRASH:
            output = self._measurements[0].output
        seconds = round(self._row.seconds + time.monotonic() - self._began, 2)
        row = replace(self._row, status=status, note=words.one_line(note, _LONGEST_NOTE), seconds=seconds)
        self._shared.add_row(self._context, row, output)


def _commit_subject(number: int, hypothesis: str) -> str:
    return f"Trial {number}: {hypothesis}"
