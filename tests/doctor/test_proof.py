"""`doctor` runs the check as landing does, and proves that it reads the commit."""

import sys

import pytest

PYTHON = {"pkg/a.py": "A = 1\n", "tests/test_a.py": "import a\n"}


def check_findings(fleet, code):
    found = fleet.json("doctor", code=code)["findings"]
    return [(finding["level"], finding["message"]) for finding in found if finding["topic"] == "check"]


def test_a_check_of_several_lines_fails_at_its_first_failure(fleet):
    fleet.configure(check="false\ntrue")
    assert "exited with 1" in check_findings(fleet, code=1)[-1][1]


@pytest.mark.parametrize(
    ("files", "check", "level", "message"),
    [
        (PYTHON, "PYTHONPATH=pkg {python} tests/test_a.py", "ok", "fails with 1 Python source file broken"),
        (PYTHON, "PYTHONPATH=$OUT/../repo/pkg {python} -B tests/test_a.py", "problem", "still passes"),
        (PYTHON, "{python} -m compileall -q pkg", "warning", "does not run them"),
        ({"lib/sum.awk": "BEGIN { print 1 }\n"}, "awk -f lib/*.awk", "ok", "fails with 1 .awk source file broken"),
        ({"lib/sum.awk": "BEGIN { print 1 }\n", "run.sh": "true\n"}, "sh run.sh", "problem", "still passes"),
        (PYTHON | {"web/a.js": ""}, "PYTHONPATH=pkg {python} tests/test_a.py", "warning", "1 JavaScript source file"),
        (PYTHON | {"b/setup.py": "", "b/b.py": ""}, "PYTHONPATH=pkg {python} tests/test_a.py", "warning", "file in b/"),
    ],
)
def test_the_check_must_fail_on_broken_sources(fleet, files, check, level, message):
    fleet.commit(files)
    fleet.configure(check=check.format(python=sys.executable))
    last = check_findings(fleet, code=int(level == "problem"))[-1]
    assert last[0] == level and message in last[1]
    assert fleet.git("status", "--porcelain") == ""


def test_a_build_that_setup_inputs_keep_from_being_repeated_is_caught(fleet):
    fleet.commit(PYTHON | {".gitignore": "dist/\n"})
    check = f"PYTHONPATH=dist {sys.executable} tests/test_a.py"
    fleet.configure(setup="cp -r pkg dist", setup_inputs=["README.md"], check=check)
    assert check_findings(fleet, code=1)[-1][0] == "problem"


def test_a_setup_that_installs_hooks_in_the_users_checkout_is_reported(fleet):
    fleet.configure(setup=f"echo true > {fleet.repo}/.git/hooks/post-commit")
    assert "changed hooks/post-commit in .git" in check_findings(fleet, code=0)[-1][1]
