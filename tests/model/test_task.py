"""Parsing a whole task: its title, and input that is random or very large."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdfleet.errors import BadInput
from mdfleet.model import edit, lane, markdown, task
from mdfleet.model.document import Document


@pytest.mark.parametrize(
    ("body", "title"),
    [
        ("```sh\n# a comment\n```\n# Title", "Title"),
        ("````\n```\n# still code\n````\n## Title ##", "Title"),
        ("~~~\n# never closed", "t"),
        ("    # indented code\n#tag\n", "t"),
        ("<!--\n# a template\n-->\nTitle\n=====", "Title"),
        ("\x1b[1m#\xa0Port to C#\x1b[0m", "Port to C#"),
        ("Text.\n## Answer\n# Yes", "t"),
        ("## Context\nIt is slow.\n## Cache the list", "t"),
        ("# Description", "t"),
        ("### 1. **The problem:**", "t"),
        ("## 🐛 Steps to Reproduce", "t"),
        ("## Background & motivation", "t"),
        ("## Context menu", "Context menu"),
        ("# Issue 12", "Issue 12"),
        ("# Change the description", "Change the description"),
    ],
)
def test_the_title_is_the_first_real_heading(body, title):
    assert task.parse("t", body).title == title


def test_a_title_that_is_given_stays_even_if_it_reads_like_a_section():
    assert task.parse("t", edit.compose("Overview", "", {})).title == "Overview"


PIECES = [
    *"\n\n :#-[]{}\"'“”,\\|>`&*$0.9é\t\0",
    "\n  ",
    "\n- ",
    "\n  - ",
    "[[",
    "]]",
    "pm",
    "2027-01-31",
    "22:00",
    "\\u",
]
ENTRIES = st.tuples(st.sampled_from([*task.SCHEMA.readers, "owns"]), st.lists(st.sampled_from(PIECES), max_size=10))


@pytest.mark.slow
@settings(max_examples=1500)
@given(st.binary() | ENTRIES.map(lambda entry: f"---\n{entry[0]}: {''.join(entry[1])}\n---\n".encode()))
def test_no_bytes_crash_the_reader(data):
    for parse in (task.parse, lane.parse):
        with contextlib.suppress(BadInput):
            parse("t", Document.decode(data).text)
    assert edit.bytes_to_append(data, markdown.question("Why?"))


# A pattern that backtracks would take hours over these, and so hit the test run's time limit.
@pytest.mark.parametrize("unit", ["\r", " ", "`", "#", " #", "-", "<!--", "\x1b[", "\x1b]", "é\xa0"])
def test_a_mebibyte_of_one_thing_is_read(unit):
    bulk = unit * ((task.MAX_BYTES // 3 - 20) // len(unit.encode()))
    data = f"{bulk}`x\n# x{bulk}x\n## Answer{bulk}x".encode()
    assert task.parse("t", Document.decode(data).text).id == "t"
    assert edit.bytes_to_append(data, markdown.question(markdown.quote(bulk))).strip().endswith(b"## Answer")


@pytest.mark.parametrize(
    "unit", [" ", " #'", '\\"', " '", "“", "[", "[[a]]", "](", "{a,", "1", "1 ", "\n  a", "\n- ", "&a "]
)
def test_the_longest_value_of_any_key_is_read_or_refused_briefly(unit):
    for key in ("title", "priority", "depends_on", "paths", "check", "labels", "budget", "not_before", "parent"):
        try:
            task.parse("t", f"---\n{key}: [1{unit * (20_000 // len(unit))}x\n---\n")
        except BadInput as error:
            assert len(str(error)) < 300


def test_the_limits_are_refused_by_name(fleet):
    bomb = "".join(f"k{level}: &k{level} [{', '.join([f'*k{level - 1}'] * 9)}]\n" for level in range(1, 30))
    files = {
        "1 MiB": "x" * (task.MAX_BYTES + 1),
        "64 KiB": f"---\nnotes: {'x' * 65_536}\n---\n",
        "YAML aliases": f"---\nk0: &k0 x\n{bomb}---\n",
    }
    for number, text in enumerate(files.values()):
        (fleet.queue / f"todo/{number}.md").write_text(text)
    fleet.run(code=3)
    for number, limit in enumerate(files):
        assert limit in fleet.file(number, "blocked").read_text()
