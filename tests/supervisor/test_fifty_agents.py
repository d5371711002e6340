"""Fifty agents run 200 tasks in one repository. The assertions use only the agents' own log and git."""

import random
from collections import Counter
from dataclasses import dataclass

import pytest

from support.fleet import wait_for
from support.hook import WRITE
from support.landing import NO_BAD_FILE, target_history

SLOTS = 50
# Each lane owns folders; the `pair` lanes overlap the others and each other.
LANES = {f"lane{n}": {f"d{n}"} for n in range(30)} | {f"pair{n}": {f"d{n}", f"d{n + 1}"} for n in range(8)}
KINDS = {"declared": 100, "free": 50, "hooked": 16, "trespasser": 12, "mends": 12, "broken": 10}


@dataclass
class Job:
    id: str
    kind: str
    lane: str | None
    folder: str

    @property
    def script(self):
        own = f"mkdir -p {self.folder}; echo {self.id} > {self.folder}/{self.id}"
        work = {
            "hooked": f"{WRITE}\nwrite {self.folder}/list || true",
            "trespasser": f"{own}; mkdir -p {self.off_limits}; touch {self.off_limits}/{self.id}.trespass",
            "mends": f"{own}; if [ $RUN = 1 ]; then touch {self.id}.bad; else rm {self.id}.bad; fi",
            "broken": f"{own}; touch {self.id}.bad",
        }.get(self.kind, own)
        log = 'echo "{} $MDFLEET_TASK" >> "$OUT/log"'.format
        return f"{log('start')}; await crowd\n{work}\n{log('end')}"

    @property
    def off_limits(self):
        return "d29" if self.folder != "d29" else "d0"


def make_jobs():
    rng = random.Random(3)
    kinds = [kind for kind, count in KINDS.items() for _ in range(count)]
    rng.shuffle(kinds)
    for number, kind in enumerate(kinds):
        lane = None if kind in ("free", "hooked") else rng.choice(list(LANES))
        folders = sorted(LANES[lane]) if lane else ["d0", "d15", "open1", "open2", "open3"]
        yield Job(f"{kind}-{number}", kind, lane, rng.choice(folders))


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_fifty_agents_run_200_tasks_with_one_writer_per_path_and_a_target_that_always_passes(fleet):
    jobs = {job.id: job for job in make_jobs()}
    fleet.configure(max_concurrent=SLOTS, check=NO_BAD_FILE, attempts=2, shared=["*.bad"])
    for lane, folders in LANES.items():
        fleet.lane(lane, *(f"{folder}/**" for folder in folders))
    for job in jobs.values():
        fleet.drop(job.id, job.script, **({"lane": job.lane} if job.lane else {}))
    start, log = fleet.git("rev-parse", "HEAD"), fleet.out / "log"
    log.touch()
    supervisor = fleet.start("--until-idle")
    wait_for(lambda: log.read_text().count("start") >= SLOTS, "fifty agents to be at work", timeout=300)
    fleet.open("crowd")
    assert supervisor.process.wait(1100) == 3

    # No two declared owners of a path ever ran together.
    running, peak = set(), 0
    for event, task in map(str.split, log.read_text().splitlines()):
        running ^= {task}
        assert (task in running) == (event == "start")
        owned = Counter(folder for other in running for folder in LANES.get(jobs[other].lane, ()))
        assert max(owned.values(), default=1) == 1, running
        peak = max(peak, len(running))
    assert peak == SLOTS

    # No ownership violation landed.
    history = fleet.git("log", "--name-only", "--format=%x00%(trailers:key=Mdfleet-Task,valueonly)", f"{start}..")
    for task, *paths in map(str.split, history.split("\0")[1:]):
        assert {path.partition("/")[0] for path in paths} == {jobs[task].folder}

    # Every commit that the target pointed at passes the check.
    clone = fleet.root / "clone"
    fleet.git("clone", "-q", fleet.repo, clone)
    tips = " ".join(target_history(fleet))
    fleet.call("sh", "-ec", f"for tip in {tips}; do git checkout -q $tip; {NO_BAD_FILE}; done", cwd=clone)
    assert tips.endswith(fleet.git("rev-parse", "main"))

    # Each good task landed exactly once.
    good = sorted(job.id for job in jobs.values() if job.kind not in ("trespasser", "broken"))
    assert sorted(fleet.landed()) == good
    assert sorted(line for file in clone.glob("[!.]*/*") for line in file.read_text().split()) == good
    assert sorted(file.stem for file in fleet.queue.glob("blocked/*.md")) == sorted(jobs.keys() - set(good))
