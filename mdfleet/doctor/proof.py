"""Prove that the check reads the commit under test: when the commit's sources are broken, the check must fail."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from mdfleet import words
from mdfleet.checks.runner import JobResult
from mdfleet.doctor.finding import OK, PROBLEM, WARNING, Finding
from mdfleet.doctor.target_branch import TargetBranch
from mdfleet.toolchains.conventions import PACKAGE_MANIFESTS

_SYNTAX_ERROR = b"mdfleet doctor broke this file ((( \"'\n"
# These lines pass a linter and fail when they are run, so only a check that runs the code notices them.
_THROW = b'\nthrow new Error("broken by mdfleet doctor");\n'
_RUNTIME_ERRORS = {
    "Python": b'\n\nraise RuntimeError("broken by mdfleet doctor")\n',
    "JavaScript": _THROW,
    "TypeScript": _THROW,
}
_LANGUAGES = {
    "Python": ".py",
    "JavaScript": ".js .jsx .mjs .cjs",
    "TypeScript": ".ts .tsx .mts .cts",
    "C": ".c .h .cc .cpp .hpp",
    "Go": ".go",
    "Rust": ".rs",
    "JVM": ".java .kt .scala .groovy .clj",
}
# A file with a suffix in neither list may be data, so a check that ignores it gets only a warning.
_OTHER_CODE = ".awk .cs .dart .erl .ex .fs .hs .jl .lua .ml .nim .php .pl .pm .R .rb .sh .swift .tcl .vue .zig"
# Tests and tools are never broken, because the check would then fail whichever sources it reads.
_NOT_SOURCE = re.compile(
    r"""(?ix)
    (?:^|/) (?: \.[^/]+ | tests? | specs? | __tests__ | testdata | fixtures | docs? | examples? | bench\w* | scripts ) /
    | (?:^|/) (?: \.[^/]+ | tests?[_.][^/]+ | conftest\.py | setup\.py | noxfile\.py | build\.rs | [^./]+ ) $
    | [._-] (?: tests? | spec | config | d ) \.\w+ $
    | \. (?: md|rst|txt|adoc | json\w?|toml|ya?ml|xml|ini|cfg|conf|lock|mod|sum|work|in|mk|typed|pyi|snap|map|env
           | csv|tsv|po|html?|s?css|svg|png|jpe?g|gif|ico|webp|pdf|woff2?|ttf|zip|gz ) $
    """
)
_MAX_GROUPS = 6
_MIN_SHARE = 0.2  # A language is tried if it has this share of the files of its package's largest language.
_FIX = (
    "Either it tests none of that code, or it gets the code from elsewhere: an installed copy, a running server, a "
    "build folder, or a path into your checkout. Have `setup` or `check` build and install from the current folder."
)


@dataclass(frozen=True)
class _SourceGroup:
    """One package's source files in one language.

    Each group is broken separately. Otherwise a failure in one group would hide that the check ignores another.
    """

    package: str
    language: str  # This is the files' suffix if `_LANGUAGES` has no name for it.
    paths: list[str]

    @property
    def is_code(self) -> bool:
        return self.language in _LANGUAGES or self.language in _OTHER_CODE.split()

    def __str__(self) -> str:
        files = words.plural(len(self.paths), f"{self.language} source file")
        if self.package:
            return f"{files} in {self.package}/"
        return files


def findings(target: TargetBranch, check: str, run_check: Callable[[str], JobResult]) -> Iterator[Finding]:
    """`run_check` runs the check on a commit, as landing does."""
    groups = _main_groups(_group_sources(target, check))
    tried = groups[:_MAX_GROUPS]
    untried = groups[_MAX_GROUPS:]
    if not tried:
        yield Finding(OK, "there are no sources to break besides tests, scripts and docs, so the check is not proved")

    unnoticed = []
    for group in tried:
        finding = _break_and_check(target, group, run_check)
        if finding:
            yield finding
        else:
            unnoticed.append(group)
    if untried:
        yield Finding(OK, f"smaller packages were not tried: {words.listing(map(str, untried))}")

    reads_no_code = unnoticed == tried and any(group.is_code for group in tried)
    for group in unnoticed:
        message = f"the check still passes with {group} broken, so broken work can land"
        yield Finding(PROBLEM if reads_no_code else WARNING, message, _FIX, words.listing(group.paths))


def _break_and_check(
    target: TargetBranch, group: _SourceGroup, run_check: Callable[[str], JobResult]
) -> Finding | None:
    """Say how the check noticed that the group was broken. Return None if it did not notice."""
    runtime_error = _RUNTIME_ERRORS.get(group.language)
    result = run_check(_commit_broken(target, group.paths, runtime_error))
    if result.in_setup:
        return Finding(OK, f"`setup` fails with {group} broken, so that cannot land; the check was not reached")
    if not result.last.ok:
        return Finding(OK, f"the check reads the commit: it fails with {group} broken")
    if runtime_error:
        result = run_check(_commit_broken(target, group.paths, runtime_error=None))
        if not result.last.ok:
            return Finding(WARNING, f"the check notices a syntax error in {group}, but does not run them", _FIX)
    return None


def _group_sources(target: TargetBranch, check: str) -> list[_SourceGroup]:
    """Group the source files by package and language, with the largest group first."""
    # A file that the check or `setup` names is one of their tools.
    commands = f"{check} {target.settings.setup or ''}"
    tools = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", commands)}
    packages = {posixpath.dirname(path) for path in target.tracked if posixpath.basename(path) in PACKAGE_MANIFESTS}

    sources = defaultdict(list)
    for path, file in target.tracked.items():
        if file.is_regular and path not in tools and not _NOT_SOURCE.search(path):
            sources[_package_of(path, packages), _language_of(path)].append(path)
    groups = [_SourceGroup(package, language, paths) for (package, language), paths in sources.items()]
    return sorted(groups, key=lambda group: len(group.paths), reverse=True)


def _package_of(path: str, packages: set[str]) -> str:
    for folder in PurePosixPath(path).parents:
        if str(folder) in packages:
            return str(folder)
    return ""


def _language_of(path: str) -> str:
    suffix = PurePosixPath(path).suffix
    for language, suffixes in _LANGUAGES.items():
        if suffix in suffixes.split():
            return language
    return suffix


def _main_groups(groups: list[_SourceGroup]) -> list[_SourceGroup]:
    """Keep each package's main languages. `groups` is sorted with the largest first."""
    # Shell scripts and unknown files count as tools and data, unless the project has nothing else.
    code = [group for group in groups if group.is_code and group.language != ".sh"]
    if not code:
        return groups[:1]
    largest: dict[str, int] = {}
    for group in code:
        largest.setdefault(group.package, len(group.paths))
    return [group for group in code if len(group.paths) >= _MIN_SHARE * largest[group.package]]


def _commit_broken(target: TargetBranch, paths: list[str], runtime_error: bytes | None) -> str:
    """Make an unreferenced commit in which each file ends with `runtime_error`, or else is one syntax error."""
    repo = target.repo
    if runtime_error:
        contents = {path: repo.contents(target.tracked[path].blob) + runtime_error for path in paths}
    else:
        contents = dict.fromkeys(paths, _SYNTAX_ERROR)
    return repo.scratch_commit(repo.tree_with(target.tip, contents), [target.tip], "Broken by mdfleet doctor")
