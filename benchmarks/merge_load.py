"""The load that merge_queue.py puts on a queue, and what is measured of one run."""

import contextlib
import random
import shlex
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

# A person commits this often, and for this long. Both are in check durations.
PERSON_EVERY = 0.75
PERSON_FOR = 20


@dataclass(frozen=True)
class Load:
    bad: int = 0
    tasks: int = 40
    arrivals: int = 0  # how many tasks arrive in each check duration; 0 means that all are handed in together
    has_person: bool = False
    max_checks: int = 1
    recheck: str = "always"
    is_mended: bool = False  # a bad task's second attempt is good
    seed: int = 1
    duration: float = 2.0  # of one check, in seconds

    @property
    def ids(self):
        return [f"t{number:03}" for number in range(self.tasks)]

    @property
    def bad_ids(self):
        return set(random.Random(self.seed).sample(self.ids, self.bad))

    def arrival_times(self, began):
        if not self.arrivals:
            return dict.fromkeys(self.ids, began)
        gap = self.duration / self.arrivals
        return {task: began + number * gap for number, task in enumerate(self.ids)}


@dataclass
class Measurement:
    """The times are in seconds since the epoch, and the figures are in check durations."""

    load: Load
    log: Path
    began: float = 0.0
    ended: float = 0.0
    handed_in: dict[str, float] = field(default_factory=dict)
    landed: dict[str, float] = field(default_factory=dict)

    @property
    def check_command(self):
        script = Path(__file__).resolve().with_name("sleeping_check.py")
        return shlex.join([sys.executable, "-IS", str(script), str(self.log), str(self.load.duration)])

    def begin(self):
        self.log.touch()
        self.began = time.time()

    def figures(self):
        events = [line.split()[1] for line in self.log.read_text().splitlines()]
        figures = {
            "checks": events.count("start"),
            "checks cut short": events.count("start") - events.count("end"),
            "all settled": self._in_durations(self.ended - self.began),
        }
        good = set(self.load.ids) - self.load.bad_ids
        if good:
            waits = [self.landed[task] - self.handed_in[task] for task in good]
            figures["a good task's median wait"] = self._in_durations(median(waits))
        if self.load.has_person:
            early = [when for when in self.landed.values() if self._in_durations(when - self.began) < PERSON_FOR]
            figures[f"landed in the {PERSON_FOR} durations of commits"] = len(early)
        return figures

    def timeline(self):
        """Return a line for each start and end of a check, and for each landing."""
        events = [(when, f"landed {task}") for task, when in self.landed.items()]
        for line in self.log.read_text().splitlines():
            when, what = line.split(maxsplit=1)
            events.append((float(when), what))
        return [f"{self._in_durations(when - self.began):7.2f} {what}" for when, what in sorted(events)]

    def verify(self, repo):
        """End the benchmark unless exactly the right work is on the target."""
        expected = set(self.load.ids)
        if not self.load.is_mended:
            expected -= self.load.bad_ids
        listing = subprocess.check_output(["git", "ls-tree", "--name-only", "main"], cwd=repo, text=True)
        found = {name for name in listing.split() if name.endswith((".task", ".bad"))}
        wrong = found ^ {f"{task}.task" for task in expected}
        if wrong:
            sys.exit(f"With {self.load}, these files are wrongly on the target or missing from it: {sorted(wrong)}")

    def _in_durations(self, seconds):
        return seconds / self.load.duration


@contextlib.contextmanager
def person_committing(project, load):
    """If the load has a person, commit to the checked-out target meanwhile, in a file that no task touches."""
    has_ended = threading.Event()

    def commit_often():
        until = time.time() + PERSON_FOR * load.duration
        script = "echo more >> person.txt && git add person.txt && git commit -qm More person.txt"
        due = time.time() + PERSON_EVERY * load.duration
        while due < until and not has_ended.wait(due - time.time()):
            # A commit fails if a landing holds git's lock at that moment. The person then tries again.
            done = subprocess.run(["sh", "-c", script], cwd=project.repo, env=project.env, capture_output=True)
            if done.returncode == 0:
                due += PERSON_EVERY * load.duration
            else:
                due = time.time() + 0.05

    person = threading.Thread(target=commit_often)
    if load.has_person:
        person.start()
    try:
        yield
    finally:
        has_ended.set()
        if load.has_person:
            person.join()
