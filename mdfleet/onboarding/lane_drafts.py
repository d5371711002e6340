"""Drafting lanes: folders are the first guess, each with its tests; those that keep changing together become one."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, count

from mdfleet import words
from mdfleet.git.repository import Repository
from mdfleet.model import edit, globs

_HISTORY = 1000  # commits read
_SWEEPING = 30  # a commit with more files than this says nothing of what belongs together
_LARGE = 0.3  # a folder with more of the project than this is split, and no lane is merged past it
_TESTS = {"test", "tests", "spec", "specs", "__tests__", "e2e"}
_TEST_KINDS = {"unit", "integration", "functional", "java", "kotlin"}
_CONTAINERS = {"src", "lib", "app", "apps", "packages", "services", "pkg", "internal", "cmd", "crates", "modules"}
_WHOLE = {"doc", "docs", "examples", "vendor", "third_party", "node_modules", "locale", "locales", "i18n", "assets"}
_NOT_CODE = _TESTS | _WHOLE
_MANIFESTS = {"package.json", "Cargo.toml", "go.mod", "pyproject.toml", "setup.py", "pom.xml", "build.gradle"}


@dataclass(frozen=True)
class LaneDraft:
    name: str
    owns: list[str]
    why: str

    @property
    def text(self) -> str:
        return f"{edit.render_frontmatter({'owns': self.owns})}{self.why}\n"


def recent_changes(repo: Repository) -> list[set[str]]:
    """The files of each recent commit. The first commit is left out: it adds whatever there was."""
    log = repo.git.maybe(
        "log", f"-{_HISTORY}", "--min-parents=1", "--max-parents=1", "-z", "--name-only", "--format=%x01"
    )
    commits = [{path.lstrip("\n") for path in entry.split("\0")} - {""} for entry in (log or "").split("\x01")]
    return [paths for paths in commits if 0 < len(paths) <= _SWEEPING]


def suggest(
    paths: Sequence[str], commits: Sequence[set[str]], taken: Collection[str] = (), owned: Collection[str] = ()
) -> tuple[list[LaneDraft], list[str]]:
    """Lanes for `paths` that keep clear of the names `taken` and the patterns `owned`, and the files better shared."""
    visible = [path for path in paths if not re.search(r"(^|/)\.[^/]*/", path)]
    unit_of = _units(visible, "", _code(visible), [globs.root(pattern) for pattern in owned])
    touched = [{unit_of[path] for path in commit if path in unit_of} for commit in commits]
    groups = _group(Counter(unit_of.values()), touched)
    # Tests that follow no one folder make no lane: it would keep every other lane from testing its own work.
    loose_tests = {f"{_test_root(unit)}/**" for group in groups if _test_root(group[0]) for unit in group}
    groups = [group for group in groups if not _test_root(group[0])]
    group_of = {unit: index for index, group in enumerate(groups) for unit in group}
    company: dict[str, list[set[int]]] = {path: [] for path in sorted(set(paths) - unit_of.keys())}
    for commit, units in zip(commits, touched, strict=True):
        for path in commit & company.keys():
            company[path].append({group_of[unit] for unit in units if unit in group_of})

    extra: dict[int, list[str]] = {}
    shared = sorted(loose_tests)
    for path, seen in company.items():
        counts = Counter(index for indexes in seen for index in indexes)
        close = [index for index, times in counts.items() if times >= max(3, 0.7 * len(seen))]
        if len(close) == 1:
            extra.setdefault(close[0], []).append(path)
        elif len(counts) > 1 and len(seen) > 2 and not globs.matches(loose_tests, path):
            shared.append(path)

    drafts: list[LaneDraft] = []
    used = {name.lower() for name in taken} | {"readme"}
    for index, group in enumerate(groups):
        name = _name(group[0], used)
        used.add(name)
        why = f"The files in {words.listing(f'{unit}/' for unit in group)}."
        drafts.append(LaneDraft(name, [f"{unit}/**" for unit in group] + extra.get(index, []), why))
    return drafts, shared


def _units(paths: Sequence[str], prefix: str, code: int, owned: Sequence[str]) -> dict[str, str]:
    """Each file's folder. One that merely contains others, or holds much of the project's `code`, is split."""
    folders: dict[str, list[str]] = {}
    for path in paths:
        name, slash, _ = path[len(prefix) :].partition("/")
        if slash:
            folders.setdefault(name, []).append(path)
    units: dict[str, str] = {}
    for name, inside in folders.items():
        folder = prefix + name
        if any(root.startswith(f"{folder}/") for root in owned):  # whole, it would overlap a lane that exists
            units |= _units(inside, f"{folder}/", code, owned)
            continue
        if _test_root(folder):  # down to the folders that may be named after code
            divisible = name in _TESTS | _TEST_KINDS or len(folders) == 1
        else:
            package = len(folders) > 1 and prefix and any(f"{folder}/{file}" in inside for file in _MANIFESTS)
            divisible = not package and name not in _WHOLE and (name in _CONTAINERS or _code(inside) > _LARGE * code)
        split = _units(inside, f"{folder}/", code, owned) if divisible else {}
        units |= split if split and _code(split) >= _code(inside) / 2 else dict.fromkeys(inside, folder)
    return units


def _group(sizes: Counter[str], touched: Sequence[set[str]]) -> list[list[str]]:
    """Each group starts with the folder that it is named after."""
    group_of = {unit: [unit] for unit in sorted(sizes)}

    def join(first: str, second: str) -> None:
        merged = sorted({*group_of[first], *group_of[second]}, key=lambda unit: (_test_root(unit), -sizes[unit], unit))
        group_of.update(dict.fromkeys(merged, merged))

    for tests in filter(_test_root, sizes):
        if subject := _subject(tests, sizes):
            join(tests, subject)
    lanes = [{group_of[unit][0] for unit in commit} for commit in touched]
    alone = Counter(lane for commit in lanes for lane in commit)
    together = Counter(pair for commit in lanes for pair in combinations(sorted(commit), 2))
    for (first, second), both in sorted(together.items(), key=lambda item: (-item[1], item[0])):
        coupled = both >= 3 and both >= 0.5 * (alone[first] + alone[second] - both)
        merged = {*group_of[first], *group_of[second]}
        # Chains of pairs would otherwise end as one lane that owns everything.
        if coupled and (len(merged) <= 4 or sum(sizes[unit] for unit in merged) <= _LARGE * sizes.total()):
            join(first, second)
    return [list(group) for group in dict.fromkeys(map(tuple, group_of.values()))]


def _code(paths: Iterable[str]) -> int:
    """How many of these are the project's own code."""
    return sum(_NOT_CODE.isdisjoint(path.split("/")) for path in paths)


def _test_root(folder: str) -> str:
    """The folder of tests that this one is, or is in; else nothing."""
    parts = folder.split("/")
    return next(("/".join(parts[: index + 1]) for index, part in enumerate(parts) if part in _TESTS), "")


def _subject(tests: str, units: Collection[str]) -> str | None:
    """The one folder that `tests` is named after: src/api for tests/api, tests/unit/api or tests/test_api."""
    name = re.sub(r"^tests?[-_]|[-_]tests?$", "", tests.rpartition("/")[2])
    found = [unit for unit in units if not _test_root(unit) and unit.rpartition("/")[2] == name]
    if len(found) > 1:
        found = [unit for unit in found if unit.partition("/")[0] == tests.partition("/")[0]]
    return found[0] if len(found) == 1 else None


def _name(unit: str, used: Collection[str]) -> str:
    """The shortest ending of the folder's path that says something and is free."""
    parts = [re.sub(r"[^\w-]+", "-", part).strip("-_").lower() or "lane" for part in unit.split("/")]
    endings = ["-".join(parts[start:]) for start in reversed(range(len(parts)))]
    if len(parts) > 1 and parts[-1] in _CONTAINERS:
        del endings[0]
    numbered = (f"{endings[0]}-{number}" for number in count(2))
    return next(name for name in chain(endings, numbered) if name not in used)
