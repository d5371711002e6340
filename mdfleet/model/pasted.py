"""A new task's description that opens with frontmatter, as when a whole task file is pasted into it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.model import edit, frontmatter, frontmatter_block, lenient_keys, markdown
from mdfleet.model.task import SCHEMA


@dataclass(frozen=True)
class Description:
    body: str
    header: str = ""  # the frontmatter's lines as they were typed, without the delimiters
    values: dict[str, Any] = field(default_factory=dict)  # those of its keys that any task may have

    @property
    def title(self) -> str:
        """The title that the description gives itself, in its frontmatter or as a heading in its first line."""
        first_line = self.body.strip().partition("\n")[0]
        return str(self.values.get("title") or markdown.title(first_line))


def split(text: str) -> Description:
    """Raises BadInput if the text opens with frontmatter that cannot be read."""
    lines = words.printable(text).split("\n")
    block = frontmatter_block.find(lines)
    if block is None:
        return Description(text)
    try:
        header = frontmatter.locate(lines, SCHEMA)
        if header is None:
            return Description(text)
        values, _ = SCHEMA.read_entries(header.entries)
    except BadInput as error:
        raise error.without_line() from None
    body = "\n".join(lines[header.close + 1 :])
    return Description(body, "\n".join(block.lines), values | lenient_keys.read(header.entries))


def with_keys(text: str, key_lines: str) -> str:
    """Add lines of `key: value` to a description's frontmatter. They may have delimiters of their own."""
    added = [line for line in key_lines.split("\n") if not frontmatter_block.DELIMITER.fullmatch(line)]
    if not "".join(added).strip():
        return text
    if frontmatter.locate(["---", *added, "---"], SCHEMA) is None:
        raise BadInput("the other keys cannot be read", "Write one `key: value` on each line.")
    description = split(text)
    return "\n".join(["---", *description.header.splitlines(), *added, "---", description.body])


def compose(title: str, text: str, keys: edit.Keys) -> str:
    """Return the text of a new task. The title and the keys win over the description's frontmatter."""
    description = split(text)
    title = words.one_line(title, 500)
    body = description.body
    first_line, _, rest = body.strip().partition("\n")
    if first_line.strip() == f"# {title}":
        body = rest
    if not description.header.strip():
        return edit.compose(title, body, keys)

    own_header, under_header = frontmatter_block.split(edit.compose(title, body, {}))
    if own_header or "title" in description.values:
        keys = {"title": title, **keys}
    pasted = f"---\n{description.header}\n---\n{under_header}"
    return edit.set_keys(pasted.encode(), {key: value for key, value in keys.items() if value}).decode()
