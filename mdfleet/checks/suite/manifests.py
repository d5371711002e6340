"""Files in which one part describes the package, and the other configures its test runner and linters."""

from __future__ import annotations

import configparser
import io
import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Mapping
from typing import Any

import tomlkit

from mdfleet.checks.suite import makefile

# A layout says whose each key of a table is. Its values are one of these three, or the layout of an inner table.
_PACKAGE = "package"
_RUNNER = "runner"
_MEMBERS = "members"  # A workspace may gain members, but one that it loses takes its tests along.
_OTHERS = "*"
_Layout = Mapping[str, Any]
_Table = dict[str, Any]


def _package_keys(names: str) -> _Layout:
    return dict.fromkeys(names.split(), _PACKAGE)


_PYTEST_PLUGINS = {_OTHERS: _PACKAGE, "pytest11": _RUNNER}
_PYPROJECT = {
    _OTHERS: _RUNNER,
    **_package_keys("build-system dependency-groups"),
    "project": {_OTHERS: _PACKAGE, "entry-points": _PYTEST_PLUGINS},
    "tool": {
        _OTHERS: _RUNNER,
        **_package_keys("setuptools setuptools_scm flit maturin scikit-build meson-python cibuildwheel uv towncrier"),
        **_package_keys("bumpversion commitizen semantic_release"),
        "poetry": {_OTHERS: _PACKAGE, "plugins": _PYTEST_PLUGINS},
        "hatch": {_OTHERS: _PACKAGE, "envs": _RUNNER},
        "pdm": {_OTHERS: _PACKAGE, "scripts": _RUNNER},
        "rye": {_OTHERS: _PACKAGE, "scripts": _RUNNER},
        "pixi": {_OTHERS: _PACKAGE, "tasks": _RUNNER},
    },
}
_SETUP_CFG = {
    _OTHERS: _RUNNER,
    **_package_keys("metadata options options.extras_require options.packages.find options.package_data"),
    **_package_keys("options.exclude_package_data options.data_files bdist_wheel sdist egg_info build_ext bumpversion"),
    "options.entry_points": _PYTEST_PLUGINS,
}
_PACKAGE_JSON = {
    _OTHERS: _RUNNER,
    **_package_keys("name version description keywords homepage bugs license author contributors maintainers funding"),
    **_package_keys("repository private publishConfig files directories man bin engines os cpu packageManager"),
    **_package_keys("type main module browser exports imports types typings typesVersions sideEffects unpkg jsdelivr"),
    **_package_keys("dependencies devDependencies optionalDependencies peerDependencies peerDependenciesMeta"),
    **_package_keys("bundleDependencies bundledDependencies overrides resolutions pnpm browserslist contributes"),
    "workspaces": _MEMBERS,
}
_CARGO_TOML = {
    _OTHERS: _PACKAGE,
    "test": _RUNNER,
    "lints": _RUNNER,
    "package": {_OTHERS: _PACKAGE, "autotests": _RUNNER},
    "lib": {_OTHERS: _PACKAGE, "test": _RUNNER, "doctest": _RUNNER, "harness": _RUNNER},
    "profile": {_OTHERS: _PACKAGE, "test": _RUNNER},
    "workspace": {_OTHERS: _PACKAGE, "lints": _RUNNER, "members": _MEMBERS, "default-members": _MEMBERS},
}
_LAYOUTS: Mapping[str, _Layout] = {
    "pyproject.toml": _PYPROJECT,
    "setup.cfg": _SETUP_CFG,
    "package.json": _PACKAGE_JSON,
    "Cargo.toml": _CARGO_TOML,
}


def is_manifest(path: str) -> bool:
    return posixpath.basename(path) in _LAYOUTS


def mix(path: str, package: bytes, runner: bytes) -> bytes:
    """Return a file with the package's part of one version, and the runner's part of another. Either may be empty.

    The result is one of the two versions, byte for byte, if it means the same. It is `runner` if either does not parse.
    """
    name = posixpath.basename(path)
    try:
        package_text = package.decode("utf-8-sig")
        runner_text = runner.decode("utf-8-sig")
        if name in makefile.NAMES:
            return makefile.mix(package_text, runner_text).encode()
        parse, dump = _FORMATS[posixpath.splitext(name)[1]]
        package_table = parse(package_text)
        runner_table = parse(runner_text)
        mixed = _mix_tables(package_table, runner_table, _LAYOUTS[name])
        if mixed == package_table:
            return package
        if mixed == runner_table:
            return runner
        return dump(mixed, package_text).encode()
    except (ValueError, RecursionError, configparser.Error):
        return runner


def parse_json(text: str) -> _Table:
    table = json.loads(text or "{}")
    if not isinstance(table, dict):
        raise ValueError("the file does not hold an object")
    return table


def _mix_tables(package: _Table, runner: _Table, layout: _Layout) -> _Table:
    mixed = {}
    for key in {**package, **runner}:
        value = _mix_values(package.get(key), runner.get(key), layout.get(key, layout[_OTHERS]))
        is_left_empty = value == {} and {} not in (package.get(key), runner.get(key))
        is_null_in_both = key in package and key in runner and package[key] is None and runner[key] is None
        if is_null_in_both or (value is not None and not is_left_empty):
            mixed[key] = value
    return mixed


def _mix_values(package: Any, runner: Any, owner: str | _Layout) -> Any:
    """None stands for a missing key."""
    if owner == _PACKAGE:
        return package
    if owner == _MEMBERS:
        return _mix_members(package, runner)
    if isinstance(owner, str) or not all(isinstance(value, dict | None) for value in (package, runner)):
        return runner
    return _mix_tables(package or {}, runner or {}, owner)


def _mix_members(package: Any, runner: Any) -> Any:
    if runner is None:
        return package
    if isinstance(package, dict) and isinstance(runner, dict):  # Yarn also takes `{"packages": [...]}`.
        return _mix_tables(package, runner, {_OTHERS: _PACKAGE, "packages": _MEMBERS})
    if not isinstance(package, list) or not isinstance(runner, list):
        return runner
    kept = [member for member in package if member in runner or not str(member).startswith("!")]
    return kept + [member for member in runner if member not in kept]


def _dump_json(table: _Table, original: str) -> str:
    """Keep the original's indentation, because the check may include a formatter."""
    indent = re.search(r"\n([ \t]+)", original)
    return json.dumps(table, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"


def _parse_ini(text: str) -> _Table:
    parser = _ini_parser()
    parser.read_string(text)
    return {section: dict(parser[section]) for section in parser.sections()}


def _dump_ini(table: _Table, _original: str) -> str:
    parser = _ini_parser()
    parser.read_dict(table)
    text = io.StringIO()
    parser.write(text)
    return text.getvalue()


def _ini_parser() -> configparser.ConfigParser:
    """Return a parser that keeps the case of keys, and reads `[DEFAULT]` like any other section."""
    parser = configparser.ConfigParser(interpolation=None, default_section="")
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    return parser


_FORMATS: Mapping[str, tuple[Callable[[str], _Table], Callable[[_Table, str], str]]] = {
    ".toml": (tomllib.loads, lambda table, _original: tomlkit.dumps(table)),
    ".json": (parse_json, _dump_json),
    ".cfg": (_parse_ini, _dump_ini),
}
