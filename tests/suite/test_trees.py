"""Which files count as tests by their names, and the two trees that mix old and new."""

import pytest

from mdfleet.checks.suite import Suite
from mdfleet.config.settings import Settings
from mdfleet.git.command import Git

TESTS = """tests/a.py pkg/tests/data/x.json test_a.py a_test.go src/a.test.tsx src/a.spec.ts test.js spec/a_spec.rb
src/test/java/A.java lib/__tests__/a.js pkg/testdata/in.md a.js.snap Tests/A.swift script/test t/a.t FooTest.php
conftest.py sub/pytest.ini tox.ini .mocharc.yml .npmrc .cargo/config.toml src/sitecustomize.py jest.config.js
tests/samples/app/package.json x.dist-info/entry_points.txt"""
OTHERS = """src/app.py latest.py contest.js src/testing.py spec/api.md api.spec.yaml docs/test.md config.toml setup.py
tests/requirements.txt Makefile attestation/a.go README.md"""


def test_the_usual_names_are_tests_and_their_look_alikes_are_not(commits):
    paths = TESTS.split() + OTHERS.split()
    suite = commits.suite(dict.fromkeys(paths, "old"), dict.fromkeys(paths, "new"))
    assert sorted(suite.changed) == sorted(TESTS.split())
    assert suite.added == ()


def test_each_tree_has_one_sides_tests_and_the_others_code(commits):
    base = {"app.py": "old", "gone.py": "old", "tests/a.py": "old", "tests/b.py": "old"}
    work = {"app.py": "new", "gone.py": None, "tests/a.py": "new", "tests/b.py": None, "conftest.py": "new"}
    suite = commits.suite(base, work)
    assert (suite.added, suite.changed) == (("conftest.py",), ("tests/a.py", "tests/b.py"))
    assert commits.files(suite.old_tests_on_new_code()) == {"app.py": "new", "tests/a.py": "old", "tests/b.py": "old"}
    new_tests = {"app.py": "old", "gone.py": "old", "tests/a.py": "new", "conftest.py": "new"}
    assert commits.files(suite.new_tests_on_old_code()) == new_tests


def test_the_old_code_gets_the_new_dependencies_but_not_the_sources_that_setup_compiles(commits):
    base = dict.fromkeys(["uv.lock", "requirements/dev.txt", "deps.list", "fast.c"], "old")
    suite = commits.suite(base, dict.fromkeys(base, "new"), setup_inputs=("deps.list", "**/*.{c,h}"))
    assert commits.files(suite.new_tests_on_old_code()) == {**dict.fromkeys(base, "new"), "fast.c": "old"}


@pytest.mark.parametrize(("tests", "changed"), [((), ()), (("qa/**",), ("qa/a",))])
def test_the_setting_replaces_the_defaults(commits, tests, changed):
    base = dict.fromkeys(["qa/a", "tests/a.py", "verify.sh"], "old")
    assert commits.suite(base, dict.fromkeys(base, "new"), "sh verify.sh", tests=tests).changed == changed


@pytest.mark.parametrize(
    ("work", "has_tests", "has_code"),
    [
        ({"tests/new.py": "new", "README.md": "new", "docs/conf.py": "new"}, True, False),
        ({"tests/conftest.py": "new", "app.py": "new"}, False, True),
        ({"tests/a.py": None}, False, False),
        ({"tests/a.py": ("100755", "old")}, False, False),
        ({"pyproject.toml": "[tool.pytest]\nx = 1"}, False, False),
        ({"pyproject.toml": "[tool.pytest]\nx = 1\n[project]\nname = 'a'"}, False, True),
    ],
)
def test_what_a_proof_needs_to_know(commits, work, has_tests, has_code):
    suite = commits.suite({"tests/a.py": "old"}, work)
    assert (suite.adds_or_changes_tests, suite.changes_code) == (has_tests, has_code)


@pytest.mark.parametrize(
    ("base", "work"),
    [
        ({"tests/a": "file"}, {"tests/a": None, "tests/a/b": "folder"}),
        ({"tests/a/b": "folder"}, {"tests/a/b": None, "tests/a": "file"}),
        ({"test": "script"}, {"test": None, "test/test_a.py": "folder"}),
        ({"tests/a.py": "old"}, {"tests/a.py": None, "tests": ("120000", "empty")}),
        ({"tests/a.py": "old"}, {"tests/a.py": ("120000", "/dev/null")}),
        ({"tests/run": ("100755", "old")}, {"tests/run": "old"}),
        ({"tests": ("160000", "1" * 40)}, {"tests": ("160000", "2" * 40)}),
        ({"package.json": "{}"}, {"package.json": ("120000", "other.json")}),
        ({"tests/é \n*:.py": "old", "tests/-x": "old"}, {"tests/é \n*:.py": None, "tests/-x": "new"}),
    ],
)
def test_any_kind_of_entry_is_put_back(commits, base, work):
    suite = commits.suite(base, work, "sh tests/run; npm test -ws; sh tests; pytest test/test_a.py")
    assert commits.files(suite.old_tests_on_new_code()) == base
    new_tests = commits.files(suite.new_tests_on_old_code())
    assert new_tests == {path: file for path, file in work.items() if file}


def test_a_new_rust_test_module_is_emptied_so_that_the_source_still_compiles(commits):
    work = {"src/lib.rs": "mod tests;", "src/tests.rs": "new", "tests/new.rs": "new"}
    assert commits.old_tests({"src/lib.rs": ""}, work) == {"src/lib.rs": "mod tests;", "src/tests.rs": "\n"}


def test_asking_about_ordinary_work_starts_no_git_command(commits, monkeypatch):
    base = {f"src/{number // 50}/{number}.js": "old" for number in range(500)}
    base |= {"package.json": '{"scripts": {"test": "sh ci.sh"}}', "ci.sh": "make test", "Makefile": "test:\n\ttape a"}
    old, new = commits.make(base, {"src/1/50.js": "new"})
    monkeypatch.delattr(Git, "attempt")
    suite = Suite(commits.repo, old, new, ["npm test --workspaces"], Settings())
    assert (suite.added, suite.changed, suite.changes_code) == ((), (), True)
