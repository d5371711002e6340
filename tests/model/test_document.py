"""Encodings and line ends."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mdfleet.errors import BadInput
from mdfleet.model import edit, markdown, task
from mdfleet.model.document import Document
from mdfleet.model.task import Task

TEXT = "---\npriority: 1\n---\n# Café’s “prices”\n"


def read(data):
    return task.parse("t", Document.decode(data).text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_each_supported_encoding_is_read(encoding):
    assert read(TEXT.encode(encoding)) == Task("t", "Café’s “prices”", priority=1)


@pytest.mark.parametrize("end", ["\r\n", "\r", "\r\r\n", "\v", "\x85", "\u2028", " \t\n"])
def test_any_line_end_is_read(end):
    assert read((TEXT.replace("\n", end) + "\x1a").encode()) == Task("t", "Café’s “prices”", priority=1)


@given(st.text().filter(lambda text: "\0" not in text))
@example("# → ✓ ½\n")
@example("# coding: cp1252 shows café as cafÃ©\n")
def test_valid_utf8_is_always_read_as_utf8(text):
    document = Document.decode(text.encode())
    assert document.raw == text.removeprefix("\ufeff")
    assert document.bom + document.encode(document.raw) == text.encode()


@pytest.mark.parametrize("stray", [b"\x92", b"\xe9", b"\xff", "Déjà.".encode("cp1252")])
@pytest.mark.parametrize("text", ["# café\n", "# It’s slow\n", "\ufeff# Title\n", TEXT])
def test_utf8_with_a_stray_byte_is_refused_rather_than_garbled(text, stray):
    data = text.encode() + stray
    with pytest.raises(BadInput, match=r"mixed or unknown encoding\. Save it again as plain text in UTF-8"):
        read(data)
    with pytest.raises(BadInput, match="UTF-8"):
        edit.set_keys(data, {"model": "large"})
    assert "## Question\n\nThé?".encode() in edit.bytes_to_append(data, markdown.question("Thé?"))


def test_ascii_with_a_stray_byte_is_windows_1252_and_keeps_that_byte():
    data = b"# It\x92s slow\n"
    assert read(data).title == "It’s slow"
    assert edit.set_keys(data, {"model": "large"}) == b"---\nmodel: large\n---\n" + data
    assert edit.bytes_to_append(data, markdown.section("Message", "Thé")) == b"\n## Message\n\nTh\xe9\n"


@pytest.mark.parametrize(
    "data",
    [
        "# Исправить страницу входа\n".encode("cp1251"),
        "# ログインページを修正する\n".encode("shift_jis"),
        b"# Title\n" + "Added by PowerShell.\r\n".encode("utf-16-le"),
        TEXT.encode("utf-16")[:-1],
        TEXT.encode("utf-16-le"),
        TEXT.encode("utf-16-be"),
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    ],
    ids=[
        "cyrillic",
        "japanese",
        "half wide",
        "cut short",
        "little-endian without BOM",
        "big-endian without BOM",
        "image",
    ],
)
def test_what_would_be_gibberish_is_refused(data):
    with pytest.raises(BadInput, match="UTF-8"):
        read(data)
