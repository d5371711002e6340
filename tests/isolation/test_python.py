"""Commands in a worktree import the worktree's code, and never change the user's environment."""

import subprocess
import sys

import pytest

from support.projects import contents

PROJECT = {
    "pyproject.toml": "",
    ".gitignore": ".venv/\nbuild/\n",
    "src/shop/__init__.py": "PRICE = 1\n",
}
FINDER = """
import sys, importlib.util
class Finder:
    def find_spec(name, path=None, target=None):
        if name == "shop":
            return importlib.util.spec_from_file_location(name, {module!r})
sys.meta_path.append(Finder)
"""


class Venv:
    """Holds a package `dependency`, and a script `run-tests` that imports it and the project."""

    def __init__(self, fleet, path):
        self.fleet, self.path = fleet, path
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", path], check=True)
        self.site = next(path.glob("lib/*/site-packages"))
        (self.site / "dependency.py").write_text("")
        script = path / "bin/run-tests"
        script.write_text(f"#!{path}/bin/python\nimport dependency, shop\nprint(shop.__file__)\n")
        script.chmod(0o755)

    def activate(self):
        self.fleet.env |= {"VIRTUAL_ENV": str(self.path), "PATH": f"{self.path}/bin:{self.fleet.env['PATH']}"}
        return self

    def install(self, how="pth", repo=None):
        repo = repo or self.fleet.repo
        if how == "pth":
            (self.site / "shop.pth").write_text(f"{repo}/src\n")
        elif how == "link":
            (self.site / "shop").symlink_to(repo / "src/shop")
        else:
            (self.site / "shop.pth").write_text("import shop_finder\n")
            (self.site / "shop_finder.py").write_text(FINDER.format(module=f"{repo}/src/shop/__init__.py"))
            self.record(["shop.pth", "shop_finder.py"], editable=True)
        return self

    def record(self, names, editable):
        info = self.site / "shop-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Name: shop\nVersion: 1\n")
        (info / "RECORD").write_text("".join(f"{name},,\n" for name in names))
        origin = f'{{"url": "{self.fleet.repo.as_uri()}", "dir_info": {{"editable": {str(editable).lower()}}}}}'
        (info / "direct_url.json").write_text(origin)


@pytest.fixture
def project(fleet):
    fleet.commit(PROJECT)
    fleet.configure(attempts=1, check="run-tests")
    return fleet


def only_good_work_lands(fleet, venv, agent_runs="run-tests"):
    before = contents(venv.path)
    fleet.drop("good", f'echo "PRICE = 2" > src/shop/__init__.py; {agent_runs} | grep -F "$PWD/"')
    fleet.drop("bad", 'echo "oops (" >> src/shop/__init__.py', depends_on=["good"])
    output = fleet.run(code=3)
    assert fleet.landed() == ["good"] and "SyntaxError" in fleet.text("bad")
    assert fleet.git("show", "--name-only", "--format=") == "src/shop/__init__.py"
    assert contents(venv.path) == before
    assert "Warning" not in output


@pytest.mark.slow
@pytest.mark.parametrize(("how", "place"), [("pth", "repo/.venv"), ("finder", "elsewhere"), ("link", "repo/.venv")])
def test_an_editable_install_in_the_active_venv_is_redirected(project, how, place):
    only_good_work_lands(project, Venv(project, project.root / place).activate().install(how))


@pytest.mark.parametrize("settings", [{}, {"copy": [".venv"]}, {"link": [".venv"], "setup": "run-tests"}])
@pytest.mark.slow
def test_a_venv_that_is_not_active_appears_at_its_place_in_the_worktree(project, settings):
    project.configure(check=". .venv/bin/activate; run-tests", **settings)
    only_good_work_lands(project, Venv(project, project.repo / ".venv").install(), ".venv/bin/run-tests")


@pytest.mark.slow
@pytest.mark.parametrize("check", ["~/venvs/shop/bin/run-tests", "echo 'a b'; \"$HOME/venvs/shop/bin/run-tests\""])
def test_a_venv_that_the_check_names_by_its_path_is_redirected(project, check):
    project.env["MDFLEET_HOME"] = str(project.root / "my home")
    venv = Venv(project, project.root / "home/venvs/shop").install()
    project.configure(check=check)
    only_good_work_lands(project, venv, "pwd | sed 's,$,/,'")


@pytest.mark.slow
def test_links_and_spaces_in_the_paths_change_nothing(project):
    (project.root / "alias").symlink_to(project.repo)
    project.env["MDFLEET_HOME"] = str(project.root / "my home")
    only_good_work_lands(project, Venv(project, project.repo / ".venv").activate().install(repo=project.root / "alias"))


@pytest.mark.slow
def test_what_setup_installs_stays_with_the_worktree_until_the_user_installs_something(project):
    venv = Venv(project, project.root / "elsewhere").activate().install()
    install = "python -c \"import site; open(site.getsitepackages()[0] + '/extra.py', 'w')\"; echo >> \"$OUT/setups\""
    project.configure(setup=install, setup_inputs=["pyproject.toml"], check="python -c 'import extra'")
    for task in ("one", "two"):
        project.drop(task)
        project.run()
    assert not (venv.site / "extra.py").exists()
    assert (project.out / "setups").read_text() == "\n\n"  # for the agents, and for the checks

    (venv.site / "later.pth").write_text("import os; os.environ['LATER'] = '1'\n")
    project.drop("three", check="python -c 'import os; os.environ[\"LATER\"]'")
    project.run()
    assert project.landed() == ["one", "two", "three"]


@pytest.mark.slow
def test_a_copy_that_cannot_be_redirected_is_reported_and_fails_the_proof(project):
    venv = Venv(project, project.repo / ".venv").activate()
    (venv.site / "shop.py").write_text("")
    venv.record(["shop.py"], editable=False)
    project.drop("work")

    assert "holds a copy of shop that is not an editable install" in project.run()
    assert "- Warning: the check may not have read the commit" in project.text("work")
    assert "still passes with 1 Python source file broken" in project.cli("doctor", code=1).stdout


@pytest.mark.slow
def test_a_setup_that_recreates_the_venv_gets_a_clean_one(project):
    Venv(project, project.repo / ".venv").activate().install()
    project.configure(setup="python -m venv --without-pip .venv", check="! python -c 'import dependency'")
    project.drop("work")
    project.run()
    assert project.landed() == ["work"]


@pytest.mark.slow
def test_a_venv_of_copies_and_its_settings_files_are_never_written_through(project):
    path = project.repo / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "--copies", path], check=True)
    (path / "etc").mkdir()
    (path / "etc/tool.json").write_text("{}")
    project.configure(check="test ! -L .venv/bin/python && echo changed > .venv/etc/tool.json && .venv/bin/python -V")
    project.drop("work")
    project.run()
    assert (project.landed(), (path / "etc/tool.json").read_text()) == (["work"], "{}")


def test_without_a_venv_pip_still_installs_for_the_worktree_alone(fleet):
    fleet.env["PATH"] = f"{sys.base_prefix}/bin:{fleet.env['PATH']}"
    fleet.configure(
        check='echo pip install --user x > "$OUT/said"; python3 -c \'import sys; print(sys.prefix)\' >> "$OUT/said"'
    )
    fleet.drop("work")
    fleet.run()
    assert (fleet.out / "said").read_text().startswith(f"pip install x\n{fleet.home}/")
