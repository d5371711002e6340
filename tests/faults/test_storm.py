"""A long queue, while the supervisor, its agents and their gits are killed at random and a person works on."""

import contextlib
import fcntl
import os
import random
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from mdfleet.landing.evidence import TOO_LATE
from support import invariants, landing
from support.fleet import wait_for

SOAK = bool(os.environ.get("SOAK"))
SEED = int(os.environ.get("SEED", 1))
TASKS = int(os.environ.get("TASKS", 1000 if SOAK else 100))
AGENTS = int(os.environ.get("AGENTS", 50 if SOAK else 8))
KILLS = int(os.environ.get("KILLS", 210 if SOAK else 18))
WAVES = 4  # each a tenth of the tasks, for the last supervisor, which is left alive to be measured
STORMY = TASKS - WAVES * (TASKS // 10)
STUCK = 180  # seconds

# It notes in $OUT what it has written, and whether an earlier agent of its task is still alive.
SCRIPT = """
    last=$(cat "$OUT/pid/$MDFLEET_TASK" 2> /dev/null || :); echo $$ > "$OUT/pid/$MDFLEET_TASK"
    if [ "$last" ] && grep -qs "MDFLEET_TASK=$MDFLEET_TASK" "/proc/$last/environ"; then touch "$OUT/two-agents"; fi
    mkdir -p "$(dirname {path})"
    echo "run $RUN" >> {path}; echo "run $RUN" >> "$OUT/wrote/$MDFLEET_TASK"
    flock --shared "$OUT/crowd" sleep {seconds:.2f}
    grep '^Edit' "$MDFLEET_RUN/TASK.md" >> {path} || :
    {commit}
    """


class Work:
    """The tasks, dropped as they are needed: a quick machine would run out of them before the last kill."""

    def __init__(self, fleet, chance):
        self._fleet, self._chance = fleet, chance
        self.paths = {}  # the file that each task writes

    @property
    def done(self):
        return sum(name.endswith(".md") for name in os.listdir(self._fleet.queue / "done"))

    def drop_up_to(self, count):
        """Half of them declare their path, and a third commit by themselves."""
        for number in range(len(self.paths), count):
            task = f"t{number:04}"
            path = self.paths[task] = f"d{number % 20}/{task}"
            commit = self._chance.choice(["", "", f"git add {path}; git commit -qm Work"])
            script = SCRIPT.format(path=path, seconds=self._chance.uniform(0, 1), commit=commit)
            self._fleet.drop(task, script, **self._chance.choice([{}, {"paths": [path]}]))

    def until_done(self, count):
        wait_for(lambda: self.done >= count, f"{count} tasks to be done", STUCK)


class Person:
    """Types into the files of unfinished tasks and commits to the target: once for every two tasks, at most."""

    def __init__(self, fleet, work, chance):
        self._fleet, self._work, self._chance = fleet, work, chance
        self.edits, self.commits = [], []

    @contextlib.contextmanager
    def at_work(self):
        leave = threading.Event()

        def act():
            while not leave.wait(self._chance.uniform(0, 0.4)):
                if len(self.edits) + len(self.commits) < (self._work.done + AGENTS) / 2:
                    self._chance.choice([self._edit, self._commit])()

        with ThreadPoolExecutor() as pool:
            acting = pool.submit(act)
            try:
                yield
            finally:
                leave.set()
            acting.result()

    def _edit(self):
        folder = self._fleet.queue / self._chance.choice(["todo", "doing", "doing"])
        with contextlib.suppress(FileNotFoundError, IndexError):
            path, line = self._chance.choice(sorted(folder.glob("t*.md"))), f"Edit {len(self.edits)}."
            with open(os.open(path, os.O_WRONLY | os.O_APPEND), "w") as file:
                file.write(f"\n{line}\n")
            self.edits.append((path.stem, line))

    def _commit(self):
        """Git refuses while a landing has the index. The next commit then takes the text along."""
        with (self._fleet.repo / "diary.txt").open("a") as diary:
            diary.write("More\n")
        message = f"Diary {len(self.commits)}"
        if not self._fleet.call("git", "commit", "-qm", message, "diary.txt", code=None).returncode:
            self.commits.append(message)


class Killer:
    """Kills only the supervisors that it starts, and their descendants. Each method says whether it hit."""

    def __init__(self, fleet, work, chance):
        self._fleet, self._work, self._chance = fleet, work, chance
        self.root = psutil.Process(fleet.start().process.pid)

    def supervisor(self):
        last = self._fleet.supervisors[-1]
        assert last.process.poll() is None, last.output
        last.kill()
        self.root = psutil.Process(self._fleet.start().process.pid)
        return True

    def agent(self):
        return self._hunt(self.root.children, lambda process: "agent.sh" in "".join(process.cmdline()))

    def git(self):
        """One that starts from now on. Most live for milliseconds, too short for a look at every process."""
        seen = set(psutil.pids())

        def newborn():
            for pid in set(psutil.pids()) - seen:
                with contextlib.suppress(psutil.Error):
                    yield psutil.Process(pid)

        return self._hunt(newborn, lambda process: process.name() == "git" and self.root in process.parents())

    def _hunt(self, candidates, wanted):
        deadline = time.monotonic() + 1
        while time.monotonic() < deadline:
            found = list(candidates())
            for process in self._chance.sample(found, len(found)):
                with contextlib.suppress(psutil.Error):
                    if wanted(process) and _kill_alive(process):
                        return True
            time.sleep(0.002)
        return False


def _kill_alive(process):
    """It is stopped first, so that one which was ending anyway does not count."""
    process.suspend()
    try:
        while (status := process.status()) in (psutil.STATUS_RUNNING, psutil.STATUS_SLEEPING):
            time.sleep(0.001)
    finally:
        process.kill()
    return status != psutil.STATUS_ZOMBIE


def rage(work, killer, chance):
    """Returns how many of each were killed."""
    victims, kills = ["supervisor", "agent", "git"] * (KILLS // 3), Counter()
    chance.shuffle(victims)
    for number, victim in enumerate(victims):
        due = number * (STORMY - 3 * AGENTS) // KILLS
        work.drop_up_to(due + 2 * AGENTS)
        work.until_done(due)
        time.sleep(chance.uniform(0, 0.3))  # not a wait for anything: it picks the moment
        while not getattr(killer, victim)():
            assert len(work.paths) < STORMY, f"no task is left to kill a {victim} in"
            work.drop_up_to(len(work.paths) + 1)
        kills[victim] += 1
    return kills


def at_rest(supervisor):
    """Its megabytes, descriptors and threads, once it has had no child and the same of those for half a second."""
    looks = deque(maxlen=25)

    def still():
        looks.append(None if supervisor.children() else (supervisor.num_fds(), supervisor.num_threads()))
        return looks.count(looks[0]) == looks.maxlen and looks[0]

    descriptors, threads = wait_for(still, "the supervisor to rest", STUCK)
    return round(supervisor.memory_info().rss / 2**20, 1), descriptors, threads


@pytest.mark.slow
@pytest.mark.skipif(not psutil.LINUX, reason="its agents use flock and /proc")
def test_a_storm_of_kills_loses_nothing_doubles_nothing_and_leaks_nothing(fleet, record_property):
    fleet.commit({"diary.txt": ""})
    fleet.configure(max_concurrent=AGENTS, check=landing.LOGGED, attempts=20)
    for folder in ("pid", "wrote"):
        (fleet.out / folder).mkdir()
    chances, began = (random.Random(f"{SEED} {number}") for number in range(4)), time.monotonic()
    work = Work(fleet, next(chances))
    person = Person(fleet, work, next(chances))
    with (fleet.out / "crowd").open("w") as crowd:
        fcntl.flock(crowd, fcntl.LOCK_EX)
        work.drop_up_to(AGENTS)
        killer = Killer(fleet, work, next(chances))
        wait_for(lambda: len(fleet.runs()) == AGENTS, "all agents to be at work at once", STUCK)

    rests = []
    with person.at_work():
        kills = rage(work, killer, next(chances))
        for count in range(STORMY, TASKS + 1, TASKS // 10):
            work.drop_up_to(count)
            kills.update(agent=killer.agent(), git=killer.git())
            work.until_done(count)
            rests.append(at_rest(killer.root))
    assert fleet.supervisors[-1].interrupt() == 0
    fleet.git("commit", "-qm", "The rest of the diary", "--allow-empty", "diary.txt")

    # The first stretch is for warming up.
    megabytes, descriptors, threads = zip(*rests[1:], strict=True)
    landed = {task: (fleet.repo / path).read_text().splitlines() for task, path in work.paths.items()}
    unheard = [task for task, line in person.edits if line not in landed[task]]
    record_property("tasks, agents, runs", (TASKS, AGENTS, len(fleet.runs())))
    record_property("kills", dict(kills))
    record_property("edits, of them too late for the agent", (len(person.edits), len(unheard)))
    record_property("the person's commits", len(person.commits))
    record_property(f"after every {TASKS // 10} tasks, MB", megabytes)
    record_property("descriptors", descriptors)
    record_property("threads", threads)
    record_property("seconds", round(time.monotonic() - began))

    invariants.assert_all(fleet, dict.fromkeys(work.paths, "done"), landed=work.paths)
    assert not (fleet.out / "two-agents").exists()
    for task, lines in landed.items():
        assert set((fleet.out / "wrote" / task).read_text().splitlines()) <= set(lines), task
    assert [(task, line) for task, line in person.edits if line not in fleet.text(task)] == []
    audit = fleet.audit()
    for task in unheard:  # one that came in the very instant of the move counts as an edit of the finished task
        assert TOO_LATE in fleet.text(task) or f"{task}: edited by a person: in done/" in audit, task
    assert set(person.commits) <= set(fleet.git("log", "--format=%s").splitlines())
    assert fleet.git("for-each-ref", "refs/mdfleet") == ""
    assert megabytes[-1] < megabytes[0] * 1.1
    assert descriptors[-1] <= descriptors[0] and threads[-1] <= threads[0]
