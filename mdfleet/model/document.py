"""A user's text file, which is written back with the encoding and line ends that it was read with."""

from __future__ import annotations

import codecs
import re
from dataclasses import dataclass
from functools import lru_cache

from mdfleet.errors import BadInput

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# Almost any bytes are valid Windows-1252. Damaged UTF-8 then reads like `cafÃ©`, and Cyrillic like `âõîäà`.
_GARBLED = re.compile(r"Ã[\xa0-\xbfŒ-™]|Â[\xa0-\xbf]|â€|ï»¿|[À-ÿ]{5}")

# Doubled carriage returns come from converting a file twice. The others come from word processors and mainframes.
_LINE_END = re.compile(r"\r{0,2}\n|[\r\v\x85\u2028\u2029]")
_LINE = re.compile(rf"[^\r\n\v\x85\u2028\u2029]*+(?:{_LINE_END.pattern})|.+")
_DOS_END_OF_FILE = "\x1a"

_TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_UNUSUAL_SPACES = dict.fromkeys([0xA0, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000], " ")
_INVISIBLE = dict.fromkeys([0xAD, 0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF])


@dataclass(frozen=True)
class Document:
    """A decoded file. `bom + encode(raw)` gives the file again, byte for byte."""

    raw: str
    encoding: str = "utf_8"
    bom: bytes = b""

    @classmethod
    @lru_cache(32)  # A task's file is read several times for each move.
    def decode(cls, data: bytes) -> Document:
        from charset_normalizer import from_bytes

        # With an empty sample, the first valid encoding wins. The library's statistics would otherwise take
        # UTF-8 that has a few arrows or check marks for Windows-1252.
        match = from_bytes(data, cp_isolation=_ENCODINGS, steps=1, chunk_size=0, preemptive_behaviour=False).best()
        if match is None or _is_garbled(str(match), match.encoding):
            cause = "the file is not text, is cut short, or has a mixed or unknown encoding"
            raise BadInput(cause, "Save it again as plain text in UTF-8.")

        encoding = match.encoding
        if encoding in ("utf_16", "utf_32"):  # Appended text must have the file's byte order, and no BOM of its own.
            encoding += "_le" if data.startswith(codecs.BOM_LE) else "_be"
        bom = "\ufeff".encode(encoding) if match.bom else b""
        return cls(str(match), encoding, bom)

    @property
    def is_legacy(self) -> bool:
        """Whether the encoding lacks most Unicode characters."""
        return not self.encoding.startswith("utf")

    @property
    def text(self) -> str:
        """The content, with every line ending in a line feed."""
        return _LINE_END.sub("\n", self.raw).replace(_DOS_END_OF_FILE, "").lstrip("\ufeff")

    @property
    def lines(self) -> list[str]:
        """The lines of `text`, each with the line end that it has in the file."""
        return _LINE.findall(self.raw)

    def convert_line_ends(self, text: str) -> str:
        """Give `text` the line end that this file's first line has."""
        line_end = re.search(r"\r{0,2}\n|\r", self.raw)
        if line_end is None:
            return text
        return text.replace("\n", line_end[0])

    def encode(self, raw: str) -> bytes:
        """A character that the encoding lacks becomes a character reference, which markdown displays correctly."""
        return raw.encode(self.encoding, "xmlcharrefreplace")


def _is_garbled(text: str, encoding: str) -> bool:
    return "\0" in text or (encoding == "cp1252" and bool(_GARBLED.search(text)))


def visible_text(text: str) -> str:
    """Replace unusual spaces with ordinary ones, and drop invisible characters and terminal colour codes."""
    if "\x1b" in text:
        text = _TERMINAL_COLOUR.sub("", text)
    if text.isascii():
        return text
    return text.translate(_UNUSUAL_SPACES | _INVISIBLE)
