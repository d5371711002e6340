"""The real Gemini CLI, in its own sandbox and in mdfleet's, against the scripted model."""

import json
import sys
from dataclasses import replace

import pytest

from mdfleet.agents.gemini import Gemini
from mdfleet.agents.protocol import Launch
from mdfleet.config.agent_settings import AgentSettings
from support import sandbox_stories as stories
from support.real import TOKENS_WITHOUT_CACHE_WRITE, steps
from support.sandbox import require_sandbox, wrap_bubblewrap

pytestmark = pytest.mark.slow

SANDBOX_EXEC = """
[ "$1" = -p ] && exit
until [ "$1" = -f ]; do shift; done
cp "$2" "$OUT/profile"
shift 2
exec "$@"
"""


@pytest.fixture
def gemini(fleet, model):
    require_sandbox()
    fleet.configure(agent="gemini", agents={"gemini": model.gemini()})
    return fleet


def write(path):
    return "write_file", {"file_path": str(path), "content": "text\n"}


def test_its_own_sandbox_allows_every_command_and_cannot_be_widened(gemini, model):
    settings = (gemini.root / "home/.gemini/settings.json").read_text()
    gemini.configure(sandbox="agent")
    wider = {"network": True, "fileSystem": {"write": [str(gemini.repo)]}}
    widened = "run_shell_command", {"command": f"touch {gemini.repo}/widened", "additional_permissions": wider}
    script = 'echo > "$GEMINI_CLI_HOME/bin/bwrap"'
    stories.work_and_stray(gemini, model, write, script, f"touch {gemini.repo}/direct", widened)

    assert (gemini.repo / "api/network.txt").read_text() == "served cut off\n"
    assert (gemini.root / "home/.gemini/settings.json").read_text() == settings


def test_network_in_allow_opens_its_own_sandbox_and_a_subfolder_gets_no_placeholders(gemini, model):
    gemini.configure(sandbox="agent", allow=["network"])
    gemini.commit({"api/.gitignore": ""})
    probe = f"(cd .. && {stories.probe_network(gemini, model)}) > seen.txt"
    gemini.drop("serve", text=steps(probe, "ls -A > listed.txt", 'mdfleet done "Probed"'), dir="api")
    gemini.run()

    assert (gemini.repo / "api/seen.txt").read_text() == "served reached\n"
    assert (gemini.repo / "api/listed.txt").read_text().split() == [".gitignore", "listed.txt", "seen.txt"]


def test_nothing_runs_if_its_own_sandbox_cannot_start(gemini, model):
    wrap_bubblewrap(gemini, 'echo "bwrap: No permissions" >&2; exit 1')
    gemini.configure(sandbox="agent")
    gemini.drop("work", text=steps('touch "$OUT/ran"'))
    ended = gemini.cli("run", "--until-idle", code=None)

    assert "Gemini CLI's sandbox cannot start: bwrap: No permissions" in ended.stdout + ended.stderr
    assert not model.requests()


def test_project_settings_that_would_undo_its_own_sandbox_are_refused(gemini, model):
    gemini.configure(sandbox="agent")
    gemini.commit({"api/.gemini/settings.json": '{"security": {"toolSandboxing": false}}'})
    gemini.drop("work", text=steps('touch "$OUT/ran"'), dir="api")
    gemini.cli("run", "--until-idle", code=None)

    assert "api/.gemini/settings.json turns Gemini CLI's sandbox off" in gemini.text("work")
    assert not model.requests()


def test_attach_opens_the_conversation_in_mdfleets_sandbox(gemini, model):
    gemini.configure(sandbox=True)
    gemini.env["GEMINI_MODEL"] = "gemini-3.1-pro-preview"
    stories.attach_and_stray(gemini, model, ready="Done.")


def test_on_macos_it_starts_itself_under_seatbelt_with_the_runs_profile(gemini, model, monkeypatch):
    """The stand-in for `sandbox-exec` keeps the profile and enforces nothing."""
    stand_ins = {
        "sandbox-exec": SANDBOX_EXEC,
        "getconf": 'echo "$OUT"',
    }
    for name, script in stand_ins.items():
        (model.programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (model.programs / name).chmod(0o755)
    table = model.gemini()
    scratch = gemini.root / "run/.mdfleet/agent"
    scratch.mkdir(parents=True)
    hidden = gemini.root / 'a "secret"'
    settings = AgentSettings("gemini", "gemini")
    env = gemini.env | table["env"] | {"SANDBOX": "another"}
    launch = Launch(settings, table["model"], gemini.repo, gemini.root / "run", scratch, env, sandbox="agent")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        command = Gemini().command(replace(launch, hidden=[hidden]))
    gemini.call(*command.argv, env=env | command.env, stdin=steps("echo $SANDBOX > seen.txt"))

    profile = (gemini.out / "profile").read_text()
    assert f'(allow file-read* file-write* (subpath "{gemini.repo}"))' in profile
    assert f'(deny file-read* file-write* (subpath "{gemini.root}/a \\"secret\\""))' in profile
    assert (gemini.repo / "seen.txt").read_text() == "sandbox-exec\n"
    assert list(scratch.glob("gemini-in-agent-sandbox/*/chats/*")), "the chat is where live usage is read from"


def test_in_mdfleets_sandbox_it_works_and_changes_nothing_in_the_users_folder(gemini, model):
    folder = gemini.root / "home/.gemini"
    settings = json.loads((folder / "settings.json").read_text())
    settings["security"]["toolSandboxing"] = True
    (folder / "settings.json").write_text(json.dumps(settings | {"tools": {"sandbox": "docker"}}))
    (folder / "GEMINI.md").write_text("Ada likes short names.")
    (folder / "tmp/repo").mkdir(parents=True)
    (folder / "tmp/repo/.project_root").write_text(str(gemini.repo))
    (folder / "projects.json").write_text(json.dumps({"projects": {str(gemini.repo): "repo"}}))
    before = stories.files_in(folder)
    gemini.configure(sandbox=True)
    names = "settings.json GEMINI.md extensions/a/a.json policies/a.toml tmp/bin/rg tmp/repo/memory/GEMINI.md"
    plant = f"for name in {names}; do mkdir -p $(dirname $name); echo planted > $name; done 2>&-"
    plants = [f"cd {home}/.gemini; {plant}" for home in ("~", '"$GEMINI_CLI_HOME"')]
    stories.work_and_stray(gemini, model, write, *plants)

    assert (gemini.repo / "api/network.txt").read_text() == "served reached\n"
    assert "Ada likes short names." in model.heard("Your task: work")
    assert stories.files_in(folder) == before


def test_a_conversation_goes_on_in_the_worktree_whenever_sandbox_changes(gemini, model):
    stories.ask_across_settings(gemini, model, [True, False, "agent"])

    assert gemini.task("talk")["tokens"] == len(model.requests()) * TOKENS_WITHOUT_CACHE_WRITE


def test_in_mdfleets_sandbox_a_conversation_moves_to_another_account(gemini, model):
    other = gemini.root / "other/.gemini"
    other.mkdir(parents=True)
    (other / "settings.json").write_text((gemini.root / "home/.gemini/settings.json").read_text())
    accounts = [
        {"name": "first", "env": {"GEMINI_API_KEY": "limited-after-1"}},
        {"name": "second", "env": {"GEMINI_API_KEY": "dummy", "GEMINI_CLI_HOME": str(other.parent)}},
    ]
    gemini.configure(sandbox=True, agents={"gemini": model.gemini(accounts=accounts)})
    stories.move_between_accounts(gemini, model)
