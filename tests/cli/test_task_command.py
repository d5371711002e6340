"""`mdfleet task`, with a supervisor."""

import subprocess

import pytest

from support.fleet import MDFLEET

SCRIPT = r"""
echo "The plan" > "$MDFLEET_RUN/PLAN.md"
echo "A fact" > "$MDFLEET_RUN/KNOWLEDGE.md"
echo new > new.txt
printf 'before\033[2J the gate\n'
mdfleet tasks --json > "$OUT/seen"
await gate
echo after the gate
"""


@pytest.mark.slow
def test_every_part_of_a_task_can_be_read_while_it_runs_and_afterwards(fleet):
    def parts():
        return [fleet.cli("task", "wo", part).stdout for part in ("plan", "knowledge", "diff")]

    fleet.drop("work", SCRIPT)
    supervisor = fleet.start()
    fleet.reached("gate")
    plan, knowledge, diff = parts()
    assert (plan, knowledge) == ("The plan\n", "A fact\n")
    fleet.call("git", "apply", "--check", stdin=diff)
    task = fleet.task("work")
    assert (task["state"], task["agent"], task["tokens"]) == ("doing", "script", None)
    assert task["worktree"].startswith(str(fleet.home))
    assert '"id": "work"' in (fleet.out / "seen").read_text()
    assert fleet.json("status")["pid"] == supervisor.process.pid

    argv = [MDFLEET, "task", "work", "log", "--follow"]
    with subprocess.Popen(argv, cwd=fleet.repo, env=fleet.env, stdout=subprocess.PIPE, text=True) as follower:
        assert any("before the gate" in line for line in follower.stdout)
        fleet.open("gate")
        assert "after the gate" in follower.stdout.read()
    assert (follower.returncode, fleet.state("work")) == (0, "done")

    assert parts() == [plan, knowledge, diff]
    history = [line["text"].partition(" by ")[0] for line in fleet.json("task", "work", "history")]
    assert history == ["added", "started", "handed in", "finished"]
