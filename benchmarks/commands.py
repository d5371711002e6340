"""Time `ready` and `add` with 10,000 tasks, compared with a script that only stats the files and with Backlog.md."""

import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

import backlog
from harness import MDFLEET, Project, compare, row, scratch, seconds

TASKS = 10_000
BACKLOG_MD = Path(__file__).resolve().parents[1] / ".tools/backlog/node_modules/.bin/backlog"
STAT = "import os\nfor entry in os.scandir('queue/todo'): entry.stat()"
READY = (MDFLEET, "ready", "--json", "--limit", "20")
ADD = (MDFLEET, "add", "One more task")


def measure_mdfleet(project):
    """Return the median seconds for each kind of call."""
    items = list(backlog.items(TASKS))
    for item in items:
        project.drop(item.id, item.for_mdfleet())
    project.run(MDFLEET, "audit")

    def ready_without_cache():
        shutil.rmtree(project.queue / ".mdfleet")
        return project.run(*READY)

    def ready_after_an_edit(item):
        project.drop(item.id, item.for_mdfleet() + "- Mind the cache\n")
        return project.run(*READY)

    cold_times = [ready_without_cache() for _ in range(3)]

    # The two commands alternate, so that changes in the machine's load affect both.
    ready_times, stat_times = [], []
    for item in items[:15]:
        ready_times.append(ready_after_an_edit(item))
        stat_times.append(project.run(sys.executable, "-c", STAT))

    add_times, audited_times = [], []
    for _ in range(15):
        add_time = project.run(*ADD)
        audited_times.append(add_time + project.wait_for_audit())
        add_times.append(add_time)

    return {
        "cold": median(cold_times),
        "ready": median(ready_times),
        "stat": median(stat_times),
        "add": median(add_times),
        "audited": median(audited_times),
    }


def measure_backlog_md(project):
    """Time Backlog.md on the same tasks, without commits and, where `unshare` works, without a network."""
    folder = project.repo / "backlog/tasks"
    folder.mkdir(parents=True)
    settings = 'project_name: "Bench"\nstatuses: ["To Do", "Done"]\nremote_operations: false\nauto_commit: false\n'
    (folder.parent / "config.yml").write_text(settings)
    for item in backlog.items(TASKS):
        (folder / f"task-{item.number} - {item.title.replace(' ', '-')}.md").write_text(item.for_backlog_md())
    task = [BACKLOG_MD, "task"]
    if shutil.which("unshare") and subprocess.run(["unshare", "-rn", "true"]).returncode == 0:
        task = ["unshare", "-rn", *task]
    return {
        "ready": project.median(*task, "list", "--ready", "--json", "--limit", "20", times=3),
        "add": project.median(*task, "create", "One more task", times=3),
    }


def main():
    ready = f"`ready --json --limit 20` among {TASKS:,} tasks"
    add = f"`add` among {TASKS:,} tasks"
    with scratch() as folder:
        times = measure_mdfleet(Project(folder))
    compare(ready, times["ready"], "a script that stats the files", times["stat"])
    compare("The same with its cache deleted", times["cold"], "that script", times["stat"])
    if not BACKLOG_MD.exists():
        row(add, seconds(times["add"]), "Backlog.md is not installed: `make backlog`", "skipped")
        return
    with scratch() as folder:
        baseline = measure_backlog_md(Project(folder))
    compare(ready, times["ready"], "Backlog.md", baseline["ready"])
    compare(add, times["add"], "Backlog.md", baseline["add"])
    compare("The same, until its audit commit is made", times["audited"], "Backlog.md, with none", baseline["add"])


if __name__ == "__main__":
    main()
