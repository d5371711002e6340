"""A person's text file, read in whatever encoding it has and written back the same way."""

from __future__ import annotations

import codecs
import re
from dataclasses import dataclass

from mdfleet.errors import BadInput

# UTF-32's marks begin like UTF-16's, so they come first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# Doubled carriage returns come from converting twice; the rest from word processors and mainframes.
_LINE_END = re.compile(r"\r{0,2}\n|[\r\v\x85\u2028\u2029]")
_ODD_ASCII = re.compile(r"[\r\v\x1a]")
_LINE = re.compile(rf"[^\r\n\v\x85\u2028\u2029]*+(?:{_LINE_END.pattern})|.+")
# Bytes that are not UTF-8 in a file that otherwise is: a second program wrote to it. DOS ends a file with Ctrl-Z.
_STRAY = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(0x80, 0x100)} | {0x1A: ""}


@dataclass(frozen=True)
class Document:
    """`mark + encode(raw)` is the file, byte for byte."""

    raw: str
    encoding: str = "utf-8"
    mark: bytes = b""

    @classmethod
    def decode(cls, data: bytes) -> Document:
        mark, known = next(((mark, name) for mark, name in _MARKS if data.startswith(mark)), (b"", ""))
        body = data[len(mark) :]
        for encoding in [known] if known else _guesses(body):
            try:
                raw = body.decode(encoding, "surrogateescape" if encoding == "utf-8" else "strict")
            except UnicodeDecodeError:
                continue
            if "\0" not in raw:
                return cls(raw, encoding, mark)
        cause = "the file is not text, is cut short, or has an encoding that cannot be told"
        raise BadInput(cause, "Save it again as plain text in UTF-8.")

    @property
    def legacy(self) -> bool:
        """Whether the encoding lacks most characters."""
        return not self.encoding.startswith("utf")

    @property
    def text(self) -> str:
        """The content, with every line ending in a line feed."""
        if self.raw.isascii() and not _ODD_ASCII.search(self.raw):
            return self.raw
        return _LINE_END.sub("\n", self.raw).translate(_STRAY).lstrip("\ufeff")

    @property
    def lines(self) -> list[str]:
        """The lines of `text`, each with the line end that it has in the file."""
        return _LINE.findall(self.raw)

    def native(self, text: str) -> str:
        """`text` with this file's line ends."""
        first = re.search(r"\r{0,2}\n|\r", self.raw)
        return text.replace("\n", first[0] if first else "\n")

    def encode(self, raw: str) -> bytes:
        """What a legacy encoding lacks becomes a character reference, which markdown shows rightly."""
        return raw.encode(self.encoding, "xmlcharrefreplace" if self.legacy else "surrogateescape")


def _guesses(data: bytes) -> list[str]:
    if b"\0" in data:  # UTF-16 with no mark shows itself in the first character
        return {0: ["utf-16-be"], 1: ["utf-16-le"]}.get(data.index(0), [])
    text = data.decode("utf-8", "surrogateescape")
    stray = 0 if text.isascii() else len(re.findall(r"[\udc80-\udcff]", text))
    if not stray or len(re.findall(r"[^\0-\x7f]", text)) > 2 * stray:
        return ["utf-8"]
    # Western text has an accent here and there. Whole words of them are Cyrillic, Greek or Asian, in some code page.
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", data) if len(set(run)) > 2 or len(run) < 3]
    in_words = sum(run for run in runs if run > 2)
    unused = len(re.findall(rb"[\x81\x83\x8d\x8f\x90\x9d]", data))  # rare in the West, common in Shift JIS
    return [] if unused >= 5 or (in_words >= 10 and 2 * in_words > sum(runs)) else ["cp1252", "latin-1"]
