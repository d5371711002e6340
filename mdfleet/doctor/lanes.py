"""The lanes topic: lane files that cannot be read, lanes that overlap, and patterns that match no file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, product

from mdfleet import words
from mdfleet.doctor.finding import OK, WARNING, Finding, truncate
from mdfleet.doctor.inventory import Inventory
from mdfleet.doctor.queue import config_problem
from mdfleet.doctor.target_branch import TargetBranch
from mdfleet.model import globs
from mdfleet.model.lane import Lane


def findings(inventory: Inventory) -> Iterator[Finding]:
    lanes = list(inventory.config.lanes.values())
    found = [config_problem(problem) for problem in inventory.config.problems if problem.startswith("lanes/")]
    found += truncate(list(_overlaps(lanes)), "pairs of lanes overlap", "See them all with `mdfleet lanes`.")
    if inventory.targets:
        found += _unmatched_patterns(lanes, inventory.targets)
    if lanes and not found:
        yield Finding(OK, f"{words.plural(len(lanes), 'lane')}, and no path has two owners")
    yield from found


def _overlaps(lanes: Sequence[Lane]) -> Iterator[Finding]:
    """Report the first overlap of each pair of lanes."""
    for first, second in combinations(lanes, 2):
        for first_pattern, second_pattern in product(first.owns, second.owns):
            if globs.overlap(first_pattern, second_pattern):
                pair = f"{first.name} ({first_pattern}) and {second.name} ({second_pattern})"
                message = f"lanes {pair} overlap, so their tasks never run together"
                yield Finding(WARNING, message, "Narrow the `owns` of one.")
                break


def _unmatched_patterns(lanes: Sequence[Lane], targets: Sequence[TargetBranch]) -> Iterator[Finding]:
    def matches_a_file(pattern: str) -> bool:
        return any(target.has_file_matching(pattern) for target in targets)

    for lane in lanes:
        unmatched = [pattern for pattern in lane.owns if not matches_a_file(pattern)]
        if unmatched:
            message = f"lane {lane.name}: no file on the target matches {words.listing(unmatched)}"
            yield Finding(WARNING, message, f"Correct lanes/{lane.name}.md, unless the files are yet to come.")
