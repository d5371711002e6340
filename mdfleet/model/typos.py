"""Telling a misspelling of one of mdfleet's keys from a key that is the user's own."""

from __future__ import annotations

import re

# These ordinary words are one keystroke away from a key.
_NOT_TYPOS = {"attempted", "kinds", "lean", "metrics", "mode", "parents", "patent", "pats", "reverse", "tile"}
_NOT_TYPOS |= {"lastchanges", "testschanged", "textchanges"}  # These are two keystrokes from `test_changes`.


def is_typo(typed: str, key: str) -> bool:
    """A short key has many ordinary words near it (`lane`, `line`), so fewer kinds of mistake count for it."""
    if typed in _NOT_TYPOS or abs(len(typed) - len(key)) > 2:
        return False
    if len(key) >= 8:
        return _within_edits(typed, key, 2)

    letters_swapped = sorted(typed) == sorted(key)
    doubled_or_plural = re.sub(r"(.)\1|s$", r"\1", typed) == key.removesuffix("s")
    letter_dropped = len(key) == 5 and len(typed) == 4
    if len(key) >= 6 or letters_swapped or doubled_or_plural or letter_dropped:
        return _within_edits(typed, key, 1)
    return False


def _within_edits(first: str, second: str, edits: int) -> bool:
    """An edit adds, drops or changes a letter, or swaps two neighbouring letters."""
    while first and first[:1] == second[:1]:
        first, second = first[1:], second[1:]
    if first == second:
        return True
    if edits == 0:
        return False
    swapped = first[1:2] + first[:1] + first[2:]
    candidates = [(first[1:], second), (first, second[1:]), (first[1:], second[1:]), (swapped, second)]
    return any(_within_edits(left, right, edits - 1) for left, right in candidates)
