"""Leave a fleet in the middle of its work, keep it as text, and put it back in another place."""

import fcntl
import hashlib
import json
import re
import subprocess
import sys
from pathlib import Path

from support import experiment
from support.fleet import AGENT, kill_all, wait_for

GATES = ("half", "check", "trial")
NO_SUCH_PID = 99_999_999

# Git's objects are kept by `git fast-export`, and its indexes as patches. The rest of these is of no use to mdfleet.
NOT_KEPT = re.compile(r"\.git/(.*/)?(objects/|hooks/|logs/|index$|description$|COMMIT_EDITMSG$)|index\.sqlite$")

HALF_DONE = """
if [ -e untracked.txt ]; then touch finished.txt; exit; fi
echo committed > committed.txt; git add committed.txt; git commit -q -m "Half of it"
echo staged > staged.txt; git add staged.txt
echo edited >> README.md
echo untracked > untracked.txt
echo "Step two is next." > "$MDFLEET_RUN/PLAN.md"
mdfleet remember "Pages hold 50."
await half
"""
ASKS = """
if [ -e asks.txt ]; then grep -x Postgres "$MDFLEET_RUN/TASK.md" >> asks.txt; exit; fi
echo before > asks.txt
mdfleet ask "Which database?" --option Postgres --option SQLite
"""
HELD_CHECK = 'touch "$OUT/check.reached"; until [ -e "$OUT/check.open" ]; do sleep 0.03; done'


def name_the_agent(fleet):
    """The settings find the agent through a variable, so that they hold no path."""
    fleet.env["SUPPORT"] = str(AGENT.parent)


def leave(fleet):
    """Start the work, and kill the supervisor and all that it started, as a power cut would."""
    name_the_agent(fleet)
    fleet.make_repo({"README.md": "hello\n", "gains/start": "100\n"}).init(max_concurrent=4)
    fleet.configure(agents={"script": {"command": ["sh", "-c", 'exec sh "$SUPPORT/agent.sh"']}})
    fleet.lane("docs", "README.md", "committed.txt", "staged.txt", "untracked.txt", "finished.txt")
    fleet.drop("landed")
    fleet.drop("asks", ASKS)
    fleet.drop("follows", depends_on=["asks"])
    fleet.run(code=3)

    supervisor = fleet.start()
    experiment.drop(fleet, "gain 5", "gain 3; await trial", "gain -1")
    fleet.reached("trial")
    wait_for(lambda: "tune.trial-2: started" in fleet.audit(), "the audit trail to catch up")

    # No audit commit is made while this lock is held, so the events from here on stay in the journal.
    with (fleet.queue / ".git/mdfleet/audit.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        fleet.drop("half-done", HALF_DONE, lane="docs")
        fleet.reached("half")
        fleet.drop("landing", check=HELD_CHECK)
        fleet.reached("check")
        supervisor.says("remembered by")
        supervisor.kill()
        kill_all(fleet.processes())
        wait_for(lambda: not fleet.processes(), "its processes to end")


def keep(fleet, folder):
    """Write the project, the queue and $MDFLEET_HOME into `folder`, with placeholders for where they are."""
    placeholders = {value: name for name, value in _places(fleet).items()}
    placeholders[sys.executable] = "/uninstalled/python"
    _forget_the_machine(fleet)

    files = {}
    for path in sorted([*fleet.repo.rglob("*"), *fleet.home.rglob("*")]):
        name = str(path.relative_to(fleet.root))
        if path.is_file() and not NOT_KEPT.search(name):
            files[name] = path.read_text()

    staged = {}
    for checkout in [fleet.repo, fleet.queue, *_worktrees(fleet)]:
        patch = fleet.call("git", "diff", "--cached", cwd=checkout).stdout
        staged[str(checkout.relative_to(fleet.root))] = patch

    # `git fast-export` follows only refs, so each worktree's HEAD gets one for the purpose.
    for worktree in _worktrees(fleet):
        fleet.git("update-ref", f"refs/worktree-heads/{worktree.name}", "HEAD", cwd=worktree)

    folder.mkdir()
    for name, repository in (("project", fleet.repo), ("queue", fleet.queue)):
        refs = fleet.git("for-each-ref", "--format=%(refname)", cwd=repository).split()
        stream = subprocess.check_output(["git", "fast-export", *refs], cwd=repository, env=fleet.env)
        (folder / f"{name}.git.txt").write_bytes(_replace_in_export(stream, placeholders))

    assert fleet.git("rev-parse", "main", cwd=_mirror(fleet)) == fleet.git("rev-parse", "main", cwd=fleet.queue)
    text = json.dumps({"files": files, "staged": staged}, indent=1) + "\n"
    (folder / "files.json").write_bytes(_replace(text.encode(), placeholders))


def restore(fleet, folder):
    name_the_agent(fleet)
    places = _places(fleet)
    kept = json.loads(_replace((folder / "files.json").read_bytes(), places))

    for name, repository in (("project", fleet.repo), ("queue", fleet.queue)):
        fleet.git("init", "--quiet", "--initial-branch=main", repository)
        stream = _replace_in_export((folder / f"{name}.git.txt").read_bytes(), places)
        subprocess.run(["git", "fast-import", "--quiet"], input=stream, cwd=repository, env=fleet.env, check=True)
    for ref in fleet.git("for-each-ref", "--format=%(refname)", "refs/worktree-heads").split():
        fleet.git("update-ref", "-d", ref)
    fleet.git("init", "--quiet", "--bare", "--initial-branch=main", _mirror(fleet))
    fleet.git("push", "--quiet", _mirror(fleet), "main", cwd=fleet.queue)

    for name, text in kept["files"].items():
        # The queue's history holds paths, so its commits have new ids here. The project's keep theirs.
        if name.endswith(("queue/.git/refs/heads/main", "mirror.git/refs/heads/main")):
            continue
        path = fleet.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        if text.startswith("#!"):
            path.chmod(0o755)

    for name, patch in kept["staged"].items():
        fleet.git("reset", "--quiet", cwd=fleet.root / name)
        if patch:
            fleet.git("apply", "--cached", stdin=patch, cwd=fleet.root / name)


def _forget_the_machine(fleet):
    """Here or elsewhere, a process id that was kept could one day be a stranger's."""
    for path in [fleet.queue / ".git/mdfleet/supervisor.json", *fleet.home.glob("queues/*/processes/*")]:
        note = json.loads(path.read_text())
        note["pid"] = NO_SUCH_PID
        if "host" in note:
            note["host"] = "example"
        path.write_text(json.dumps(note))


def _places(fleet):
    return {"@ROOT@": str(fleet.root), "@QUEUE_KEY@": _key(fleet.queue), "@REPO_KEY@": _key(fleet.repo)}


def _key(path):
    """The release's name for a path under $MDFLEET_HOME. A version that names it otherwise loses users' work."""
    data = bytes(Path(path).resolve())
    digest = hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()
    return f"{path.name}-{digest[:8]}"


def _mirror(fleet):
    return fleet.home / "queues" / _key(fleet.queue) / "mirror.git"


def _worktrees(fleet):
    return sorted(link.parent for link in fleet.home.glob("worktrees/*/*/.git"))


def _replace(data, replacements):
    for old, new in replacements.items():
        data = data.replace(old.encode(), new.encode())
    return data


def _replace_in_export(stream, replacements):
    """Replace within each `data` block of a fast-export stream, and correct the block's length."""
    header = re.compile(rb"^data (\d+)\n", re.MULTILINE)
    result = b""
    while block := header.search(stream):
        end = block.end() + int(block[1])
        data = _replace(stream[block.end() : end], replacements)
        result += stream[: block.start()] + b"data %d\n" % len(data) + data
        stream = stream[end:]
    return result + stream
