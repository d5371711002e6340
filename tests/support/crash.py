"""Crashes mdfleet at its Nth change to the disk.

The product has no hooks for this. Python's audit events and tripwire.c find the changes.
"""

import itertools
import os
import shutil
import signal
import subprocess
import sys
import traceback
from pathlib import Path

from mdfleet.cli.main import cli
from support.fleet import kill_all, wait_for

_DISTURBED = 9  # The exit code of a child process whose action was disturbed.
# Python fires each of these audit events before the system call.
_EVENTS = ("open", "os.rename", "os.remove", "os.mkdir", "subprocess.Popen")
_WIDTH = 256  # The length of a line in a tripwire's log. It must equal WIDTH in tripwire.c.


def forked(action):
    """Run `action` in a fork of this process, which starts far quicker than a new Python. Return the exit code."""
    pid = os.fork()
    if pid:
        try:
            _, status = os.waitpid(pid, 0)
        except BaseException:  # The test has timed out.
            os.kill(pid, signal.SIGKILL)
            raise
        return os.waitstatus_to_exitcode(status)
    code = 1
    try:
        action()
        code = 0
    except SystemExit as stop:
        code = stop.code
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def after_each_crash(folder, action, disturb=lambda: os._exit(_DISTURBED), events=_EVENTS):
    """Run `action` once for each of its audit `events`, and call `disturb` just before that event.

    Yields after each run, so that the test can inspect `folder`, and then restores `folder`.
    """

    def disturbed_at(step):
        steps = itertools.count()

        def count(event, args):
            if event not in events:
                return
            if event == "open" and not args[2] & os.O_WRONLY:
                return
            if next(steps) == step:
                disturb()

        sys.addaudithook(count)
        action()
        sys.exit(_DISTURBED if next(steps) > step else 0)

    saved = shutil.copytree(folder, folder.with_name(f"{folder.name}-saved"))
    for step in itertools.count():
        code = forked(lambda step=step: disturbed_at(step))
        assert code in (0, _DISTURBED)
        if not code:
            assert step, "the action wrote nothing"
            return
        yield
        shutil.rmtree(folder)
        shutil.copytree(saved, folder)


def command(fleet, *args, tripwire=None):
    """Run an mdfleet command in a fork of this process, print its output, and return its exit code."""

    def run():
        os.setsid()
        os.chdir(fleet.repo)
        os.environ.clear()
        os.environ.update(fleet.env)
        sys.stdout = sys.stderr = output.open("w", buffering=1)
        if tripwire:
            tripwire.arm()
        cli(args, prog_name="mdfleet")

    output = fleet.root / "said"
    code = forked(run)
    print(f"$ mdfleet {' '.join(args)}\n{output.read_text()}exit code {code}")
    assert "Traceback" not in output.read_text()
    if tripwire and tripwire.everything:
        wait_for(lambda: not kill_all(fleet.processes()), "the command's processes to die")
    return code


class Tripwire:
    """Kills the process that takes step number `at`, counting from 1. With `everything`, it kills all the others too.

    A step is a rename, removal or append by mdfleet, which dies just before the step. It is also a creation, rename or
    removal by any git below mdfleet, which dies just after the step. Each step adds a line of fixed width to `log`, so
    the size of the log gives the number of steps. With `only`, a step counts only if its path contains that text.
    """

    def __init__(self, library, log, at=0, everything=False, only=""):
        self.everything = everything
        self._library = library
        self._log = log
        self._at = at
        self._only = only
        log.write_text("")

    @staticmethod
    def compile(folder):
        library = folder / "tripwire.so"
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("tripwire.c"), "-ldl"], check=True
        )
        return library

    @property
    def steps(self):
        return [line.rstrip() for line in self._log.read_text(errors="replace").splitlines()]

    def arm(self):
        """Start counting the steps of this process and its children."""
        os.environ.update(TRIP_LOG=str(self._log), TRIP_AT=str(self._at), TRIP_ONLY=self._only)
        os.environ["LD_PRELOAD"] = str(self._library)
        if self.everything:
            os.environ["TRIP_ALSO"] = str(os.getpid())
        sys.dont_write_bytecode = True
        sys.addaudithook(self._on_audit_event)

    def _on_audit_event(self, event, args):
        if event == "os.rename":
            self._step("renames to", args[1])
        elif event == "os.remove" and (args[1] != -1 or os.path.lexists(args[0])):
            self._step("removes", args[0])
        elif event == "open" and args[2] & os.O_APPEND and str(args[0]).endswith(".md"):
            self._step("appends to", args[0])

    def _step(self, verb, path):
        if self._only not in str(path):
            return
        with self._log.open("ab", buffering=0) as log:
            log.write(f"mdfleet {verb} {path}".encode().ljust(_WIDTH)[: _WIDTH - 1] + b"\n")
            if log.tell() == self._at * _WIDTH:
                os.kill(os.getpid(), signal.SIGKILL)
