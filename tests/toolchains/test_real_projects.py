"""The README's steps on other people's projects, with the real agent programs and no network."""

import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import sandbox
from support.fleet import MDFLEET, frontmatter
from support.projects import commit_all, contents, install, require, unpack_fastq_and_reusify, unpack_from_pypi
from support.real import Model, steps

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
README = (Path(__file__).parents[2] / "README.md").read_text()


@dataclass
class Project:
    commands: list  # its tests, its linter, and its interpreter, which prints where the project was imported from
    source: str
    good_line: str
    environment: str  # the folder that must stay as it is
    everyday: list  # more of what an agent types in a project of this kind
    subject: str = "Add a line, by {}"


def editable_venv(fleet):
    unpack_from_pypi(fleet, "itsdangerous==2.2.0")
    (fleet.repo / ".gitignore").write_text(".venv/\n__pycache__/\n")
    commit_all(fleet)
    install(
        fleet, f"{sys.executable} -m venv .venv; .venv/bin/pip install -e . pytest==8.3.4 freezegun==1.5.1 ruff==0.8.4"
    )
    venv = fleet.repo / ".venv"
    fleet.env |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{fleet.env['PATH']}"}
    commands = ["pytest -q", "ruff check --no-fix src", 'python -c "import itsdangerous as m; print(m.__file__)"']
    one_file = "test_itsdangerous/test_encoding.py"
    everyday = [
        f"pytest -x -q tests/{one_file} 2>&1 | tail -3",
        f"PYTHONPATH=src python -m pytest -x tests/{one_file}",
        f"cd tests && pytest -q {one_file}; cd ..",
        "pip list",
        "python - <<'EOF'\nprint(1)\nEOF",
    ]
    return Project(commands, "src/itsdangerous/signer.py", "# good", ".venv", everyday)


def uv_project(fleet):
    require(fleet, "uv")
    unpack_from_pypi(fleet, "blinker==1.9.0")
    (fleet.repo / ".gitignore").write_text(".venv/\n__pycache__/\n")
    install(fleet, f"uv add --python {sys.executable} --dev pytest==8.3.4 pytest-asyncio==0.25.0 ruff==0.8.4")
    commit_all(fleet)
    fleet.env["UV_OFFLINE"] = "1"
    commands = ["pytest -q", "ruff check --no-fix src", 'python -c "import blinker as m; print(m.__file__)"']
    commands = [f"uv run {command}" for command in commands]
    everyday = ["uv run --offline pytest -x -q 2>&1 | tail -3", "uv pip list", "uv run python - <<'EOF'\nprint(1)\nEOF"]
    return Project(commands, "src/blinker/base.py", "# good", ".venv", everyday)


def node_workspace(fleet):
    unpack_fastq_and_reusify(fleet)
    root = {
        "name": "queues",
        "private": True,
        "workspaces": ["packages/*"],
        "scripts": {"lint": "standard packages/reusify/reusify.js", "prepare": "husky"},
        "commitlint": {"extends": ["@commitlint/config-conventional"]},
    }
    (fleet.repo / "package.json").write_text(json.dumps(root))
    (fleet.repo / ".gitignore").write_text("node_modules/\n")
    (fleet.repo / ".husky").mkdir()
    (fleet.repo / ".husky/pre-commit").write_text("npm run lint -- --fix\n")
    (fleet.repo / ".husky/commit-msg").write_text('npx --no -- commitlint --edit "$1"\n')
    tools = "tape@5.9.0 standard@17.1.2 husky@9.1.7 @commitlint/cli@19.8.1 @commitlint/config-conventional@19.8.1"
    install(fleet, f"git init -q -b main; npm install --save-dev --no-audit {tools}; npx husky; npm run lint -- --fix")
    commit_all(fleet)
    fleet.env["npm_config_offline"] = "true"
    commands = ["npm test --workspaces", "npm run lint", "node -p \"require.resolve('reusify')\""]
    everyday = ["npx tape packages/reusify/test.js", 'node -e "console.log(1)"']
    source = "packages/reusify/reusify.js"
    return Project(commands, source, "//good", "node_modules", everyday, "chore: add a line, by {}")


@pytest.fixture
def models():
    """The model servers that a test starts after it has installed its project."""
    started = []
    yield started
    for model in started:
        model.close()


@pytest.mark.parametrize("make", [editable_venv, uv_project, node_workspace])
def test_good_work_lands_broken_work_does_not_and_nothing_is_denied_or_changed(bare, models, make):
    fleet, project = bare, make(bare)
    users = [fleet.repo / project.environment, fleet.repo / ".git/hooks", fleet.repo / ".husky"]
    before = contents(*users), (fleet.repo / ".git/config").read_text()
    model = Model(fleet)
    models.append(model)
    agents = {"claude": model.claude(), "codex": model.codex()}

    fleet.cli("init")
    fleet.configure(sandbox=False)  # The next test has the sandbox.
    first_step = re.search(r"(?m)^cd your-repository\n(mdfleet .*?) *(#.*)?$", README)[1]
    assert "the check reads the commit" in fleet.call(MDFLEET, *first_step.split()[1:]).stdout
    fleet.configure(agents=agents, attempts=1)
    for agent in agents:
        everyday = [
            f"{command} && echo ran {number} | tr ' ' -" for number, command in enumerate(project.commands, 100)
        ]
        done = "mdfleet done - <<'EOF'\nAdds `good`, for $5.\nEOF"
        good = steps(*everyday, f"echo '{project.good_line}' >> {project.source}", shell_call(agent, done))
        bad = steps(f"echo 'oops (' >> {project.source}", "mdfleet done Broke")
        (fleet.queue / f"todo/good-{agent}.md").write_text(
            f"---\nagent: {agent}\n---\n# Add a line, by {agent}\n\n{good}"
        )
        fleet.run(code=None)
        (fleet.queue / f"todo/bad-{agent}.md").write_text(f"---\nagent: {agent}\n---\n# Break it\n\n{bad}")
        fleet.run(code=3)

        evidence, heard = fleet.text(f"good-{agent}"), model.heard(f"good-{agent}")
        assert fleet.state(f"good-{agent}") == "done", evidence
        assert "denied" not in evidence and "Warning" not in evidence, evidence
        assert all(f"ran-{number}" in heard for number in (100, 101, 102)), fleet.cli(
            "task", f"good-{agent}", "log"
        ).stdout
        assert re.search(rf"{fleet.home}/worktrees/\S+/{Path(project.source).parent}/", heard)
        assert fleet.git("log", "-1", "--format=%s%n%b").startswith(
            f"{project.subject.format(agent)}\nAdds `good`, for $5."
        )
        assert fleet.state(f"bad-{agent}") == "blocked"

    assert fleet.landed() == ["good-claude", "good-codex"]
    assert (fleet.repo / project.source).read_text().endswith(" good\n")  # in the workspace, thanks to the hook
    assert fleet.git("status", "--porcelain") == ""
    assert (contents(*users), (fleet.repo / ".git/config").read_text()) == before


@pytest.mark.parametrize("make", [editable_venv, uv_project, node_workspace])
def test_in_the_sandbox_every_program_runs_every_command_with_no_setup(bare, models, make):
    sandbox.require_sandbox()
    fleet, project = bare, make(bare)
    users = [fleet.repo / project.environment, fleet.repo / ".git/hooks", fleet.repo / ".husky"]
    before = contents(*users), (fleet.repo / ".git/config").read_text()
    model = Model(fleet)
    models.append(model)
    agents = {name: getattr(model, name)() for name in ("claude", "codex", "gemini", "opencode")}
    fleet.prefix += sandbox.ORDINARY_USER

    assert "the check reads the commit" in fleet.cli("init", "--auto").stdout
    assert fleet.json("config", "show")["sandbox"] is True
    fleet.configure(agents=agents, attempts=1, setup="")
    fleet.lane("all", "**")  # `mdfleet remember` needs a lane.
    for agent in agents:
        commands = [*project.commands, *project.everyday, *everyday_commands(project)]
        script = steps(*[f'{command}\necho "step {number} exited with $?."' for number, command in enumerate(commands)])
        task = f"by-{agent}"
        keys = frontmatter({"agent": agent, "lane": "all"})
        (fleet.queue / f"todo/{task}.md").write_text(f"{keys}# Add a line, by {agent}\n\n{script}")
        fleet.run(code=None)

        evidence, heard = fleet.text(task), model.heard(task)
        log = fleet.cli("task", task, "log").stdout
        assert fleet.state(task) == "done", log + evidence
        assert "denied" not in evidence and "Warning" not in evidence, evidence
        failed = [command for number, command in enumerate(commands) if f"step {number} exited with 0." not in heard]
        assert not failed, log
        assert f"{fleet.repo}/{Path(project.source).parent}/" in heard and " setup   $ " not in log
        assert fleet.git("show", "--name-only", "--format=") == project.source

    assert fleet.landed() == [f"by-{agent}" for agent in agents]
    assert fleet.git("status", "--porcelain") == "" and fleet.git("stash", "list") == ""
    assert (contents(*users), (fleet.repo / ".git/config").read_text()) == before


def everyday_commands(project):
    """What an agent types in any project. It ends by handing in one more line of the source."""
    source = project.source
    return [
        "ls -la",
        "git log --oneline -5",
        f'grep -rn "return" {Path(source).parent} | head',
        f"sed -n 1,20p {source}",
        f"cat {source} | head -5",
        f"find . -name '{Path(source).name}' | xargs wc -l",
        'cat "$MDFLEET_RUN/TASK.md" | wc -l',
        'echo "- [ ] step one" > "$MDFLEET_RUN/PLAN.md"',
        f"sed -i '$a {project.good_line}' {source}",
        "mkdir -p tests/data && touch tests/data/x.txt",
        "cat > notes.txt <<'EOF'\nhello\nEOF",
        "rm tests/data/x.txt notes.txt",
        "git diff --stat",
        f"git stash && {project.commands[-1]}; git stash pop",
        'git add -A && git commit -m "chore: tweak"',
        "mdfleet inbox",
        'mdfleet remember "tests need \\`freezegun\\`"',
        'mdfleet done "Add `max_age` to `unsign`"',
        "mdfleet done \"$(cat <<'EOF'\nAdd `max_age`.\n\n- costs $5\nEOF\n)\"",
        'mdfleet done "Add max_age\n\n## Notes\n- one\n- two"',
        "mdfleet done 'Add `max_age`.\n\n- costs $5'",
    ]


def shell_call(agent, command):
    """A step for a command of several lines."""
    return ("Bash", {"command": command}) if agent == "claude" else ("exec_command", {"cmd": command})
