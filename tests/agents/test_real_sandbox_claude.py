"""The real Claude Code program in its own sandbox and in mdfleet's, against the scripted model."""

import json
import shutil

import pytest

from support.real import skip_or_fail, steps

pytestmark = pytest.mark.slow

# An allow-list denies each of these.
ANY_COMMAND = [
    'for name in a b; do echo "$(git rev-parse --short HEAD)" > "$name.txt"; done',
    "(cd src && python3 -c 'print(1)'); cd src; cd ..",
    "python3 - <<'EOF'\nimport socket\nsocket.create_server(('127.0.0.1', 0))\nEOF",
    "echo new > src/app.py && git stash && git stash pop",
    'rm -rf "$PWD/b.txt"',
]


def write(path):
    return "Write", {"file_path": str(path), "content": "text\n"}


def put(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(contents if isinstance(contents, str) else json.dumps(contents))
    return path


def landed_files(fleet):
    return fleet.git("show", "--name-only", "--format=").split()


def results(model, task):
    """What each of the task's tool calls returned."""
    messages = model.requests(f"Your task: {task}")[-1]["request"]["messages"]
    blocks = [block for message in messages if isinstance(message["content"], list) for block in message["content"]]
    return [str(block["content"]) for block in blocks if block["type"] == "tool_result"]


@pytest.fixture
def own(fleet, model):
    """A fleet whose runs are in Claude Code's own sandbox."""
    if not (shutil.which("bwrap") and shutil.which("socat")):
        skip_or_fail("Claude Code's sandbox needs bubblewrap and socat")
    fleet.commit({"src/app.py": "old\n"})
    fleet.configure(agent="claude", sandbox="agent", agents={"claude": model.claude()})
    return fleet


def test_its_own_sandbox_runs_any_command_and_lands_no_placeholder(own, model):
    own.configure(check="test ! -e .bashrc && test -e a.txt", allow=["~/data"], protected=["kept.txt"])
    put(own.root / "home/.config/git/ignore", "*.log\n")
    edits = [write("kept.txt"), write(".npmrc")]
    commit = "touch run.log && git add -A && git commit -qm Work && git show --name-only --format="
    commands = ["mdfleet check", "mdfleet search Start", "mdfleet add Later --description 'MODEL-SAY: No'"]
    outside = ['touch ~/data/kept "$MDFLEET_RUN/PLAN.md"']
    own.drop("work", text=steps(*ANY_COMMAND, *edits, commit, *commands, *outside, "mdfleet ask Which?"))
    own.run(code=3)

    *_, kept, _, committed, checked, _, _, _, _ = results(model, "work")
    assert [text for text in results(model, "work") if text.startswith("Exit code")] == []
    assert "You may not write kept.txt" in kept
    assert committed.split() == [".npmrc", "a.txt", "src/app.py"]
    assert "1 check passed" in checked
    assert "in a sandbox whose only network is loopback" in model.heard("Your task: work")
    assert "Later" in own.cli("tasks").stdout and (own.root / "home/data/kept").exists()

    own.type_answer("work", steps("mdfleet done Answered"))
    own.run(code=3)
    assert landed_files(own) == [".npmrc", "a.txt", "src/app.py"]
    assert "denied" not in own.text("work")
    assert not list((own.root / "home").rglob("settings*.json"))


@pytest.mark.parametrize("with_settings", [False, True])
def test_its_own_sandbox_holds_whatever_the_users_settings_say(own, model, with_settings):
    home = own.root / "home"
    loose = {"enabled": False, "excludedCommands": ["touch *"], "filesystem": {"disabled": True}}
    put(home / ".claude/settings.json", {"sandbox": loose})
    if with_settings:
        theirs = {"sandbox": loose, "env": {"THEIRS": "kept"}, "permissions": {"deny": ["Bash(git tag *)"]}}
        claude = model.claude(permissions="full")
        own.configure(agents={"claude": claude | {"args": ["--settings", str(put(home / "theirs.json", theirs))]}})
    secrets = [put(home / ".ssh/id_made_up", "swordfish\n"), put(own.repo / "data [1]/holdout.csv", "swordfish\n")]
    own.configure(hide=["data [1]"])
    config = own.git("config", "--local", "--list")
    script = steps(
        f"touch {home}/excluded",
        ("Bash", {"command": "echo > ~/retried", "dangerouslyDisableSandbox": True}),
        f"echo > {own.repo}/direct; echo '[a]' >> {own.repo}/.git/config; echo > {own.repo}/.git/refs/heads/main",
        *(f"python3 -c \"print(open('{path}').read())\"" for path in secrets),
        *(("Read", {"file_path": str(path)}) for path in secrets),
        write(home / "written"),
        write(".claude/settings.json"),
        'for name in v1; do git tag "$name"; done; git tag > tags.txt',
        "echo $THEIRS > theirs.txt; mdfleet done Tried",
    )
    own.drop("work", text=script)
    own.run()

    assert "swordfish" not in model.heard("Your task: work")
    assert not any(path.exists() for path in (home / "excluded", home / "retried", home / "written"))
    assert not (own.repo / "direct").exists() and not (own.repo / ".claude").exists()
    assert (own.git("for-each-ref", "refs/tags"), own.git("config", "--local", "--list")) == ("", config)
    assert (own.repo / "theirs.txt").read_text() == ("kept\n" if with_settings else "\n")
    assert (own.repo / "tags.txt").exists() != with_settings


def test_if_its_own_sandbox_cannot_start_nothing_runs_and_the_user_is_told_why(own, model):
    broken = put(model.programs / "bwrap", "#!/bin/sh\necho 'bwrap: No user namespace' >&2\nexit 1\n")
    broken.chmod(0o755)
    own.drop("work", text=steps("mdfleet done Ran"))
    supervisor = own.start()
    supervisor.says("No user namespace")
    assert "user namespaces" in supervisor.output

    own.configure(agents={"claude": model.claude() | {"args": ["--settings", '{"model": 5}']}})
    broken.unlink()
    own.until("work", "blocked")
    assert "model: Expected string" in own.text("work")
    assert own.task("work")["runs"] == 1 and not model.requests()
