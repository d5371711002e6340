"""Measure how soon a dropped file starts, how fast small tasks land, and the supervisor's memory and CPU use."""

import json
import sys
import time
from statistics import median

import psutil
from harness import MDFLEET, RELEASE, Project, compare, released_mdfleet, row, scratch, wait_for

DROPS = 15
TASKS = 100
AGENTS = 50
SAMPLE_SECONDS = 20.0
SHELL_LOOP = f"""
    for n in $(seq {TASKS}); do
        git worktree add -q -b s$n ../w
        (cd ../w && echo done > s$n.txt && git add -A && git commit -qm s$n)
        git merge -q s$n
        git worktree remove ../w
    done"""
# This agent imitates Claude Code's stream. Once a second it prints a tool call with token usage, and the call's result.
STREAMING_AGENT = r"""
touch "$HOME/$MDFLEET_TASK.started"
echo '{"type":"system","subtype":"init","session_id":"s","model":"m"}'
for n in $(seq 600); do
    printf '%s\n' "$CALL" "$RESULT" | sed "s/NUMBER/$n/g"
    sleep 1
done"""
CALL = {
    "type": "assistant",
    "message": {
        "id": "mNUMBER",
        "content": [{"type": "tool_use", "id": "tNUMBER", "name": "Read", "input": {"file_path": "src/file.py"}}],
        "usage": {"input_tokens": 100, "output_tokens": 20},
    },
}
RESULT = {
    "type": "user",
    "message": {"content": [{"type": "tool_result", "tool_use_id": "tNUMBER", "content": "value = 1 " * 100}]},
}


def measure_start_latency():
    with scratch() as folder:
        project = Project(folder, ': > "$HOME/$MDFLEET_TASK"')
        times = []
        with project.supervised():
            for number in range(DROPS + 1):
                time.sleep(0.7)  # Let the supervisor become idle before each drop.
                began = time.perf_counter()
                project.drop(f"t{number}")
                wait_for((folder / f"t{number}").exists)
                times.append(time.perf_counter() - began)
                wait_for((project.queue / f"done/t{number}.md").exists)
        bare = project.median(sys.executable, "-c", "pass", times=DROPS)
    # The first drop is left out, because its time includes creating a worktree.
    compare("Drop a file to agent running", median(times[1:]), "A bare Python start", bare)


def drop_all(project):
    for number in range(TASKS):
        project.drop(f"t{number}")


def land_with_running_supervisor(project):
    """Return the seconds from the first drop until the last move is audited. No worktree exists at the start."""
    done = project.queue / "done"
    journal = project.queue / ".git/mdfleet/journal"
    with project.supervised():
        time.sleep(2)
        began = time.perf_counter()
        drop_all(project)
        wait_for(lambda: len(list(done.glob("*.md"))) == TASKS and not any(journal.iterdir()), every=0.05)
        took = time.perf_counter() - began
        project.shell(f"test $(git -C queue ls-tree -r HEAD done | grep -c '[.]md$') = {TASKS}")
    return took


def land_with_new_supervisor(project):
    drop_all(project)
    return project.run(project.mdfleet, "run", "--until-idle")


def land_once(folder, files, land_tasks):
    """Return the seconds that mdfleet and the shell loop take to land the same tasks."""
    fleet = Project(folder / "fleet", files=files)
    loop = Project(folder / "loop", files=files)
    ours = land_tasks(fleet)
    fleet.shell(f"test $(git rev-list --count main) = {TASKS + 1}")
    return ours, loop.shell(SHELL_LOOP)


def measure_landing(files, land_tasks, rounds, label):
    # All rounds are deleted together at the end, because some file systems create files slowly after a deletion.
    with scratch() as folder:
        times = [land_once(folder / str(number), files, land_tasks) for number in range(rounds)]
    ours, loop = map(median, zip(*times, strict=True))
    compare(label, ours, "A serial shell loop", loop)


def compare_with_release(land_tasks, rounds, label):
    """The two versions take turns, so that a change in the machine's speed affects both."""
    commands = (MDFLEET, released_mdfleet())
    with scratch() as folder:
        times = []
        for number in range(rounds):
            projects = [Project(folder / f"{number}-{turn}", mdfleet=command) for turn, command in enumerate(commands)]
            times.append([land_tasks(project) for project in projects])
    ours, released = map(median, zip(*times, strict=True))
    compare(label, ours, RELEASE, released)


def cpu_seconds(process):
    """The CPU time of a process and of its finished children, such as git commands."""
    return sum(process.cpu_times()[:4])


def measure_footprint(agents, label):
    with scratch() as folder:
        project = Project(folder, STREAMING_AGENT, slots=AGENTS)
        project.env |= {"CALL": json.dumps(CALL), "RESULT": json.dumps(RESULT)}
        project.run(MDFLEET, "config", "set", "agents.sh.type=claude")
        for number in range(agents):
            project.drop(f"t{number}")
        with project.supervised() as started:
            wait_for(lambda: len(list(folder.glob("*.started"))) == agents, every=0.1)
            time.sleep(3)
            supervisor = psutil.Process(started.pid)
            before = cpu_seconds(supervisor)
            time.sleep(SAMPLE_SECONDS)
            share = (cpu_seconds(supervisor) - before) / SAMPLE_SECONDS
            memory = supervisor.memory_info().rss
    row(label, f"{memory / 1e6:.0f} MB, {share:.1%} of a core", "", "")


if __name__ == "__main__":
    measure_start_latency()
    measure_landing(
        1, land_with_running_supervisor, 5, f"{TASKS} one-file tasks, 10 slots, dropped to landed and audited"
    )
    measure_landing(1, land_with_new_supervisor, 5, "The same with the supervisor's start and exit: `run --until-idle`")
    compare_with_release(land_with_running_supervisor, 7, f"{TASKS} one-file tasks, dropped to landed and audited")
    compare_with_release(land_with_new_supervisor, 7, "The same with the supervisor's start and exit")
    measure_landing(5000, land_with_running_supervisor, 3, "Dropped to audited, on a repository of 5,000 files")
    measure_footprint(AGENTS, f"Supervisor with {AGENTS} agents that print events")
    measure_footprint(0, "Supervisor, idle")
