"""Count the checks and time the waits of the merge queue, beside the released version's and a serial queue's.

The check only sleeps, so times are given in check durations. Each figure is the median over the seeds, with its range.
"""

import argparse
import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from statistics import median

from harness import MDFLEET, RELEASE, Project, released_mdfleet, row, scratch, wait_for
from merge_load import Load, Measurement, person_committing
from serial_queue import SerialQueue

VERSIONS = {"current": "This version", "release": RELEASE, "serial": "A serial queue"}
SCENARIOS = {
    "good": {"All good": Load()},
    "bad": {"6 bad, `max_checks = 1`": Load(bad=6)},
    "parallel": {"6 bad, `max_checks = 4`": Load(bad=6, max_checks=4)},
    "arriving": {"Two arriving in each duration, 15% bad, `max_checks = 4`": Load(bad=6, arrivals=2, max_checks=4)},
    "sweep": {f"{bad / 40:.0%} bad": Load(bad=bad) for bad in (0, 2, 6, 12, 20, 30, 40)},
    "person": {
        f'A person commits, 6 bad, `recheck = "{recheck}"`': Load(bad=6, has_person=True, recheck=recheck)
        for recheck in ("always", "overlap")
    },
}
# A bad task adds a bad file in its first run, and removes it in its second. The last line marks the time of hand-in.
AGENT = """
echo done > "$MDFLEET_TASK.task"
rm -f "$MDFLEET_TASK.bad"
if [ -e "$HOME/bad/$MDFLEET_TASK" ]; then mv "$HOME/bad/$MDFLEET_TASK" "$MDFLEET_TASK.bad"; fi
: > "$HOME/handed-in/$MDFLEET_TASK"
"""
# Running 40 agents keeps a core busy, so only one queue is filled at a time.
FILLING = threading.Lock()


class FleetQueue:
    """The merge queue of an installed `mdfleet` command."""

    def __init__(self, folder, load, mdfleet):
        # With one slot, tasks are handed in in the order of their ids.
        self.project = Project(folder, AGENT, slots=1, mdfleet=mdfleet)
        self.measurement = Measurement(load, folder / "checks.log")
        self._load = load
        (folder / "handed-in").mkdir()
        (folder / "bad").mkdir()
        for task in load.bad_ids:
            (folder / "bad" / task).write_text("bad\n")

        settings = [f"check={self.measurement.check_command}", f"attempts={1 + load.is_mended}"]
        if mdfleet == MDFLEET:
            settings += [f"max_checks={load.max_checks}", f"recheck={load.recheck}"]
        self.project.run(mdfleet, "config", "set", *settings)
        if not load.arrivals:
            self._fill()

    def run(self):
        """For tasks that are handed in together, the time begins with the start of the supervisor."""
        load, measurement = self._load, self.measurement
        if not load.arrivals:
            measurement.begin()
        with self.project.supervised() as supervisor:
            if load.arrivals:
                time.sleep(2)  # Let the supervisor start.
                measurement.begin()
            with person_committing(self.project, load):
                self._follow(supervisor)
            time.sleep(load.duration + 0.5)  # A check that follows the last landing counts too.

        for task in load.ids:
            mark = self.project.folder / "handed-in" / task
            measurement.handed_in[task] = max(mark.stat().st_mtime, measurement.began)

    def _fill(self):
        """Have every task handed in, and stop the supervisor. Its first check never gets to run."""
        for task in self._load.ids:
            self.project.drop(task)
        marks = self.project.folder / "handed-in"
        with self.project.supervised() as supervisor:
            wait_for(lambda: len(list(marks.iterdir())) == self._load.tasks, every=0.1)
            wait_for(self._all_are_landing, every=0.1)
            self.project.run(self.project.mdfleet, "stop", "--now")
            supervisor.wait()

    def _all_are_landing(self):
        project = self.project
        tasks = subprocess.check_output([project.mdfleet, "tasks", "--json"], cwd=project.repo, env=project.env)
        return all(task["phase"] == "landing" for task in json.loads(tasks))

    def _follow(self, supervisor):
        """Drop the tasks that arrive, and note each landing, until every task is done or blocked."""
        load, measurement = self._load, self.measurement
        to_come = {}
        if load.arrivals:
            to_come = load.arrival_times(measurement.began)

        def is_settled():
            if supervisor.poll() is not None:
                sys.exit(f"With {load}, the supervisor exited with {supervisor.returncode}.")
            for task, due in list(to_come.items()):
                if due <= time.time():
                    self.project.drop(task)
                    del to_come[task]
            for task in self._tasks_in("done"):
                measurement.landed.setdefault(task, time.time())
            return len(measurement.landed) + len(self._tasks_in("blocked")) == load.tasks

        wait_for(is_settled, timeout=600 + 10 * load.tasks * load.duration, every=0.025)
        measurement.ended = time.time()

    def _tasks_in(self, state):
        return [path.stem for path in (self.project.queue / state).glob("*.md")]


def measure(version, load, shows_timeline):
    with scratch() as folder:
        with FILLING:
            if version == "serial":
                queue = SerialQueue(folder, load)
            elif version == "release":
                queue = FleetQueue(folder, load, released_mdfleet())
            else:
                queue = FleetQueue(folder, load, MDFLEET)
        queue.run()
        queue.measurement.verify(queue.project.repo)
        if shows_timeline:
            heading = f"{version}, {load}, bad: {' '.join(sorted(load.bad_ids))}"
            print("\n".join([heading, *queue.measurement.timeline()]), file=sys.stderr)
        return queue.measurement.figures()


def loads_for(version, load, options):
    """Return the load once for each seed. Loads that would run alike are made equal, so that they are run once."""
    load = replace(load, duration=options.duration, is_mended=options.mended)
    if version != "current":
        load = replace(load, max_checks=1, recheck="always")
    elif options.max_checks:
        load = replace(load, max_checks=options.max_checks)
    if load.bad in (0, load.tasks):
        return [load]
    return [replace(load, seed=seed) for seed in options.seeds]


def cell(values):
    middle, least, most = (f"{round(value, 1):g}" for value in (median(values), min(values), max(values)))
    if least == most:
        return middle
    return f"{middle} ({least} to {most})"


def print_rows(label, columns):
    """Print a row for each figure. `columns` holds, for each version, the figures of each of its runs."""
    for name in columns[0][0]:
        values = [[figures[name] for figures in runs] for runs in columns]
        if name != "checks cut short" or any(map(any, values)):
            row(label, name, *map(cell, values))
            label = ""


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--versions", nargs="+", choices=VERSIONS, default=list(VERSIONS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3], help="each places the bad tasks differently")
    parser.add_argument("--duration", type=float, default=2.0, help="the seconds that a check sleeps (default: 2)")
    parser.add_argument("--max-checks", type=int, help="use this `max_checks` in every scenario")
    parser.add_argument("--mended", action="store_true", help="a bad task gets a second attempt, which is good")
    parser.add_argument("--jobs", type=int, default=6, help="how many runs go side by side (default: 6)")
    parser.add_argument("--timeline", action="store_true", help="print each check and landing to standard error")
    return parser.parse_args()


def main():
    options = parse_options()
    loads = {label: load for name in options.scenarios for label, load in SCENARIOS[name].items()}
    if "release" in options.versions:
        released_mdfleet()  # Install it before anything is timed.

    row("40 tasks", "Figure", *(VERSIONS[version] for version in options.versions))
    row(*["---"] * (2 + len(options.versions)))
    pool = ThreadPoolExecutor(options.jobs)
    try:
        runs = {}
        for load in loads.values():
            for version in options.versions:
                for seeded in loads_for(version, load, options):
                    if (version, seeded) not in runs:
                        runs[version, seeded] = pool.submit(measure, version, seeded, options.timeline)
        for label, load in loads.items():
            columns = []
            for version in options.versions:
                columns.append([runs[version, seeded].result() for seeded in loads_for(version, load, options)])
            print_rows(label, columns)
    finally:
        pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    main()
