"""Matching and overlap, against regular expressions that share no code with them."""

import itertools
import re
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdfleet.errors import BadInput
from mdfleet.model import globs

NAMES = ["a", "b", "c", "aa", "ab", "ba", "a.b", "b.a"]
PATHS = ["/".join(path) for depth in (1, 2, 3) for path in itertools.product(NAMES, repeat=depth)]
PIECES = {"a": "a", "b": "b", ".": r"\.", "*": "[^/]*", "?": "[^/]", "[ab]": "[ab]", "[!a]": "[^a/]", "{a,b}": "[ab]"}
PARTS = st.lists(st.sampled_from(list(PIECES)), min_size=1, max_size=3).map(tuple)
PATTERNS = st.lists(PARTS.filter(lambda part: set(part) != {"."}) | st.just(("*", "*")), min_size=1, max_size=3)


def spell(pattern):
    return "/".join(map("".join, pattern))


@cache
def matched(*pattern):
    parts = ["(?:[^/]+/)*" if part == ("*", "*") else "".join(map(PIECES.get, part)) + "/" for part in pattern]
    last = pattern[-1]
    only_files = "." in last and ("*" in last or "?" in last)
    below = ".+" if last == ("*", "*") else "" if only_files else ".*"
    return {path for path in PATHS if re.fullmatch("".join(parts) + below, f"{path}/")}


@given(PATTERNS)
def test_a_pattern_matches_what_its_regular_expression_does(pattern):
    assert {path for path in PATHS if globs.matches([spell(pattern)], path)} == matched(*pattern)


@pytest.mark.slow
@settings(max_examples=200)
@given(st.lists(PATTERNS, min_size=6, max_size=6))
def test_overlap_never_misses_a_path_that_both_match(patterns):
    for first, second in itertools.product(patterns, repeat=2):
        shared = matched(*first) & matched(*second)
        assert globs.overlap(spell(first), spell(second)) or not shared


@pytest.mark.parametrize(
    ("first", "second", "overlap"),
    [
        ("src/api/**", "src/db/**", False),
        ("src/api", "src/api2", False),
        ("**/*.py", "**/*.md", False),
        ("*.py", "src/**", False),
        ("src/{a,b}/**", "src/c/**", False),
        ("src", "src/new/file.py", True),
        ("**/test_*.py", "src/api/**", True),
        ("app/[id]/**", "app/????/page.ts", True),
    ],
)
def test_overlap_tells_ordinary_lanes_apart(first, second, overlap):
    assert globs.overlap(first, second) is globs.overlap(second, first) is overlap


@pytest.mark.parametrize(("pattern", "limit"), [("{a,b}" * 40, "256 alternatives"), ("[" * 2000, "1024 characters")])
def test_a_runaway_pattern_is_refused(pattern, limit):
    with pytest.raises(BadInput, match=limit):
        globs.clean(pattern)
