"""Encodings, line ends, file names, and text that is too big or made to hurt."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdfleet.errors import BadInput
from mdfleet.model import edit, lane, markdown, names, task
from mdfleet.model.document import Document
from mdfleet.model.task import Task

TEXT = "---\npriority: 1\n---\n# Café’s “prices”\n"


def read(data):
    return task.parse("t", Document.decode(data).text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_any_encoding_is_read(encoding):
    assert read(TEXT.encode(encoding)) == Task("t", "Café’s “prices”", priority=1)


@pytest.mark.parametrize("end", ["\r\n", "\r", "\r\r\n", "\v", "\x85", "\u2028", " \t\n"])
def test_any_line_end_is_read(end):
    assert read((TEXT.replace("\n", end) + "\x1a").encode()) == Task("t", "Café’s “prices”", priority=1)


def test_a_file_that_two_programs_wrote_keeps_both_their_accents():
    assert Document.decode(TEXT.encode() + "Déjà.".encode("cp1252")).text == TEXT + "Déjà."


@pytest.mark.parametrize(
    "data",
    [
        "# Исправить страницу входа\n".encode("cp1251"),
        "# ログインページを修正する\n".encode("shift_jis"),
        b"# Title\n" + "Added by PowerShell.\r\n".encode("utf-16-le"),
        TEXT.encode("utf-16")[:-1],
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    ],
    ids=["cyrillic", "japanese", "half wide", "cut short", "image"],
)
def test_what_would_be_gibberish_is_refused(data):
    with pytest.raises(BadInput, match="UTF-8"):
        read(data)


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


@pytest.mark.parametrize("name", [".#a.md", "#a.md#", "~$a.md", "a.md~", ".a.md.swp", "a.md.tmp", "4913"])
def test_an_editors_file_is_ignored_in_silence(name):
    assert (names.task_id(name), names.why_ignored(name)) == (None, None)


@pytest.mark.parametrize("name", ["a (Ada's conflicted copy 2027-01-31).md", "a.markdown", "a\n.md", "\udcff.md"])
def test_any_other_file_that_never_runs_is_explained(name):
    assert names.task_id(name) is None
    assert names.why_ignored(name)


@given(st.text())
def test_any_title_gives_an_id_that_runs(title):
    made = names.new_id(title)
    assert names.task_id(f"{made}.md") == made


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


@settings(max_examples=1500)
@given(st.binary() | ENTRIES.map(lambda entry: f"---\n{entry[0]}: {''.join(entry[1])}\n---\n".encode()))
def test_no_bytes_crash_the_reader(data):
    for parse in (task.parse, lane.parse):
        with contextlib.suppress(BadInput):
            parse("t", Document.decode(data).text)
    assert edit.appendix(data, markdown.question("Why?"))


# A pattern that backtracks would take hours over these, and so meet the test run's time limit.
@pytest.mark.parametrize("unit", ["\r", " ", "`", "#", " #", "-", "<!--", "\x1b[", "\x1b]", "é\xa0"])
def test_a_mebibyte_of_one_thing_is_read(unit):
    bulk = unit * ((task.MAX_BYTES // 3 - 20) // len(unit.encode()))
    data = f"{bulk}`x\n# x{bulk}x\n## Answer{bulk}x".encode()
    assert read(data).id == "t"
    assert edit.appendix(data, markdown.question(markdown.quote(bulk))).strip().endswith(b"## Answer")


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
