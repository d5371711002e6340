"""The files that a check's command names are tests, unless they are the code under test."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdfleet.checks.suite import makefile, shell

SCRIPTS = {"pretest": "sh pre.sh", "test": "npm run unit", "unit": "nyc --lines 100 tape a.js", "deploy": "sh go.sh"}
MAKEFILE = """PY := python3
all: build
test: lint | build  # a comment
\t@$(PY) \\
\t  grade.py

\t$(MAKE) -C sub
lint: ; sh pre.sh
build:
\tgcc main.c
deploy:
\tsh go.sh
"""
CI = """#!/bin/sh
# It's run from anywhere.
cd "$(dirname "$0")/.."
cat <<END
sh go.sh
END
if [ $# = 0 ]; then . $(dirname $0)/check-env.sh; fi
./go.sh > out && diff out answers
"$ROOT/verify.py"
"""
PLAIN = """a.js app.py index.js main.c go.sh pre.sh grade.py verify.py answers out.txt expected.txt custom.cfg
src/calc.py sub/go.sh sub/b.js scripts/check-env.sh checks/a.py golden/a lib/a.check.js snapshot.py"""
BASE = {
    **dict.fromkeys(PLAIN.split(), "old"),
    "scripts/ci": CI,
    "package.json": json.dumps({"scripts": SCRIPTS}),
    "sub/package.json": json.dumps({"scripts": {"test": "node b"}}),
    "Makefile": MAKEFILE,
    "sub/Makefile": ".PHONY: first\nfirst:\n\t./go.sh\nsecond:\n\tnode b.js\n",
    "loop.sh": "cd sub/..; sh loop.sh",
}
NAMED = {
    "sh go.sh": "go.sh",
    "CI=1 timeout 60 bash -eo pipefail go.sh 2>&1 | tee log": "go.sh",
    "(cd sub && ./go.sh) && python -W error grade.py": "sub/go.sh grade.py",
    "sh -ec 'cd sub; node b.js'": "sub/b.js",
    "uv run --with rich --directory sub sh go.sh": "sub/go.sh",
    "uv run grade.py": "grade.py",
    "python verify.py | grep -q ok": "verify.py",
    "coverage run -m pytest --cov src/calc.py -c custom.cfg grade.py::test_a src": "custom.cfg grade.py",
    "python -m checks.a": "checks/a.py",
    "python -m unittest checks.a": "checks/a.py",
    "pytest checks": "checks/a.py",
    "npx mocha 'lib/*.check.js'": "lib/a.check.js",
    "yarn jest a.js": "a.js",
    "node --test a.js sub/b.js": "a.js sub/b.js",
    "npx eslint -c custom.cfg index.js": "custom.cfg",
    "mypy --config-file=custom.cfg app.py": "custom.cfg",
    "python grade.py | diff - answers": "answers",
    "diff out.txt expected.txt && diff -r sub golden": "expected.txt golden/a",
    'test "$(python app.py)" = "$(cat expected.txt)"': "expected.txt",
    "npm test": "pre.sh a.js",
    "npm --prefix sub t": "sub/b.js",
    "pnpm -r run test": "pre.sh a.js sub/b.js",
    "make -j 2 test": "Makefile pre.sh grade.py sub/Makefile sub/go.sh",
    "cd scripts && ./ci": "scripts/ci scripts/check-env.sh answers verify.py",
    "sh loop.sh": "loop.sh",
    "grep -q 'x|sh go.sh' app.py && test -f out.txt  # sh pre.sh": "",
    "mypy src/calc.py snapshot.py; eslint index.js; gcc -c main.c; node --check a.js; sh -n go.sh": "",
    "python app.py; python src/calc.py; sh go.sh | grep -q hello; x=$(node a.js)": "",
    "python -m py_compile grade.py; python -c pass grade.py; pytest --doctest-modules grade.py": "",
    "cmp out.txt answers; sh ../go.sh; sh /go.sh; sh 'unclosed": "",
}


def test_the_files_that_each_command_names(commits):
    work = {path: "new" for path in BASE if not path.endswith("package.json")}
    found = {check: sorted(commits.suite(BASE, work, check).changed) for check in NAMED}
    assert found == {check: sorted(paths.split()) for check, paths in NAMED.items()}


def test_a_new_file_stays_if_a_command_cannot_run_without_it(commits):
    work = {"verify.sh": "node test/new.js", "test/new.js": "new", "test/other.js": "new", "tests/test_a.py": "new"}
    files = commits.old_tests({"a": "old"}, work, "sh verify.sh && grep -q new tests/test_a.py && tape test/*.js")
    assert files == {"a": "old", "verify.sh": "node test/new.js", "test/new.js": "new", "tests/test_a.py": "new"}


@pytest.mark.parametrize("check", ["pytest tests/new", "uv run python -m pytest -q tests/new/test_a.py"])
def test_new_python_tests_that_the_runner_is_given_are_replaced_by_one_that_passes(commits, check):
    work = {"tests/new/test_a.py": "def test_a(new_fixture): pass", "conftest.py": "the fixture"}
    files = commits.old_tests({"a": "old"}, work, check)
    assert sorted(files) == ["a", "tests/new/test_a.py"]
    assert "def test_nothing" in files["tests/new/test_a.py"]


def test_a_new_module_may_not_take_the_runners_place(commits):
    work = {"pytest.py": "new", "pluggy/__init__.py": "new", "mypy/new.py": "new", "sub/pytest.py": "new"}
    suite = commits.suite({"mypy/main.py": "old"}, work, "uv run python -m pytest")
    assert suite.added == ("pluggy/__init__.py", "pytest.py")
    assert sorted(commits.files(suite.old_tests_on_new_code())) == ["mypy/main.py", "mypy/new.py", "sub/pytest.py"]


def test_a_new_makefile_may_not_take_the_old_ones_place(commits):
    assert commits.old_tests({"Makefile": "old"}, {"GNUmakefile": "new"}, "make test") == {"Makefile": "old"}


def test_a_new_package_keeps_its_scripts_and_tests(commits):
    package = {"package.json": '{"scripts": {"test": "jest"}}', "tsconfig.json": "{}", "a.test.js": "new"}
    work = {f"packages/new/{name}": text for name, text in package.items()}
    assert commits.old_tests({"a": "old"}, work, "npm test --workspaces") == {"a": "old", **work}


@given(st.text("ab $(){}|&;<>`'\"\\#\n\t\r:=\0"))
def test_any_text_can_be_read_as_a_script_or_a_makefile(text):
    assert all(command.words for command in shell.split(text, ""))
    assert all(isinstance(line, str) for line in makefile.recipe_lines(text, []))
    assert makefile.mix(text, text) == text
