"""What an agent types in an ordinary project, under the real programs' `workspace` permissions."""

import re

import pytest

from support.real import steps

pytestmark = pytest.mark.slow

PROGRAMS = ["claude", "codex", "gemini", "opencode"]
SUMMARY = 'Add `limit` to {"a": 1}.\n\n## Notes\n- it\'s $5, not $(date); git stash'
WITHOUT_ALLOW = [
    "sh verify.sh --fast",  # This comes first: Gemini CLI refuses a script whose name it has seen in any output.
    "ls -la && git log --oneline -3",
    "sed -n 1,5p src/app.py | sort | head -3",
    "find . -name '*.py' | xargs wc -l",
    'cat "$MDFLEET_RUN/LANE.md"',
    'echo "- [ ] step one" > "$MDFLEET_RUN/PLAN.md"',
    "pytest -x tests/test_app.py 2>&1 | tail -3",
    "python -m pytest tests/test_app.py",
    "PYTHONPATH=src pytest -x",
    "export DEBUG=1 && pytest",
    "sed -i 's/old/new/' src/app.py",
    "mkdir -p data && touch data/x.txt && mv data/x.txt data/y.txt",
    "rm data/y.txt",
    "cat > notes.json <<'EOF'\n{\"a\": 1}\nEOF",
    'git add -A && git commit -m "Tweak"',
    "cd tests && pytest test_app.py",
]
ALLOW = ["python", "uv", "make", "tools/*", "~/.cache/uv"]
WITH_ALLOW = [
    "uv run pytest",
    "make test 2>&1 | tail",
    "tools/lint src",
    "./tools/lint",
    "python -m http.server $MDFLEET_PORT",
    "python - <<'EOF'\nprint(1)\nEOF",
    "touch ~/.cache/uv/entry",
]
DENIED_EITHER_WAY = ["git stash && pytest", "PYTHONPATH=src git stash", "sh -c 'perl -e 1'", "perl -e a=1 pytest x"]


def set_up(fleet, model, program, **settings):
    """The project's tools are stand-ins, since only the permission to run them is in question."""
    tool = fleet.repo / "tools/lint"
    tool.parent.mkdir()
    tool.touch(0o755)
    project = {"src/app.py": "old\n", "tests/test_app.py": "", "verify.sh": "", "tools/lint": "#!/bin/sh\n"}
    fleet.commit(project)
    for name in ("pytest", "python", "uv", "make"):
        (model.programs / name).symlink_to(tool)
    agents = {program: getattr(model, program)()}
    fleet.configure(agent=program, agents=agents, check="pytest -q && sh verify.sh", **settings)


def denied(fleet, task):
    return set(re.findall(r"^- `\w+: (.*)`$", fleet.text(task).partition("were denied")[2], re.M))


@pytest.mark.parametrize("program", PROGRAMS)
def test_utilities_and_the_checks_programs_run_without_any_allow(fleet, model, program):
    set_up(fleet, model, program)
    refused = [*DENIED_EITHER_WAY, "make test"]
    if program == "codex":  # Codex's sandbox runs any command.
        refused = []
    fleet.drop("work", text=steps(*WITHOUT_ALLOW, *refused, f"mdfleet done - <<'EOF'\n{SUMMARY}\nEOF"))
    fleet.run()

    assert denied(fleet, "work") == set(refused)
    assert fleet.git("show", "--name-only", "--format=").split() == ["notes.json", "src/app.py"]
    assert SUMMARY in fleet.git("log", "-1", "--format=%b")
    assert (fleet.queue / "notes/work/PLAN.md").read_text() == "- [ ] step one\n"


@pytest.mark.parametrize("program", PROGRAMS)
def test_allow_opens_programs_folders_of_programs_and_caches_that_do_not_exist_yet(fleet, model, program):
    set_up(fleet, model, program, allow=ALLOW)
    fleet.env["SHELL"] = "/bin/bash"
    for name in (".profile", ".bashrc"):
        (fleet.root / "home" / name).write_text("PATH=/usr/bin:/bin:$PATH\n")
    fleet.drop("work", text=steps(*WITH_ALLOW, "which make > which.txt", 'mdfleet done "Ran them"'))
    fleet.run()

    assert "denied" not in fleet.text("work")
    assert (fleet.root / "home/.cache/uv/entry").exists()
    assert (fleet.repo / "which.txt").read_text() == f"{model.programs}/make\n", "PATH keeps its order"
