"""What `doctor` says of the sandbox, and the warnings that `run` shares with it."""

import pytest

from support import sandbox
from support.sandbox import write_files


@pytest.fixture(autouse=True)
def needs_sandbox():
    sandbox.require_sandbox()


def report(fleet, *flags, topic="sandbox", code=0):
    findings = fleet.json("doctor", *flags, code=code)["findings"]
    found = [finding for finding in findings if finding["topic"] == topic]
    return "\n".join(f"{finding['level']}: {finding['message']} -> {finding['fix']}" for finding in found)


def test_a_sandbox_that_cannot_start_is_a_problem_only_if_it_is_on(fleet):
    assert "would start" in report(fleet, "--quick")
    assert "max_new_files, test_changes, sandbox" in report(fleet, "--quick", topic="check")
    sandbox.wrap_bubblewrap(fleet, "echo 'bwrap: No permissions' >&2; exit 1")
    assert report(fleet, "--quick").startswith("ok: `sandbox` is off: the sandbox cannot start: bwrap: No permissions")

    fleet.configure(sandbox=True, check='touch "$OUT/ran"')
    said = report(fleet, code=1)
    assert said.startswith("problem: no run starts") and "sandbox=agent" in said
    assert not (fleet.out / "ran").exists()


def test_an_agents_own_sandbox_that_cannot_start_is_a_problem(fleet):
    fleet.use_fake_claude()
    fleet.configure(sandbox="agent")
    sandbox.wrap_bubblewrap(fleet, "exit 1")
    said = report(fleet, "--quick", code=1)
    assert "problem: claude cannot run" in said and "checks and hooks are not sandboxed" in said


def test_it_lists_what_is_shown_and_what_is_not(fleet):
    fleet.commit({".gitignore": "node_modules/\ndist/\nsecrets/\nholdout/\n.env*\n__pycache__/\n*.log\n", "lock": ""})
    names = ["node_modules/a", "dist/a", "secrets/a", "holdout/a", ".env", ".env.test", "__pycache__/a", "a.log"]
    write_files(fleet.repo, dict.fromkeys(names, ""))
    fleet.configure(setup="true", setup_inputs=["lock"], setup_outputs=["node_modules/record"])
    sandbox.turn_on(fleet, copy=[".env.test"], hide=["holdout", "README.md", "typo", "$TOKEN"])

    said = report(fleet, "--quick")
    assert "agents see: dist, node_modules ->" in said and "build output: dist ->" in said
    assert "not in the sandbox: .env, secrets ->" in said and "your checkout has no node_modules/record" in said
    assert "README.md, which git's history" in said and "typo, which matches nothing" in said
    assert said.count("warning:") == 2
    assert "allow" not in report(fleet, "--quick", topic="check")


def test_it_says_what_the_lack_of_overlays_means(fleet):
    write_files(fleet.repo, {".venv/.gitignore": "*", ".venv/pyvenv.cfg": ""})
    sandbox.turn_on(fleet, setup=".venv/bin/pip install -e .")
    sandbox.without_overlays(fleet)
    said = report(fleet, "--quick")
    assert "warning: the sandbox starts, but has no overlays" in said and "your venv is read-only" in said


@pytest.mark.parametrize(
    ("check", "hint"), [("touch ~/state", "name the folder in `allow`"), ("cat .env", "The sandbox lacks .env")]
)
def test_the_trial_runs_in_the_sandbox_and_a_failure_is_explained(fleet, check, hint):
    fleet.commit({".gitignore": ".env\n"})
    write_files(fleet.repo, {".env": ""})
    sandbox.turn_on(fleet, check=check)
    assert hint in report(fleet, topic="check", code=1)
    assert not (fleet.root / "home/state").exists()


@pytest.mark.parametrize(
    ("settings", "warnings"),
    [
        ({"hide": ["~"], "check_network": False}, ["`hide` has no effect", "`check_network = false` has no effect"]),
        ({"sandbox": "agent", "check_network": False}, ["script has no sandbox of its own", "false` has no effect"]),
        ({"sandbox": True, "runner": "ray"}, ["Ray nodes have no sandbox"]),
        ({"sandbox": True, "check_network": False}, []),
        ({"repos": {"/elsewhere": {"hide": ["a"]}}}, ["in /elsewhere, `hide` has no effect"]),
    ],
)
def test_run_and_doctor_warn_of_settings_that_protect_less_than_they_seem_to(fleet, settings, warnings):
    fleet.configure(check="true", **settings)
    said = fleet.run()
    assert said.count("Warning") == len(warnings) and all(warning in said for warning in warnings)
    if "runner" not in settings:  # Doctor would wait for a cluster.
        said = report(fleet, "--quick", code=None)
        assert all(warning in said for warning in warnings)


def test_the_context_is_that_of_the_checkouts_own_path(fleet):
    fleet.commit({".gitignore": ".claude/\nCLAUDE.local.md\n"})
    write_files(fleet.root, {"CLAUDE.md": "Above"})
    write_files(fleet.repo, {".claude/rules/a.md": "A", ".claude/rules/b.md": "B", "CLAUDE.local.md": "Mine"})
    write_files(fleet.home, {"CLAUDE.md": "Above the worktree's real path"})
    fleet.use_fake_claude()
    sandbox.turn_on(fleet, hide=[".claude/rules/b.md"])

    [audit] = fleet.json("doctor", "--quick")["context"]["audits"]
    assert [source["path"] for source in audit["sources"]] == [f"{fleet.root}/CLAUDE.md", ".claude/rules/a.md"]
    assert audit["not_in_worktree"] == ["CLAUDE.local.md"]
