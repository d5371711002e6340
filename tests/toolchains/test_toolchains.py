"""`init --auto` and landing with each real package manager and build backend, on the smallest of projects.

The sandbox is off, so the environment is redirected. test_in_sandbox.py has the same tools in the sandbox.
"""

import json
import os
import sys

import pytest

from support.fleet import AGENT, MDFLEET
from support.projects import commit_all, contents, install, require
from support.small_projects import CARGO, GO, NODE, PYTHON, node_app, pyproject

pytestmark = pytest.mark.slow


def only_good_work_lands(fleet, files, script, source, found, environment):
    for name, text in files.items():
        (fleet.repo / name).parent.mkdir(parents=True, exist_ok=True)
        (fleet.repo / name).write_text(text)
    install(fleet, script)
    commit_all(fleet)
    fleet.env = os.environ | fleet.env  # `setup` may need the registries
    before = contents(environment)

    fleet.cli("init")
    fleet.configure(sandbox=False)
    said = fleet.cli("init", "--auto").stdout
    assert f"Found: {found}." in said and "the check reads the commit" in said and "warning" not in said, said
    fleet.configure(agent="script", attempts=1, agents={"script": {"command": ["sh", str(AGENT)]}})
    fleet.drop("good", f"echo >> {source}")
    fleet.drop("bad", f"echo 'oops (' >> {source}", depends_on=["good"])
    fleet.run(code=3)
    assert (fleet.landed(), fleet.state("bad")) == (["good"], "blocked")
    assert fleet.git("show", "--name-only", "--format=") == source
    assert before and contents(environment) == before


@pytest.mark.parametrize(
    ("manifest", "options"),
    [
        (pyproject(["setuptools"], "setuptools.build_meta"), ""),
        (pyproject(["setuptools"], "setuptools.build_meta"), "--config-settings editable_mode=strict"),
        (
            pyproject(
                ["setuptools"],
                "setuptools.build_meta",
                '[tool.setuptools]\npackages = ["shop"]\npackage-dir = {shop = "src/shop", x = "y"}',
            ),
            "",
        ),
        (pyproject(["hatchling", "editables"], "hatchling.build", "[tool.hatch.build]\ndev-mode-exact = true"), ""),
        (pyproject(["pdm-backend"], "pdm.backend"), ""),
    ],
    ids=["setuptools", "setuptools-strict", "setuptools-finder", "hatchling-finder", "pdm"],
)
def test_pip_with_each_kind_of_editable_install(bare, manifest, options):
    script = f"{sys.executable} -m venv .venv; .venv/bin/pip install -e . {options}"
    only_good_work_lands(
        bare, PYTHON | manifest, script, "src/shop/__init__.py", "pip with a venv", bare.repo / ".venv"
    )


def test_a_setup_that_installs_the_project_leaves_the_active_venv_alone(bare):
    venv = bare.root / "venv"
    install(bare, f"{sys.executable} -m venv {venv}; git init -q -b main; {MDFLEET} init")
    bare.configure(setup="pip install -e . iniconfig")
    bare.env |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{bare.env['PATH']}"}
    files = PYTHON | pyproject(["flit_core"], "flit_core.buildapi")
    only_good_work_lands(bare, files, "pip install -e .", "src/shop/__init__.py", "pip with a venv", venv)


@pytest.mark.parametrize("is_active", [False, True])
def test_poetry(bare, is_active):
    require(bare, "poetry")
    files = PYTHON | pyproject(["poetry-core"], "poetry.core.masonry.api")
    venv = bare.root / "venv"
    script, environment = "poetry install", bare.root / "home/.cache/pypoetry/virtualenvs"
    if is_active:
        bare.env |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{bare.env['PATH']}"}
        script, environment = f"{sys.executable} -m venv {venv}; poetry install", venv
    only_good_work_lands(bare, files, script, "src/shop/__init__.py", "Poetry", environment)


def test_uv_with_its_venv_active(bare):
    require(bare, "uv")
    venv = bare.repo / ".venv"
    bare.env |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{bare.env['PATH']}"}
    files = PYTHON | pyproject(["uv_build"], "uv_build")
    only_good_work_lands(bare, files, f"uv sync --python {sys.executable}", "src/shop/__init__.py", "uv", venv)

    bare.drop("unlocked", "sed -i 's/^version = .*/&\\ndependencies = [\"six\"]/' pyproject.toml")
    bare.run(code=3)
    assert "--locked" in bare.file("unlocked", "blocked").read_text()


@pytest.mark.parametrize(
    ("manager", "files"),
    [
        ("pnpm", node_app("workspace:*") | {"pnpm-workspace.yaml": "packages: ['packages/*']\n"}),
        ("yarn", node_app("1.0.0")),
    ],
)
def test_node_workspaces(bare, manager, files):
    require(bare, manager)
    environment = bare.repo / ("packages/app/node_modules" if manager == "pnpm" else "node_modules")
    script = f"{manager} install"
    only_good_work_lands(bare, NODE | files, script, "packages/lib/index.js", f"{manager} workspaces", environment)


def test_cargo_with_a_shared_target_folder(bare):
    require(bare, "cargo")
    bare.env["CARGO_TARGET_DIR"] = str(bare.root / "target")
    only_good_work_lands(bare, CARGO, "cargo test", "src/lib.rs", "Cargo", bare.root / "target")


def test_go(bare):
    require(bare, "go")
    bare.env["GOBIN"] = str(bare.root / "home/go/bin")
    files = GO | {"cmd/shop/main.go": "package main\n\nfunc main() {}\n"}
    only_good_work_lands(bare, files, "go install ./...", "shop.go", "Go", bare.root / "home/go/bin")


def test_the_pre_commit_framework(fleet):
    hook = {"id": "tidy", "name": "tidy", "language": "system", "entry": "sed -i s/messy/tidy/"}
    refusal = {"id": "no", "name": "no", "language": "pygrep", "entry": "forbidden", "files": "txt$"}
    config = {"repos": [{"repo": "local", "hooks": [hook | {"files": "txt$"}, refusal]}]}
    fleet.commit({".pre-commit-config.yaml": json.dumps(config)})
    install(
        fleet, f"{sys.executable} -m venv ../venv; ../venv/bin/pip install pre-commit; ../venv/bin/pre-commit install"
    )
    fleet.configure(hooks=True, attempts=1)
    fleet.drop("messy", "echo messy > a.txt")
    fleet.drop("refused", "echo forbidden > b.txt")
    fleet.run(code=3)
    assert (fleet.landed(), (fleet.repo / "a.txt").read_text()) == (["messy"], "tidy\n")
    assert "b.txt:1:forbidden" in fleet.text("refused")
