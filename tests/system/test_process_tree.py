"""Ending all the processes of a command, and no other."""

import contextlib
import errno
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from mdfleet.system import process, process_tree
from mdfleet.system.process_tree import ProcessTree
from support.fleet import kill_all, wait_for

SHELLS = 30
MACOS = {"PYTHONPATH": str(Path(__file__).parents[1] / "macos/blind")}
DAEMON = f"{sys.executable} -I {Path(__file__).with_name('daemon.py')}"
WRITE_ID_AND_SLEEP = """sh -c 'echo $$ > "$0"; exec sleep 600'"""
# Node and Python close the descriptors that they did not open, when they start a program.
CLOSING_DESCRIPTORS = f"{sys.executable} -I -c 'import subprocess, sys; subprocess.run(sys.argv[1:])'"


class Daemons:
    """Processes that write their ids to files in `folder`."""

    def __init__(self, folder):
        self._folder = folder

    def start(self, name, command=DAEMON):
        """A shell line that starts one, and waits until it has written its id."""
        file = self._folder / f"{name}.pid"
        return f"{command} {file} > /dev/null 2>&1 & until [ -s {file} ]; do sleep 0.02; done"

    def living(self):
        found = {}
        for file in self._folder.glob("*.pid"):
            with contextlib.suppress(psutil.NoSuchProcess):
                daemon = psutil.Process(int(file.read_text()))
                if daemon.status() != psutil.STATUS_ZOMBIE and daemon.create_time() < file.stat().st_mtime + 2:
                    found[file.stem] = daemon
        return found


@pytest.fixture
def daemons(tmp_path):
    daemons = Daemons(tmp_path)
    yield daemons
    kill_all(daemons.living().values())


def start(tree, script, folder):
    return tree.start(["sh", "-c", script], cwd=folder, env=os.environ, stdin=subprocess.DEVNULL)


def test_a_shell_runs_nothing_more_while_its_tree_is_being_ended(tmp_path):
    script = f"for _ in $(seq {SHELLS}); do sh -c 'sleep 600; echo > went-on' & done; wait"
    tree = ProcessTree(tmp_path / "processes")
    with tree.start(["sh", "-c", script], cwd=tmp_path, env=os.environ, stdin=subprocess.DEVNULL):
        try:
            wait_for(lambda: len(tree.find_processes()) > 2 * SHELLS, "every shell to start its child")
        finally:
            tree.end()
    assert not (tmp_path / "went-on").exists()


@pytest.mark.parametrize(
    "command", [DAEMON, f"env -i setsid {WRITE_ID_AND_SLEEP}", f"{CLOSING_DESCRIPTORS} {DAEMON}"], ids=range(3)
)
def test_a_daemon_is_ended_with_its_own_command_only(tmp_path, daemons, command):
    ours, other = ProcessTree(tmp_path / "processes"), ProcessTree(tmp_path / "processes")
    for name, tree in {"ours": ours, "other": other}.items():
        with start(tree, daemons.start(name, command), tmp_path):
            pass
    subprocess.run(daemons.start("users", command), shell=True, cwd=tmp_path, check=True)

    ours.end()
    assert daemons.living().keys() == {"other", "users"}
    process_tree.end_orphans(tmp_path / "processes")
    assert daemons.living().keys() == {"users"}
    assert os.listdir(tmp_path / "processes") == []


def test_processes_are_ended_however_long_it_takes_to_find_them(tmp_path, daemons, monkeypatch):
    true_clock, true_pids = time.monotonic, psutil.pids
    delay = 0

    def slow_pids():
        nonlocal delay
        delay += 60
        return true_pids()

    tree = ProcessTree(tmp_path / "processes")
    polite = daemons.start("polite", WRITE_ID_AND_SLEEP)
    with start(tree, f"{polite}; trap '' TERM; {daemons.start('stubborn', WRITE_ID_AND_SLEEP)}", tmp_path):
        pass
    with monkeypatch.context() as patch:
        patch.setattr(psutil, "pids", slow_pids)
        patch.setattr(time, "monotonic", lambda: true_clock() + delay)
        tree.end()
    wait_for(lambda: not daemons.living(), "both processes to end")


def test_a_search_that_runs_out_of_descriptors_does_not_pass_for_an_empty_tree(tmp_path, daemons, monkeypatch):
    true_ppid = psutil.Process.ppid
    failures = [OSError(errno.EMFILE, "Too many open files")] * 20

    def ppid(process):
        if failures:
            raise failures.pop()
        return true_ppid(process)

    tree = ProcessTree(tmp_path / "processes")
    with start(tree, daemons.start("ours"), tmp_path):
        pass
    monkeypatch.setattr(psutil.Process, "ppid", ppid)
    tree.end()
    assert not daemons.living()


@pytest.mark.parametrize("program", ["no-such-program", "./plain-file", "./"])
def test_a_program_that_cannot_be_started_is_reported_as_such(tmp_path, program):
    (tmp_path / "plain-file").touch()
    options = {"timeout": 60, "on_line": print, "should_stop": lambda _: False}
    result = process.run([program], cwd=tmp_path, env=os.environ, registry=tmp_path / "processes", **options)
    assert not result.started
    assert result.tail.startswith(f"could not start {program}: ")


@pytest.mark.slow
@pytest.mark.parametrize("env", [{}, MACOS], ids=["linux", "macos"])
def test_the_daemons_of_setup_agents_and_checks_end_also_after_a_crash(fleet, daemons, env):
    fleet.configure(setup=daemons.start("setup-$$"), check=daemons.start("check"))
    fleet.drop("serves", f"{daemons.start('run-$RUN')}; touch work.txt; [ $RUN = 2 ] || await never")
    supervisor = fleet.start(env=env)
    fleet.reached("never")
    supervisor.kill()
    subprocess.run(daemons.start("users"), shell=True, cwd=fleet.task("serves")["worktree"], check=True)
    assert daemons.living().keys() == {"run-1", "users"}

    fleet.run(env=env)
    assert fleet.landed() == ["serves"]
    assert daemons.living().keys() == {"users"}


@pytest.mark.slow
def test_on_macos_a_process_without_any_mark_is_remembered_from_when_it_had_a_parent(fleet, daemons):
    unmarked = daemons.start("unmarked", f"{CLOSING_DESCRIPTORS} setsid {WRITE_ID_AND_SLEEP}")
    fleet.drop("serves", f"{unmarked}; await orphan; kill $!; wait $! || await never")
    supervisor = fleet.start(env=MACOS)
    fleet.reached("orphan")
    (registered,) = fleet.home.glob("queues/*/processes/*")
    entry = f'"pid": {daemons.living()["unmarked"].pid},'
    wait_for(lambda: entry in registered.read_text(), "the process to be noted")
    fleet.open("orphan")
    fleet.reached("never")
    supervisor.kill()

    fleet.cli("stop", env=MACOS)
    assert not daemons.living()


def test_on_macos_the_cpu_time_of_a_build_keeps_rising_as_its_steps_come_and_go(tmp_path, monkeypatch):
    true_times = psutil.Process.cpu_times
    monkeypatch.setattr(
        psutil.Process, "cpu_times", lambda self: true_times(self)._replace(children_user=0, children_system=0)
    )
    work = "import os, time\nwhile time.process_time() < 0.1: pass\nprint(os.getpid(), flush=True)\ntime.sleep(600)"
    tree = ProcessTree(tmp_path / "processes")
    readings = []
    with start(tree, f"while :; do {sys.executable} -I -c '{work}'; done", tmp_path) as shell:
        try:
            for _ in range(4):
                step = psutil.Process(int(shell.stdout.readline()))
                readings.append(tree.cpu_seconds())
                step.kill()
        finally:
            tree.end()
    assert readings[-1] - readings[0] > 0.2
