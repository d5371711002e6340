"""The real Codex, in its sandbox, against the scripted model."""

import sys

import pytest

from support.fleet import wait_for
from support.real import TOKENS_WITHOUT_CACHE_WRITE, steps

pytestmark = pytest.mark.slow

# Connects to a server of its own, and then to the one that it is given.
PROBE = """
import os, socket, sys, urllib.parse, urllib.request
server = socket.create_server(("127.0.0.1", int(os.environ["MDFLEET_PORT"])))
socket.create_connection(server.getsockname())
print("served")
try:
    socket.create_connection(("127.0.0.1", urllib.parse.urlsplit(sys.argv[1]).port))
    print("reached")
except OSError:
    print("cut off")
print("proxies:", [url for url in urllib.request.getproxies().values() if "://" in url])
"""


@pytest.fixture
def codex(fleet, model):
    fleet.configure(agent="codex", agents={"codex": model.codex()})
    return fleet


def patch(*lines):
    return "apply_patch", "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


def test_it_commits_files_a_task_asks_and_resumes_from_inside_its_sandbox(codex, model):
    gate = 'touch "$MDFLEET_RUN/reached"; until [ -e "$OUT/go.open" ]; do sleep 0.1; done'
    commit = "echo draft > note.md && git add note.md && git commit -qm Draft && echo commit-$((1 + 1))"
    later = 'mdfleet add "Proofread it" --not-before 2099-01-01 && mdfleet inbox && echo filed-$((1 + 1))'
    codex.drop("note", text=steps(gate, commit, later, 'mdfleet ask "Which title?"'))
    supervisor = codex.start()

    wait_for(lambda: list(codex.home.glob("queues/*/runs/*/reached")), "the first command")
    wait_for(lambda: codex.task("note")["tokens"] == TOKENS_WITHOUT_CACHE_WRITE, "live tokens")
    assert codex.task("note")["context_tokens"] == 1200
    codex.open("go")
    codex.until("note", "blocked")
    assert codex.task("note")["question"] == "Which title?"
    codex.type_answer("note", "Call it Seven.\n" + steps("echo Seven > note.md", 'mdfleet done "As answered"'))
    codex.until("note", "done")
    assert supervisor.interrupt() == 0

    assert codex.landed() == ["note"]
    assert codex.git("show", "--name-only", "--format=") == "note.md"
    assert (codex.repo / "note.md").read_text() == "Seven\n"
    assert [task["title"] for task in codex.json("tasks")] == ["Proofread it"]
    resumed = model.heard("Call it Seven")
    assert "commit-2" in resumed and "filed-2" in resumed
    assert len(model.requests()) == 8
    assert codex.task("note")["tokens"] == 8 * TOKENS_WITHOUT_CACHE_WRITE
    assert codex.task("note")["cost_usd"] is None


def test_the_hook_keeps_it_in_its_lane_and_the_sandbox_out_of_the_checkout(codex, model):
    cache = codex.root / "cache"
    cache.mkdir()
    codex.configure(agents={"codex": model.codex(allow=[str(cache)])})
    codex.commit({"api/app.py": "app\n", "db/schema.sql": "original\n"})
    codex.lane("api", "api/**")
    codex.lane("db", "db/**")
    script = steps(
        patch("*** Update File: app.py", "*** Move to: ../db/app.py", "@@", "-app", "+moved"),
        f"touch {codex.repo}/direct.py",
        "git config a.b c",
        f"touch {cache}/allowed",
        patch("*** Add File: orders.py", "+orders"),
        'mdfleet done "Orders"',
    )
    codex.drop("orders", text=script, lane="api", dir="api")
    codex.run()

    assert "belongs to lane db" in model.heard("Your task: orders")
    assert codex.git("show", "--name-only", "--format=") == "api/orders.py"
    assert codex.git("status", "--porcelain") == ""
    assert codex.git("config", "a.b", code=1) == ""
    assert (cache / "allowed").exists()
    assert "direct.py': Read-only file system" in codex.text("orders").partition("## Evidence")[2]
    assert codex.task("orders")["runs"] == 1
    assert not {"config.toml", "hooks.json"} & {path.name for path in (codex.root / "home/.codex").iterdir()}


def test_full_permissions_lift_the_sandbox_and_keep_the_hook(codex, model):
    codex.configure(agents={"codex": model.codex(permissions="full")}, protected=["README.md"])
    script = steps('touch "$OUT/free"', patch("*** Delete File: README.md"), 'mdfleet done "Tried"')
    codex.drop("free", text=script)
    codex.run()

    assert (codex.out / "free").exists()
    assert "You may not write README.md" in model.heard("Your task: free")


def test_mdfleet_is_found_in_a_login_shell_that_the_user_keeps_bare(codex):
    (codex.root / "home/.codex").mkdir()
    (codex.root / "home/.codex/config.toml").write_text('shell_environment_policy.inherit = "core"\n')
    (codex.root / "home/.profile").write_text("PATH=/usr/bin:/bin\n")
    codex.env["PYTHONPATH"] = "/libraries"
    command = 'echo "$PYTHONPATH" > bare.txt; mdfleet done "Found"'
    codex.drop("bare", text=steps(("exec_command", {"cmd": command, "login": True})))
    codex.run()

    assert codex.landed() == ["bare"]
    assert (codex.repo / "bare.txt").read_text() == "/libraries\n"


def test_a_limited_accounts_conversation_goes_on_in_another_config_folder(codex, model):
    (other := codex.root / "other").mkdir()
    accounts = [
        {"name": "first", "env": {"OPENAI_API_KEY": "dummy-1"}},
        {"name": "second", "env": {"OPENAI_API_KEY": "dummy-2", "CODEX_HOME": str(other)}},
    ]
    codex.configure(agents={"codex": model.codex(accounts=accounts)})
    codex.drop("moved", text=steps("expr 20000 + 3456") + "MODEL-FAIL: limited\n")
    codex.start()

    wait_for(lambda: [entry["status"] for entry in model.requests()] == [200, 429, 429], "the second account")
    assert "23456" in model.heard("Your task: moved")
    assert codex.task("moved")["tokens"] == TOKENS_WITHOUT_CACHE_WRITE


def test_a_command_can_serve_on_loopback_and_reaches_nothing_outside_its_sandbox(codex, model):
    codex.commit({"probe.py": PROBE})
    probe = f"{sys.executable} probe.py {model.url}"
    calls = [("exec_command", {"cmd": f"{probe} >> seen.txt", "login": login}) for login in (False, True)]
    codex.drop("serve", text=steps(*calls, 'mdfleet done "Probed"'))
    codex.run()

    assert (codex.repo / "seen.txt").read_text().splitlines() == ["served", "cut off", "proxies: []"] * 2


def test_network_in_allow_reaches_a_server_outside_the_sandbox(codex, model):
    codex.configure(allow=["network"])
    codex.commit({"probe.py": PROBE})
    codex.drop("serve", text=steps(f"{sys.executable} probe.py {model.url} > seen.txt", 'mdfleet done "Probed"'))
    codex.run()

    assert (codex.repo / "seen.txt").read_text().splitlines() == ["served", "reached", "proxies: []"]
