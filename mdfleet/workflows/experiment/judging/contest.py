"""Measures a trial's commit against the best commit that it is on, as often as the judge wants."""

from __future__ import annotations

from msgspec.structs import replace

from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment import stopping
from mdfleet.workflows.experiment.judging import flags, pace, side_goals
from mdfleet.workflows.experiment.judging.judge import Bar, Judge, NoMoreSamples, Verdict
from mdfleet.workflows.experiment.measuring.measurement import with_measurements
from mdfleet.workflows.experiment.measuring.measurer import MeasurementFailed, Measurer
from mdfleet.workflows.experiment.shared_state import SharedState, experiment_keys
from mdfleet.workflows.experiment.state import TrialRow, TrialStatus

_SEEDS_AHEAD = 4


class Contest:
    """Making one checks the trial's commit and measures it once. Each method may raise MeasurementFailed."""

    def __init__(
        self, context: WorkflowContext, shared: SharedState, measurer: Measurer, row: TrialRow, base: str
    ) -> None:
        self._context = context
        self._keys = experiment_keys(context)
        self._shared = shared
        self._measurer = measurer
        self._base = base

        measurer.check(row.commit)
        self._measurements = [measurer.measure(row.commit, seed=1)]
        row = with_measurements(row, self._measurements)
        state = shared.state.as_when_best(base)
        reason = side_goals.reason_to_prefer(self._keys, context.repo, state, row)
        self._row = replace(row, preferred_for=reason, flags=flags.find_flags(state, self._measurements))

    @property
    def output(self) -> str:
        return self._measurements[0].output

    def early_loss(self) -> TrialRow | None:
        """Return the trial's row if the first measurement is enough to discard it."""
        judge = self._make_judge()
        verdict = judge.verdict()
        if (verdict.keep or judge.wants_repeat()) and not self._objection(self._row):
            return None
        return self._final_row(verdict)

    def decide(self) -> TrialRow:
        """Return the trial's row. The caller holds the confirmation lock, and the base is the best commit."""
        return self._final_row(self._make_judge().decide(self._sample_trial, self._sample_best))

    def _make_judge(self) -> Judge:
        bar = Bar(self._keys.min_gain, self._keys.confidence, is_preferred=bool(self._row.preferred_for))
        with self._shared.lock:
            state = self._shared.state.as_when_best(self._base)
            return Judge(state, bar, self._choose_pace(), self._measurements[0].score)

    def _choose_pace(self) -> pace.Pace:
        state = self._shared.state
        other_trials = max(state.trials_spawned - len(state.trials) - 1, 0)
        return pace.choose_pace(self._keys, state, stopping.seconds_left(self._context, state), other_trials)

    def _sample_trial(self, seed: int) -> float:
        self._measurements.append(self._measurer.measure(self._row.commit, seed, self._likely_next(seed + 1)))
        return self._measurements[-1].score

    def _sample_best(self, seed: int) -> float:
        try:
            sample = self._measurer.measure(self._base, seed, self._likely_next(seed)).score
        except MeasurementFailed as failure:
            raise NoMoreSamples from failure  # The trial is not at fault.
        with self._shared.lock:
            self._shared.state.add_sample_of_best(sample)
        return sample

    def _likely_next(self, first_seed: int) -> list[tuple[str, int]]:
        """Measurements that a cluster may start early. They may be wasted, so none is started if they are scarce."""
        if self._keys.measurements or not self._choose_pace().is_thorough:
            return []
        likely = []
        for seed in range(first_seed, first_seed + _SEEDS_AHEAD):
            if seed > len(self._shared.state.best.samples):
                likely.append((self._base, seed))
            likely.append((self._row.commit, seed))
        return likely

    def _final_row(self, verdict: Verdict) -> TrialRow:
        state = self._shared.state
        row = with_measurements(self._row, self._measurements)
        row = replace(row, flags=flags.find_flags(state.as_when_best(self._base), self._measurements))
        # A false score would mislead the judge, and so would a comparison with an earlier best.
        if self._base == state.best.commit and not flags.is_discredited(row):
            row = replace(row, finding=verdict.finding)

        objection = self._objection(row)
        if objection or not verdict.keep:
            return replace(row, status=TrialStatus.DISCARD, note=objection or self._describe_loss(row))
        if row.preferred_for:
            row = replace(row, note=f"at least as good, and {row.preferred_for}")
        return replace(row, status=TrialStatus.KEEP)

    def _objection(self, row: TrialRow) -> str:
        """Say why the trial cannot be kept, whatever its score. The result is empty if it can."""
        if flags.is_discredited(row):
            return "its score is not believed"
        return side_goals.broken_limit(self._keys, row)

    def _describe_loss(self, row: TrialRow) -> str:
        best = self._shared.state.as_when_best(self._base).best
        if list(row.samples) == list(best.samples[: len(row.samples)]):
            return "no gain: exactly the best's score"
        gain = "gain"
        if self._keys.min_gain:
            gain += f" of {self._keys.min_gain:g}"
        if len(self._measurements) == 1:
            return f"no {gain}"
        return f"no clear {gain} on {len(self._measurements)} seeds"
