"""Settings for Python projects that use uv, Poetry or pip."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mdfleet.system import files
from mdfleet.toolchains.conventions import is_virtualenv
from mdfleet.toolchains.toolchain import Project, Toolchain, read_toml

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_TEST_REQUIREMENTS_FORMS = ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "requirements/{}.txt")
# An install compiles these files, so the install is stale once they change.
NATIVE_SOURCES = "**/*.{c,cc,cpp,h,hpp,pyx,pxd,rs}"
# Each install of the project writes this file in the virtual environment.
_INSTALL_RECORD = "lib/*/site-packages/*.dist-info/direct_url.json"
# The user's own sync may have removed what these options install, so a `setup` that has one is never skipped.
_OPTIONAL_PARTS = {"--all-packages", "--group", "--extra", "--with", "--extras"}
_PRINT_INSTALL_ORIGINS = """
import importlib.metadata
for distribution in importlib.metadata.distributions():
    print(distribution.read_text("direct_url.json"))
"""
_LINTERS = ("ruff", "mypy", "pyright", "black", "isort", "flake8", "pylint", "pre-commit run")
_COMMANDS = ("python", "python3", "pytest", "coverage", "tox", "nox", *_LINTERS, ".venv/bin/*")


def detect(project: Project) -> Toolchain | None:
    if not project.present(*MANIFESTS, "requirements*.txt", "tests/test_*.py", "test_*.py"):
        return None
    manifest = read_toml(project.root / "pyproject.toml")
    tools = manifest.get("tool", {})
    venv = _find_venv(project)
    if "poetry.lock" in project.tracked or ("poetry" in tools and shutil.which("poetry")):
        return _poetry_toolchain(project, manifest)
    is_uv_project = (project.root / "uv.lock").exists() or "uv" in tools
    if is_uv_project and not _prefers_pip(venv):
        return _uv_toolchain(project, manifest)
    return _pip_toolchain(project, manifest, venv)


def output_variables(env: Mapping[str, str], worktree: Path) -> dict[str, str]:
    # Otherwise each worktree leaves a virtual environment behind in Poetry's cache.
    variables = {"POETRY_VIRTUALENVS_IN_PROJECT": "true"}
    if os.path.isabs(env.get("UV_PROJECT_ENVIRONMENT", "")):
        variables["UV_PROJECT_ENVIRONMENT"] = str(worktree / ".venv")
    return variables


def _prefers_pip(venv: Path | None) -> bool:
    """Some people use pip on a project whose authors use uv."""
    if not venv:
        return False
    made_by_uv = "\nuv = " in files.read_text(venv / "pyvenv.cfg")
    return not (made_by_uv and shutil.which("uv"))


def _uv_toolchain(project: Project, manifest: dict[str, Any]) -> Toolchain:
    setup = ["uv", "sync"]
    if "uv.lock" in project.tracked:
        # `--locked` refuses work that leaves the lock file out of date, so the lock file must be current already.
        setup.append("--locked" if project.succeeds("uv", "lock", "--check") else "--frozen")
    if "workspace" in manifest.get("tool", {}).get("uv", {}):
        setup.append("--all-packages")
    group = _group_with_pytest(manifest.get("dependency-groups", {}))
    extra = _group_with_pytest(_extras(manifest))
    if group and group != "dev":
        setup += ["--group", group]
    elif extra and not group:
        setup += ["--extra", extra]
    outputs = None
    if _OPTIONAL_PARTS.isdisjoint(setup):
        outputs = _install_record(project, os.environ.get("UV_PROJECT_ENVIRONMENT") or ".venv")
    return Toolchain(
        "uv",
        check=f"uv run --no-sync python {_test_arguments(project)}",
        setup=shlex.join(setup),
        setup_inputs=project.present("**/pyproject.toml", "uv.lock", ".python-version", NATIVE_SOURCES),
        commands=("uv", *_COMMANDS),
        caches=project.output_lines("uv", "cache", "dir"),
        setup_outputs=outputs,
    )


def _poetry_toolchain(project: Project, manifest: dict[str, Any]) -> Toolchain:
    setup = ["poetry", "install", "--no-interaction"]
    group = _group_with_pytest(manifest.get("tool", {}).get("poetry", {}).get("group", {}))
    extra = _group_with_pytest(_extras(manifest))
    if group:
        setup += ["--with", group]
    elif extra:
        setup += ["--extras", extra]
    outputs = None
    if project.is_sandboxed and _OPTIONAL_PARTS.isdisjoint(setup):
        for venv in project.output_lines("poetry", "env", "info", "--path"):
            outputs = _install_record(project, venv)
    return Toolchain(
        "Poetry",
        check=f"poetry run python {_test_arguments(project)}",
        setup=shlex.join(setup),
        setup_inputs=project.present("pyproject.toml", "poetry.lock", NATIVE_SOURCES),
        commands=("poetry", *_COMMANDS),
        caches=project.output_lines("poetry", "config", "cache-dir"),
        setup_outputs=outputs,
    )


def _pip_toolchain(project: Project, manifest: dict[str, Any], venv: Path | None) -> Toolchain:
    """Worktrees get the user's packages through an overlay, so `setup` has only to add what the work asks for."""
    name = "pip"
    python = "python3"
    program = "python3"
    commands = ["pip", "pip3", "uv", *_COMMANDS]
    link = []
    if venv:
        name = "pip with a venv"
        python = str(venv / "bin/python")
        program = shlex.quote(python)
        if venv.parent == project.root:
            program = shlex.quote(f"{venv.name}/bin/python")
            link = [venv.name]
        commands.append(f"{Path(program).parent}/*")

    has_pytest = project.succeeds(python, "-B", "-c", "import pytest")
    install_args = _pip_install_arguments(project, manifest, has_pytest)
    inputs = [*project.present(*MANIFESTS), *_requirements_files(project)]
    setup = None
    outputs = None
    # Without `-e`, pip sees by itself that the requirements are met, and then needs no network.
    may_skip = inputs and "-e" in install_args and "pytest" not in install_args
    if install_args and project.is_sandboxed and not _can_install_in_sandbox(project, venv):
        make_venv, program = _own_venv(project, venv)
        if venv:  # The check and the hooks may need tools that the user installed by hand.
            install_args += [tool for tool in ("pytest", "pre-commit") if (venv / "bin" / tool).exists()]
        setup = f"{make_venv} && {_install_command(project, python, program)} {shlex.join(install_args)}"
        if may_skip and project.has_overlays:  # The user may yet make a venv of their own.
            outputs = _install_record(project, ".venv")
    elif install_args:
        setup = f"{_install_command(project, python, program)} {shlex.join(install_args)}"
        if may_skip and project.is_sandboxed:
            outputs = _install_record(project, venv or os.environ["CONDA_PREFIX"])
        elif may_skip and _is_installed(project, python):
            setup = f"git diff --quiet {project.commit[:12]} -- {shlex.join(inputs)} || {setup}"

    pip_cache = project.output_lines(python, "-B", "-m", "pip", "cache", "dir")
    return Toolchain(
        name,
        check=f"{program} {_test_arguments(project, has_pytest)}",
        setup=setup,
        setup_inputs=[*inputs, *project.present(NATIVE_SOURCES)],
        commands=tuple(commands),
        caches=pip_cache + project.output_lines("uv", "cache", "dir"),
        link=link,
        setup_outputs=outputs,
    )


def _install_record(project: Project, environment: Path | str) -> list[str]:
    record = project.root / environment / _INSTALL_RECORD
    if record.is_relative_to(project.root):
        record = record.relative_to(project.root)
    return [str(record)]


def _can_install_in_sandbox(project: Project, venv: Path | None) -> bool:
    """The machine's own Python is read-only in a sandbox. Without overlays, so is every environment of the user's."""
    return project.has_overlays and bool(venv or os.environ.get("CONDA_PREFIX"))


def _own_venv(project: Project, venv: Path | None) -> tuple[str, str]:
    """Return the command with which `setup` makes a virtual environment, and the path of its interpreter."""
    name = ".venv"
    make = ["python3", "-m", "venv", "--system-site-packages"]
    if venv:
        make = [os.path.realpath(venv / "bin/python"), "-m", "venv"]
        if venv.parent == project.root:
            name = venv.name
    # Before Python 3.13, a new venv does not tell git to ignore it.
    ignore = f"echo '*' > {shlex.quote(name)}/.gitignore"
    return f"{shlex.join([*make, name])} && {ignore}", shlex.quote(f"{name}/bin/python")


def _pip_install_arguments(project: Project, manifest: dict[str, Any], has_pytest: bool) -> list[str]:
    args = []
    for path in _requirements_files(project):
        args += ["-r", path]
    if "setup.py" in project.tracked or "project" in manifest or "build-system" in manifest:
        extra = _group_with_pytest(_extras(manifest))
        args += ["-e", f".[{extra}]" if extra else "."]
    if not has_pytest and _mentions_pytest(project):
        args.append("pytest")
    return args


def _install_command(project: Project, python: str, program: str) -> str:
    """`python` is the user's interpreter, and `program` is how a shell command in a worktree names it."""
    if project.succeeds(python, "-B", "-m", "pip", "--version"):
        return f"{program} -m pip install -q"
    return f"uv pip install -q --python {program}"


def _find_venv(project: Project) -> Path | None:
    """Prefer an environment in the project, because mdfleet's own environment may be the active one by chance."""
    candidates = [project.root / name for name in [".venv", "venv", *sorted(files.list_folder(project.root))]]
    if os.environ.get("VIRTUAL_ENV"):
        active = Path(os.environ["VIRTUAL_ENV"])
        if active in candidates:
            candidates.insert(0, active)
        else:
            candidates.append(active)
    for folder in candidates:
        if is_virtualenv(folder):
            return folder
    return None


def _is_installed(project: Project, python: str) -> bool:
    """Whether the user's editable install is all that a worktree needs, for as long as the manifests do not change."""
    ignored = project.output_lines("git", "ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    if any(path.endswith(("version.py", ".so", ".dylib")) for path in ignored):
        return False  # The install generates files in the checkout, which a worktree would lack.
    origins = project.output_lines(python, "-B", "-c", _PRINT_INSTALL_ORIGINS)
    return any('"editable"' in origin and project.root.as_uri() in origin for origin in origins)


def _requirements_files(project: Project) -> list[str]:
    """Return requirements.txt and the first file of test requirements, if the project has them."""
    candidates = []
    for purpose in ("test", "tests", "dev"):  # A `dev` file has much that the tests do not need, so it comes last.
        candidates += [form.format(purpose) for form in _TEST_REQUIREMENTS_FORMS]
    return project.present("requirements.txt") + project.present(*candidates)[:1]


def _extras(manifest: dict[str, Any]) -> dict[str, Any]:
    return dict(manifest.get("project", {}).get("optional-dependencies", {}))


def _group_with_pytest(groups: dict[str, Any]) -> str | None:
    """Find the group of dependencies that includes pytest. `dev` is preferred, since it is installed by default."""
    names = [name for name, members in groups.items() if "pytest" in str(members)]
    if "dev" in names:
        return "dev"
    return next(iter(names), None)


def _mentions_pytest(project: Project) -> bool:
    if project.present("pytest.ini", "**/conftest.py"):
        return True
    configuration = project.matching(*MANIFESTS, *_requirements_files(project), "tox.ini", "uv.lock", "poetry.lock")
    return any("pytest" in files.read_text(project.root / path) for path in configuration)


def _test_arguments(project: Project, has_pytest: bool = False) -> str:
    """Return the arguments that make Python run the tests. Django projects use pytest only if they have set it up."""
    if _mentions_pytest(project):
        return "-m pytest -q"
    if "manage.py" in project.tracked:
        return "manage.py test"
    return "-m pytest -q" if has_pytest else "-m unittest"
