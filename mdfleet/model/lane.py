"""A lane: a named set of paths, with advice for the agents that work in it."""

from __future__ import annotations

from typing import NamedTuple

from mdfleet.errors import BadInput
from mdfleet.model import frontmatter, lenient_keys
from mdfleet.model.raw_value import RawValue
from mdfleet.model.task import read_globs

SCHEMA = frontmatter.Schema(
    readers={"owns": read_globs, "agent": RawValue.word, "model": RawValue.word, "check": RawValue.command},
    aliases={"coder": "agent", "paths": "owns"},
)


class Lane(NamedTuple):
    """One file in `lanes/`. `text` is the advice under its frontmatter."""

    name: str
    text: str
    owns: tuple[str, ...]
    agent: str | None = None
    model: str | None = None
    check: str | None = None
    prove: bool | None = None
    reviewer: str | None = None
    escalate: tuple[str, ...] = ()
    effort: str | None = None


def parse(name: str, text: str) -> Lane:
    entries, body = frontmatter.split_entries(text, SCHEMA)
    keys, _ = SCHEMA.read_entries(entries)
    if not keys.get("owns"):
        raise BadInput("the lane owns nothing", "Start the file with ---, a line like `owns: [src/api/**]`, and ---.")
    return Lane(name, body, **keys, **lenient_keys.read(entries))
