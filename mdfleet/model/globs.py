"""Path patterns, anchored at the repository's root: what one matches, and whether two can match the same path.

`*`, `?` and `[a-z]` stay within one name, `**` is any number of folders, and `{a,b}` is either. A pattern that
matches a folder matches all in it, except one that ends like `*.py`, which means files.

Matching and overlap share one parser, so that they cannot disagree; pattern libraries offer only the first.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import takewhile

from mdfleet.errors import BadInput
from mdfleet.model.values import inside_path

_TOKEN = re.compile(r"\[!?[^\]]+\]|.", re.S)
_MAX_ALTERNATIVES = 256
_MAX_LENGTH = 1024


def clean(pattern: str) -> str:
    """The pattern as it is stored and compared."""
    if len(pattern) > _MAX_LENGTH:
        raise BadInput(f"a pattern is over the limit of {_MAX_LENGTH} characters", "Put commas between patterns.")
    pattern = inside_path(pattern) or "**"
    _parse(pattern)
    return pattern


def root(pattern: str) -> str:
    """The leading part that has no wildcards: all that matches is at or under it."""
    return "/".join(takewhile(lambda name: not re.search(r"[*?\[{]", name), pattern.split("/")))


def matches(patterns: Iterable[str], path: str) -> bool:
    names = path.split("/")
    return any(_meet(form, names, "**", _fits, wild=False) for pattern in patterns for form in _parse(pattern))


@lru_cache(maxsize=1 << 16)
def overlap(first: str, second: str) -> bool:
    """Whether some path, existing or not, could match both. It may err towards yes, never towards no."""
    return any(_meet(a, b, "**", _names_meet) for a in _parse(first) for b in _parse(second))


@lru_cache(maxsize=1 << 14)
def _parse(pattern: str) -> list[list[str]]:
    forms = []
    for alternative in _expand(pattern):
        names = [name for name in alternative.split("/") if name] or ["**"]
        if names[-1] == "**":
            names.append("*")
        elif not ("." in names[-1] and re.search(r"[*?]", names[-1])):
            names.append("**")
        forms.append(names)
        if "[" in alternative:  # web frameworks name folders like `[id]`, so brackets also match themselves
            forms.append([name.replace("[", "[[]") for name in names])
    return forms


def forget() -> None:
    overlap.cache_clear()
    _parse.cache_clear()


def _expand(pattern: str) -> list[str]:
    done: list[str] = []
    pending = [pattern]
    while pending:
        if len(done) + len(pending) > _MAX_ALTERNATIVES:
            raise BadInput(f"a pattern has over {_MAX_ALTERNATIVES} alternatives", "Use * or fewer braces.")
        current = pending.pop()
        if braces := re.search(r"\{([^{},]*,[^{}]*)\}", current):
            pending += [current[: braces.start()] + one + current[braces.end() :] for one in braces[1].split(",")]
        else:
            done.append(current)
    return done


def _fits(pattern: str, name: str) -> bool:
    return fnmatchcase(name, pattern)


def _names_meet(first: str, second: str) -> bool:
    if re.search(r"\[!?\]", first + second):  # a set that starts with `]` is not worth parsing
        return True
    return _meet(_TOKEN.findall(first), _TOKEN.findall(second), "*", _characters_meet)


def _characters_meet(first: str, second: str) -> bool:
    if "?" in (first, second) or (len(first) > 1 and len(second) > 1):
        return True
    return fnmatchcase(first, second) if len(second) > 1 else fnmatchcase(second, first)


def _meet(a: Sequence[str], b: Sequence[str], star: str, agree: Callable[[str, str], bool], wild: bool = True) -> bool:
    """Walk two patterns in step, where `star` stands for any run of items. Unless `wild`, `b` is literal."""
    seen = set()
    pending = [(0, 0)]
    while pending:
        i, j = place = pending.pop()
        if place in seen or i > len(a) or j > len(b):
            continue
        seen.add(place)
        if place == (len(a), len(b)):
            return True
        if (i < len(a) and a[i] == star) or (wild and j < len(b) and b[j] == star):
            pending += [(i + 1, j), (i, j + 1)]
        elif i < len(a) and j < len(b) and agree(a[i], b[j]):
            pending.append((i + 1, j + 1))
    return False
