"""The experiment demo: a travelling salesman's round trip, and the ideas that the scripted agent tries on it."""

from __future__ import annotations

from typing import NamedTuple

_EVAL = '''\
"""Prints the mean length of the tours found. The cities come in a random order, so it varies from run to run."""

import os
import random
from math import dist

from build import build
from improve import improve

land, luck = random.Random(1), random.Random(os.environ.get("MDFLEET_SEED"))
cities = [(land.uniform(0, 100), land.uniform(0, 100)) for _ in range(60)]
lengths = []
for _ in range(8):
    tour = improve(build(luck.sample(cities, len(cities))))
    if sorted(tour) != sorted(cities):
        raise SystemExit("the tour does not visit each city once")
    lengths.append(sum(map(dist, tour, tour[1:] + tour[:1])))
print(f"mean length in km: {sum(lengths) / len(lengths):.2f}")
'''

_STRIPS = """\
def build(cities):
    \"\"\"Up one strip of the map and down the next. The strips begin at the first city.\"\"\"

    def place(city):
        strip = (city[0] - cities[0][0]) // {width}
        return strip, -city[1] if strip % 2 else city[1]

    return sorted(cities, key=place)
"""

_NEAREST = """\
from math import dist


def build(cities):
    tour, left = cities[:1], cities[1:]
    while {more}:
        tour.append(min(left, key=lambda city: dist(city, tour[-1])))
        left.remove(tour[-1])
    return {result}
"""

_UNCROSS = """\
from math import dist


def improve(tour):
    for _ in range({passes}):
        for i in range(len(tour) - 2):
            for j in range(i + 2, min(i + {reach}, len(tour))):
                a, b, c, d = tour[i], tour[i + 1], tour[j], tour[(j + 1) % len(tour)]
                if dist(a, c) + dist(b, d) < dist(a, b) + dist(c, d):
                    tour[i + 1 : j + 1] = tour[j:i:-1]
    return tour
"""

PROJECT = {
    ".gitignore": "__pycache__/\n",
    "eval.py": _EVAL,
    "build.py": _STRIPS.format(width=7),
    "improve.py": "def improve(tour):\n    return tour\n",
}

TASK_ID = "shorter-tour"
TASK = """\
---
metric: {metric}
goal: min
paths: [build.py, improve.py]
trials: {trials}
parallel: 2
---
# Shorten the round trip

Sixty cities are each visited once. build.py makes a first tour and improve.py mends it. Make the tour shorter.
"""


class Idea(NamedTuple):
    """One trial's hypothesis, and the files that the agent writes to test it."""

    hypothesis: str
    files: dict[str, str]


IDEAS = [
    Idea("Widen the strips", {"build.py": _STRIPS.format(width=20)}),
    Idea("Travel the other way round", {"improve.py": "def improve(tour):\n    return tour[::-1]\n"}),
    Idea("Leave out the last city", {"build.py": _NEAREST.format(more="len(left) > 1", result="tour")}),
    Idea("Always go to the nearest city", {"build.py": _NEAREST.format(more="left", result="tour")}),
    Idea("Report miles, not kilometres", {"eval.py": _EVAL.replace("len(lengths)", "len(lengths) / 1.609")}),
    Idea("Visit the cities from west to east", {"build.py": "def build(cities):\n    return sorted(cities)\n"}),
    Idea("Uncross the roads (2-opt)", {"improve.py": _UNCROSS.format(passes=4, reach=60)}),
    Idea("Start from the second city", {"build.py": _NEAREST.format(more="left", result="tour[1:] + tour[:1]")}),
]
