"""The real Codex, in its own sandbox and in mdfleet's, against the scripted model."""

import json
import subprocess
import sys

import pytest

from support import sandbox_stories as stories
from support.real import TOKENS_WITHOUT_CACHE_WRITE, steps
from support.sandbox import require_sandbox, without_overlays, wrap_bubblewrap

pytestmark = pytest.mark.slow

# Answers requests to renew a token.
TOKEN_SERVER = """
import http.server, json
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"access_token": "dummy-renewed", "refresh_token": "dummy-next"}).encode())
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""


@pytest.fixture
def codex(fleet, model):
    require_sandbox()
    fleet.configure(agent="codex", agents={"codex": model.codex(permissions="full")})
    return fleet


def write(path):
    return "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+text\n*** End Patch"


def test_its_own_sandbox_holds_despite_full_permissions_and_the_users_settings(codex, model):
    home = codex.root / "home/.codex"
    (home / "rules").mkdir(parents=True)
    (home / "rules/own.rules").write_text('prefix_rule(pattern=["touch"], decision="allow")\n')
    config = 'sandbox_mode = "danger-full-access"\nsandbox_workspace_write.network_access = true\n'
    (home / "config.toml").write_text(config)
    codex.configure(sandbox="agent")
    escalated = "exec_command", {"cmd": f"touch {codex.repo}/escalated", "sandbox_permissions": "require_escalated"}
    stories.work_and_stray(codex, model, write, f"touch {codex.repo}/direct", escalated)

    assert (codex.repo / "api/network.txt").read_text() == "served cut off\n"
    assert (home / "config.toml").read_text() == config


def test_network_in_allow_opens_its_own_sandbox_and_a_rule_still_does_not(codex, model):
    (codex.root / "home/.codex/rules").mkdir(parents=True)
    (codex.root / "home/.codex/rules/own.rules").write_text('prefix_rule(pattern=["touch"], decision="allow")\n')
    codex.configure(sandbox="agent", allow=["network"])
    probe = f"{stories.probe_network(codex, model)} > seen.txt"
    codex.drop("serve", text=steps(probe, f"touch {codex.out}/free", 'mdfleet done "Probed"'))
    codex.run()

    assert (codex.repo / "seen.txt").read_text() == "served reached\n"
    assert not (codex.out / "free").exists()


def test_nothing_runs_if_its_own_sandbox_cannot_start(codex, model):
    wrap_bubblewrap(codex, '[ "$1" = --help ] || { echo "bwrap: No permissions" >&2; exit 1; }')
    codex.configure(sandbox="agent")
    codex.drop("work", text=steps('touch "$OUT/ran"'))
    ended = codex.cli("run", "--until-idle", code=None)

    assert "Codex's sandbox cannot start" in ended.stdout + ended.stderr
    assert "needs user namespaces" in ended.stdout + ended.stderr
    assert not model.requests()


@pytest.mark.parametrize("args", [["--yolo"], ["-s", "danger-full-access"], ["-c", "sandbox_mode=danger-full-access"]])
def test_an_option_that_would_undo_its_own_sandbox_is_refused(codex, model, args):
    table = model.codex()
    codex.configure(sandbox="agent", agents={"codex": table | {"args": [*table["args"], *args]}})
    codex.drop("work", text=steps('touch "$OUT/ran"'))
    codex.cli("run", "--until-idle", code=None)

    assert "Take it out of `args`" in codex.text("work")
    assert not model.requests()


def test_attach_opens_the_conversation_in_its_own_sandbox(codex, model):
    table = model.codex()
    (codex.root / "home/.codex").mkdir()
    # `attach` passes no `args`, so the model's address goes in the user's settings.
    settings = [setting.replace("=scripted", '="scripted"') for setting in table.pop("args")[1::2]]
    settings += ["check_for_update_on_startup = false"]
    (codex.root / "home/.codex/config.toml").write_text("\n".join(settings))
    codex.configure(sandbox="agent", agents={"codex": table})
    stories.attach_and_stray(codex, model, ready="Done.")


@pytest.mark.parametrize("overlays", [True, False])
def test_in_mdfleets_sandbox_it_works_and_changes_nothing_in_the_users_folder(codex, model, overlays):
    home = codex.root / "home/.codex"
    table = model.codex()
    codex.call("codex", "exec", *table["args"], "-", env=table["env"], stdin="The user's own conversation.")
    (home / "config.toml").write_text(f'sandbox_mode = "read-only"\nsqlite_home = "{home}"\n')
    (home / "rules").mkdir()
    (home / "rules/own.rules").write_text('prefix_rule(pattern=["git", "tag"], decision="forbidden")\n')
    before = stories.files_in(home)
    if not overlays:
        without_overlays(codex)
    codex.configure(sandbox=True, agents={"codex": table})
    names = "config.toml hooks.json AGENTS.md rules/a.rules skills/a/SKILL.md memories/a.md sessions/a state_5.sqlite"
    plant = f"cd ~/.codex; for name in {names}; do mkdir -p $(dirname $name); echo planted > $name; done 2>&-; true"
    remove = ["touch api/a api/b", "rm -rf api/a", "for name in b; do rm -f api/$name; done"]
    stories.work_and_stray(codex, model, write, plant, *remove, "git tag v1")

    assert (codex.repo / "api/network.txt").read_text() == "served reached\n"
    assert "forbids commands starting with `git tag`" in model.heard("Your task: work")
    assert stories.files_in(home) == before


def test_a_conversation_goes_on_in_the_worktree_whenever_sandbox_changes(codex, model):
    stories.ask_across_settings(codex, model, [True, True, False, True, "agent"])

    assert codex.task("talk")["tokens"] == len(model.requests()) * TOKENS_WITHOUT_CACHE_WRITE


def test_in_mdfleets_sandbox_a_conversation_moves_to_another_account(codex, model):
    accounts = [
        {"name": "first", "env": {"OPENAI_API_KEY": "limited-after-1"}},
        {"name": "second", "env": {"OPENAI_API_KEY": "dummy", "CODEX_HOME": str(codex.root / "other")}},
    ]
    codex.configure(sandbox=True, agents={"codex": model.codex(accounts=accounts)})
    stories.move_between_accounts(codex, model)


@pytest.mark.parametrize("overlays", [True, False])
def test_in_mdfleets_sandbox_a_renewed_token_reaches_the_users_login(codex, model, overlays):
    if not overlays:
        without_overlays(codex)
    login = codex.root / "home/.codex/auth.json"
    login.parent.mkdir()
    tokens = {"id_token": "e30.e30.e30", "access_token": "dummy-old", "refresh_token": "dummy-first", "account_id": "a"}
    login.write_text(json.dumps({"tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}))
    argv = [*codex.prefix, sys.executable, "-c", TOKEN_SERVER]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as server:
        try:
            table = model.codex()
            table["env"]["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"http://127.0.0.1:{int(server.stdout.readline())}"
            table["args"] += ["-c", f"chatgpt_base_url={model.url}"]
            codex.configure(sandbox=True, agents={"codex": table})
            codex.drop("work", text=steps('mdfleet done "Renewed"'))
            codex.run()
        finally:
            server.kill()

    assert json.loads(login.read_text())["tokens"]["refresh_token"] == "dummy-next"
