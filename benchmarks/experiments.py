"""Simulate nights of experiments with mdfleet's own judge, and with a plain loop on the same ideas.

Every figure is the same on each run. The exit status is 1 if one misses its target.
"""

import argparse
import math
import sys
from statistics import fmean, stdev

from harness import row
from simulated_night import Night, Simulation, World, perfect_knowledge, plain_loop

RICH = [World(mean, spread, shared) for mean, spread in [(-1, 1.5), (-2, 3)] for shared in (0, 0.7)]
POOR = [World(-1.5, 1, shared) for shared in (0, 0.7)]
EMPTY = [World(0, 0, shared) for shared in (0, 0.7)]
# The judge does not allow for this kind of noise, and has no target here.
INHERITED = World(-1, 1.5, 0, inherited=0.8)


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
    for world in [*RICH, *POOR, INHERITED]:
        plain = [plain_loop(Night(world, number), measurements) for number in nights]
        simulations = [Simulation(Night(world, number), measurements=measurements) for number in nights]
        gains = [simulation.best.truth for simulation in simulations]
        ratio = ""
        if world in POOR:
            yield fmean(gains) > fmean(plain)
        else:
            ratio = f"{fmean(gains) / fmean(plain):.2f}"
            yield world is INHERITED or fmean(gains) >= target * fmean(plain)
        yield all(simulation.state.measurements <= measurements for simulation in simulations)
        claims, covers = share(simulations, "claims_a_gain"), share(simulations, "covers_the_truth")
        yield covers >= 0.9
        row(str(world), mean_with_error(plain), mean_with_error(gains), ratio, f"{claims:.0%}", f"{covers:.0%}")


def when_ideas_are_the_limit(nights):
    header("100 ideas", "World", "Perfect knowledge", "mdfleet", "Share", "Measurements for each idea", "Covers")
    for world in RICH + POOR:
        perfect = [perfect_knowledge(Night(world, number), 100) for number in nights]
        simulations = [Simulation(Night(world, number), trials=100) for number in nights]
        gains = [simulation.best.truth for simulation in simulations]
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
