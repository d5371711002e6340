"""When `init --auto` turns the sandbox on, and what it writes along with it."""

import json
import tomllib
from types import SimpleNamespace

import pytest

from mdfleet.config.layout import Layout
from mdfleet.git.repository import Repository
from mdfleet.onboarding import auto_settings, sandbox_choice
from mdfleet.sandbox import support
from mdfleet.sandbox.support import Support
from support import sandbox
from support.sandbox import write_files

pytestmark = pytest.mark.slow

WITH_OVERLAYS = Support("bwrap", no_overlays="")


@pytest.fixture(autouse=True)
def needs_sandbox():
    sandbox.require_sandbox()


def written(fleet):
    return tomllib.loads((fleet.queue / "mdfleet.toml").read_text())


def propose(fleet, already_set=None, machine=WITH_OVERLAYS):
    return auto_settings.propose(Repository(fleet.repo), "main", already_set or {}, machine).settings


@pytest.mark.parametrize("key", ["setup", "check", "hook"])
def test_the_sandbox_is_left_off_if_it_breaks_a_queue(fleet, key):
    fleet.commit({".gitignore": ".env\n", "Makefile": ""})
    write_files(fleet.repo, {".env": "KEY=1"})
    command = f"cat {fleet.repo}/.env"
    if key == "hook":
        write_files(fleet.repo, {".git/hooks/pre-commit": f"#!/bin/sh\n{command}\n"})
        (fleet.repo / ".git/hooks/pre-commit").chmod(0o755)
    else:
        fleet.configure(**{key: command})

    said = fleet.cli("init", "--auto").stdout
    assert "`sandbox` is not set, because with it" in said and ".env: No such file" in said and "lacks .env" in said
    assert "sandbox" not in written(fleet) and written(fleet)["allow"] == ["make"]

    fleet.configure(copy=[".env"])
    assert "the sandbox is on" in fleet.cli("init", "--auto").stdout
    assert written(fleet)["sandbox"] is True


def test_a_queue_whose_check_fails_either_way_stays_as_it_is(fleet):
    fleet.configure(check="false")
    fleet.cli("init", "--auto", code=1)
    assert "sandbox" not in written(fleet)


@pytest.mark.parametrize("value", [False, "agent", True])
def test_a_choice_that_was_made_is_kept(fleet, value):
    fleet.commit({"Makefile": ""})
    fleet.configure(sandbox=value)
    fleet.cli("init", "--auto")
    assert written(fleet)["sandbox"] == value and ("allow" in written(fleet)) == (value is not True)


def test_where_the_sandbox_cannot_start_it_says_why_and_what_to_do(fleet):
    sandbox.wrap_bubblewrap(fleet, "echo 'bwrap: No permissions to create a new namespace' >&2; exit 1")
    said = fleet.cli("init", "--auto").stdout
    assert "No permissions" in said and "sandbox=agent" in said and "sandbox" not in written(fleet)


@pytest.mark.parametrize(("agent", "expected"), [("claude", "agent"), ("script", None)])
def test_on_macos_an_agents_own_sandbox_is_turned_on(fleet, monkeypatch, agent, expected):
    fleet.configure(agent=agent)
    for module in (sandbox_choice, support):
        monkeypatch.setattr(module, "sys", SimpleNamespace(platform="darwin"))
    choice = sandbox_choice.choose(Layout(fleet.queue), Repository(fleet.repo), "main", {}, show=None)
    assert choice.proposal.settings.get("sandbox") == expected and "Linux" in choice.reasons[0].message


def test_setup_is_not_skipped_if_the_users_install_lacks_something(bare):
    npm = "#!/bin/sh\ncase $1 in ci) mkdir -p node_modules; touch node_modules/tool;; run) ls node_modules/tool;; esac"
    write_files(bare.root, {"bin/npm": npm})
    (bare.root / "bin/npm").chmod(0o755)
    bare.env["PATH"] = f"{bare.root}/bin:{bare.env['PATH']}"
    manifest = json.dumps({"scripts": {"test": "tool"}})
    bare.make_repo({"package.json": manifest, "package-lock.json": "", ".gitignore": "node_modules/"})
    write_files(bare.repo, {"node_modules/.package-lock.json": ""})

    bare.cli("init", "--auto")
    assert written(bare)["sandbox"] is True and "setup_outputs" not in written(bare)


def test_data_and_generated_modules_are_proposed_and_secrets_are_not(bare):
    rules = ["data/*", "tests/fixtures/*", "private/*", "!.gitkeep", "*.so", "_version.py", "local.py", ".DS_Store"]
    tracked = ["data/.gitkeep", "tests/fixtures/.gitkeep", "private/.gitkeep", "shop/a.py", "shop/models/a.py"]
    bare.make_repo({".gitignore": "\n".join(rules), **dict.fromkeys(tracked, "")})
    needed = ["data/rows.csv", "shop/_version.py", "shop/_fast.cpython-311-x86_64-linux-gnu.so"]
    others = ["tests/fixtures/a.csv", "tests/fixtures/a.pem", "private/a.csv", "shop/local.py", "shop/models/.DS_Store"]
    write_files(bare.repo, dict.fromkeys([*needed, *others], ""))

    assert propose(bare)["link"] == ["data"]
    assert propose(bare)["copy"] == ["shop/_fast.*.so", "shop/_version.py"]
    assert not propose(bare, machine=None).keys() & {"link", "copy", "sandbox"}


@pytest.mark.parametrize(("group", "is_skipped"), [("dev", True), ("tests", False)])
def test_a_sync_is_not_skipped_if_the_users_own_may_leave_out_the_tests(bare, monkeypatch, group, is_skipped):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    bare.make_repo({"pyproject.toml": f"[dependency-groups]\n{group} = ['pytest']", "uv.lock": ""})
    assert ("setup_outputs" in propose(bare)) == is_skipped


def test_only_a_setup_that_does_nothing_but_install_is_skipped(bare):
    bare.make_repo({"web/package.json": "{}", "web/package-lock.json": "", "api/go.mod": ""})
    proposed = propose(bare)
    assert proposed["setup_outputs"] == ["web/node_modules/.package-lock.json"] and "allow" not in proposed
    assert "setup_outputs" in propose(bare, {"setup": proposed["setup"], "setup_inputs": proposed["setup_inputs"]})
    assert "setup_outputs" not in propose(bare, {"setup": "npm ci && make"})
    assert "setup_outputs" not in propose(bare, machine=Support("bwrap", "too old"))
