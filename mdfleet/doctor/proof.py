"""Proving that the check reads the commit: with the sources broken, it must fail."""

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
from mdfleet.doctor.subject import Site

_NONSENSE = b"mdfleet doctor broke this file ((( \"'\n"
# A last line that a linter accepts and a run does not, so that a linter cannot fail in the tests' place.
_THROW = b'\nthrow new Error("broken by mdfleet doctor");\n'
_CRASHES = {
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
# Files of any other kind may be data, so a check that does not notice them is only doubted.
_MORE_CODE = ".awk .cs .dart .erl .ex .fs .hs .jl .lua .ml .nim .php .pl .pm .R .rb .sh .swift .tcl .vue .zig"
# The tests and tools stay whole: broken, they would fail whichever sources they read.
_NOT_SOURCE = re.compile(
    r"""(?ix)
    (?:^|/) (?: \.[^/]+ | tests? | specs? | __tests__ | testdata | fixtures | docs? | examples? | bench\w* | scripts ) /
    | (?:^|/) (?: \.[^/]+ | tests?[_.][^/]+ | conftest\.py | setup\.py | noxfile\.py | build\.rs | [^./]+ ) $
    | [._-] (?: tests? | spec | config | d ) \.\w+ $
    | \. (?: md|rst|txt|adoc | json\w?|toml|ya?ml|xml|ini|cfg|conf|lock|mod|sum|work|in|mk|typed|pyi|snap|map|env
           | csv|tsv|po|html?|s?css|svg|png|jpe?g|gif|ico|webp|pdf|woff2?|ttf|zip|gz ) $
    """
)
_MANIFESTS = ("package.json", "pyproject.toml", "setup.py", "go.mod", "Cargo.toml", "pom.xml")
_MOST_PARTS = 6
_LEAST_SHARE = 0.2
_FIX = (
    "Either it tests none of that code, or it gets the code from elsewhere: an installed copy, a running server, a "
    "build folder, or a path into your checkout. Have `setup` or `check` build and install from the current folder."
)


@dataclass(frozen=True)
class _Part:
    """One package's source files in one language. Each part is broken alone, or one would vouch for the others."""

    package: str
    language: str
    paths: list[str]

    @property
    def is_code(self) -> bool:
        return self.language in _LANGUAGES or self.language in _MORE_CODE.split()

    def __str__(self) -> str:
        files = words.plural(len(self.paths), f"{self.language} source file")
        return f"{files} in {self.package}/" if self.package else files


def findings(site: Site, check: str, run: Callable[[str], JobResult]) -> Iterator[Finding]:
    """`run` runs the check on a commit, as landing does."""
    every = _parts(site, f"{check} {site.settings.setup or ''}")
    parts, untried = every[:_MOST_PARTS], every[_MOST_PARTS:]
    if not parts:
        yield Finding(OK, "there are no sources to break besides tests, scripts and docs, so the check is not proved")
    unnoticed = []
    for part in parts:
        crash = _CRASHES.get(part.language)
        outcome = run(_broken(site, part.paths, crash))
        if outcome.in_setup:
            yield Finding(OK, f"`setup` fails with {part} broken, so that cannot land; the check was not reached")
        elif not outcome.last.ok:
            yield Finding(OK, f"the check reads the commit: it fails with {part} broken")
        elif crash and not run(_broken(site, part.paths, None)).last.ok:
            yield Finding(WARNING, f"the check notices a syntax error in {part}, but does not run them", _FIX)
        else:
            unnoticed.append(part)
    if untried:
        yield Finding(OK, f"smaller packages were not tried: {words.listing(map(str, untried))}")
    level = PROBLEM if unnoticed == parts and any(part.is_code for part in parts) else WARNING
    for part in unnoticed:
        message = f"the check still passes with {part} broken, so broken work can land"
        yield Finding(level, message, _FIX, words.listing(part.paths))


def _parts(site: Site, commands: str) -> list[_Part]:
    """Each package's main languages, the largest part first."""
    languages = {suffix: language for language, suffixes in _LANGUAGES.items() for suffix in suffixes.split()}
    named = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", commands)}
    packages = {posixpath.dirname(path) for path in site.tree if posixpath.basename(path) in _MANIFESTS}
    sources = defaultdict(list)
    for path, (mode, _) in site.tree.items():
        if mode.startswith("100") and path not in named and not _NOT_SOURCE.search(path):
            file = PurePosixPath(path)
            package = next((str(folder) for folder in file.parents if str(folder) in packages), "")
            sources[package, languages.get(file.suffix, file.suffix)].append(path)
    ranked = sorted((_Part(*key, paths) for key, paths in sources.items()), key=lambda part: -len(part.paths))
    major = [part for part in ranked if part.is_code and part.language != ".sh"]
    if not major:  # beside real code, these would be helper scripts and data
        return ranked[:1]
    largest = {part.package: len(part.paths) for part in reversed(major)}
    return [part for part in major if len(part.paths) >= _LEAST_SHARE * largest[part.package]]


def _broken(site: Site, paths: list[str], crash: bytes | None) -> str:
    """A commit, to which nothing refers, in which these files end with `crash` or else hold nonsense."""
    repo = site.pool.repo
    contents = {path: repo.contents(site.tree[path][1]) + crash if crash else _NONSENSE for path in paths}
    return repo.scratch_commit(repo.tree_with(site.tip, contents), [site.tip], "Broken by mdfleet doctor")
