"""`init --auto` and an agent's daily work with each real package manager, in the sandbox and as an ordinary user."""

import json
import os
import sys
from dataclasses import dataclass, field

import pytest

from support import sandbox
from support.fleet import AGENT
from support.projects import commit_all, contents, install, require
from support.small_projects import CARGO, GO, NODE, PYTHON, node_app, pyproject

pytestmark = pytest.mark.slow

VENV = f"{sys.executable} -m venv"
FLIT = PYTHON | pyproject(["flit_core"], "flit_core.buildapi")
POETRY = PYTHON | pyproject(["poetry-core"], "poetry.core.masonry.api")
SOURCE = "src/shop/__init__.py"
USE_SIX = f"echo 'import six' >> {SOURCE}"
USE_MS = "echo \"require('ms')\" >> packages/lib/index.js"
ADD_SIX_TO_MANIFEST = "sed -i 's/^version = .*/&\\ndependencies = [\"six\"]/' pyproject.toml"
# Cargo and Go fetch their new dependency from the home folder, so that they need no registry.
PUBLISH_CRATE = "cargo new --lib ~/tax; cd ~/tax; git add -A; git commit -qm Start"
PUBLISH_MODULE = f"""
    mkdir -p ~/proxy/example.com/tax/@v; cd ~/proxy/example.com/tax/@v; mkdir -p example.com/tax@v1.0.0
    echo 'module example.com/tax' | tee v1.0.0.mod example.com/tax@v1.0.0/go.mod
    echo 'package tax' > example.com/tax@v1.0.0/tax.go
    echo v1.0.0 > list; echo '{{"Version": "v1.0.0"}}' > v1.0.0.info
    {sys.executable} -c 'import glob, zipfile; [*map(zipfile.ZipFile("v1.0.0.zip", "w").write, glob.glob("*/*/*"))]'
"""
EXTENSION = PYTHON | pyproject(["setuptools"], "setuptools.build_meta")
EXTENSION |= {
    ".gitignore": PYTHON[".gitignore"] + "*.so\n",
    "setup.py": "from setuptools import *\nsetup(ext_modules=[Extension('shop.fast', ['src/shop/fast.c'])])\n",
    "src/shop/__init__.py": "from shop import fast\nPRICE = 1\n",
    "src/shop/fast.c": """#include <Python.h>
        static PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast"};
        PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }
    """,
}
HOOK = {"id": "no", "name": "no", "language": "fail", "entry": "no", "files": "forbidden"}
PRE_COMMIT = {".pre-commit-config.yaml": json.dumps({"repos": [{"repo": "local", "hooks": [HOOK]}]})}
HUSKY = {
    ".husky/pre-commit": "! git grep --cached -q forbidden -- '*.txt'\n",
    "package.json": json.dumps({"name": "all", "workspaces": ["packages/*"], "scripts": {"prepare": "husky"}}),
}


@dataclass
class Case:
    programs: str
    files: dict
    install: str  # The user runs this, and so has a fresh build of their own.
    source: str
    work: list  # The agent tests, lints, rebuilds from nothing, and adds a dependency that the source then needs.
    env: dict = field(default_factory=dict)


def node_case(manager, files, first_install, reinstall, add):
    work = ["node packages/app/test.js", "node --check packages/lib/index.js", "find node_modules -mindepth 1 -delete"]
    return Case(manager, NODE | files, first_install, "packages/lib/index.js", [*work, reinstall, add, USE_MS])


def poetry_case(first_install, **env):
    work = ["poetry run python -m unittest", "poetry check", "poetry sync", "poetry add six", USE_SIX]
    return Case("poetry", POETRY, first_install, SOURCE, work, env)


PIP_WORK = ["python -m unittest", "python -m compileall -q src", ADD_SIX_TO_MANIFEST, "pip install -e .", USE_SIX]
CASES = {
    "pip": Case("", FLIT, f"{VENV} .venv; .venv/bin/pip install -e .", SOURCE, PIP_WORK),
    "pip-nothing-installed": Case("", FLIT, "true", SOURCE, PIP_WORK),
    "pip-outside": Case(
        "", FLIT, f"{VENV} ~/venv; ~/venv/bin/pip install -e .", SOURCE, PIP_WORK, {"VIRTUAL_ENV": "{home}/venv"}
    ),
    "pip-extension": Case(
        "",
        EXTENSION,
        f"{VENV} .venv; .venv/bin/pip install -e .",
        "src/shop/fast.c",
        ["python -m unittest", "echo >> src/shop/fast.c", "python -c 'import shop.fast'"],
    ),
    "pre-commit": Case(
        "",
        FLIT | PRE_COMMIT,
        f"{VENV} .venv; .venv/bin/pip install -e . pre-commit; .venv/bin/pre-commit install",
        SOURCE,
        ["touch forbidden; git add -A", "git commit -m No && exit 1", "git rm -f forbidden", f"echo >> {SOURCE}"],
    ),
    "uv": Case(
        "uv",
        PYTHON | pyproject(["uv_build"], "uv_build"),
        f"uv sync --python {sys.executable}",
        SOURCE,
        ["uv run python -m unittest", "uv lock --check", "uv sync --reinstall", "uv add six", USE_SIX],
    ),
    "poetry": poetry_case("poetry install"),
    "poetry-in-project": poetry_case("poetry install", POETRY_VIRTUALENVS_IN_PROJECT="true"),
    "poetry-active": poetry_case(f"{VENV} ~/venv; poetry install", VIRTUAL_ENV="{home}/venv"),
    "npm-husky": node_case(
        "npm", node_app("1.0.0") | HUSKY, "npm install -D husky@9.1.7", "npm ci", "npm install -w shop-lib ms@2.1.3"
    ),
    "pnpm": node_case(
        "pnpm",
        node_app("workspace:*") | {"pnpm-workspace.yaml": "packages: ['packages/*']\n"},
        "pnpm add -w -D isarray@2.0.5; pnpm install --force",
        "pnpm install --frozen-lockfile",
        "pnpm --filter shop-lib add ms@2.1.3",
    ),
    "yarn": node_case(
        "yarn",
        node_app("1.0.0"),
        "yarn add -W -D isarray@2.0.5; rm -r node_modules; yarn install",
        "yarn install --frozen-lockfile",
        "yarn workspace shop-lib add ms@2.1.3",
    ),
    "cargo": Case(
        "cargo",
        CARGO,
        f"cargo test; head -c 3000000 /dev/zero > target/large; {PUBLISH_CRATE}",
        "src/lib.rs",
        [
            "cargo check",
            "cargo clean",
            "cargo add --git file://$HOME/tax",
            "echo 'pub use tax;' >> src/lib.rs",
            "cargo test",
        ],
    ),
    "go": Case(
        "go",
        GO,
        f"go test ./...; {PUBLISH_MODULE}",
        "shop.go",
        [
            "go vet ./...",
            "go clean -testcache",
            "echo 'import _ \"example.com/tax\"' >> shop.go",
            "go get example.com/tax@v1.0.0",
            "go test ./...",
        ],
        {"GOPROXY": "file://{home}/proxy", "GOSUMDB": "off"},
    ),
}

# All the cases together take over ten minutes, so by default only these are run.
CHOSEN = [(name, "overlays") for name in ("pip", "poetry", "npm-husky", "pnpm", "cargo", "go")]
CHOSEN.append(("uv", "no-overlays"))
if os.environ.get("ALL_TOOLCHAINS"):
    CHOSEN = [(name, machine) for name in CASES for machine in ("overlays", "no-overlays")]


def set_up(fleet, case, has_overlays):
    """Install the project, and run `init --auto`. Return the folders of the user's that must stay as they are."""
    sandbox.require_sandbox()
    require(fleet, *case.programs.split())
    home = fleet.root / "home"
    fleet.env |= {name: value.format(home=home) for name, value in case.env.items()}
    if "VIRTUAL_ENV" in case.env:
        fleet.env["PATH"] = f"{fleet.env['VIRTUAL_ENV']}/bin:{fleet.env['PATH']}"
    sandbox.write_files(fleet.repo, case.files)
    install(fleet, f"git init -q -b main; {case.install}")
    commit_all(fleet)
    fleet.env = os.environ | fleet.env  # Adding a dependency needs the registries.
    if not has_overlays:
        sandbox.without_overlays(fleet)
    fleet.prefix = sandbox.ORDINARY_USER

    said = fleet.cli("init", "--auto").stdout
    assert "  sandbox = true" in said and "the check reads the commit" in said, said
    assert said.count("  warning ") == int(not has_overlays), said
    sandbox.turn_on(fleet, agent="script", attempts=1, agents={"script": {"command": ["sh", str(AGENT)]}})
    ignored = fleet.git("ls-files", "--others", "--ignored", "--exclude-standard", "--directory").splitlines()
    return [home, fleet.repo / ".git/hooks", *(fleet.repo / path for path in ignored if path != "queue/")]


@pytest.mark.parametrize(("name", "machine"), CHOSEN)
def test_daily_work_lands_and_the_users_files_stay(bare, name, machine):
    case, has_overlays = CASES[name], machine == "overlays"
    users = set_up(bare, case, has_overlays)
    before = contents(*users)

    bare.drop("bad", f"echo 'oops (' >> {case.source}")
    bare.run(code=3)
    assert bare.state("bad") == "blocked"
    log_of_run, handed_in, _ = bare.cli("task", "bad", "log").stdout.partition("handed in")
    assert handed_in
    needs_setup = not has_overlays or name in ("pip-nothing-installed", "cargo", "go")
    assert (" setup   $ " in log_of_run) == needs_setup

    sandbox.lands(bare, "\n".join(case.work), "good")
    landed = bare.git("show", "--name-only", "--format=").split()
    assert case.source in landed and len(landed) <= 4, landed
    assert contents(*users) == before
