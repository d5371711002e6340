"""Python: uv, Poetry, and pip with a virtual environment."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mdfleet.system import files
from mdfleet.toolchains.toolchain import Project, Toolchain, read_toml

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
# The first that a project has is installed. A `dev` file holds much that the tests do not need, so it comes last.
_TEST_REQUIREMENTS = [
    form.format(purpose)
    for purpose in ("test", "tests", "dev")
    for form in ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "requirements/{}.txt")
]
_NATIVE = "**/*.{c,cc,cpp,h,hpp,pyx,pxd,rs}"  # an install compiles these, so it is stale once they change
_LINTERS = ("ruff", "mypy", "pyright", "black", "isort", "flake8", "pylint", "pre-commit run")
_COMMANDS = ("python", "python3", "pytest", "coverage", "tox", "nox", *_LINTERS, ".venv/bin/*")


def detect(project: Project) -> Toolchain | None:
    if not project.present(*_MANIFESTS, "requirements*.txt", "tests/test_*.py", "test_*.py"):
        return None
    manifest = read_toml(project.root / "pyproject.toml")
    tools = manifest.get("tool", {})
    venv = _venv(project)
    if "poetry.lock" in project.tracked or ("poetry" in tools and shutil.which("poetry")):
        return _poetry(project, manifest)
    # Some people use pip on a project whose authors use uv.
    uses_pip = venv and (not shutil.which("uv") or "\nuv = " not in files.read_text(venv / "pyvenv.cfg"))
    if ((project.root / "uv.lock").exists() or "uv" in tools) and not uses_pip:
        return _uv(project, manifest)
    return _pip(project, manifest, venv)


def own_folders(env: Mapping[str, str], worktree: Path) -> dict[str, str]:
    own = {"POETRY_VIRTUALENVS_IN_PROJECT": "true"}  # or each worktree leaves one behind in Poetry's cache
    if os.path.isabs(env.get("UV_PROJECT_ENVIRONMENT", "")):
        own["UV_PROJECT_ENVIRONMENT"] = str(worktree / ".venv")
    return own


def _uv(project: Project, manifest: dict[str, Any]) -> Toolchain:
    setup = ["uv", "sync"]
    if "uv.lock" in project.tracked:
        # `--locked` refuses work that leaves the lock file behind the manifest, so it needs one that is current now.
        setup.append("--locked" if project.succeeds("uv", "lock", "--check") else "--frozen")
    if "workspace" in manifest.get("tool", {}).get("uv", {}):
        setup.append("--all-packages")
    group, extra = _with_pytest(manifest.get("dependency-groups", {})), _with_pytest(_extras(manifest))
    if group and group != "dev":
        setup += ["--group", group]
    elif extra and not group:
        setup += ["--extra", extra]
    return Toolchain(
        "uv",
        check=f"uv run --no-sync python {_test_runner(project)}",
        setup=shlex.join(setup),
        setup_inputs=project.present("**/pyproject.toml", "uv.lock", ".python-version", _NATIVE),
        commands=("uv", *_COMMANDS),
        caches=project.ask("uv", "cache", "dir"),
    )


def _poetry(project: Project, manifest: dict[str, Any]) -> Toolchain:
    setup = ["poetry", "install", "--no-interaction"]
    group = _with_pytest(manifest.get("tool", {}).get("poetry", {}).get("group", {}))
    extra = _with_pytest(_extras(manifest))
    if group:
        setup += ["--with", group]
    elif extra:
        setup += ["--extras", extra]
    return Toolchain(
        "Poetry",
        check=f"poetry run python {_test_runner(project)}",
        setup=shlex.join(setup),
        setup_inputs=project.present("pyproject.toml", "poetry.lock", _NATIVE),
        commands=("poetry", *_COMMANDS),
        caches=project.ask("poetry", "config", "cache-dir"),
    )


def _pip(project: Project, manifest: dict[str, Any], venv: Path | None) -> Toolchain:
    """Worktrees get the user's packages through an overlay, so `setup` has only to add what the work asks for."""
    requirements = _requirements(project)
    wanted = [word for path in requirements for word in ("-r", path)]
    if "setup.py" in project.tracked or "project" in manifest or "build-system" in manifest:
        extra = _with_pytest(_extras(manifest))
        wanted += ["-e", f".[{extra}]" if extra else "."]
    inputs = [*project.present(*_MANIFESTS), *requirements]
    is_local = venv is not None and venv.parent == project.root
    python = str(venv / "bin/python") if venv else "python3"
    has_pytest = project.succeeds(python, "-B", "-c", "import pytest")
    has_pip = project.succeeds(python, "-B", "-m", "pip", "--version")
    program = shlex.quote(f"{venv.name}/bin/python" if venv and is_local else python)
    if not has_pytest and _mentions_pytest(project):
        wanted.append("pytest")

    setup = None
    if wanted:
        installer = f"{program} -m pip install -q" if has_pip else f"uv pip install -q --python {program}"
        setup = f"{installer} {shlex.join(wanted)}"
        if inputs and "pytest" not in wanted and _is_installed(project, python, wanted):
            setup = f"git diff --quiet {project.commit[:12]} -- {shlex.join(inputs)} || {setup}"
    return Toolchain(
        "pip with a venv" if venv else "pip",
        check=f"{program} {_test_runner(project, has_pytest)}",
        setup=setup,
        setup_inputs=[*inputs, *project.present(_NATIVE)],
        commands=("pip", "pip3", "uv", *_COMMANDS, *([f"{Path(program).parent}/*"] if venv else [])),
        caches=project.ask(python, "-B", "-m", "pip", "cache", "dir") + project.ask("uv", "cache", "dir"),
        link=[venv.name] if venv and is_local else [],
    )


def _venv(project: Project) -> Path | None:
    """The project's own, or else the active one. The one that mdfleet is installed in may be active by chance."""
    local = [project.root / name for name in [".venv", "venv", *sorted(files.names_in(project.root))]]
    active = [Path(os.environ["VIRTUAL_ENV"])] if os.environ.get("VIRTUAL_ENV") else []
    candidates = [*(folder for folder in active if folder in local), *local, *active]
    return next((folder for folder in candidates if os.path.isfile(folder / "pyvenv.cfg")), None)


def _is_installed(project: Project, python: str, wanted: list[str]) -> bool:
    """Whether the user's environment is all that a worktree needs, as long as the manifests stay as they are."""
    if "-e" not in wanted:
        return False  # pip sees by itself that requirements are met, and then needs no network
    ignored = project.ask("git", "ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    generated = [path for path in ignored if path.endswith(("version.py", ".so", ".dylib"))]
    origins = "import importlib.metadata as m; [print(d.read_text('direct_url.json')) for d in m.distributions()]"
    editable = (line for line in project.ask(python, "-B", "-c", origins) if '"editable"' in line)
    return not generated and any(project.root.as_uri() in line for line in editable)


def _requirements(project: Project) -> list[str]:
    return project.present("requirements.txt") + project.present(*_TEST_REQUIREMENTS)[:1]


def _extras(manifest: dict[str, Any]) -> dict[str, Any]:
    return dict(manifest.get("project", {}).get("optional-dependencies", {}))


def _with_pytest(groups: dict[str, Any]) -> str | None:
    """The group of dependencies that brings pytest. `dev` is preferred, since it is installed by default."""
    names = [name for name, members in groups.items() if "pytest" in str(members)]
    return "dev" if "dev" in names else next(iter(names), None)


def _mentions_pytest(project: Project) -> bool:
    if project.present("pytest.ini", "**/conftest.py"):
        return True
    configuration = project.matching(*_MANIFESTS, *_requirements(project), "tox.ini", "uv.lock", "poetry.lock")
    return any("pytest" in files.read_text(project.root / path) for path in configuration)


def _test_runner(project: Project, has_pytest: bool = False) -> str:
    """Python's arguments. Django's tests run under pytest only if the project has set that up."""
    if _mentions_pytest(project):
        return "-m pytest -q"
    if "manage.py" in project.tracked:
        return "manage.py test"
    return "-m pytest -q" if has_pytest else "-m unittest"
