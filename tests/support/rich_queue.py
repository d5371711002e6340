"""Builds a queue with a task in every situation, and saves and restores it as text without absolute paths."""

import json
import re
import shutil
import subprocess
from unittest import mock

from mdfleet.config.layout import Layout
from mdfleet.store import answers
from mdfleet.store.board import Board
from mdfleet.store.journal import Journal
from support import experiment
from support.fleet import AGENT, replace, wait_for

ROOT_PLACEHOLDER = b"@ROOT@"
GATES = ("review", "runs", "fails", "check", "metric")
SHOWN = ("title", "state", "phase", "priority", "depends_on", "lane", "paths", "labels", "parent", "workflow")
SHOWN += ("question", "options", "tokens", "cost_usd", "runs", "failures", "commit", "branch", "summary", "claimed_by")
_ASKS = '[ -e $MDFLEET_TASK.txt ] || { echo before > $MDFLEET_TASK.txt; mdfleet ask "Which?" --option A --option B; }'
_STEPS = r"""
paper() { printf "$1" > "$MDFLEET_RUN/$MDFLEET_STEP.md"; }
case $MDFLEET_STEP in
requirements) paper '## R1: Orders are stored\nFor ever.\n';;
analysis) paper 'There is no table.\n';;
design) paper '## D1: The table\nOne row an order.\n';;
tasks) paper '## Task table: Make it\n- paths: table\n- check: test -f table\n- requirements: R1\n\nRUN: touch table';;
verification) paper 'Verdict: pass\n\nR1 is met.\n';;
esac; exit
"""


def _set_support_folder(fleet):
    """The saved settings find the scripted agents through $SUPPORT, so that they hold no absolute path."""
    fleet.env["SUPPORT"] = str(AGENT.parent)


def _waits_for(gate):
    return f'touch "$OUT/{gate}.reached"; until [ -e "$OUT/{gate}.open" ]; do sleep 0.03; done'


def write(fleet):
    """Initialise `fleet`, fill its queue, and kill its supervisor in the middle of the work."""
    _set_support_folder(fleet)
    fleet.make_repo({"README.md": "hello\n", "gains/start": "100\n"}).cli("init")
    script = {"command": ["sh", "-c", 'exec sh "$SUPPORT/agent.sh"']}
    model = {"type": "claude", "command": ["sh", "-c", 'exec sh "$SUPPORT/fake_claude.sh" "$@"', "claude"]}
    critic = {"command": ["sh", "-c", 'exec sh "$SUPPORT/reviewer.sh"']}
    agents = {"script": script, "rival": script, "claude": model, "critic": critic}
    fleet.configure(agent="script", agents=agents, check="test -f README.md", max_concurrent=6, min_free_disk=0)
    fleet.configure(settle=0.3, daily_budget="$50", protected=[".github/**"], prices={"m": {"input": 3, "output": 15}})
    fleet.lane("api", "api/**", text="Handlers stay thin.\n")
    _write_idle_tasks(fleet)
    _write_active_tasks(fleet)

    board = Board(Layout(fleet.queue))
    board.file("unaudited", b"# Filed in the last instant\n\nRUN: touch unaudited.txt\n", "ada", "in a hurry")
    with mock.patch.object(Journal, "_complete"):
        answers.answer(board, board.require("half-answered"), "B", "ada")


def _write_idle_tasks(fleet):
    notes = 'echo "Newest first." > "$MDFLEET_RUN/KNOWLEDGE.md"; mdfleet remember "Pages hold 50."'
    fleet.drop("landed", f"mkdir api; touch api/orders; {notes}", "Café ☕", lane="api", labels=["orders"], priority=1)
    fleet.drop("study", 'mdfleet done "Nothing to change."', parent="landed")
    fleet.drop("regretted")
    fleet.drop("branched", land="branch")
    for task in ("asks", "half-answered", "paused", "cancelled"):
        fleet.drop(task, _ASKS)
    fleet.drop("failed", '[ -e failed.txt ] || { echo before > failed.txt; echo "It broke."; exit 1; }', attempts=1)
    fleet.drop(
        "plans",
        'echo "Step one." > "$MDFLEET_RUN/PLAN.md"; ! grep -qx yes "$MDFLEET_RUN/TASK.md" || touch plans.txt',
        plan="approve",
    )
    fleet.drop("reviewed", land="review")
    fleet.git("branch", "mdfleet/obstructed/in-the-way")
    fleet.drop("obstructed", land="branch")
    spends = "begin; [ -e spent.txt ] || { echo before > spent.txt; reply 2000; sleep 60; }; work 0.25"
    fleet.drop("spent", spends, agent="claude", budget="1k")
    fleet.drop("broken", priority="soonish")
    fleet.drop("spec", _STEPS, kind="spec")
    fleet.drop("race", 'echo "$MDFLEET_TASK" > race.txt', agent=["script", "rival"], paths=["race.txt"])
    fleet.drop("follows", depends_on=["asks"])
    fleet.drop("later", not_before="2999-01-01")
    fleet.drop(
        "parked", """[ -e parked.txt ] || { echo before > parked.txt; mdfleet add Child --depends-on asks --wait; }"""
    )
    fleet.drop("extended", 'cksum < "$MDFLEET_RUN/TASK.md" >> extended.txt')
    (fleet.queue / "recurring").mkdir(exist_ok=True)
    (fleet.queue / "recurring/tidy.md").write_text("---\nevery: 52 weeks\n---\n# Tidy\n\nRUN: date > tidy.txt\n")
    stale_copy = fleet.text("study")
    fleet.run(code=3)

    fleet.cli("answer", "spec", "yes")
    fleet.cli("undo", "regretted")
    fleet.cli("send", "extended", "Once more")
    fleet.cli("cancel", "cancelled")
    fleet.cli("retry", "paused")
    fleet.file("paused").rename(fleet.file("paused", "blocked"))
    replace(fleet.file("study", "todo"), stale_copy)
    fleet.drop("by-hand")
    fleet.cli("claim", "by-hand")
    fleet.git("init", "--quiet", "--bare", fleet.root / "remote.git")
    fleet.git("remote", "add", "origin", fleet.root / "remote.git")
    fleet.git("push", "--quiet", "--set-upstream", "origin", "main")
    fleet.drop("proposed", land="pr")  # The remote is on no forge, so its pull request waits to be opened.
    fleet.run(code=3)


def _write_active_tasks(fleet):
    supervisor = fleet.start()
    fleet.drop("in-review", text="REVIEW: await review; mdfleet approve Fine", reviewer="critic")
    fleet.reached("review")
    metric = f'[ "$MDFLEET_TRIAL" != 2 ] || {{ {_waits_for("metric")}; }}; {experiment.METRIC}'
    experiment.drop(fleet, "gain 5", "gain 3", "gain -1", metric=metric)
    fleet.drop("runs", "await runs; touch runs.txt")
    fleet.drop("backs-off", "[ -e backs-off.txt ] || { echo before > backs-off.txt; await fails; exit 1; }")
    fleet.drop("being-checked", check=_waits_for("check"))
    for gate in GATES:
        fleet.reached(gate)
    fleet.cli("pause")
    fleet.cli("send", "extended", "And a last time")
    fleet.open("fails")
    wait_for(lambda: "backs-off: handed back" in fleet.audit(), "the audit trail")
    supervisor.kill()
    fleet.cli("stop", code=None)
    wait_for(lambda: not fleet.processes(), "its processes to end")


def reported_tasks(fleet):
    """The SHOWN fields of each task, as `mdfleet tasks` reports them."""
    return {task["id"]: {field: task[field] for field in SHOWN} for task in fleet.json("tasks", "--all")}


def save(fleet, folder):
    """Save both histories as `git fast-export` streams, the uncommitted files, and the output of `mdfleet tasks`."""
    root = bytes(fleet.root)
    folder.mkdir()
    shutil.rmtree(fleet.home)  # The home is not saved, so the output of `tasks` must not depend on it.
    for name, repository in (("project", fleet.repo), ("queue", fleet.queue)):
        refs = fleet.git("for-each-ref", "--format=%(refname)", cwd=repository).split()
        stream = subprocess.check_output(["git", "fast-export", *refs], cwd=repository, env=fleet.env)
        (folder / f"{name}.git.txt").write_bytes(_substitute(stream, root, ROOT_PLACEHOLDER))
    status = fleet.call("git", "status", "-s", "-uall", "--no-renames", cwd=fleet.queue).stdout
    paths = [fleet.queue / line[3:] for line in status.splitlines()]
    private = Layout(fleet.queue).private
    paths += [private / "intent.json", private / "control.json", *private.glob("recurring.json")]
    paths += sorted(private.glob("journal/*"))
    loose = {str(path.relative_to(fleet.queue)): path.read_text() if path.exists() else None for path in paths}
    for name, data in (("uncommitted", loose), ("shown", reported_tasks(fleet))):
        (folder / f"{name}.json").write_bytes(
            json.dumps(data, indent=1).encode().replace(root, ROOT_PLACEHOLDER) + b"\n"
        )


def restore(fleet, folder):
    """Restore a saved queue as on a new machine, where `$MDFLEET_HOME` is empty."""
    _set_support_folder(fleet)
    root = bytes(fleet.root)
    for name, repository in (("project", fleet.repo), ("queue", fleet.queue)):
        fleet.git("init", "--quiet", "--initial-branch=main", repository)
        stream = _substitute((folder / f"{name}.git.txt").read_bytes(), ROOT_PLACEHOLDER, root)
        subprocess.run(["git", "fast-import", "--quiet"], input=stream, cwd=repository, env=fleet.env, check=True)
        fleet.git("reset", "--quiet", "--hard", cwd=repository)
    (fleet.repo / ".git/info/exclude").write_text("/queue/\n")
    uncommitted = json.loads((folder / "uncommitted.json").read_bytes().replace(ROOT_PLACEHOLDER, root))
    for name, text in uncommitted.items():
        path = fleet.queue / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            path.unlink()
        else:
            path.write_text(text)


def _substitute(stream, old, new):
    """Replace within each `data` block of a fast-export stream, and correct its length."""
    parts = []
    at = 0
    while block := re.compile(rb"^data (\d+)\n", re.M).search(stream, at):
        end = block.end() + int(block[1])
        data = stream[block.end() : end].replace(old, new)
        parts += [stream[at : block.start()], b"data %d\n" % len(data), data]
        at = end
    return b"".join([*parts, stream[at:]])
