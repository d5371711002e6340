"""Of a manifest, only the runner's part counts and is put back."""

import json
import tomllib

import pytest

PYPROJECT = '[project]\ndependencies = [{}]\n\n[tool.pytest.ini_options]\naddopts = "{}"\n'
SETUP_CFG = "[options]\ninstall_requires = \n\t{}\n\n[tool:pytest]\naddopts = {}\n\n"
CARGO = "[dependencies]\n{} = '1'\n[lib]\ntest = {}\n"
MAKEFILE = "OBJS = a.o \\\n  {}\nTEST_OBJS = {}\ntest: $(OBJS)\n\t./run\n"


def package(dependency, script, **more):
    table = {"author": "é", "dependencies": {dependency: "1"}, "scripts": {"test": script}, **more}
    return json.dumps(table, indent="\t", ensure_ascii=False) + "\n"


@pytest.mark.parametrize(
    ("path", "write", "parts"),
    [
        ("pyproject.toml", PYPROJECT.format, ['"a"', '"b"', "-q", "-k nothing"]),
        ("sub/setup.cfg", SETUP_CFG.format, ["a", "b", "%(x)s", "-k nothing"]),
        ("package.json", package, ["a", "b", "tape", "true"]),
        ("Cargo.toml", CARGO.format, ["a", "b", "true", "false"]),
        ("Makefile", MAKEFILE.format, ["b.o", "c.o", "t.o", ""]),
    ],
)
def test_the_runners_part_is_put_back_and_the_packages_stays(commits, path, write, parts):
    old_package, new_package, old_runner, new_runner = parts
    base = {path: write(old_package, old_runner)}
    assert commits.suite(base, {path: write(new_package, old_runner)}, "make test").changed == ()
    assert commits.old_tests(base, {path: write(old_package, new_runner)}, "make test") == base

    suite = commits.suite(base, {path: write(new_package, new_runner)}, "make test")
    assert suite.changed == (path,)
    parse = tomllib.loads if path.endswith(".toml") else str
    assert parse(commits.files(suite.old_tests_on_new_code())[path]) == parse(write(new_package, old_runner))
    # The old code needs the new dependencies, but cannot be built from the new list of sources.
    needed = old_package if path == "Makefile" else new_package
    assert commits.files(suite.new_tests_on_old_code()) == {path: write(needed, new_runner)}


def test_a_new_manifest_loses_its_runners_part(commits):
    plugin = '[project]\nname = "a"\n[project.entry-points.pytest11]\nquiet = "a.quiet"\n'
    work = {"pyproject.toml": plugin, "setup.cfg": "[tool:pytest]\naddopts = --co\n", "a/Cargo.toml": "[package]\n"}
    suite = commits.suite({"x": "old"}, work)
    assert suite.added == ("pyproject.toml", "setup.cfg")
    expected = {"x": "old", "pyproject.toml": '[project]\nname = "a"\n', "a/Cargo.toml": "[package]\n"}
    assert commits.files(suite.old_tests_on_new_code()) == expected


@pytest.mark.parametrize("new", [None, "{", "[]", "[" * 100_000], ids=["deleted", "broken", "list", "deep"])
def test_a_manifest_that_is_gone_or_does_not_parse_is_put_back_whole(commits, new):
    base = {"package.json": package("a", "tape")}
    assert commits.old_tests(base, {"package.json": new}) == base


def test_a_manifest_that_only_looks_different_is_no_change(commits):
    base = package("a", "tape", browser=None, jest={})
    assert commits.suite({"package.json": base}, {"package.json": json.dumps(json.loads(base))}).changed == ()


@pytest.mark.parametrize(
    ("members", "is_change"), [(["a", "b", "c"], False), (["a", "c"], True), (["a", "c", "!b"], True)]
)
def test_a_workspace_may_gain_members_but_not_lose_them(commits, members, is_change):
    base = {"package.json": package("a", "tape", workspaces=["a", "b"])}
    suite = commits.suite(base, {"package.json": package("a", "tape", workspaces=members)})
    assert bool(suite.changed) == is_change
    mixed = json.loads(commits.files(suite.old_tests_on_new_code())["package.json"])
    assert sorted(mixed["workspaces"]) == ["a", "b", "c"]
