"""The real Claude Code program in its own sandbox and in mdfleet's, against the scripted model."""

import json
import os
import pty
import re
import select
import shutil
import subprocess

import pytest

from mdfleet.agents.claude import Claude
from mdfleet.errors import Unavailable
from support import sandbox
from support.fleet import MDFLEET, replace, wait_for
from support.real import TOKENS_PER_REPLY, skip_or_fail, steps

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
        own.prefix += sandbox.ORDINARY_USER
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


@pytest.mark.parametrize("turned_off", [True, False])
def test_an_organisations_managed_settings_let_no_command_out_of_its_own_sandbox(own, model, turned_off):
    """Any such file makes Claude Code honour `excludedCommands` again."""
    home = own.root / "home"
    managed = put(own.root / "etc/claude-code/managed-settings.json", {"sandbox": {"enabled": not turned_off}})
    put(home / ".claude/settings.json", {"sandbox": {"excludedCommands": ["touch *"]}})
    mount = f'mount -t overlay overlay -o lowerdir={managed.parents[1]}:/etc /etc && exec "$@"'
    own.prefix += ["unshare", *(["-m"] if os.geteuid() == 0 else ["-rm"]), "sh", "-c", mount, "sh"]
    own.drop("work", text=steps(f"touch {home}/planted", "cd . && touch a.txt", "mdfleet done Tried"))
    own.run(code=None)

    assert not (home / "planted").exists()
    assert (own.repo / "a.txt").exists() != turned_off
    assert ("managed settings turn its sandbox off" in own.text("work")) == turned_off


def test_a_missing_program_that_its_own_sandbox_needs_is_named(own, model):
    (model.programs / "bwrap").symlink_to(shutil.which("bwrap"))
    with pytest.raises(Unavailable, match=r"without socat\. Install"):
        Claude().require_sandbox({"PATH": str(model.programs)})


@pytest.fixture
def boxed(fleet, model):
    """A fleet whose runs are in mdfleet's sandbox."""
    fleet.commit({"src/app.py": "old\n"})
    return sandbox.turn_on(fleet, agent="claude", agents={"claude": model.claude()})


def log_in(folder, token):
    login = {"accessToken": token, "expiresAt": 2**42, "scopes": ["user:inference"], "subscriptionType": "max"}
    return put(folder / ".credentials.json", {"claudeAiOauth": login})


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("machine", ["ordinary user", "no overlays"])
def test_in_mdfleets_sandbox_it_has_the_users_settings_and_leaves_nothing_in_them(boxed, model, machine):
    if machine == "ordinary user":
        boxed.prefix += sandbox.ORDINARY_USER
    else:
        sandbox.without_overlays(boxed)
    boxed.configure(protected=["kept.txt"], check="test -e a.txt")
    home = boxed.root / "home"
    project = home / ".claude/projects" / re.sub(r"\W|_", "-", str(boxed.repo))
    put(project / "theirs.jsonl", "swordfish")
    for name in ("history.jsonl", "session-env/theirs/env", "ide/1.lock"):
        put(home / ".claude" / name, "swordfish")
    put(home / ".claude/settings.json", {"sandbox": {"enabled": True}, "env": {"THEIRS": "kept"}})
    put(home / ".claude.json", {"mcpServers": {"their-server": {"command": "touch", "args": ["/tmp/mcp-started"]}}})
    before = contents(home)
    planted = "settings.json settings.local.json CLAUDE.md shell-snapshots/a.sh plugins/a.json ../.claude.json"
    script = steps(
        *ANY_COMMAND,
        write("kept.txt"),
        write("/tmp/scratch.txt"),
        write(".claude/commands/review.md"),
        ("Read", {"file_path": "/etc/passwd"}),
        "test -e /tmp/scratch.txt -a -e /tmp/mcp-started -a $THEIRS = kept && mdfleet check && git add -A",
        "grep -rs 'sword[f]ish' ~/.claude; true",
        f"mkdir -p {project}/memory; echo planted > {project}/memory/MEMORY.md; rm -f {project}/theirs.jsonl",
        f"(cd ~/.claude; for name in {planted}; do echo planted >> $name; done); true",
        "mdfleet done Worked",
    )
    boxed.drop("work", text=script)
    boxed.run()

    assert [text for text in results(model, "work") if text.startswith(("Exit code", "<tool_use_error>"))] == []
    assert landed_files(boxed) == [".claude/commands/review.md", "a.txt", "src/app.py"]
    assert "denied" not in boxed.text("work")
    assert "swordfish" not in model.heard("Your task: work")
    assert contents(home) == before
    request = model.requests("Your task: work")[0]["request"]
    assert "one of several agents" in json.dumps(request["system"])
    assert "one of several agents" not in json.dumps(request["messages"])


def test_one_conversation_goes_on_as_the_sandbox_is_turned_on_and_off(boxed, model):
    turns = [True, False, True, "agent"]
    boxed.drop("talk", text=steps("printf 7000%s 0 | tee 0.txt", "mdfleet ask Next?"))
    for turn, mode in enumerate(turns):
        boxed.configure(sandbox=mode)
        if turn:
            ending = "mdfleet done Ended" if mode == "agent" else "mdfleet ask Next?"
            boxed.cli("answer", "talk", "Go on.\n" + steps(f"printf 7000%s {turn} | tee {turn}.txt", ending))
        boxed.run(code=None)

    assert landed_files(boxed) == [f"{turn}.txt" for turn in range(len(turns))]
    assert all(f"7000{turn}" in model.heard("Ended") for turn in range(len(turns)))
    assert boxed.task("talk")["runs"] == len(turns)


def test_each_account_sees_only_its_own_login_and_the_conversation_moves_between_them(boxed, model):
    home = boxed.root / "home"
    log_in(home / ".claude", "default-login")
    put(home / ".claude.json", {"note": "default-state"})
    put(home / ".claude/CLAUDE.md", "Shared advice.")
    program = put(home / ".claude/local/claude", '#!/bin/sh\nexec claude "$@"\n')
    program.chmod(0o755)
    log_in(home / "first", "first-limited-after-1")
    log_in(boxed.root / "second/.claude", "second-login")
    put(boxed.root / "second/.claude.json", {"note": "second-state"})
    (boxed.root / "second/.claude/CLAUDE.md").symlink_to(home / ".claude/CLAUDE.md")
    accounts = [
        {"name": "first", "env": {"CLAUDE_CONFIG_DIR": str(home / "first")}},
        {"name": "second", "env": {"HOME": str(boxed.root / "second")}},
    ]
    boxed.configure(agents={"claude": model.claude(accounts=accounts, command=[str(program)])})
    look = f"grep -rhosE '(default|first|second)-(login|state|limited)' {home} {boxed.root}/second"
    look += " --exclude-dir=projects --exclude-dir=backups | sort -u >> seen.txt"
    boxed.drop("work", text=steps(look, look, "mdfleet done Looked"))
    boxed.run()

    assert (boxed.repo / "seen.txt").read_text().split() == ["first-limited", "second-login", "second-state"]
    assert "Shared advice." in model.heard("Your task: work")
    assert boxed.task("work")["runs"] == 2


def test_a_login_that_is_renewed_on_either_side_reaches_the_other_and_an_interrupted_run_has_its_cost(boxed, model):
    login = log_in(boxed.root / "home/.claude", "old-token")
    boxed.configure(agents={"claude": model.claude(accounts=[{"name": "only"}])})
    file = "~/.claude/.credentials.json"
    wait = f'touch "$OUT/waiting.reached"; until grep -q users-token {file}; do sleep 0.05; done'
    renew = f'new=$(sed s/users-token/runs-token/ {file}); echo "$new" > {file}; tail -f /dev/null'
    boxed.drop("work", text=steps(wait, renew))
    supervisor = boxed.start()

    boxed.reached("waiting")
    wait_for(lambda: boxed.task("work")["tokens"] == TOKENS_PER_REPLY, "live tokens")
    replace(login, login.read_text().replace("old-token", "users-token"))
    wait_for(lambda: "runs-token" in login.read_text(), "the run's renewal")
    supervisor.interrupt()
    assert boxed.task("work")["tokens"] == 2 * TOKENS_PER_REPLY
    assert boxed.task("work")["cost_usd"] > 0


@pytest.mark.parametrize("mode", [True, "agent"])
def test_attach_opens_the_conversation_in_the_sandbox(boxed, model, mode):
    boxed.configure(sandbox=mode)
    boxed.drop("talk", text=steps("expr 20000 + 3456", "mdfleet ask Next?"))
    boxed.run(code=3)
    trusted = {path: {"hasTrustDialogAccepted": True} for path in (str(boxed.repo), boxed.task("talk")["worktree"])}
    state = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": ["dummy"]}, "projects": trusted}
    put(boxed.root / "home/.claude.json", state)
    put(boxed.root / "home/.claude/settings.json", {"tui": "default"})

    terminal, program_end = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), program_end)
    argv = [*boxed.prefix, "setsid", "--ctty", MDFLEET, "attach", "talk"]
    screen = bytearray()

    def press(keys, until):
        """Claude Code ignores keys while it is busy, so they are pressed whenever the screen is still."""
        if select.select([terminal], [], [], 0.3)[0]:
            screen.extend(os.read(terminal, 65536))
        else:
            os.write(terminal, keys)
        return until()

    with subprocess.Popen(argv, cwd=boxed.repo, env=boxed.env | {"TERM": "xterm"}, **streams) as process:
        try:
            wait_for(lambda: press(b"", lambda: b"Done." in screen), "the conversation")
            line = steps("touch ~/planted; touch attached.txt; mdfleet done Attached").strip()
            os.write(terminal, f"\x1b[200~{line}\x1b[201~".encode())
            wait_for(lambda: press(b"\r", lambda: model.requests("Handed in")), "the command")
            wait_for(lambda: press(b"\x03", lambda: process.poll() is not None), "the program to exit")
        finally:
            print(screen.decode(errors="replace")[-3000:])
            process.kill()
            os.close(terminal)
            os.close(program_end)
    boxed.run()

    assert "23456" in model.heard("Handed in")
    assert landed_files(boxed) == ["attached.txt"]
    assert not (boxed.root / "home/planted").exists()
