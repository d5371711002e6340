"""Variables that point into the user's checkout, or at build output that checkouts share."""

import pytest

from mdfleet.config.settings import Settings
from mdfleet.git.pool import Pool
from mdfleet.isolation.isolation import RedirectingIsolation


@pytest.mark.parametrize(
    ("name", "value", "expected", "is_leak"),
    [
        ("PYTHONPATH", "/lib:{repo}/src:{repo}", "/lib:{own}/src:{own}", False),
        ("NODE_PATH", "{repo}/gone", "{own}/gone", False),
        ("PERL5LIB", "{root}/alias/src", "{own}/src", False),
        ("PYTHONPATH", "{root}/feature/src", "{own}/src", False),
        ("CFLAGS", "-I{repo}/src -L{repo}/src -O2", "-I{own}/src -L{own}/src -O2", False),
        ("BUILD_DIR", "{repo}/build", "{own}/build", False),
        ("LD_LIBRARY_PATH", "{repo}/build", "{own}/build:{repo}/build", True),
        ("DATASET", "{repo}/build", "{repo}/build", True),
        ("CREDENTIALS", "{repo}/key.json", "{repo}/key.json", False),
        ("OTHER", "{repo}-2/src:/backup{repo}/src", "{repo}-2/src:/backup{repo}/src", False),
        ("CLAUDE_CONFIG_DIR", "{repo}/src", "{repo}/src", False),
        ("CARGO_TARGET_DIR", "/shared/target", "{own}.private/target-dir", False),
        ("UV_PROJECT_ENVIRONMENT", "/shared/venv", "{own}/.venv", False),
    ],
)
def test_a_variable_in_a_worktree(bare, name, value, expected, is_leak):
    bare.make_repo({"src/a": "", "gone/b": "", ".gitignore": "build/\nkey.json\n"})
    bare.call("sh", "-ec", "mkdir build; touch key.json; ln -s repo ../alias; git worktree add -q ../feature")
    worktree = Pool(str(bare.repo), bare.home).named("check")
    worktree.reset(bare.git("rev-parse", "HEAD"))
    bare.call("rm", "-r", worktree.path / "gone")
    places = {"root": bare.root, "repo": bare.repo, "own": worktree.path}

    isolation = RedirectingIsolation(worktree, Settings())
    assert isolation.variables({name: value.format(**places)})[name] == expected.format(**places)
    assert bool(isolation.leaks([])) == is_leak


def test_a_checkout_that_git_records_by_a_relative_path_is_redirected(bare):
    bare.make_repo({"src/a": ""})
    bare.git("worktree", "add", "-q", "../feature")
    worktree = Pool(str(bare.repo), bare.home).named("check")
    worktree.reset(bare.git("rev-parse", "HEAD"))
    # Git 2.48 writes this form when worktree.useRelativePaths is set.
    (bare.repo / ".git/worktrees/feature/gitdir").write_text("../../../../feature/.git\n")

    variables = RedirectingIsolation(worktree, Settings()).variables({"RUBYLIB": f"{bare.root}/feature/src"})

    assert variables["RUBYLIB"] == f"{worktree.path}/src"


def test_agents_setup_and_checks_all_get_redirected_variables(fleet):
    fleet.commit({"lib/a": ""})
    fleet.env["RUBYLIB"] = f"{fleet.repo}/lib"
    own = 'test "$RUBYLIB" = "$PWD/lib"'
    fleet.configure(setup=own, check=own, attempts=1)
    fleet.drop("work", f"{own}; touch x")
    fleet.run()
    assert fleet.landed() == ["work"]


def test_a_check_that_names_the_checkout_is_reported_before_work_lands(fleet):
    fleet.configure(check=f"cd {fleet.repo} && true")
    fleet.drop("work")
    assert f"names {fleet.repo}" in fleet.run()
