"""Run a long queue while the supervisor, agents and git processes are killed at random and a user keeps working."""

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
from mdfleet.system.locks import Lock
from support import accidents, invariants, landing
from support.fleet import wait_for

SOAK = bool(os.environ.get("SOAK"))
SEED = int(os.environ.get("SEED", 1))
TASKS = int(os.environ.get("TASKS", 1000 if SOAK else 100))
AGENTS = int(os.environ.get("AGENTS", 50 if SOAK else 8))
KILLS = int(os.environ.get("KILLS", 210 if SOAK else 18))
# The last supervisor is not killed. It runs this many waves, each a tenth of the tasks, and is measured after each.
WAVES = 4
STORM_TASKS = TASKS - WAVES * (TASKS // 10)
TIMEOUT = 180  # seconds

# The agent logs to $OUT what it has written, and whether an earlier agent of its task is still alive.
SCRIPT = """
    last=$(cat "$OUT/pid/$MDFLEET_TASK" 2> /dev/null || :); echo $$ > "$OUT/pid/$MDFLEET_TASK"
    if [ "$last" ] && grep -qs "MDFLEET_TASK=$MDFLEET_TASK" "/proc/$last/environ"; then touch "$OUT/two-agents"; fi
    {accident}
    mkdir -p "$(dirname {path})"
    echo "run $RUN" >> {path}; echo "run $RUN" >> "$OUT/wrote/$MDFLEET_TASK"
    flock --shared "$OUT/crowd" sleep {seconds:.2f}
    grep '^Edit' "$MDFLEET_RUN/TASK.md" >> {path} || :
    {commit}
    """


class TaskFeeder:
    """Drops tasks on demand, because a fast machine would otherwise finish them all before the last kill."""

    def __init__(self, fleet, rng, accidents):
        self._fleet, self._rng, self._accidents = fleet, rng, accidents
        self.paths = {}  # This maps each task to the file that it writes.

    @property
    def done(self):
        return sum(name.endswith(".md") for name in os.listdir(self._fleet.queue / "done"))

    def drop_up_to(self, count):
        """Drop tasks until `count` exist. Half of them declare their path, and a third make their own commit."""
        for number in range(len(self.paths), count):
            task = f"t{number:04}"
            path = self.paths[task] = f"d{number % 20}/{task}"
            commit = self._rng.choice(["", "", f"git add {path}; git commit -qm Work"])
            accident = self._accidents[number % len(self._accidents)]
            script = SCRIPT.format(path=path, seconds=self._rng.uniform(0, 1), commit=commit, accident=accident)
            self._fleet.drop(task, script, **self._rng.choice([{}, {"paths": [path]}]))

    def wait_until_done(self, count):
        wait_for(lambda: self.done >= count, f"{count} tasks to be done", TIMEOUT)


class User:
    """Edits unfinished tasks' files and commits to the target, at most once for every two tasks.

    If `prunes`, the user also runs `git gc --prune=now` after every ten tasks.
    """

    def __init__(self, fleet, work, rng, prunes):
        self._fleet, self._work, self._rng, self._prunes = fleet, work, rng, prunes
        self.edits, self.commits = [], []
        self.pruned = 0

    @contextlib.contextmanager
    def working(self):
        stop = threading.Event()

        def act():
            while not stop.wait(self._rng.uniform(0, 0.4)):
                if len(self.edits) + len(self.commits) < (self._work.done + AGENTS) / 2:
                    self._rng.choice([self._edit, self._commit])()
                if self._prunes and self.pruned < self._work.done // 10:
                    self._fleet.call("git", "gc", "-q", "--prune=now", code=None)
                    self.pruned += 1

        with ThreadPoolExecutor() as pool:
            acting = pool.submit(act)
            try:
                yield
            finally:
                stop.set()
            acting.result()

    def _edit(self):
        folder = self._fleet.queue / self._rng.choice(["todo", "doing", "doing"])
        with contextlib.suppress(FileNotFoundError, IndexError):
            path, line = self._rng.choice(sorted(folder.glob("t*.md"))), f"Edit {len(self.edits)}."
            with open(os.open(path, os.O_WRONLY | os.O_APPEND), "w") as file:
                file.write(f"\n{line}\n")
            self.edits.append((path.stem, line))

    def _commit(self):
        """Git refuses to commit while a landing has locked the index. The next commit then includes the text."""
        with (self._fleet.repo / "diary.txt").open("a") as diary:
            diary.write("More\n")
        message = f"Diary {len(self.commits)}"
        if not self._fleet.call("git", "commit", "-qm", message, "diary.txt", code=None).returncode:
            self.commits.append(message)


class Killer:
    """Kills only the supervisors that it starts, and their descendants. Each method returns whether it killed one."""

    def __init__(self, fleet, work, rng):
        self._fleet, self._work, self._rng = fleet, work, rng
        self.root = psutil.Process(fleet.start().process.pid)

    def supervisor(self):
        last = self._fleet.supervisors[-1]
        assert last.process.poll() is None, last.output
        last.kill()
        self.root = psutil.Process(self._fleet.start().process.pid)
        return True

    def agent(self):
        return self._find_and_kill(self.root.children, lambda process: "agent.sh" in "".join(process.cmdline()))

    def git(self):
        """Kill a newly started git. Most gits exit within milliseconds, too soon for a scan of every process."""
        seen = set(psutil.pids())

        def new_processes():
            for pid in set(psutil.pids()) - seen:
                with contextlib.suppress(psutil.Error):
                    yield psutil.Process(pid)

        return self._find_and_kill(
            new_processes, lambda process: process.name() == "git" and self.root in process.parents()
        )

    def _find_and_kill(self, candidates, wanted):
        deadline = time.monotonic() + 1
        while time.monotonic() < deadline:
            found = list(candidates())
            for process in self._rng.sample(found, len(found)):
                with contextlib.suppress(psutil.Error):
                    if wanted(process) and _kill_if_alive(process):
                        return True
            time.sleep(0.002)
        return False


def _kill_if_alive(process):
    """Suspend the process before killing it, so that a process that had already exited is not counted."""
    process.suspend()
    try:
        while (status := process.status()) in (psutil.STATUS_RUNNING, psutil.STATUS_SLEEPING):
            time.sleep(0.001)
    finally:
        process.kill()
    return status != psutil.STATUS_ZOMBIE


def run_storm(work, killer, rng):
    """Kill supervisors, agents and gits in random order. Returns the number of kills of each kind."""
    victims, kills = ["supervisor", "agent", "git"] * (KILLS // 3), Counter()
    rng.shuffle(victims)
    for number, victim in enumerate(victims):
        due = number * (STORM_TASKS - 3 * AGENTS) // KILLS
        work.drop_up_to(due + 2 * AGENTS)
        work.wait_until_done(due)
        time.sleep(rng.uniform(0, 0.3))  # This sleep only randomises the moment of the kill.
        while not getattr(killer, victim)():
            assert len(work.paths) < STORM_TASKS, f"no task is left to kill a {victim} in"
            work.drop_up_to(len(work.paths) + 1)
        kills[victim] += 1
    return kills


def is_busy(supervisor):
    """Some work starts no process but holds a lock, such as deleting a worktree or waiting out a killed git's lock."""
    locks = {os.path.basename(file.path) for file in supervisor.open_files() if file.path.endswith("lock")}
    return supervisor.children() or locks != {"supervisor.lock"}


def measure_when_idle(supervisor):
    """Return the supervisor's megabytes, descriptors and threads once it is idle.

    Idle means half a second with no work and no change in the descriptor and thread counts.
    """
    samples = deque(maxlen=25)

    def is_stable():
        samples.append(None if is_busy(supervisor) else (supervisor.num_fds(), supervisor.num_threads()))
        return samples.count(samples[0]) == samples.maxlen and samples[0]

    descriptors, threads = wait_for(is_stable, "the supervisor to rest", TIMEOUT)
    return round(supervisor.memory_info().rss / 2**20, 1), descriptors, threads


@pytest.mark.slow
@pytest.mark.skipif(not psutil.LINUX, reason="its agents use flock and /proc")
@pytest.mark.parametrize("bad_night", [False, True], ids=["kills", "kills and accidents"])
def test_a_storm_loses_nothing_doubles_nothing_and_leaks_nothing(fleet, record_property, bad_night):
    fleet.commit({"diary.txt": ""})
    fleet.configure(max_concurrent=AGENTS, check=f"{landing.LOGGED}; {landing.NO_BAD_FILE}", attempts=20)
    unsound = {}
    if bad_night:
        fleet.configure(max_checks=3)
        accidents.as_ordinary_user(fleet, descriptors=256)
        accidents.give_the_user_things_to_lose(fleet)
        unsound = accidents.UNSOUND
    users_things = accidents.users_things(fleet)
    night = Lock(fleet.out / "night")
    assert night.try_acquire()
    for folder in ("pid", "wrote"):
        (fleet.out / folder).mkdir()
    rngs, began = (random.Random(f"{SEED} {number}") for number in range(4)), time.monotonic()
    work = TaskFeeder(fleet, next(rngs), accidents.HARMLESS if bad_night else [""])
    user = User(fleet, work, next(rngs), prunes=bad_night)
    with (fleet.out / "crowd").open("w") as crowd:
        fcntl.flock(crowd, fcntl.LOCK_EX)
        work.drop_up_to(AGENTS)
        killer = Killer(fleet, work, next(rngs))
        crowd_size = min(AGENTS, 8) if bad_night else AGENTS  # 256 descriptors are too few for fifty agents.
        wait_for(lambda: len(fleet.runs()) >= crowd_size, "all agents to be at work at once", TIMEOUT)
    for task, script in unsound.items():
        fleet.drop(task, script, attempts=2)

    measurements = []
    with user.working():
        kills = run_storm(work, killer, next(rngs))
        for count in range(STORM_TASKS, TASKS + 1, TASKS // 10):
            work.drop_up_to(count)
            kills.update(agent=killer.agent(), git=killer.git())
            work.wait_until_done(count)
            measurements.append(measure_when_idle(killer.root))
    assert fleet.supervisors[-1].interrupt() == 0
    fleet.open("morning")
    night.release()  # If a supervisor was killed while the hook hung, its git has been left to finish.
    fleet.git("commit", "-qm", "The rest of the diary", "--allow-empty", "diary.txt")

    # The first measurement is skipped, because the supervisor is still warming up.
    megabytes, descriptors, threads = zip(*measurements[1:], strict=True)
    landed = {task: (fleet.repo / path).read_text().splitlines() for task, path in work.paths.items()}
    missed_edits = [task for task, line in user.edits if line not in landed[task]]
    record_property("tasks, agents, runs", (TASKS, AGENTS, len(fleet.runs())))
    record_property("kills", dict(kills))
    record_property("edits, of them too late for the agent", (len(user.edits), len(missed_edits)))
    record_property("the user's commits and prunes", (len(user.commits), user.pruned))
    record_property(f"after every {TASKS // 10} tasks, MB", megabytes)
    record_property("descriptors", descriptors)
    record_property("threads", threads)
    record_property("seconds", round(time.monotonic() - began))

    board = dict.fromkeys(work.paths, "done") | dict.fromkeys(unsound, "blocked")
    invariants.assert_all(fleet, board, landed=work.paths)
    assert accidents.users_things(fleet) == users_things
    assert set(fleet.git("log", "--format=%ae %ce").splitlines()) == {"ada@example.com ada@example.com"}
    assert {task["id"] for task in fleet.json("report")["questions"]} == set(unsound)
    assert not (fleet.out / "two-agents").exists()
    for task, lines in landed.items():
        assert set((fleet.out / "wrote" / task).read_text().splitlines()) <= set(lines), task
    assert [(task, line) for task, line in user.edits if line not in fleet.text(task)] == []
    audit = fleet.audit()
    # An edit that is saved during the move to done/ is recorded as an edit of the finished task.
    for task in missed_edits:
        assert TOO_LATE in fleet.text(task) or f"{task}: edited by a person: in done/" in audit, task
    assert set(user.commits) <= set(fleet.git("log", "--format=%s").splitlines())
    kept_work = fleet.git("for-each-ref", "--format=%(refname)", "refs/mdfleet").split()
    assert sorted(ref.split("/")[2] for ref in kept_work) == sorted(unsound)
    assert megabytes[-1] < megabytes[0] * 1.1
    assert descriptors[-1] <= descriptors[0] and threads[-1] <= threads[0]
