"""The names in the release's `mdfleet.__all__` are still there, and adapters written against them still run."""

import dataclasses
import json

import pytest
from release import python_api, recorded

import mdfleet

RELEASED = recorded.load("python-api")

# What pip makes of the `[project.entry-points."mdfleet.agents"]` table on the page "Adding an agent".
ENTRY_POINTS = "[mdfleet.agents]\nacme = mdfleet_acme:Acme\nthorough = mdfleet_thorough:Thorough\n"
ACME = """#!/bin/sh
echo "$*" >> "$OUT/acme-arguments"
cat >> "$OUT/acme-prompts"
echo '{"event": "start", "id": "talk-1"}'
echo '{"event": "tool", "name": "edit", "detail": "acme.txt"}'
case $* in
*--resume*) echo made > acme.txt; mdfleet done "Made it";;
*) mdfleet ask "Which?";;
esac
echo '{"event": "end", "text": "Bye", "input": 100, "output": 20}'
"""
THOROUGH = """
cat > "$OUT/stdin"
echo everything
for file in free.txt README.md; do
    echo '{"target": "'"$PWD/$file"'"}' | sh -c "$GUARD"
    echo $? >> "$OUT/guard-codes"
done
touch free.txt
mdfleet done "Did it"
"""


@pytest.mark.parametrize("name", RELEASED)
def test_a_class_has_the_members_and_signatures_that_it_had(name):
    members = python_api.describe()[name]
    for member, before in RELEASED[name].items():
        now = members[member]
        if member.endswith("()"):
            assert now[: len(before)] == before
            assert all("=" in added for added in now[len(before) :]), "a new parameter needs a default"
        else:
            assert recorded.without_additions(now, before) == before


def test_the_values_behave_as_they_did():
    assert "__version__" in mdfleet.__all__
    assert isinstance(mdfleet.__version__, str)
    assert mdfleet.Usage().tokens is None
    assert dataclasses.replace(mdfleet.Usage(1, 2), cache_read=4).tokens == 7
    assert mdfleet.Said("Hello") == mdfleet.Said(text="Hello")
    assert mdfleet.Fault("usage limit") is mdfleet.Fault.USAGE_LIMIT
    assert f"{mdfleet.Fault.FAILED}" == "failed"
    assert mdfleet.Command(["acme"]).env == {}

    agent = mdfleet.Agent()
    assert [*agent.poll(), *agent.exited(0)] == []
    assert list(agent.writes({"path": "a.txt"})) == ["a.txt"]
    assert agent.carry("talk", {}, {}) is False
    assert agent.billing({}) == "unknown"


def install_adapters(fleet):
    """Put the package on Python's path with its metadata, as installing it would, but not into the tests' venv."""
    site = fleet.root / "site"
    metadata = site / "mdfleet_acme-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: mdfleet-acme\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
    for module in (recorded.DATA / "adapter").glob("*.py"):
        (site / module.name).write_text(module.read_text())
    fleet.env["PYTHONPATH"] = str(site)


def test_the_adapter_from_the_docs_asks_resumes_and_lands(fleet):
    install_adapters(fleet)
    program = fleet.root / "bin/acme"
    program.parent.mkdir()
    program.write_text(ACME)
    program.chmod(0o755)
    fleet.env["PATH"] = f"{program.parent}:{fleet.env['PATH']}"
    fleet.configure(agents={"acme": {"args": ["--fast"]}})
    fleet.drop("work", agent="acme", model="large")

    supervisor = fleet.start()
    fleet.until("work", "blocked")
    fleet.type_answer("work", "The second one")
    fleet.until("work", "done")
    assert supervisor.interrupt() == 0

    assert (fleet.repo / "acme.txt").read_text() == "made\n"
    assert (fleet.out / "acme-arguments").read_text().splitlines() == [
        "--json --fast --model large",
        "--json --fast --model large --resume talk-1",
    ]
    prompts = (fleet.out / "acme-prompts").read_text()
    assert "# Task work" in prompts
    assert "The second one" in prompts
    task = fleet.task("work")
    assert (task["agent"], task["tokens"], task["summary"]) == ("acme", 240, "Made it")


@pytest.mark.slow
def test_an_adapter_that_uses_the_rest_of_the_protocol_lands(fleet):
    install_adapters(fleet)
    table = {"type": "thorough", "command": ["sh", "-c", THOROUGH], "allow": ["make lint"]}
    fleet.configure(agents={"mine": table}, protected=["README.md"])
    fleet.drop("thorough", agent="mine:large", budget="$2", check="test -f free.txt")

    fleet.run(code=0)

    assert fleet.landed() == ["thorough"]
    launch = json.loads((fleet.out / "launch.json").read_text())
    assert "test -f free.txt" in launch.pop("commands")
    assert set(launch.pop("git_dirs")) == {True}
    assert launch == {
        "settings": ["mine", "thorough", "workspace"],
        "allow": ["make lint"],
        "model": "large",
        "worktree": True,
        "run_folder": True,
        "scratch": True,
        "task": "thorough",
        "prompt": True,
        "conversation": None,
        "moved": False,
        "dollars": 2,
    }
    assert (fleet.out / "stdin").read_text() == "In place of the prompt"
    assert (fleet.out / "guard-codes").read_text().split() == ["0", "2"]
    task = fleet.task("thorough")
    assert (task["tokens"], task["cost_usd"], task["context_tokens"], task["context_window"]) == (15, 0.5, 7, 1000)
    log = fleet.cli("task", "thorough", "log").stdout
    assert "I will look." in log
    assert "make deploy" in log
