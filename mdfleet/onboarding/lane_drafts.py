"""Draft lanes for `mdfleet lanes suggest`.

Each folder starts as a lane, together with its tests. Folders that usually change in the same commits are merged.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, count

from mdfleet import words
from mdfleet.git.repository import Repository
from mdfleet.model import edit, globs
from mdfleet.onboarding.folders import CONTAINERS, LARGE_SHARE, assign_folders, enclosing_tests, find_tested_folder

_MAX_COMMITS = 1000
_MAX_FILES_IN_COMMIT = 30  # A larger commit says nothing about which files belong together.
_MIN_COMMITS = 3  # Fewer commits than this may share files by chance.
_MIN_SHARE_TO_MERGE = 0.5  # Two lanes are merged if this share of the commits to either one touch both.
_MIN_SHARE_TO_OWN = 0.7  # A lane owns a loose file if this share of the file's commits touch the lane.
_SMALL_GROUP = 4  # Up to this many folders may be merged, however many files they hold.

# A group is the folders of one lane. The lane is named after the first folder.
_Group = tuple[str, ...]


@dataclass(frozen=True)
class LaneDraft:
    name: str
    owns: list[str]
    description: str

    @property
    def text(self) -> str:
        """The contents of the lane's file."""
        return f"{edit.render_frontmatter({'owns': self.owns})}{self.description}\n"


def recent_changes(repo: Repository) -> list[set[str]]:
    """The files of each recent commit. Merges are left out, and so is the first commit, which adds everything."""
    log = repo.git.maybe(
        "log", f"-{_MAX_COMMITS}", "--min-parents=1", "--max-parents=1", "-z", "--name-only", "--format=%x01"
    )
    commits = []
    for entry in (log or "").split("\x01"):
        paths = {path.lstrip("\n") for path in entry.split("\0")} - {""}
        if 0 < len(paths) <= _MAX_FILES_IN_COMMIT:
            commits.append(paths)
    return commits


def suggest(
    paths: Sequence[str], commits: Sequence[set[str]], taken: Collection[str] = (), owned: Collection[str] = ()
) -> tuple[list[LaneDraft], list[str]]:
    """Return draft lanes for `paths`, and patterns for the `shared` setting.

    The drafts avoid the lane names in `taken` and the patterns in `owned`.
    """
    folder_of = assign_folders(paths, [globs.root(pattern) for pattern in owned])
    groups = []
    shared_tests: set[str] = set()
    for group in _group_folders(folder_of, commits):
        if enclosing_tests(group[0]):
            # A lane of tests alone would keep every other lane from testing its own work.
            shared_tests.update(f"{enclosing_tests(folder)}/**" for folder in group)
        else:
            groups.append(group)

    owns = {group: [f"{folder}/**" for folder in group] for group in groups}
    shared = sorted(shared_tests)
    loose_files = sorted(set(paths) - folder_of.keys())
    for path, history in _groups_changed_with(loose_files, groups, folder_of, commits).items():
        counts = Counter(chain.from_iterable(history))
        enough = max(_MIN_COMMITS, _MIN_SHARE_TO_OWN * len(history))
        owners = [group for group, times in counts.items() if times >= enough]
        if len(owners) == 1:
            owns[owners[0]].append(path)
        elif len(counts) > 1 and len(history) >= _MIN_COMMITS and not globs.matches(shared_tests, path):
            shared.append(path)
    return _draft_lanes(owns, taken), shared


def _group_folders(folder_of: Mapping[str, str], commits: Sequence[set[str]]) -> list[_Group]:
    sizes = Counter(folder_of.values())
    group_of: dict[str, _Group] = {folder: (folder,) for folder in sorted(sizes)}

    def merge(first: str, second: str) -> None:
        folders = {*group_of[first], *group_of[second]}
        # The largest folder of code comes first, and tests come last.
        group = tuple(sorted(folders, key=lambda folder: (enclosing_tests(folder), -sizes[folder], folder)))
        group_of.update(dict.fromkeys(group, group))

    for tests in filter(enclosing_tests, sizes):
        tested = find_tested_folder(tests, sizes)
        if tested:
            merge(tests, tested)

    main_folder_of = {path: group_of[folder][0] for path, folder in folder_of.items()}
    for first, second in _coupled_folders(main_folder_of, commits):
        merged = {*group_of[first], *group_of[second]}
        # Without a limit, a chain of coupled pairs would end as one lane that owns everything.
        if len(merged) <= _SMALL_GROUP or sum(sizes[folder] for folder in merged) <= LARGE_SHARE * sizes.total():
            merge(first, second)
    return list(dict.fromkeys(group_of.values()))


def _coupled_folders(folder_of: Mapping[str, str], commits: Sequence[set[str]]) -> list[tuple[str, str]]:
    """The pairs of folders that usually change together, with the most frequent pair first."""
    changes: Counter[str] = Counter()
    joint_changes: Counter[tuple[str, str]] = Counter()
    for commit in commits:
        folders = sorted({folder_of[path] for path in commit if path in folder_of})
        changes.update(folders)
        joint_changes.update(combinations(folders, 2))

    coupled = []
    for (first, second), both in joint_changes.items():
        either = changes[first] + changes[second] - both
        if both >= _MIN_COMMITS and both >= _MIN_SHARE_TO_MERGE * either:
            coupled.append((first, second))
    return sorted(coupled, key=lambda pair: (-joint_changes[pair], pair))


def _groups_changed_with(
    loose_files: Sequence[str], groups: Sequence[_Group], folder_of: Mapping[str, str], commits: Sequence[set[str]]
) -> dict[str, list[set[_Group]]]:
    """For each file that is in no folder, list the groups that each of its commits also changed."""
    group_of: dict[str, _Group] = {}
    for group in groups:
        group_of |= dict.fromkeys(group, group)

    history: dict[str, list[set[_Group]]] = {path: [] for path in loose_files}
    for commit in commits:
        folders = {folder_of[path] for path in commit if path in folder_of}
        changed = {group_of[folder] for folder in folders if folder in group_of}
        for path in commit & history.keys():
            history[path].append(changed)
    return history


def _draft_lanes(owns: Mapping[_Group, list[str]], taken: Collection[str]) -> list[LaneDraft]:
    used = {name.lower() for name in taken} | {"readme"}
    drafts = []
    for group, patterns in owns.items():
        name = _choose_name(group[0], used)
        used.add(name)
        folders = words.listing(f"{folder}/" for folder in group)
        drafts.append(LaneDraft(name, patterns, f"The files in {folders}."))
    return drafts


def _choose_name(folder: str, used: Collection[str]) -> str:
    """Choose the shortest ending of the folder's path that is meaningful and free, or else add a number."""
    parts = [re.sub(r"[^\w-]+", "-", part).strip("-_").lower() or "lane" for part in folder.split("/")]
    endings = ["-".join(parts[start:]) for start in reversed(range(len(parts)))]
    if len(parts) > 1 and parts[-1] in CONTAINERS:
        del endings[0]
    numbered = (f"{endings[0]}-{number}" for number in count(2))
    return next(name for name in chain(endings, numbered) if name not in used)
