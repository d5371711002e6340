"""What every reader gives: plain items, and remarks on what did not fit into them."""

from __future__ import annotations

import contextlib
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.model import markdown, values
from mdfleet.model.document import Document
from mdfleet.system import files

MAX_BYTES = 256 * 1024 * 1024


@dataclass
class ImportedItem:
    key: str  # what the other items of its source call it
    title: str
    where: str  # its file, and line
    identity: tuple[str, ...] = ()  # what stays the same when it is edited or its source is moved
    unique: bool = False  # no other source can have that identity
    text: list[str] = field(default_factory=list)  # pieces of markdown
    done: bool = False
    held: str = ""  # why it must not start by itself, to follow "It"
    question: str = ""  # what it is parked on
    group: bool = False  # only its children are work
    priority: int | None = None
    needs: list[str] = field(default_factory=list)
    parent: str = ""
    labels: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    not_before: str = ""

    def add(self, heading: str, text: str) -> None:
        if text.strip():
            self.text.append(f"## {heading}\n\n{text.strip()}" if heading else text)

    def add_details(self, details: dict[str, str]) -> None:
        """Keep as text what mdfleet has no key for."""
        lines = [f"- {words.one_line(f'{name}: {value}', 2000)}" for name, value in details.items() if value]
        self.add("Details", "\n".join(lines))

    @property
    def body(self) -> str:
        """Each piece is made safe alone, so that a fence left open in one cannot swallow the next."""
        return "\n\n".join(filter(None, map(markdown.verbatim, self.text)))


@dataclass(frozen=True)
class Remark:
    where: str
    why: str


@dataclass
class ImportSource:
    format: str
    path: Path
    items: list[ImportedItem] = field(default_factory=list)
    errors: list[Remark] = field(default_factory=list)  # what could not be read
    unmapped: list[Remark] = field(default_factory=list)  # what was left out, or is kept in another form
    incomplete: set[str] = field(default_factory=set)  # keys of parents with a child that could not be read

    def remark(self, where: str, why: str) -> None:
        self.unmapped.append(Remark(where, why))

    @contextlib.contextmanager
    def reading(self, where: str) -> Iterator[None]:
        """One bad line or file costs only itself."""
        try:
            yield
        except BadInput as error:
            self.errors.append(Remark(where, str(error)))

    def set_priority(self, item: ImportedItem, typed: str) -> None:
        try:
            item.priority = values.priority(typed) if typed else None
        except BadInput:
            self.remark(item.where, f"the priority “{words.one_line(typed, 40)}” is unknown, so it has the default")


def pages(folder: Path) -> list[str]:
    """The names of its markdown files, less those of editors."""
    found = (name for name in files.names_in(folder) if name.lower().endswith(".md") and name[0] not in ".#~")
    return [name for name in found if name.lower() != "readme.md"]


def read_text(path: Path) -> str:
    return Document.decode(read_bytes(path)).text


def read_bytes(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise BadInput("it is not a plain file, or is a link that leads nowhere", "Save it as a file.")
        if path.stat().st_size > MAX_BYTES:
            raise BadInput("the file is over the limit of 256 MiB", "Split it.")
        return path.read_bytes()
    except OSError as error:
        raise BadInput(f"the file cannot be read: {error.strerror}", "Mend that and import again.") from None


def gist(text: str) -> str:
    """A status or heading in lower case, without spaces, marks or emoji."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


DONE_WORDS = {"done", "complete", "completed", "closed", "finished", "shipped", "resolved", "released"}
OPEN_WORDS = {"todo", "open", "new", "ready", "inprogress", "doing", "wip", "started"}
# The stems of words that mean "not now".
HELD_WORDS = (
    *("draft", "defer", "block", "hold", "wait", "later", "someday", "maybe", "icebox", "idea", "archiv"),
    *("cancel", "wont", "reject", "abandon", "dropped", "parked", "postpone", "paused", "question"),
)
