"""Divide a project into the folders from which lanes are drafted, and pair test folders with the code they test."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from mdfleet.toolchains.conventions import PACKAGE_MANIFESTS

# These folders usually only hold other parts of a project, so their names say nothing about the code.
CONTAINERS = {"src", "lib", "app", "apps", "packages", "services", "pkg", "internal", "cmd", "crates", "modules"}
# A folder with more than this share of the project's code is split, and lanes are not merged beyond it.
LARGE_SHARE = 0.3

_TESTS = {"test", "tests", "spec", "specs", "__tests__", "e2e"}
_TEST_KINDS = {"unit", "integration", "functional", "java", "kotlin"}
_DOCS = {"doc", "docs", "examples"}
_NEVER_SPLIT = _DOCS | {"vendor", "third_party", "node_modules", "locale", "locales", "i18n", "assets"}
_NOT_CODE = _TESTS | _NEVER_SPLIT
_IN_HIDDEN_FOLDER = re.compile(r"(^|/)\.[^/]*/")


def assign_folders(paths: Sequence[str], owned_roots: Sequence[str]) -> dict[str, str]:
    """Map each file to its folder. Files at the top, in hidden folders, or directly in a split folder get none.

    `owned_roots` are the paths that existing lanes own.
    """
    visible = [path for path in paths if not _IN_HIDDEN_FOLDER.search(path)]
    return _assign_below("", visible, LARGE_SHARE * _count_code(visible), owned_roots)


def enclosing_tests(folder: str) -> str:
    """The outermost test folder that is or contains `folder`, or an empty string."""
    parts = folder.split("/")
    for index, part in enumerate(parts):
        if part in _TESTS:
            return "/".join(parts[: index + 1])
    return ""


def find_tested_folder(tests: str, folders: Collection[str]) -> str | None:
    """The one folder that `tests` is named after: src/api for tests/api, tests/unit/api or tests/test_api."""
    name = re.sub(r"^tests?[-_]|[-_]tests?$", "", tests.rpartition("/")[2])
    candidates = [folder for folder in folders if not enclosing_tests(folder) and folder.rpartition("/")[2] == name]
    if len(candidates) > 1:
        top = tests.partition("/")[0]
        candidates = [folder for folder in candidates if folder.partition("/")[0] == top]
    if len(candidates) == 1:
        return candidates[0]
    return None


def _assign_below(prefix: str, paths: Sequence[str], max_code: float, owned_roots: Sequence[str]) -> dict[str, str]:
    files_by_folder = defaultdict(list)
    for path in paths:
        name, slash, _ = path.removeprefix(prefix).partition("/")
        if slash:
            files_by_folder[prefix + name].append(path)

    folder_of: dict[str, str] = {}
    for folder, inside in files_by_folder.items():
        if any(root.startswith(f"{folder}/") for root in owned_roots):
            # The whole folder would overlap an existing lane, so it must be split.
            folder_of |= _assign_below(f"{folder}/", inside, max_code, owned_roots)
            continue
        if _may_split(folder, inside, max_code, has_siblings=len(files_by_folder) > 1):
            split = _assign_below(f"{folder}/", inside, max_code, owned_roots)
            # Files directly in a split folder get no lane, so the subfolders must hold at least half of the code.
            if split and _count_code(split) >= _count_code(inside) / 2:
                folder_of |= split
                continue
        folder_of |= dict.fromkeys(inside, folder)
    return folder_of


def _may_split(folder: str, inside: Sequence[str], max_code: float, has_siblings: bool) -> bool:
    parent, _, name = folder.rpartition("/")
    if enclosing_tests(folder):
        # Test folders are split down to those that may be named after the code that they test.
        return name in _TESTS or name in _TEST_KINDS or not has_siblings
    is_package = any(f"{folder}/{manifest}" in inside for manifest in PACKAGE_MANIFESTS)
    is_one_of_several_packages = parent and has_siblings and is_package
    if is_one_of_several_packages or name in _NEVER_SPLIT:
        return False
    return name in CONTAINERS or _count_code(inside) > max_code


def _count_code(paths: Iterable[str]) -> int:
    """Count the files that are the project's own code, as opposed to tests, docs and vendored files."""
    return sum(1 for path in paths if _NOT_CODE.isdisjoint(path.split("/")))
