"""Path patterns, anchored at the repository's root: what a pattern matches, and whether two patterns overlap.

`*`, `?` and `[a-z]` stay within one name, `**` is any number of folders, and `{a,b}` is either alternative. A pattern
that matches a folder matches everything in it, except that a pattern that ends like `*.py` matches only files.

Matching and overlap share one parser, so that they cannot disagree. Pattern libraries offer only matching.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import product, takewhile

from mdfleet.errors import BadInput

# In a list of patterns, a space after `*`, `/` or a file extension probably stands for a forgotten comma.
FORGOTTEN_COMMA = r"(?:[*/]|\.[a-z]{1,4})\s"

_CHARACTER_OR_SET = re.compile(r"\[!?[^\]]+\]|.", re.S)
_INNERMOST_BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")
_MAX_ALTERNATIVES = 256
_MAX_LENGTH = 1024


def clean(pattern: str) -> str:
    """Validate a pattern, and return it in the form in which it is stored and compared."""
    from mdfleet.model.values import parse_repo_path  # Cluster nodes are sent this module, but not that one.

    if len(pattern) > _MAX_LENGTH:
        raise BadInput(f"a pattern is over the limit of {_MAX_LENGTH} characters", "Put commas between patterns.")
    pattern = parse_repo_path(pattern) or "**"
    _parse(pattern)
    return pattern


def root(pattern: str) -> str:
    """Return the leading folders that have no wildcards. Everything that matches is at or under that path."""
    return "/".join(takewhile(lambda name: not re.search(r"[*?\[{]", name), pattern.split("/")))


def matches(patterns: Iterable[str], path: str) -> bool:
    names = path.split("/")
    for pattern in patterns:
        for alternative in _parse(pattern):
            if _intersect(alternative, names, "**", _name_matches, second_is_literal=True):
                return True
    return False


@lru_cache(maxsize=1 << 16)
def overlap(first: str, second: str) -> bool:
    """Whether some path, existing or not, could match both. A yes may be wrong, but a no never is."""
    pairs = product(_parse(first), _parse(second))
    return any(_intersect(left, right, "**", _names_overlap) for left, right in pairs)


def clear_caches() -> None:
    """Clear the caches of parsed patterns and their overlaps."""
    overlap.cache_clear()
    _parse.cache_clear()


@lru_cache(maxsize=1 << 14)
def _parse(pattern: str) -> list[list[str]]:
    """Return the pattern's alternatives, each as a list of name patterns."""
    alternatives = []
    for expanded in expand_braces(pattern):
        names = [name for name in expanded.split("/") if name] or ["**"]
        matches_only_files = "." in names[-1] and re.search(r"[*?]", names[-1])
        if names[-1] == "**":
            names.append("*")
        elif not matches_only_files:
            names.append("**")
        alternatives.append(names)
        if "[" in expanded:  # Web frameworks name folders like `[id]`, so brackets also match themselves.
            alternatives.append([name.replace("[", "[[]") for name in names])
    return alternatives


def expand_braces(pattern: str) -> list[str]:
    expanded: list[str] = []
    pending = [pattern]
    while pending:
        if len(expanded) + len(pending) > _MAX_ALTERNATIVES:
            raise BadInput(f"a pattern has over {_MAX_ALTERNATIVES} alternatives", "Use * or fewer braces.")
        current = pending.pop()
        braces = _INNERMOST_BRACES.search(current)
        if braces is None:
            expanded.append(current)
            continue
        for option in braces[1].split(","):
            pending.append(current[: braces.start()] + option + current[braces.end() :])
    return expanded


def _name_matches(pattern: str, name: str) -> bool:
    return fnmatchcase(name, pattern)


def _names_overlap(first: str, second: str) -> bool:
    if re.search(r"\[!?\]", first + second):  # A set that starts with `]` is too rare to be worth parsing.
        return True
    return _intersect(_CHARACTER_OR_SET.findall(first), _CHARACTER_OR_SET.findall(second), "*", _characters_overlap)


def _characters_overlap(first: str, second: str) -> bool:
    """Each argument is one character, `?` or a set like `[a-z]`. Two sets are assumed to overlap."""
    if "?" in (first, second) or (len(first) > 1 and len(second) > 1):
        return True
    if len(second) > 1:
        return fnmatchcase(first, second)
    return fnmatchcase(second, first)


def _intersect(
    first: Sequence[str],
    second: Sequence[str],
    star: str,
    items_match: Callable[[str, str], bool],
    second_is_literal: bool = False,
) -> bool:
    """Whether two sequences can be walked in step to their ends. The item `star` stands for any run of items."""
    end = (len(first), len(second))
    seen = set()
    pending = [(0, 0)]
    while pending:
        position = pending.pop()
        i, j = position
        if position in seen or i > len(first) or j > len(second):
            continue
        if position == end:
            return True
        seen.add(position)

        first_at_star = i < len(first) and first[i] == star
        second_at_star = not second_is_literal and j < len(second) and second[j] == star
        if first_at_star or second_at_star:
            pending += [(i + 1, j), (i, j + 1)]
        elif i < len(first) and j < len(second) and items_match(first[i], second[j]):
            pending.append((i + 1, j + 1))
    return False
