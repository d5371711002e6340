"""A queue with something of everything, and keeping it as text that names no machine."""

import json
import re
import shutil
import subprocess
from unittest import mock

from mdfleet.config.layout import Layout
from mdfleet.store import actions
from mdfleet.store.board import Board
from mdfleet.store.journal import Journal
from support import experiment
from support.fleet import AGENT, replace, wait_for

PLACE = b"@ROOT@"
GATES = ("runs", "fails", "check", "metric")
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


def hire(fleet):
    fleet.env["SUPPORT"] = str(AGENT.parent)


def _waits_for(gate):
    return f'touch "$OUT/{gate}.reached"; until [ -e "$OUT/{gate}.open" ]; do sleep 0.03; done'


def write(fleet):
    """Leave `fleet` as after a power cut, in the middle of a busy night. It must not have been initialised."""
    hire(fleet)
    fleet.make_repo({"README.md": "hello\n", "gains/start": "100\n"}).cli("init")
    script = {"command": ["sh", "-c", 'exec sh "$SUPPORT/agent.sh"']}
    model = {"type": "claude", "command": ["sh", "-c", 'exec sh "$SUPPORT/fake_claude.sh" "$@"', "claude"]}
    agents = {"script": script, "rival": script, "claude": model}
    fleet.configure(agent="script", agents=agents, check="test -f README.md", max_concurrent=6, min_free_disk=0)
    fleet.configure(settle=0.3, daily_budget="$50", protected=[".github/**"], prices={"m": {"input": 3, "output": 15}})
    fleet.lane("api", "api/**", text="Handlers stay thin.\n")
    _write_what_rests(fleet)
    _write_what_is_under_way(fleet)

    board = Board(Layout(fleet.queue))
    board.file("unaudited", b"# Filed in the last instant\n\nRUN: touch unaudited.txt\n", "ada", "in a hurry")
    with mock.patch.object(Journal, "_complete"):
        actions.answer(board, board.require("half-answered"), "B", "ada")


def _write_what_rests(fleet):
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
    echo = fleet.text("study")
    fleet.run(code=3)

    fleet.cli("answer", "spec", "yes")
    fleet.cli("undo", "regretted")
    fleet.cli("cancel", "cancelled")
    fleet.cli("retry", "paused")
    fleet.file("paused").rename(fleet.file("paused", "blocked"))
    replace(fleet.file("study", "todo"), echo)
    fleet.drop("by-hand")
    fleet.cli("claim", "by-hand")
    fleet.run(code=3)


def _write_what_is_under_way(fleet):
    supervisor = fleet.start()
    metric = f'[ "$MDFLEET_TRIAL" != 2 ] || {{ {_waits_for("metric")}; }}; {experiment.METRIC}'
    experiment.drop(fleet, "gain 5", "gain 3", "gain -1", metric=metric)
    fleet.drop("runs", "await runs; touch runs.txt")
    fleet.drop("backs-off", "[ -e backs-off.txt ] || { echo before > backs-off.txt; await fails; exit 1; }")
    fleet.drop("being-checked", check=_waits_for("check"))
    for gate in GATES:
        fleet.reached(gate)
    fleet.cli("pause")
    fleet.open("fails")
    wait_for(lambda: "backs-off: handed back" in fleet.audit(), "the audit trail")
    supervisor.kill()
    fleet.cli("stop", code=None)
    wait_for(lambda: not fleet.processes(), "its processes to end")


def shown(fleet):
    return {task["id"]: {field: task[field] for field in SHOWN} for task in fleet.json("tasks", "--all")}


def keep(fleet, folder):
    """Both histories as `git fast-export` writes them, the files that are in neither, and what `tasks` says."""
    root = bytes(fleet.root)
    folder.mkdir()
    shutil.rmtree(fleet.home)  # it is not kept, so `tasks` must not draw on it
    for name, repository in (("project", fleet.repo), ("queue", fleet.queue)):
        refs = fleet.git("for-each-ref", "--format=%(refname)", cwd=repository).split()
        stream = subprocess.check_output(["git", "fast-export", *refs], cwd=repository, env=fleet.env)
        (folder / f"{name}.git.txt").write_bytes(_substitute(stream, root, PLACE))
    changed = [
        line[3:]
        for line in fleet.call("git", "status", "-s", "-uall", "--no-renames", cwd=fleet.queue).stdout.splitlines()
    ]
    private = Layout(fleet.queue).private
    paths = [fleet.queue / name for name in changed]
    paths += [private / "intent.json", private / "control.json", *sorted(private.glob("journal/*"))]
    loose = {str(path.relative_to(fleet.queue)): path.read_text() if path.exists() else None for path in paths}
    for name, data in (("uncommitted", loose), ("shown", shown(fleet))):
        (folder / f"{name}.json").write_bytes(json.dumps(data, indent=1).encode().replace(root, PLACE) + b"\n")


def restore(fleet, folder):
    """As on a new machine: `$MDFLEET_HOME` is empty."""
    hire(fleet)
    root = bytes(fleet.root)
    for name, repository in (("project", fleet.repo), ("queue", fleet.queue)):
        fleet.git("init", "--quiet", "--initial-branch=main", repository)
        stream = _substitute((folder / f"{name}.git.txt").read_bytes(), PLACE, root)
        subprocess.run(["git", "fast-import", "--quiet"], input=stream, cwd=repository, env=fleet.env, check=True)
        fleet.git("reset", "--quiet", "--hard", cwd=repository)
    (fleet.repo / ".git/info/exclude").write_text("/queue/\n")
    for name, text in json.loads((folder / "uncommitted.json").read_bytes().replace(PLACE, root)).items():
        (path := fleet.queue / name).parent.mkdir(parents=True, exist_ok=True)
        path.unlink() if text is None else path.write_text(text)


def _substitute(stream, old, new):
    """Replace within each `data` block of a fast-export stream, and correct its length."""
    parts, at = [], 0
    while block := re.compile(rb"^data (\d+)\n", re.M).search(stream, at):
        end = block.end() + int(block[1])
        data = stream[block.end() : end].replace(old, new)
        parts += [stream[at : block.start()], b"data %d\n" % len(data), data]
        at = end
    return b"".join([*parts, stream[at:]])
