"""The commands for unattended use: `start`, `stop`, `pause`, `resume`, `run --until` and `attach`."""

import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.fleet import MDFLEET, wait_for


def test_start_runs_in_the_background_and_stop_drains(fleet):
    fleet.configure(max_concurrent=1)
    fleet.drop("running", "await go; touch made", priority=0)
    fleet.drop("waiting")
    assert "logs to" in fleet.cli("start").stdout
    assert str(fleet.json("status")["pid"]) in fleet.cli("start", code=1).stderr
    fleet.reached("go")

    fleet.cli("stop", "--no-wait")
    fleet.open("go")
    fleet.cli("stop")

    assert not fleet.json("status")["running"]
    assert (fleet.state("running"), fleet.state("waiting")) == ("done", "todo")
    assert "No supervisor" in fleet.cli("stop").stdout


@pytest.mark.slow
def test_stop_now_and_until_keep_the_work(fleet):
    fleet.drop("long", "touch work.txt; echo $(($(wc -l < work.txt) + 1)) >> work.txt; await go", attempts=1)
    supervisor = fleet.start()
    fleet.reached("go")
    fleet.cli("stop", "--now")
    assert supervisor.process.wait(60) == 0

    def ran_until_the_deadline():
        fleet.cli("run", "--until", "4s")
        assert fleet.processes() == []
        # On a busy machine, the deadline can pass before the agent starts.
        return Path(fleet.task("long")["worktree"], "work.txt").read_text().split() == ["1", "2"]

    wait_for(ran_until_the_deadline, "a run that the deadline interrupts")
    fleet.open("go")
    fleet.run()
    assert (fleet.repo / "work.txt").read_text().split() == ["1", "2", "3"]
    assert "has passed" in fleet.cli("run", "--until", "2001-01-01", code=1).stderr


@pytest.mark.slow
def test_a_pause_lets_runs_finish_and_holds_across_restarts(fleet):
    fleet.drop("running", "await go; touch made")
    supervisor = fleet.start()
    fleet.reached("go")
    fleet.cli("pause")
    fleet.drop("new")
    fleet.open("go")
    fleet.until("running", "done")
    supervisor.interrupt()

    assert "new is waiting: paused by ada" in fleet.run(code=3)
    assert fleet.json("status")["paused"]
    fleet.start()
    fleet.cli("resume")
    fleet.until("new", "done")
    assert "queue: paused by ada" in fleet.audit()


@pytest.mark.slow
def test_attach_pauses_the_agent_opens_its_conversation_and_gives_it_back(fleet):
    fleet.use_fake_claude()
    fleet.drop(
        "guided",
        """
        begin; reply 5
        case $RUN in 1) echo agent > work.txt; await never;; 2) echo person >> work.txt; await leave;; 3) work;; esac
        """,
        attempts=1,
    )
    fleet.start()
    wait_for(lambda: fleet.state("guided") == "doing" and fleet.task("guided")["tokens"])
    attach = [MDFLEET, "attach", "guided"]
    with subprocess.Popen(attach, cwd=fleet.repo, env=fleet.env, stdin=subprocess.DEVNULL):
        try:
            fleet.reached("leave")
            assert fleet.task("guided")["status"] == "claimed by ada"
            assert fleet.args("guided", 2).startswith("--resume talk-1")
            assert "running" not in [task["phase"] for task in fleet.json("tasks")]
        finally:
            fleet.open("leave")
    fleet.until("guided", "done")

    assert (fleet.repo / "work.txt").read_text() == "agent\nperson\n"


def test_ctrl_c_pressed_too_often_does_not_cut_the_end_of_attach_short(fleet):
    shell = fleet.root / "shell"
    shell.write_text('#!/bin/sh\ntouch mine.txt; mdfleet done Mine; touch "$OUT/in.reached"; read -r _\n')
    shell.chmod(0o755)
    fleet.drop("stuck", 'mdfleet ask "How?"')
    fleet.run(code=3)

    def press_until_it_exits():
        attach.send_signal(signal.SIGINT)
        return attach.poll() is not None

    env = fleet.env | {"SHELL": str(shell)}
    with subprocess.Popen([MDFLEET, "attach", "stuck"], cwd=fleet.repo, env=env, stdin=subprocess.PIPE) as attach:
        fleet.reached("in")
        attach.stdin.close()
        wait_for(press_until_it_exits, "attach to exit")
    fleet.run()

    assert (fleet.repo / "mine.txt").exists()


@pytest.mark.slow
def test_a_worktree_is_not_reused_while_a_user_is_attached_to_it(fleet):
    shell = fleet.root / "shell"
    shell.write_text('#!/bin/sh\ntouch "$OUT/in.reached"; read -r _; touch stray.txt\n')
    shell.chmod(0o755)
    fleet.drop("left", "await never")
    supervisor = fleet.start()
    fleet.reached("never")
    env = fleet.env | {"SHELL": str(shell)}
    with subprocess.Popen([MDFLEET, "attach", "left"], cwd=fleet.repo, env=env, stdin=subprocess.PIPE):
        fleet.reached("in")
        fleet.cli("release", "left")
        wait_for(lambda: fleet.task("left")["status"] == "a person is attached to it")
        fleet.cli("cancel", "left")
        fleet.drop("next", "await go; touch made")
        fleet.reached("go")
    fleet.open("go")
    fleet.until("next", "done")

    assert not (fleet.repo / "stray.txt").exists()
    assert supervisor.interrupt() == 0


@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
@pytest.mark.slow
def test_under_tmux_attach_opens_a_window_and_done_there_hands_the_task_in(fleet):
    fleet.drop("stuck", 'mdfleet ask "How?"')
    fleet.run(code=3)
    fleet.env |= {"SHELL": "/bin/sh", "TERM": "xterm"}
    with tempfile.TemporaryDirectory() as socket_folder:  # A socket's path must be short.
        tmux = ("tmux", "-S", f"{socket_folder}/socket")
        fleet.call(*tmux, "new-session", "-d", f"{MDFLEET} attach stuck; cat")
        try:
            wait_for(lambda: "is yours" in fleet.call(*tmux, "capture-pane", "-p", "-t", ":stuck", code=None).stdout)
            fleet.call(*tmux, "send-keys", "-t", ":stuck", "echo me > mine.txt; mdfleet done 'By hand'; exit", "Enter")
            wait_for(lambda: fleet.task("stuck")["phase"] == "landing" and not fleet.task("stuck")["claimed_by"])
        finally:
            fleet.call(*tmux, "kill-server")
    fleet.run()

    assert (fleet.repo / "mine.txt").read_text() == "me\n"
