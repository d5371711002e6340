"""Make each git command and each change to a file fail for one task among several, once or every time.

The other tasks must land as if nothing had happened. The one task lands too, or is told of with the cause, and it lands
once the fault is gone.
"""

import errno
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mdfleet
from mdfleet.git.command import Git
from mdfleet.git.object_reader import ObjectReader
from mdfleet.landing import merge_queue
from mdfleet.model.record import Record
from mdfleet.store.journal import Intent
from mdfleet.store.task_file import TaskFile
from mdfleet.supervisor import failures
from support import landing
from support.crash import command
from support.fleet import wait_for

SOAK = bool(os.environ.get("SOAK"))
SEED = int(os.environ.get("SEED", 1))
SAMPLE = 3
RUN = ("run", "--until-idle")
UNLUCKY = "unlucky"
TASKS = ("before", UNLUCKY, "later")
CAUSE = "a fault that the test made"
SOURCE = str(Path(mdfleet.__file__).parent)
PLUMBING = ("system/files.py", "git/command.py", "git/object_reader.py")
FILE_EVENTS = ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.symlink", "os.link")

pytestmark = pytest.mark.slow


class Saboteur:
    """Logs the steps that mdfleet takes for the unlucky task, and makes the step `failing` fail.

    A step is named by what it does and by the functions that it is done in.
    """

    everything = False  # `command` kills no process afterwards.

    def __init__(self, log, failing=None, always=False):
        self._log = log
        self._failing = failing
        self._always = always
        log.write_text("")

    @property
    def steps(self):
        return sorted(set(self._log.read_text().splitlines()))

    def arm(self):
        """This is called in the forked process that runs the command."""
        self._file = self._log.open("a", buffering=1)
        failures.RETRY = merge_queue._PAUSE_AFTER_ERROR = 0.05
        real_command_line, real_request = Git.command_line, ObjectReader._request_once

        def command_line(git, args):
            subcommand = next(word for word in args if not word.startswith("-") and "=" not in word)
            if subcommand != "cat-file" and self._fails(f"git {subcommand}"):
                return ["sh", "-c", f"echo 'fatal: {CAUSE}' >&2; exit 128"]
            return real_command_line(git, args)

        def request_once(reader, method, name):
            if self._fails("git cat-file"):
                raise OSError(errno.EIO, CAUSE)
            return real_request(reader, method, name)

        Git.command_line, ObjectReader._request_once = command_line, request_once
        sys.dont_write_bytecode = True
        sys.addaudithook(self._on_audit_event)

    def _on_audit_event(self, event, args):
        writes = event == "open" and isinstance(args[0], str | Path) and args[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in FILE_EVENTS) and self._fails(event):
            raise OSError(errno.EIO, CAUSE, str(args[0]))

    def _fails(self, what):
        frames = list(mdfleet_frames())
        if UNLUCKY not in next(filter(None, map(tasks_of_call, frames)), ()):
            return False
        callers = [frame.f_code.co_name for frame in frames if not frame.f_code.co_filename.endswith(PLUMBING)]
        step = f"{what} in {' in '.join(callers[:3])}"
        self._file.write(f"{step}\n")
        if step != self._failing:
            return False
        if not self._always:
            self._failing = None
        return True


def mdfleet_frames():
    """The calls that are under way in this thread, innermost first."""
    frame = sys._getframe()
    while frame:
        if frame.f_code.co_filename.startswith(SOURCE):
            yield frame
        frame = frame.f_back


def tasks_of_call(frame):
    code = frame.f_code
    arguments = {name: frame.f_locals.get(name) for name in code.co_varnames[: code.co_argcount]}
    if arguments.get("task_id"):
        return [arguments["task_id"]]
    return [task for value in arguments.values() for task in tasks_in(value)]


def tasks_in(value):
    if isinstance(value, TaskFile):
        return [value.id]
    if isinstance(value, Intent):
        return [value.event.task]
    if isinstance(value, Record):
        return value.claim.ref.split("/")[2:3]
    if isinstance(value, list):
        return [task for item in value for task in tasks_in(item)]
    return tasks_in(vars(value).get("task_file")) if hasattr(value, "__dict__") else []


def drop(fleet, task):
    fleet.drop(task, f"echo new > {task}.old; mkdir -p {task}; echo {task} > {task}/work", priority=TASKS.index(task))


def whole_lives(fleet):
    """The tasks are prepared, run, saved and landed, and take turns in one slot."""
    fleet.configure(max_concurrent=1)
    for task in TASKS:
        drop(fleet, task)


def one_stack(fleet):
    """The tasks have been handed in, and are checked and landed as one batch."""
    fleet.configure(check=landing.GATED)
    supervisor = fleet.start()
    for task in TASKS:
        drop(fleet, task)
        landing.all_handed_in(fleet, [task])
    supervisor.interrupt()
    fleet.open("check")


def assert_the_others_landed(fleet):
    for task in set(TASKS) - {UNLUCKY}:
        assert (fleet.state(task), fleet.landed().count(task), fleet.runs().count(task)) == ("done", 1, 1), task


def assert_the_end_is_true(fleet, code):
    if fleet.state(UNLUCKY) == "done":
        assert UNLUCKY in fleet.landed()
        return
    assert code == 3 and CAUSE in fleet.text(UNLUCKY) + (fleet.root / "said").read_text()


def assert_all_is_well(fleet):
    assert sorted(fleet.landed()) == sorted(TASKS) and fleet.state(UNLUCKY) == "done"
    for task in TASKS:
        assert fleet.git("show", f"main:{task}.old", f"main:{task}/work").split() == ["new", task]
    assert set(landing.target_history(fleet)[1:]) <= set(landing.checked(fleet))
    assert fleet.git("status", "--porcelain") == ""


@pytest.fixture
def run_story(fleet, story, capsys):
    """A function that runs the story from its start with a failing step, and returns the steps that it took."""
    fleet.commit({f"{task}.old": "old\n" for task in TASKS})
    fleet.configure(check=landing.LOGGED, settle=0, attempts=1)
    story(fleet)
    folders, saved = [fleet.repo, fleet.home, fleet.out], fleet.root / "saved"
    wait_for(lambda: not fleet.processes())
    saved.mkdir()
    subprocess.run(["cp", "-a", *folders, saved], check=True)

    def run_story(failing=None, always=False):
        for folder in folders:
            shutil.rmtree(folder)
        subprocess.run(["cp", "-a", *saved.iterdir(), fleet.root], check=True)
        capsys.readouterr()  # Discard earlier output, so that a failure shows only this run.
        print(f"This step fails {'every time' if always else 'once'}: {failing}")
        saboteur = Saboteur(fleet.root / "steps", failing, always)
        code = command(fleet, *RUN, tripwire=saboteur)
        assert_the_others_landed(fleet)
        assert_the_end_is_true(fleet, code)

        if fleet.state(UNLUCKY) == "blocked":
            assert command(fleet, "answer", UNLUCKY, "yes") == 0
        if fleet.state(UNLUCKY) != "done":
            command(fleet, *RUN)
        assert_all_is_well(fleet)
        return saboteur.steps

    return run_story


@pytest.mark.parametrize("always", [False, True], ids=["once", "always"])
@pytest.mark.parametrize("story", [whole_lives, one_stack])
def test_a_step_that_fails_for_one_task_holds_up_no_other(run_story, always, record_property):
    steps = run_story()
    chosen = steps if SOAK else random.Random(SEED + always).sample(steps, SAMPLE)
    failed = sum(step in run_story(step, always) for step in chosen)
    record_property("steps", len(steps))
    record_property("failed", failed)
    assert failed >= len(chosen) / 3, "threads make the steps vary, but not by so much"
