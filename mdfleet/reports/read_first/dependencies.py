"""Finds the dependencies that a commit adds to a project's manifests, by name."""

from __future__ import annotations

import json
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from mdfleet.reports.read_first.commit_diff import CommitDiff

_REQUIREMENTS_FILE = re.compile(r"(?:^|/)(?:[^/]*requirements[^/]*|requirements/[^/]+)\.(?:txt|in)$")
_VENDORED = re.compile(r"(?:^|/)(?:node_modules|vendor)/")
_REQUIREMENT = re.compile(r"\s*(?P<name>[A-Za-z0-9][\w.-]*)\s*(?:$|[\[(<>=!~;@#\\])")
_REQUIREMENT_URL = re.compile(r"\s*(?:-e\s+)?[\w+]+://\S*/(?P<name>[\w.-]+?)(?:\.git)?(?:$|[@#\s])")
_GO_REQUIRE = re.compile(r"^\s*require\s*(?:\((?P<block>.*?)^\s*\)|(?P<line>[^\n]*))", re.M | re.S)
_GO_MODULE = re.compile(r"^\s*(?P<name>[\w.~/-]+?)(?:[/.]v\d+)?[ \t]+v\d(?!.*//\s*indirect)", re.M)

# In these paths through a manifest, `*` stands for any key.
_NODE_TABLES = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_PYTHON_LISTS = (
    "project.dependencies",
    "project.optional-dependencies.*",
    "dependency-groups.*",
    "build-system.requires",
    "tool.uv.dev-dependencies",
    "tool.pdm.dev-dependencies.*",
)
_POETRY_TABLES = ("tool.poetry.dependencies", "tool.poetry.dev-dependencies", "tool.poetry.group.*.dependencies")
_CARGO_PLACES = ("", "workspace.", "target.*.")
_CARGO_TABLES = ("dependencies", "dev-dependencies", "build-dependencies")

_Parser = Callable[[str], Iterator[str]]


def new_dependencies(diff: CommitDiff) -> list[str]:
    """A dependency that only moves, to another group or another manifest of its language, is not new."""
    before: defaultdict[str, set[str]] = defaultdict(set)
    after: defaultdict[str, set[str]] = defaultdict(set)
    for file in diff.files:
        manifest = _language_and_parser(file.change.path)
        if not manifest:
            continue
        language, parse = manifest
        try:
            old_names = set(parse(diff.text(file.change.old)))
            new_names = set(parse(diff.text(file.change)))
        except (ValueError, RecursionError):  # Nothing is known of a manifest that is invalid on either side.
            continue
        before[language] |= old_names
        after[language] |= new_names
    return sorted({name for language, names in after.items() for name in names - before[language]})


def _language_and_parser(path: str) -> tuple[str, _Parser] | None:
    if _VENDORED.search(path):
        return None
    if _REQUIREMENTS_FILE.search(path):
        return "python", _in_requirements
    return _MANIFESTS.get(path.rpartition("/")[2])


def _in_package_json(text: str) -> Iterator[str]:
    manifest = json.loads(text or "{}")
    for path in _NODE_TABLES:
        for table in _find(manifest, path, dict):
            yield from table


def _in_pyproject(text: str) -> Iterator[str]:
    manifest = tomllib.loads(text)
    for path in _PYTHON_LISTS:
        for requirements in _find(manifest, path, list):
            yield from _in_requirements("\n".join(each for each in requirements if isinstance(each, str)))
    for path in _POETRY_TABLES:
        for table in _find(manifest, path, dict):
            yield from (_normalize(name) for name in table if name != "python")


def _in_requirements(text: str) -> Iterator[str]:
    for line in text.splitlines():
        match = _REQUIREMENT.match(line) or _REQUIREMENT_URL.match(line)
        if match:
            yield _normalize(match["name"])


def _normalize(python_name: str) -> str:
    return re.sub(r"[-_.]+", "-", python_name).lower()


def _in_cargo_toml(text: str) -> Iterator[str]:
    manifest = tomllib.loads(text)
    paths = [place + table for place in _CARGO_PLACES for table in _CARGO_TABLES]
    for path in paths:
        for table in _find(manifest, path, dict):
            for name, details in table.items():
                # The key is only an alias if `package` names the crate.
                yield next(_find(details, "package", str), name)


def _in_go_mod(text: str) -> Iterator[str]:
    """A module's major version is part of its path, and is left out. So are the modules that only others need."""
    for require in _GO_REQUIRE.finditer(text):
        for module in _GO_MODULE.finditer(require["block"] or require["line"] or ""):
            yield module["name"]


def _find(data: object, path: str, kind: type) -> Iterator[Any]:
    """The values of this type that are at a dotted path through nested tables."""
    if not path:
        if isinstance(data, kind):
            yield data
        return
    wanted, _, rest = path.partition(".")
    if isinstance(data, dict):
        for key, value in data.items():
            if wanted in (key, "*"):
                yield from _find(value, rest, kind)


_MANIFESTS: dict[str, tuple[str, _Parser]] = {
    "package.json": ("node", _in_package_json),
    "pyproject.toml": ("python", _in_pyproject),
    "Cargo.toml": ("rust", _in_cargo_toml),
    "go.mod": ("go", _in_go_mod),
}
