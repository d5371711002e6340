"""Proving that the check reads the commit: with the sources broken, it must fail."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from mdfleet import words
from mdfleet.supervisor.runner import Outcome
from mdfleet.workflows.doctor.finding import OK, PROBLEM, WARNING, Finding
from mdfleet.workflows.doctor.subject import Site

_NONSENSE = b"mdfleet doctor broke this file ((( \"'\n"
# A last line that a linter accepts and a run does not, so that a linter cannot fail in the tests' place.
_CRASHES = {
    "Python": b'\n\nraise RuntimeError("broken by mdfleet doctor")\n',
    "JavaScript": b'\nthrow new Error("broken by mdfleet doctor");\n',
}
_LANGUAGES = {
    "Python": ".py",
    "JavaScript": ".js .jsx .mjs .cjs .ts .tsx .mts .cts",
    "C": ".c .h .cc .cpp .hpp",
    "Go": ".go",
    "Rust": ".rs",
    "JVM": ".java .kt .scala .groovy .clj",
    "shell": ".sh .bash .zsh",
}
# Files of any other kind may be data, so a check that does not notice them is only doubted.
_MORE_CODE = ".awk .cs .dart .erl .ex .fs .hs .jl .lua .ml .nim .php .pl .pm .R .rb .swift .tcl .vue .zig"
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
_MOST_LANGUAGES = 3
_LEAST_SHARE = 0.2
_FIX = (
    "Either it tests none of that code, or it gets the code from elsewhere: an installed copy, a running server, a "
    "build folder, or a path into your checkout. Have `setup` or `check` build and install from the current folder."
)


def findings(site: Site, check: str, run: Callable[[str], Outcome]) -> Iterator[Finding]:
    """`run` runs the check on a commit, as landing does."""
    sources = _sources(site, f"{check} {site.settings.setup or ''}")
    if not sources:
        yield Finding(OK, "there are no sources to break besides tests, scripts and docs, so the check is not proved")
    unnoticed = []
    for language, paths in sources.items():
        what = words.plural(len(paths), f"{language} source file")
        crash = _CRASHES.get(language)
        outcome = run(_broken(site, paths, crash))
        if outcome.in_setup:
            yield Finding(OK, f"`setup` fails with {what} broken, so that cannot land; the check was not reached")
        elif not outcome.last.ok:
            yield Finding(OK, f"the check reads the commit: it fails with {what} broken")
        elif crash and not run(_broken(site, paths, None)).last.ok:
            yield Finding(WARNING, f"the check notices a syntax error in {what}, but does not run them", _FIX)
        else:
            unnoticed.append(what)
    if unnoticed:
        has_code = any(language in _LANGUAGES or language in _MORE_CODE.split() for language in sources)
        level = PROBLEM if has_code and len(unnoticed) == len(sources) else WARNING
        yield Finding(
            level, f"the check still passes with {words.listing(unnoticed)} broken, so broken work can land", _FIX
        )


def _sources(site: Site, commands: str) -> dict[str, list[str]]:
    """The source files of the project's main languages. Each language is proved alone, or one could hide another."""
    names = {suffix: language for language, suffixes in _LANGUAGES.items() for suffix in suffixes.split()}
    named = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", commands)}
    by_language = defaultdict(list)
    for path, (mode, _) in site.tree.items():
        if mode.startswith("100") and path not in named and not _NOT_SOURCE.search(path):
            suffix = PurePosixPath(path).suffix
            by_language[names.get(suffix, suffix)].append(path)
    ranked = sorted(by_language.items(), key=lambda item: -len(item[1]))[:_MOST_LANGUAGES]
    return {language: paths for language, paths in ranked if len(paths) >= _LEAST_SHARE * len(ranked[0][1])}


def _broken(site: Site, paths: list[str], crash: bytes | None) -> str:
    """A commit, to which nothing refers, in which these files end with `crash` or else hold nonsense."""
    repo = site.pool.repo
    contents = {path: repo.contents(site.tree[path][1]) + crash if crash else _NONSENSE for path in paths}
    return repo.scratch_commit(repo.tree_with(site.tip, contents), [site.tip], "Broken by mdfleet doctor")
