"""Whatever mdfleet keeps beside the tasks and their records may be deleted or damaged."""

import json
import random
import shutil

import pytest

from mdfleet.config.layout import Layout
from support.fleet import wait_for

ASKS = 'begin; [ $RUN != 1 ] || { echo precious > work; reply 10; mdfleet ask "Well?"; finish 0.1; exit; }; work 0.1'
# These files are written only in trouble, or only while something runs.
RED = {"why": "", "tip": "", "conditions": "", "until": 0.0, "supervisor": 1}
COOLDOWN = {"cause": "throttled", "since": 0.0, "until": 0.0}
LIVE = {"run": {"agent": "claude", "model": None, "started": 0.0, "usage": {"input": 1}}, "active": 0.0, "action": ""}


def rare_files(layout):
    return {
        layout.cache / "red.json": {"0" * 40: RED},
        layout.cache / "reserved.json": {"new": {"task": "new", "repo": "", "patterns": [], "files": [], "since": 0.0}},
        layout.state_dir / "accounts.json": {"claude": COOLDOWN},
        layout.live / "asks.json": LIVE,
        layout.processes / "0123456789ab": {"pid": 2**22 + 1, "born": 0.0},
        layout.private / "control.json": {"paused_by": None, "resumed": 0.0},
        layout.private / "supervisor.json": {"pid": 1},
        layout.private / "committing.json": {"events": []},
    }


def other_types(value):
    if isinstance(value, dict):
        return {key: other_types(inner) for key, inner in value.items()}
    return 7 if isinstance(value, str | list) else ["seven"]


def retyped(data):
    try:
        return json.dumps(other_types(json.loads(data))).encode()
    except ValueError:
        return b"[7]"


DAMAGE = {
    "cut short": lambda data: data[: len(data) // 2],
    "scrambled": lambda data: data[: len(data) // 2] + random.Random(0).randbytes(len(data) - len(data) // 2),
    "other keys": lambda data: b'{"claude": {"y": 1}, "m": []}',
    "other types": retyped,
    "nested deep": lambda data: b"[" * 100_000,
}


@pytest.fixture
def layout(fleet):
    """One task has landed, one has asked with work in its worktree, and one is new."""
    fleet.use_fake_claude()
    fleet.configure(attempts=1, max_concurrent=1, daily_budget="$100")
    fleet.drop("first", "begin; work 0.1", priority=0)
    fleet.drop("asks", ASKS)
    fleet.run(code=3)
    fleet.drop("new", "begin; work 0.1", depends_on=["first"])
    return Layout(fleet.queue)


def assert_work_continues(fleet):
    assert "asks" in fleet.cli("status").stdout
    assert [task["id"] for task in fleet.json("ready")] == ["new"]
    fleet.cli("answer", "asks", "Go on")
    said = fleet.run()
    assert "failed" not in said and "behind" not in said, said
    assert sorted(fleet.landed()) == ["asks", "first", "new"]
    assert fleet.git("show", "HEAD:work") == "precious"
    assert sum(task["cost_usd"] for task in fleet.json("tasks", "--all")) == pytest.approx(0.4)
    mirror = Layout(fleet.queue).mirror
    assert fleet.git("rev-parse", "main", cwd=mirror) == fleet.git("rev-parse", "HEAD", cwd=fleet.queue)
    fleet.git("fsck", "--no-dangling", cwd=mirror)


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.slow
def test_every_cache_is_damaged_at_once(fleet, layout, damage):
    for path, sound in rare_files(layout).items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(sound))
    # The mirror and the insides of the worktrees are left alone, since their files belong to git and to the agents.
    kept = [
        *layout.cache.rglob("*"),
        *layout.state_dir.rglob("*"),
        *fleet.home.glob("worktrees/*/*"),
        *rare_files(layout),
    ]
    for path in set(kept):
        if path.is_file() and layout.mirror not in path.parents:
            path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert_work_continues(fleet)


@pytest.mark.slow
def test_every_cache_and_all_of_mdfleet_home_is_deleted(fleet, layout):
    shutil.rmtree(layout.cache)
    shutil.rmtree(fleet.home)
    assert_work_continues(fleet)


@pytest.mark.slow
@pytest.mark.parametrize("part", ["HEAD", "refs/heads/main", "objects"])
def test_a_damaged_mirror_is_made_again(fleet, layout, part):
    for path in [layout.mirror / part, *(layout.mirror / part).rglob("*")]:
        if path.is_file():
            path.unlink()
            path.write_text("damaged")
    assert_work_continues(fleet)


@pytest.mark.slow
@pytest.mark.parametrize("what", ["repo/queue/.mdfleet", "mdfleet-home"])
def test_deleted_under_a_running_agent(fleet, what):
    fleet.configure(attempts=2)
    supervisor = fleet.start()
    fleet.drop("runs", "echo $RUN > work; git add work; git commit -qm Mine; await gate")
    fleet.reached("gate")
    shutil.rmtree(fleet.root / what)
    fleet.drop("new")
    fleet.until("new", "done")
    fleet.open("gate")
    wait_for(lambda: fleet.state("runs") in ("done", "blocked"), supervisor.output, timeout=30)
    assert sorted(fleet.landed()) == ["new", "runs"]
    assert fleet.git("show", "HEAD:work")
