"""The rules of ownership, simulated with seeded random tasks and no processes: no deadlock and no starvation."""

import random
from dataclasses import dataclass, field, replace

import pytest

from mdfleet.model import ownership, schedule
from mdfleet.model.ownership import PathLock
from mdfleet.model.states import Phase

FILES = [f"{folder}/{name}" for folder in "abc" for name in "xyz"]
DECLARATIONS = [("a/**",), ("b/**",), ("c/**",), ("a/x",), ("*/y",), ("a/**", "b/**"), ("**",)]
STEP = 30.0  # seconds


@dataclass
class Job:
    id: str
    priority: int
    patterns: tuple
    writes: set
    hooked: bool = False
    failures: int = 0
    phase: Phase | None = None
    taken: set = field(default_factory=set)
    claimed: float = 0.0
    handed_in: float = 0.0

    def path_lock(self, since):
        return PathLock(self.id, "repo", self.patterns, frozenset(self.taken), self.phase, since)


class Simulation:
    """Applies the rules as the dispatcher, the edit hook and the merge queue do."""

    def __init__(self, seed, slots=4):
        self.random = random.Random(seed)
        self.slots = slots
        self.jobs = {}
        self.reserved = []
        self.now = 1.0
        self.filed = 0

    def add(self, priority, patterns=None):
        if patterns is None:
            patterns = self.random.choice([*DECLARATIONS, *[()] * 7])
        self.filed += 1
        writes = set() if patterns else set(self.random.sample(FILES, self.random.randint(1, 3)))
        job = Job(f"t{self.filed}", priority, patterns, writes, self.random.random() < 0.6, self.random.randint(0, 1))
        self.jobs[job.id] = job
        return job

    def holders(self):
        return [job.path_lock(job.handed_in) for job in self.jobs.values() if job.phase]

    def step(self):
        self.now += STEP
        self.dispatch()
        holders = self.holders()
        for first in holders:
            assert not any(first.patterns and second.patterns and first.clashes(second) for second in holders)
        for job in self.random.sample(list(self.jobs.values()), len(self.jobs)):
            if self.random.random() < 0.5:
                if job.phase is Phase.RUNNING:
                    self.work(job)
                elif job.phase is Phase.LANDING:
                    self.land(job)

    def dispatch(self):
        def start(task):
            if sum(job.phase is Phase.RUNNING for job in self.jobs.values()) >= self.slots:
                return False
            self.jobs[task].phase, self.jobs[task].claimed = Phase.RUNNING, self.now
            return True

        since = {reserved.task: reserved.since for reserved in self.reserved}
        idle = [job for job in self.jobs.values() if job.phase in (None, Phase.QUEUED)]
        needs = [job.path_lock(since.get(job.id, 0.0)) for job in sorted(idle, key=lambda job: job.priority)]
        self.reserved = schedule.assign_paths(needs, self.holders(), self.now, start).reserved

    def work(self, job):
        left = sorted(job.writes - job.taken)
        if job.hooked and left:
            write = replace(job.path_lock(job.claimed), files=frozenset(left[:1]))
            if ownership.write_blocker(write, self.holders(), self.reserved):
                job.phase = None
            job.taken.add(left[0])  # a parked task needs the file that it wanted, just as if it had taken it
        else:
            job.phase, job.taken, job.handed_in = Phase.LANDING, set(job.writes), job.handed_in or self.now

    def land(self, job):
        if ownership.landing_blockers(job.path_lock(job.handed_in), self.holders()):
            return
        if job.failures:
            job.phase, job.failures = Phase.QUEUED, job.failures - 1
        else:
            del self.jobs[job.id]


def test_any_mix_of_tasks_finishes():
    for seed in range(60):
        simulation = Simulation(seed, slots=seed % 8 + 1)
        for step in range(600):
            if step < 20:
                simulation.add(simulation.random.randint(0, 4))
            simulation.step()
        assert not simulation.jobs, f"seed {seed}"


@pytest.mark.parametrize("patterns", [("**",), ("a/**", "b/**"), ()], ids=["everything", "two lanes", "undeclared"])
def test_a_task_that_has_had_to_wait_is_not_starved_by_an_endless_stream_of_more_urgent_narrow_ones(patterns):
    for seed in range(25):
        simulation = Simulation(seed, slots=3)
        simulation.add(0, ("a/**",))
        victim = simulation.add(4, patterns)
        for _ in range(400):
            simulation.step()
            if victim.id not in simulation.jobs:
                break
            # The stream leaves a slot free now and then. Losing every slot to urgent tasks is what priority means.
            while len(simulation.jobs) < 3 or (
                len(simulation.jobs) < 7 and victim.id in [r.task for r in simulation.reserved]
            ):
                simulation.add(0, simulation.random.choice([("a/**",), ("b/**",), ("c/**",), ("elsewhere",), ()]))
        assert victim.id not in simulation.jobs, f"seed {seed}"


def test_a_task_whose_paths_come_free_while_the_slots_are_full_keeps_its_place():
    wide = PathLock("wide", "repo", ("**",), since=1.0)
    assert schedule.assign_paths([wide], [], 1000.0, lambda task: False).reserved == [wide]
