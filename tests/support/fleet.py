"""A real repository with a queue, driven through the installed command as a user would."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import tomlkit

from support import forked

AGENT = Path(__file__).with_name("agent.sh")
FAKE_CLAUDE = {"type": "claude", "command": ["sh", str(AGENT.with_name("fake_claude.sh"))]}
MDFLEET = Path(sys.executable).with_name("mdfleet")
STATES = ("todo", "doing", "blocked", "done")


def wait_for(condition, what="the condition", timeout=60):
    """Poll `condition` until it returns a true value, and return that value."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if value:
            return value
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)


class Supervisor:
    """`mdfleet run` in the background."""

    def __init__(self, fleet, args, env):
        self.log = fleet.root / f"supervisor-{len(fleet.supervisors)}.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*fleet.prefix, MDFLEET, "run", *args],
                cwd=fleet.repo,
                env=fleet.env | env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    @property
    def output(self):
        return self.log.read_text()

    def says(self, text):
        """Wait until the supervisor has printed `text`."""
        wait_for(lambda: text in self.output, f"the supervisor to say {text!r}")

    def interrupt(self):
        """Press Ctrl-C, wait for the supervisor to exit, and return its exit code."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGINT)
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()


class FleetDriver:
    """A repository, its queue and scratch home folders, all under `root`.

    Scripted agents and checks leave files for the test in `out`, which they know as $OUT.
    """

    def __init__(self, root, name="repo"):
        self.root = root
        self.repo = root / name
        self.queue = self.repo / "queue"
        self.home = root / "mdfleet-home"
        self.out = root / "out"
        self.supervisors = []
        self.prefix = []  # These words go before every command, for example to enter a namespace.
        for folder in (self.repo, self.out, root / "home"):
            folder.mkdir(parents=True, exist_ok=True)
        self.env = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "HOME": str(root / "home"),
            "USER": "ada",
            "MDFLEET_HOME": str(self.home),
            "GIT_CONFIG_NOSYSTEM": "1",
            "OUT": str(self.out),
        }
        (root / "home/.gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.com\n")

    # Setting up

    def make_repo(self, files=None, branch="main"):
        self.git("init", "-q", "-b", branch)
        self.commit(files or {"README.md": "hello\n"}, "Start")
        return self

    def init(self, **settings):
        self.cli("init")
        self.configure(**{"agent": "script", "settle": 0.3, "min_free_disk": 0, **settings})
        self.configure(agents={"script": {"command": ["sh", str(AGENT)]}})
        return self

    def configure(self, **settings):
        """Set top-level keys in mdfleet.toml. Tables in `agents` are added to the existing agents."""
        path = self.queue / "mdfleet.toml"
        current = tomlkit.parse(path.read_text()).unwrap()
        agents = {**current.get("agents", {}), **settings.get("agents", {})}
        replace(path, tomlkit.dumps({**current, **settings, "agents": agents}))

    def use_fake_claude(self, *accounts, **keys):
        """Make fake_claude.sh the agent. Each account's name is in $ACCOUNT."""
        if accounts:
            keys["accounts"] = [{"name": name, "env": {"ACCOUNT": name}} for name in accounts]
        self.configure(agent="claude", agents={"claude": FAKE_CLAUDE | keys})

    def lane(self, name, *owns, text="", **keys):
        """Write the file of a lane that owns the globs in `owns`."""
        replace(self.queue / "lanes" / f"{name}.md", frontmatter({"owns": list(owns), **keys}) + text)

    def drop(self, task, script="", text="", **keys):
        """Put a task in todo/. Its agent runs `script`, which by default writes TASK.txt; see agent.sh."""
        lines = (script or 'echo "$MDFLEET_TASK" > "$MDFLEET_TASK.txt"').strip().splitlines()
        body = f"# Task {task}\n\n{text}\n" + "".join(f"RUN: {line.strip()}\n" for line in lines)
        path = self.queue / "todo" / f"{task}.md"
        replace(path, frontmatter(keys) + body)
        return path

    def commit(self, files, message="A person's commit"):
        for name, text in files.items():
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / name).write_text(text)
        self.git("add", "--", *files)
        self.git("commit", "-q", "-m", message)

    # Acting

    def call(self, *argv, code=0, cwd=None, env=None, stdin=""):
        """Run a command. Fail on a traceback, or on an exit code other than `code`. None allows any exit code."""
        argv = [*self.prefix, *map(str, argv)]
        env = self.env | (env or {})
        if argv[0] == str(MDFLEET) and forked.can_run(env):
            done = forked.run(argv, cwd or self.repo, env, stdin)
        else:
            done = subprocess.run(argv, cwd=cwd or self.repo, env=env, input=stdin, capture_output=True, text=True)
        assert not re.search(r"(?m)^ *Traceback|Unexpected error", f"{done.stdout}\n{done.stderr}"), (
            done.stdout + done.stderr
        )
        assert code in (None, done.returncode), f"{argv} exited {done.returncode}\n{done.stdout}{done.stderr}"
        return done

    def git(self, *args, **options):
        return self.call("git", *args, **options).stdout.strip()

    def cli(self, *args, **options):
        return self.call(MDFLEET, *args, **options)

    def json(self, *args, **options):
        return json.loads(self.cli(*args, "--json", **options).stdout)

    def run(self, **options):
        """Run a supervisor until the queue is idle, and return its output."""
        return self.cli("run", "--until-idle", **options).stdout

    def start(self, *args, env=None):
        """Start a supervisor in the background, and wait until it is ready."""
        supervisor = Supervisor(self, args, env or {})
        self.supervisors.append(supervisor)
        supervisor.says("Supervising")
        return supervisor

    def reached(self, gate):
        """Wait until an agent is at `await GATE`."""
        wait_for((self.out / f"{gate}.reached").exists, f"an agent to reach {gate}")

    def open(self, gate):
        """Let an agent that is at `await GATE` continue."""
        (self.out / f"{gate}.open").touch()

    def type_answer(self, task, text):
        """Answer a question by appending to the task's file, as a user would in an editor."""
        with self.file(task, "blocked").open("a") as file:
            file.write(f"{text}\n")

    # Inspecting

    def file(self, task, state=None):
        return self.queue / (state or self.state(task)) / f"{task}.md"

    def state(self, task):
        for state in STATES:
            if self.file(task, state).exists():
                return state
        return None

    def until(self, task, state):
        wait_for(self.file(task, state).exists, f"{task} to be in {state}/")

    def text(self, task):
        """The task's text. A supervisor may move the file at any moment, so it is looked for until it has been read."""

        def read():
            for state in STATES:
                with contextlib.suppress(FileNotFoundError):
                    return [self.file(task, state).read_text()]
            return None

        return wait_for(read, f"the file of {task}")[0]

    def task(self, task):
        return self.json("task", task)

    def runs(self):
        """The task id of each run so far, in the order in which the runs started."""
        log = self.out / "runs"
        if not log.exists():
            return []
        return log.read_text().splitlines()

    def prompt(self, task, run=1):
        return (self.out / "prompts" / f"{task}.{run}").read_text()

    def args(self, task, run=1):
        """The command line that fake_claude.sh was given."""
        return (self.out / "prompts" / f"{task}.{run}.args").read_text()

    def landed(self, branch="HEAD"):
        """The ids in the trailers of the branch's commits, oldest first."""
        log = self.git("log", "--reverse", "--format=%(trailers:key=Mdfleet-Task,valueonly)", branch, "--")
        return [line for line in log.splitlines() if line]

    def audit(self):
        """The commit messages of the queue's audit trail, oldest first."""
        return self.git("log", "--reverse", "--format=%b", cwd=self.queue)

    def processes(self):
        """The live processes that this fleet's commands started.

        Any of them may exit at any moment, so read its name from `info`, and kill it with `kill_all`.
        """
        found = []
        for process in psutil.process_iter(["name"]):
            try:
                if process.environ().get("OUT") == str(self.out) and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
            except psutil.Error:
                continue
        return found

    def close(self):
        """Stop the supervisors, and fail if one crashed or anything outlived them."""
        try:
            for supervisor in self.supervisors:
                supervisor.interrupt()
                print(supervisor.output)
                assert "Traceback" not in supervisor.output
            wait_for(lambda: not self.processes(), "every process to end", timeout=5)
        finally:
            for process in kill_all(self.processes()):
                print("leaked:", process)


def kill_all(processes):
    """Kill those of the processes that have not exited yet, and return the whole list."""
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    return processes


def frontmatter(keys):
    if not keys:
        return ""
    lines = "".join(f"{key}: {json.dumps(value)}\n" for key, value in keys.items())
    return f"---\n{lines}---\n"


def replace(path, text):
    """Write a file atomically, so that a supervisor never reads half of it."""
    temporary = path.with_name(f".{path.name}.new")
    temporary.write_text(text)
    temporary.rename(path)
