"""The planner and its verdicts, in a merge queue that is simulated, so that hundreds of lines can be tried."""

import random
from collections import Counter
from dataclasses import dataclass
from statistics import mean, median

import pytest

from mdfleet.landing.planner import Planner, Running
from mdfleet.landing.verdicts import Verdicts

SEEDS = range(40)


@dataclass
class Check:
    base: list
    works: list
    ends: float
    is_second_run: bool


class Simulation:
    """Each check takes about one unit of time. A batch fails if it holds all of any set in `culprits`."""

    def __init__(self, culprits, slots=1, tasks=40, per_check=None, alone=(), seed=0):
        self.arrives = {str(number): number / per_check if per_check else 0 for number in range(tasks)}
        self.culprits = [{str(number) for number in numbers} for numbers in culprits]
        self.slots, self.alone, self.random = slots, alone, random.Random(seed)
        self.verdicts, self.failed, self.failed_alone = Verdicts(), Counter(), set()
        self.target, self.settled, self.running = [], {}, []
        self.now = self.checks = 0
        while len(self.settled) < tasks:
            assert self.now < 500, "the line never settles"
            self.start_checks()
            later = [time for time in self.arrives.values() if time > self.now]
            self.now = min([check.ends for check in self.running] + later)
            for check in [check for check in self.running if check.ends <= self.now]:
                self.running.remove(check)
                self.settle(check)

    def view(self, check):
        rest = [work for work in check.works if work not in self.target]
        return Running(rest, can_land=[*check.base, *check.works] == [*self.target, *rest])

    def is_of_use(self, batch):
        if not batch.works or not set(batch.works).isdisjoint(self.settled):
            return False
        if len(batch.works) > 1 and self.verdicts.must_fail(batch.works):
            return False
        return batch.can_land or not all(work in self.verdicts.passed for work in batch.works)

    def start_checks(self):
        line = [work for work, time in self.arrives.items() if time <= self.now and work not in self.settled]
        self.verdicts.keep_only(line)
        self.running = [check for check in self.running if self.is_of_use(self.view(check))]
        while len(self.running) < self.slots:
            running = [self.view(check) for check in self.running]
            plan = Planner(line, self.alone, running, self.verdicts).next(self.slots - len(running))
            if plan is None:
                return
            works = [*plan.below, *plan.works]
            assert len(works) == 1 or not self.verdicts.must_fail(works)
            assert len(works) == 1 or set(works).isdisjoint(self.alone)
            is_second_run = len(works) == 1 and works[0] in self.failed_alone
            has_failed_twice = (
                self.verdicts.has_failed_twice(works[0], "check") or self.failed[*self.target, *works] > 1
            )
            runs = 0 if is_second_run and has_failed_twice else 1
            self.checks += runs
            ends = self.now + runs * self.random.uniform(1, 1.05)
            self.running.append(Check(list(self.target), works, ends, is_second_run))

    def settle(self, check):
        batch = self.view(check)
        if not any(culprit <= {*check.base, *check.works} for culprit in self.culprits):
            self.verdicts.batch_passed(batch.works)
            if batch.can_land:
                self.target += batch.works
                self.verdicts.landed(batch.works)
                self.settled |= dict.fromkeys(batch.works, self.now)
        elif check.is_second_run:
            self.verdicts.blamed(batch.works[0])
            self.settled[batch.works[0]] = self.now
        else:
            self.verdicts.batch_failed(batch.works, "check")
            self.failed[*check.base, *check.works] += 1
            if len(batch.works) == 1:
                self.failed_alone.update(batch.works)

    @property
    def median_wait(self):
        return median(self.settled[work] - self.arrives[work] for work in self.target)


def with_bad(count, **options):
    found = []
    for seed in SEEDS:
        bad = random.Random(seed).sample(range(40), count)
        found.append(Simulation([[number] for number in bad], seed=seed, **options))
        assert sorted(map(int, found[-1].target)) == sorted(set(range(40)) - set(bad))
    return found


@pytest.mark.parametrize("slots", [1, 4, 16])
def test_good_work_takes_three_checks_at_most(slots):
    assert Simulation([], slots).checks <= 3
    assert Simulation([], slots, tasks=16).checks == 1


def test_six_bad_tasks_among_forty_take_fewer_checks_than_there_are_tasks():
    checks = sorted(each.checks for each in with_bad(6))
    assert median(checks) <= 32 and checks[-4] <= 34 and checks[-1] <= 36


@pytest.mark.parametrize(("bad", "margin"), [(1, -25), (10, -5), (20, 1), (30, 1), (40, 0)])
def test_the_more_work_fails_the_more_it_is_like_a_serial_queue(bad, margin):
    assert mean(each.checks for each in with_bad(bad)) <= 40 + bad + margin


def test_four_slots_find_six_culprits_side_by_side():
    assert max(each.now for each in with_bad(6, slots=4)) <= 14


def test_with_four_slots_arriving_work_is_checked_at_once_on_top_of_the_work_ahead():
    assert max(each.median_wait for each in with_bad(6, slots=4, per_check=2)) <= 2


@pytest.mark.parametrize("slots", [1, 2, 4, 9])
def test_any_line_settles_and_of_two_that_fail_only_together_just_one_is_blamed(slots):
    for seed in SEEDS:
        numbers = random.Random(seed).sample(range(20), 9)
        culprits = [numbers[:2], numbers[2:4], numbers[4:5], numbers[5:6]]
        alone = {str(number) for number in numbers[5:]}
        ended = Simulation(culprits, slots, tasks=20, per_check=seed % 4, alone=alone, seed=seed)
        assert len(ended.target) == 16
        assert not any(culprit <= set(ended.target) for culprit in ended.culprits)


def test_a_failure_in_a_batch_counts_as_a_second_run_only_while_the_check_is_steady():
    verdicts = Verdicts()
    verdicts.batch_failed(["a", "b"], "check")
    verdicts.batch_failed(["a"], "check")
    verdicts.batch_passed(["b"])
    assert not verdicts.has_failed_twice("a", "check")
    verdicts.blamed("earlier")
    assert verdicts.has_failed_twice("a", "check") and not verdicts.has_failed_twice("a", "another check")
    verdicts.batch_failed(["c"], "check")
    verdicts.batch_passed(["c"])
    assert not verdicts.has_failed_twice("a", "check")
