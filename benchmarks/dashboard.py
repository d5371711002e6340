"""Measure the dashboard's response times with many tasks: python benchmarks/dashboard.py [TASKS]

Half of the tasks are done, each with one recorded run. One in 200 asks a question, and the rest wait in chains of ten.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from mdfleet.model import record_format
from mdfleet.model.record import Record
from mdfleet.model.states import State
from mdfleet.model.usage import RunRecord, Usage
from support.browser import Dashboard
from support.fleet import FleetDriver


def fill(fleet: FleetDriver, count: int) -> None:
    run = RunRecord("script", None, time.time() - 60, 30, Usage(1000, 100, cost_usd=0.01))
    record = record_format.dumps(Record(state=State.DONE, runs=(run,)))
    for number in range(count):
        task = f"t{number}"
        text = f"# Task {number}\n\nSome work.\n"
        if number >= count // 2:
            fleet.file(task, "done").write_text(text)
            (fleet.queue / "notes" / task).mkdir(parents=True)
            (fleet.queue / "notes" / task / "record.json").write_text(record)
        elif number % 100 == 0:
            fleet.file(task, "blocked").write_text(f"{text}\n## Question\n\nWhich?\n\n## Answer\n\n")
        else:
            needs = f"---\ndepends_on: [t{number - 1}]\n---\n" if number % 10 else ""
            fleet.file(task, "todo").write_text(needs + text)


def measure(dashboard: Dashboard, name: str, path: str, times: int = 5, moved: bool = False) -> None:
    server = psutil.Process(dashboard.process.pid)
    wall_times = []
    before = sum(server.cpu_times()[:4])
    for _ in range(times):
        if moved:
            (dashboard.fleet.queue / "todo").touch()
        began = time.perf_counter()
        size = len(dashboard.get(path).text)
        wall_times.append(time.perf_counter() - began)
    cpu = (sum(server.cpu_times()[:4]) - before) / times
    print(
        f"{name:<26} {statistics.median(wall_times) * 1000:6.0f} ms {cpu * 1000:6.0f} ms of CPU {size / 1000:7.0f} kB"
    )


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    with tempfile.TemporaryDirectory() as folder:
        fleet = FleetDriver(Path(folder)).make_repo().init()
        fill(fleet, count)
        with Dashboard(fleet) as dashboard:
            measure(dashboard, "board, first", "/", times=1)
            measure(dashboard, "board, after a move", "/", moved=True)
            measure(dashboard, "board, unchanged", "/")
            measure(dashboard, "one task", "/tasks/t1")
            measure(dashboard, "search, first", "/tasks?q=nothing", times=1)
            measure(dashboard, "search", "/tasks?q=nothing")
            measure(dashboard, "search, all match", "/tasks?q=work")
            measure(dashboard, "search for a commit", "/tasks?q=0123456789ab")
            for path in ("/usage", "/report", "/api/tasks"):
                measure(dashboard, path, path, times=1)


if __name__ == "__main__":
    main()
