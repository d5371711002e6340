"""What `workspace` permissions allow, without running the programs."""

import json
import subprocess
from dataclasses import replace

import pytest

from mdfleet.agents import claude_options, permissions, registry
from mdfleet.agents.protocol import Agent, Launch
from mdfleet.config.agent_settings import AgentSettings
from mdfleet.errors import MdfleetError
from mdfleet.model.record import Attempts, Conversation, Record
from mdfleet.runs.denials import explain_denials

PYTEST = ["pytest", "python -m pytest", "python3 -m pytest"]


@pytest.fixture
def launch(tmp_path):
    for name in ("tree/src", "run", "scratch", "home"):
        (tmp_path / name).mkdir(parents=True)
    env = {"HOME": str(tmp_path / "home"), "MDFLEET_RUN": str(tmp_path / "run")}
    return Launch(AgentSettings("a", "a"), None, tmp_path / "tree", tmp_path / "run", tmp_path / "scratch", env)


def allowing(launch, *entries):
    return replace(launch, settings=replace(launch.settings, allow=entries))


@pytest.mark.parametrize(
    ("check", "allowed"),
    [
        ("CI=1 pytest -q 2>&1", PYTEST),
        ("python -m pytest -q", PYTEST),
        ("make test\nnpm run lint", ["make", "npm"]),
        ("cd web && sh verify.sh -v", ["sh verify.sh"]),
        ("uv run --frozen pytest -q", ["uv run --frozen pytest"]),
        ("terraform validate -json", ["terraform validate"]),
        ("uv run --with requests sh x.sh", []),
        ("/bin/sh -c 'true; perl x.pl'", []),
        ("timeout 60 docker run image", []),
        ("echo 'unclosed", []),
    ],
)
def test_a_check_allows_its_own_program_and_never_one_that_runs_anything(launch, check, allowed):
    commands = permissions.project_commands(replace(launch, commands=[check]))
    as_written = [command for command in commands if command not in allowed]
    assert set(allowed) <= set(commands)
    for command in as_written:
        assert any(part.strip() == command for part in check.replace("&&", "\n").replace(";", "\n").splitlines())


def test_allow_holds_commands_folders_and_rules_and_none_is_taken_for_another(launch, tmp_path):
    entries = ["make *", "bin/*", "/bin/sh -n", "~/.cache/my tool", "network", "WebFetch"]
    (tmp_path / "venv").mkdir()
    launch = replace(allowing(launch, *entries), writable=[tmp_path / "venv"])

    assert permissions.project_commands(launch) == ["make", "bin/*", "/bin/sh -n", "./bin/*"]
    assert permissions.tool_rules(launch) == ["WebFetch"]
    for program in ("claude", "codex", "gemini", "opencode", "agy"):
        command = registry.create_adapter(program).command(launch)
        for folder in (tmp_path / "home/.cache/my tool", tmp_path / "venv"):
            assert folder.is_dir()
            assert str(folder) in " ".join([*command.argv, *command.env.values()])


def test_a_folder_that_cannot_be_made_is_named(launch):
    with pytest.raises(MdfleetError, match="the folder /dev/null/cache could not be made"):
        permissions.writable_folders(allowing(launch, "/dev/null/cache"))


def test_the_prompts_sentence_fits_the_program(launch):
    launch = replace(allowing(launch, "python", "bin/*", "~/.npm"), commands=["cd src && pytest -q"])
    full = replace(launch, settings=replace(launch.settings, permissions="full"))

    listed = permissions.describe(launch, registry.create_adapter("claude"))
    assert listed.endswith("start with `git`, `mdfleet`, `python`, `bin/*`, `pytest`, `python3 -m pytest`.")
    assert "any command, in a sandbox" in permissions.describe(launch, registry.create_adapter("codex"))
    assert permissions.describe(full, registry.create_adapter("claude")) == "You may run any command."
    assert (
        permissions.describe(launch, registry.create_adapter("command")) == permissions.describe(launch, Agent()) == ""
    )


@pytest.mark.parametrize(
    ("command", "approved"),
    [
        ("A=1 B='x y' pytest $ARGS 2>&1 | tail -3; echo \"exit $?\"", True),
        ("sed -i 's/x$/y/' \"${MDFLEET_RUN}/PLAN.md\" 2>/dev/null", True),
        ("cd src && bin/tool; cd ..", True),
        ("mdfleet done - <<'EOF'\n{\"a\": `b`}\nperl\nEOF", True),
        ("mdfleet done - <<'EOF'\ntext\nEOF\nperl", False),
        ("mdfleet done - <<EOF\n`perl`\nEOF", False),
        ('echo "$(perl)"', False),
        ("pytest # it's\nperl # '", False),
        ("A=1 git 'stash'", False),
        ("bin/../../tool", False),
        ("rm $HOME/file", False),
        ('rm "$MDFLEET_RUN/../file"', False),
        ("cd src; cd ..; rm ../file", False),
        ("cp a --target-directory=/elsewhere", False),
        ("pytest > ~/file", False),
        ("echo {} > .claude/settings.json", False),
    ],
)
def test_claude_codes_approver_approves_only_the_allowed_commands_and_folders(launch, command, approved):
    hook = claude_options.hooks(allowing(launch, "pytest", "bin/*"))["PermissionRequest"][0]["hooks"][0]["command"]
    request = {"tool_name": "Bash", "tool_input": {"command": command}, "cwd": str(launch.worktree)}
    request["permission_suggestions"] = []
    done = subprocess.run(hook, shell=True, input=json.dumps(request), env=launch.env, capture_output=True, text=True)

    assert done.stderr == ""
    assert ('"allow"' in done.stdout) == approved


def test_codex_is_given_the_worktrees_variables_and_no_secret(launch, tmp_path):
    ours = {"PYTHONPATH": "src", "HUSKY": "0", "GOBIN": f"{tmp_path}/build/bin", "GEM_PATH": f"/gems:{launch.worktree}"}
    theirs = {"TOKEN": "secret", "DATABASE": f"ada:secret:{launch.worktree}/db"}
    launch = replace(launch, env=launch.env | ours | theirs, writable=[tmp_path / "build"])
    argv = registry.create_adapter("codex").command(launch).argv

    assert {f'shell_environment_policy.set.{name}="{value}"' for name, value in ours.items()} <= set(argv)
    assert "secret" not in " ".join(argv).replace(str(tmp_path), "")


def test_codex_keeps_the_users_own_network_setting(launch, tmp_path):
    (tmp_path / "home/.codex").mkdir()
    (tmp_path / "home/.codex/config.toml").write_text("[sandbox_workspace_write]\nnetwork_access = false\n")
    argv = registry.create_adapter("codex").command(launch).argv
    assert "network_" not in " ".join(argv).replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("program", "variable"),
    [("claude", "BASH_DEFAULT_TIMEOUT_MS"), ("opencode", "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS")],
)
def test_the_shell_limit_follows_check_timeout_unless_the_user_set_one(launch, program, variable):
    def limit(**changes):
        changed = replace(launch, **changes)
        return {**changed.env, **registry.create_adapter(program).command(changed).env}[variable]

    assert limit(check_timeout=900) == "900000"
    assert limit(check_timeout=5) == "120000"
    assert int(limit(check_timeout=float("inf"))) < 2**31
    assert limit(env=launch.env | {variable: "7"}) == "7"


@pytest.mark.parametrize(("own", "seconds"), [({}, 1800), ({"inactivityTimeout": 7}, 7)])
def test_geminis_shell_limit_is_set_in_a_copy_of_the_users_settings(launch, tmp_path, own, seconds):
    text = json.dumps({"url": "http://a//b", "tools": {"shell": own}})
    settings = tmp_path / "home/.gemini/settings.json"
    settings.parent.mkdir()
    settings.write_text(f"// mine\n{text}")
    registry.create_adapter("gemini").command(launch)

    used = (launch.scratch / "gemini/.gemini/settings.json").read_text().removeprefix("// mine")
    assert json.loads(used) == {"url": "http://a//b", "tools": {"shell": {"inactivityTimeout": seconds}}}
    assert settings.read_text() == f"// mine\n{text}"


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        ("Bash: pytest && git stash", "`allow` does not open them"),
        ("bash: perl -e 'print \"git stash\"'", "Add each program"),
        ("sandbox: touch: cannot touch '/x/y': Read-only file system", "add the folder"),
        ("sandbox: Network is unreachable", 'add `"network"`'),
        ("Read: /x/y", "add the folder"),
        ("WebFetch: https://example.com", "Add the tool's name"),
    ],
)
def test_each_kind_of_denial_gets_its_own_advice(call, advice):
    assert advice in explain_denials(Record(conversation=Conversation(agent="a"), attempts=Attempts(denied=(call,))))
