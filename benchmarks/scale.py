"""Time a task with 100,000 tasks in `done/`, and in a chain of 1,000, compared with a task in an empty queue."""

import json
import os
import subprocess
import sys
import time
from statistics import median

import backlog
from harness import MDFLEET, Project, compare, scratch

from mdfleet.system.files import digest as blob_id

FINISHED = 100_000
CHAIN = 1_000
BATCH = 100


def time_batch(project, name):
    """Return the seconds per task for a supervisor to start, land and audit a batch, and exit."""
    for number in range(BATCH):
        project.drop(f"{name}-{number}")
    return run(project, BATCH) / BATCH


def time_chain(project, length):
    """Return the seconds per task when each task depends on the previous one."""
    for number in range(length):
        needs = f"depends_on: [link-{number - 1}]\n" if number else ""
        project.drop(f"link-{number}", f"---\npriority: medium\n{needs}---\n# Link {number}\n")
    return run(project, length) / length


def run(project, tasks):
    """Run the queue until it is idle, check that `tasks` tasks finished, and return the seconds that it took."""
    before = len(os.listdir(project.queue / "done"))
    took = project.run(MDFLEET, "run", "--until-idle")
    project.shell('test -z "$(git -C queue status --porcelain)"')
    if len(os.listdir(project.queue / "done")) != before + tasks:
        sys.exit("Not every task was finished.")
    return took


def time_add(project):
    """Return the median seconds until `add` returns, and until its audit commit is made."""
    add_times, audited_times = [], []
    for _ in range(7):
        add_time = project.run(MDFLEET, "add", "One more task")
        audited_times.append(add_time + project.wait_for_audit())
        add_times.append(add_time)
    for path in project.queue.glob("todo/one-more-task-*.md"):
        path.unlink()
    return median(add_times), median(audited_times)


def fill_done(project):
    """Run one task, and fill `done/` with copies of the task and its record, dated 30 days ago."""
    project.drop("model", next(backlog.items(1)).for_mdfleet())
    run(project, 1)
    text = (project.queue / "done/model.md").read_text()
    record = (project.queue / "notes/model/record.json").read_text()
    commit, digest = json.loads(record)["commit"][:10], json.loads(record)["digest"]
    old_files = {}
    for number in range(FINISHED):
        name = backlog.task_id(number)
        (project.queue / "notes" / name).mkdir()
        own_text = text.replace(commit, f"{number:010}").encode()
        own_record = record.replace(commit, f"{number:010}").replace(digest, blob_id(own_text))
        old_files[f"done/{name}.md"] = own_text
        old_files[f"notes/{name}/record.json"] = own_record.encode()
    month_ago = time.time() - 30 * 86400
    for path, data in old_files.items():
        (project.queue / path).write_bytes(data)
        os.utime(project.queue / path, (month_ago, month_ago))
    pack(project, old_files)
    project.shell("cd queue && git branch -qD packed && git add -A && git commit -qm Past")
    project.drop("last")
    run(project, 1)  # This run brings the mirror and the notes index up to date.
    os.sync()


def pack(project, files):
    """Write the files and their folders into a git pack, because creating 300,000 loose objects takes minutes."""
    stream = []
    for number, (path, data) in enumerate(files.items()):
        if number % 1000 == 0:  # fast-import is slow in large folders, so start a new commit.
            stream.append(b"commit refs/heads/packed\ncommitter Bench <> 0 +0000\ndata 0\ndeleteall\n")
        stream.append(b"M 644 inline %b\ndata %d\n%b\n" % (path.encode(), len(data), data))
    subprocess.run(["git", "fast-import", "--quiet"], input=b"".join(stream), cwd=project.queue, check=True)


def in_an_empty_queue(measure, slots=10):
    with scratch() as folder:
        return measure(Project(folder, slots=slots))


def main():
    empty = median(in_an_empty_queue(lambda project: time_batch(project, "new")) for _ in range(3))
    empty_add, _ = in_an_empty_queue(time_add)
    with scratch() as folder:
        project = Project(folder)
        fill_done(project)
        full = median(time_batch(project, f"new{turn}") for turn in range(3))
        full_add, audited = time_add(project)
    compare(f"A task, of {BATCH} landed and audited, with {FINISHED:,} in `done/`", full, "empty queue", empty)
    compare(f"`add` with {FINISHED:,} in `done/`", full_add, "empty queue", empty_add)
    compare("The same, until its audit commit is made", audited, "empty queue", empty_add)

    # A chain runs one task at a time, so the first baseline has one slot.
    serial = in_an_empty_queue(lambda project: time_batch(project, "new"), slots=1)
    chained = in_an_empty_queue(lambda project: time_chain(project, CHAIN))
    compare(f"A task in a chain of {CHAIN:,}", chained, "empty queue, one slot", serial)
    compare("The same", chained, "empty queue, ten slots", empty)


if __name__ == "__main__":
    main()
