"""The forge's token is kept from agents and from the commands that run their code."""

import pytest

from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.executors import environment
from support import sandbox

TOKEN = "made-up-token-0123456789"
EXPORTED = {"GH_TOKEN": TOKEN, "GITEA_TOKEN": TOKEN, "WORK_TOKEN": TOKEN, "MIRROR": f"https://{TOKEN}@forge.example"}


def environments(fleet, **settings):
    """Land a task, and return the environment that each kind of process had."""
    hook = fleet.repo / ".git/hooks/pre-commit"
    hook.write_text('#!/bin/sh\nenv > "$OUT/hook.env"\n')
    hook.chmod(0o755)
    fleet.configure(hooks=True, **{key: f'env > "$OUT/{key}.env"' for key in ("setup", "check", "after_land")})
    fleet.configure(**settings)
    fleet.env |= EXPORTED
    sandbox.lands(fleet, 'env > "$OUT/agent.env"')
    return {path.stem: path.read_text() for path in fleet.out.glob("*.env")}


def with_token(seen):
    assert seen.keys() == {"agent", "setup", "check", "hook", "after_land"}
    return {name for name in seen if TOKEN in seen[name]}


def test_only_after_land_gets_the_token(fleet):
    seen = environments(fleet, forge_token="$WORK_TOKEN")
    assert with_token(seen) == {"after_land"}
    assert "MIRROR=https://@forge.example" in seen["agent"]


def test_a_queue_that_uses_no_forge_passes_it_on(fleet):
    seen = environments(fleet)
    assert with_token(seen) == seen.keys()


def test_the_user_may_pass_one_on_and_a_node_is_told_of_the_others(fleet, monkeypatch):
    for name, value in (EXPORTED | {"GH_TOKEN": "another-token-that-only-reads"}).items():
        monkeypatch.setenv(name, value)
    fleet.configure(forge="gitea", allow=["$GH_TOKEN"])
    layout = Layout(fleet.queue)
    load_config(layout)
    assert environment.for_commands(layout)["GH_TOKEN"] == "another-token-that-only-reads"
    withheld = set(environment.forge_token_variables(layout))
    assert withheld & EXPORTED.keys() == {"GITEA_TOKEN", "WORK_TOKEN", "MIRROR"}


@pytest.mark.slow
def test_a_sandbox_shows_no_file_in_which_gh_or_git_keeps_it(fleet):
    home = fleet.root / "home"
    logins = {
        ".config/gh/hosts.yml": f"oauth_token: {TOKEN}",
        ".git-credentials": f"https://ada:{TOKEN}@forge.example",
        "my logins": f"https://ada:{TOKEN}@forge.example",
        "work.gitconfig": f"[http]\nextraHeader = Authorization: token {TOKEN}\n",
        "notes.txt": "This file is shown.",
    }
    sandbox.write_files(home, logins)
    fleet.git("config", "--global", "credential.helper", f"store --file '{home / 'my logins'}'")
    fleet.git("config", "--global", "include.path", "work.gitconfig")
    fleet.git("remote", "add", "origin", f"https://ada:{TOKEN}@forge.example/team/app.git")
    fleet.env |= EXPORTED
    sandbox.turn_on(fleet, forge_token="$WORK_TOKEN")
    files = " ".join(f'"$HOME/{name}"' for name in logins)
    sandbox.lands(fleet, f'(cat {files} || true; git config --list; env) > "$OUT/seen"')
    seen = (fleet.out / "seen").read_text()
    assert "This file is shown." in seen and "user.name=Ada" in seen
    assert TOKEN not in seen


def test_one_task_that_asks_for_a_pull_request_keeps_it_from_the_others(fleet):
    fleet.drop("later", land="pr", depends_on=["missing"])
    fleet.env["GH_TOKEN"] = TOKEN
    sandbox.lands(fleet, 'test -z "$GH_TOKEN"')
    fleet.file("later").unlink()
    sandbox.lands(fleet, 'test -z "$GH_TOKEN"', task="afterwards")
    assert fleet.landed() == ["work", "afterwards"]
