"""What every reader returns: a source with plain items, and remarks on whatever did not fit into them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.model import markdown, values


@dataclass
class ImportedItem:
    """One piece of work in another tool. It becomes one task."""

    key: str  # The name by which other items of the source refer to this one.
    title: str
    where: str  # The file, and perhaps the line.
    identity: tuple[str, ...] = ()  # These values stay the same when the item is edited or its source is moved.
    identity_is_global: bool = False  # No item of another source can have the same identity.
    text: list[str] = field(default_factory=list)  # Pieces of markdown.
    done: bool = False
    block_reason: str = ""  # Why the task must not start by itself. It completes a sentence that begins with "it".
    question: str = ""  # The question that the item is waiting on.
    is_epic: bool = False  # Only the item's children are work.
    optional: bool = False  # It may never be done, so its parent and later steps do not wait for it.
    priority: int | None = None
    depends_on: list[str] = field(default_factory=list)
    parent: str = ""
    labels: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    not_before: str = ""

    def add_text(self, text: str) -> None:
        if text.strip():
            self.text.append(text)

    def add_section(self, heading: str, text: str) -> None:
        if text.strip():
            self.text.append(f"## {heading}\n\n{text.strip()}")

    def add_details(self, details: dict[str, str]) -> None:
        """Keep the fields for which mdfleet has no key, as a list in the text."""
        lines = [words.one_line(f"{name}: {value}", 2000) for name, value in details.items() if value]
        self.add_section("Details", "\n".join(f"- {line}" for line in lines))

    def block(self, reason: str) -> None:
        """Keep the task from starting by itself. An earlier reason is kept."""
        if not self.block_reason:
            self.block_reason = reason

    @property
    def body(self) -> str:
        # Each piece is escaped separately, so that a code fence left open in one cannot swallow the next.
        pieces = [markdown.verbatim(piece) for piece in self.text]
        return "\n\n".join(piece for piece in pieces if piece)


@dataclass(frozen=True)
class Remark:
    """The field names are keys of `import --json`."""

    where: str
    why: str


@dataclass
class ImportSource:
    """One export, folder or checklist, as it was read."""

    format: str
    path: Path
    items: list[ImportedItem] = field(default_factory=list)
    errors: list[Remark] = field(default_factory=list)  # What could not be read.
    unmapped: list[Remark] = field(default_factory=list)  # What was left out, or is kept in another form.
    incomplete_parents: set[str] = field(default_factory=set)  # The keys of items with an unreadable child.

    def add_remark(self, where: str, why: str) -> None:
        self.unmapped.append(Remark(where, why))

    @contextlib.contextmanager
    def recording_errors(self, where: str) -> Iterator[None]:
        """Record bad input in one line or file as an error, so that the rest of the source is still imported."""
        try:
            yield
        except BadInput as error:
            self.errors.append(Remark(where, str(error)))

    def set_priority(self, item: ImportedItem, text: str) -> None:
        if not text:
            return
        try:
            item.priority = values.parse_priority(text)
        except BadInput:
            self.add_remark(item.where, f"the priority “{words.one_line(text, 40)}” is unknown, so it has the default")
