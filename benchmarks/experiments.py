"""Simulate nights of experiments with mdfleet's own judge, and with a plain loop on the same ideas.

Ideas have independent, additive effects, in units of one measurement's noise. Every figure is the same on each run.
The exit status is 1 if a figure misses its target.
"""

import argparse
import math
import random
import sys
from dataclasses import dataclass
from functools import partial
from statistics import fmean, stdev

from harness import row

from mdfleet.model.experiment import Experiment
from mdfleet.workflows.experiment import judge, pace
from mdfleet.workflows.experiment.estimate import Estimate
from mdfleet.workflows.experiment.state import ExperimentState, MetricRules, TrialRow, TrialStatus


@dataclass(frozen=True)
class World:
    mean: float
    spread: float
    shared: float  # the part of the noise's variance that two commits have in common on the same seed

    def __str__(self):
        return f"{self.mean:g}, {self.spread:g}, {self.shared:g}"


RICH = [World(mean, spread, shared) for mean, spread in [(-1, 1.5), (-2, 3)] for shared in (0, 0.7)]
POOR = [World(-1.5, 1, shared) for shared in (0, 0.7)]
EMPTY = [World(0, 0, shared) for shared in (0, 0.7)]


class Night:
    """The ideas and the noise of one night. Nights with the same number have the same ideas, in the same order."""

    def __init__(self, world, number):
        self.world = world
        self._ideas = random.Random(f"ideas {number}")
        self._noise = random.Random(f"noise {number}")
        self._seed_luck = {}

    def next_effect(self):
        return self._ideas.gauss(self.world.mean, self.world.spread)

    def measure(self, truth, seed):
        if seed not in self._seed_luck:
            self._seed_luck[seed] = self._noise.gauss(0, math.sqrt(self.world.shared))
        return truth + self._seed_luck[seed] + self._noise.gauss(0, math.sqrt(1 - self.world.shared))


def plain_loop(night, measurements):
    """Measure each idea once, on one seed, and keep it if the number went up. Return the true gain."""
    truth = 0.0
    best = night.measure(truth, 1)
    for _ in range(measurements - 1):
        effect = night.next_effect()
        score = night.measure(truth + effect, 1)
        if score > best:
            truth += effect
            best = score
    return truth


def perfect_knowledge(night, ideas):
    return sum(max(night.next_effect(), 0) for _ in range(ideas))


class Simulation:
    """One night of mdfleet, with the keys given. `truth` is the true gain, and `state.final` is what is claimed."""

    def __init__(self, night, **keys):
        self.night = night
        self.keys = Experiment("simulated", 1, **keys)
        self.state = ExperimentState(MetricRules("simulated", 1, None))
        self.truth = 0.0
        samples = judge.sample_baseline(partial(self._measure, 0))
        self.state.rows.append(TrialRow(0, "", TrialStatus.BASELINE, "", samples))
        while pace.measurements_left(self.keys, self.state) > 0 and len(self.state.rows) - 1 != self.keys.trials:
            self._try(night.next_effect())
        if len(self.state.kept) > 1:
            self._measure_finally()

    @property
    def claims_a_gain(self):
        return self.state.final is not None and self.state.final.is_clear

    @property
    def covers_the_truth(self):
        """If nothing was kept, there is no interval, and the gain is rightly given as none."""
        return self.state.final is None or self.state.final.low <= self.truth <= self.state.final.high

    def _measure(self, truth, seed):
        self.state.measurements += 1
        return self.night.measure(truth, seed)

    def _sample_best(self, seed):
        sample = self._measure(self.truth, seed)
        self.state.add_sample_of_best(sample)
        return sample

    def _try(self, effect):
        sample = partial(self._measure, self.truth + effect)
        first = sample(1)
        bar = judge.Bar(confidence=self.keys.confidence)
        verdict = judge.Judge(self.state, bar, pace.choose_pace(self.keys, self.state), first).decide(
            sample, self._sample_best
        )
        status = TrialStatus.DISCARD
        if verdict.keep:
            status = TrialStatus.KEEP
            self.truth += effect
        self.state.rows.append(TrialRow(len(self.state.rows), "", status, "", verdict.samples, finding=verdict.finding))

    def _measure_finally(self):
        seeds = [self.state.last_fresh_seed + 1 + index for index in range(pace.final_pairs(self.keys, self.state))]
        before = [self._measure(0, seed) for seed in seeds]
        self.state.final = Estimate(before, [self._measure(self.truth, seed) for seed in seeds])


def mean_with_error(values):
    return f"{fmean(values):.2f} ± {stdev(values) / math.sqrt(len(values)):.2f}"


def share(simulations, name):
    return fmean(getattr(simulation, name) for simulation in simulations)


def header(title, *names):
    print(f"\n{title}\n")
    row(*names)
    row(*["---"] * len(names))


def when_measuring_is_the_limit(nights, measurements, target):
    header(f"{measurements} measurements", "World", "Plain loop", "mdfleet", "Ratio", "Claims a gain", "Covers")
    for world in RICH + POOR:
        plain = [plain_loop(Night(world, number), measurements) for number in nights]
        simulations = [Simulation(Night(world, number), measurements=measurements) for number in nights]
        gains = [simulation.truth for simulation in simulations]
        ratio = ""
        if world in RICH:
            ratio = f"{fmean(gains) / fmean(plain):.2f}"
            yield fmean(gains) >= target * fmean(plain)
        else:
            yield fmean(gains) > fmean(plain)
        yield all(simulation.state.measurements <= measurements for simulation in simulations)
        claims, covers = share(simulations, "claims_a_gain"), share(simulations, "covers_the_truth")
        yield covers >= 0.9
        row(str(world), mean_with_error(plain), mean_with_error(gains), ratio, f"{claims:.0%}", f"{covers:.0%}")


def when_ideas_are_the_limit(nights):
    header("100 ideas", "World", "Perfect knowledge", "mdfleet", "Share", "Measurements for each idea", "Covers")
    for world in RICH + POOR:
        perfect = [perfect_knowledge(Night(world, number), 100) for number in nights]
        simulations = [Simulation(Night(world, number), trials=100) for number in nights]
        gains = [simulation.truth for simulation in simulations]
        counts = [simulation.state.measurements / 100 for simulation in simulations]
        reached = fmean(gains) / fmean(perfect)
        covers = share(simulations, "covers_the_truth")
        yield max(counts) <= 8 and covers >= 0.9 and (world in POOR or reached >= 0.75)
        figures = f"{reached:.0%}", f"{fmean(counts):.1f}", f"{covers:.0%}"
        row(str(world), mean_with_error(perfect), mean_with_error(gains), *figures)


def when_no_idea_has_any_effect(nights):
    header("No idea has any effect", "World", "Keys", "Trials kept", "Claims a gain", "Covers")
    for world in EMPTY:
        for keys in ({"measurements": 100}, {"trials": 100}, {"trials": 100, "confidence": 0.99}):
            simulations = [Simulation(Night(world, number), **keys) for number in nights]
            kept = fmean((len(each.state.kept) - 1) / (len(each.state.rows) - 1) for each in simulations)
            claims, covers = share(simulations, "claims_a_gain"), share(simulations, "covers_the_truth")
            yield claims <= 0.05 and covers >= 0.9
            written = ", ".join(f"`{key}: {value}`" for key, value in keys.items())
            row(str(world), written, f"{kept:.1%}", f"{claims:.1%}", f"{covers:.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=500, help="for each row")
    parser.add_argument("--first", type=int, default=0, help="the first night's number, for other ideas and noise")
    options = parser.parse_args()
    nights = range(options.first, options.first + options.nights)
    met = [
        *when_measuring_is_the_limit(nights, 100, target=0.85),
        *when_measuring_is_the_limit(nights, 400, target=0.9),
        *when_ideas_are_the_limit(nights),
        *when_no_idea_has_any_effect(nights),
    ]
    if not all(met):
        sys.exit(f"\n{met.count(False)} of {len(met)} targets were missed.")
    print("\nEvery target was met.")


if __name__ == "__main__":
    main()
