"""A lane: a named set of paths, with advice for whoever works in it."""

from __future__ import annotations

from dataclasses import dataclass

from mdfleet.errors import BadInput
from mdfleet.model import frontmatter
from mdfleet.model.task import read_globs
from mdfleet.model.values import Raw

SCHEMA = frontmatter.Schema(
    readers={"owns": read_globs, "agent": Raw.word, "model": Raw.word, "check": Raw.command},
    aliases={"coder": "agent", "paths": "owns"},
)


@dataclass(frozen=True)
class Lane:
    name: str
    text: str
    owns: tuple[str, ...]
    agent: str | None = None
    model: str | None = None
    check: str | None = None


def parse(name: str, text: str) -> Lane:
    keys, _, body = frontmatter.read(text, SCHEMA)
    if not keys.get("owns"):
        raise BadInput("the lane owns nothing", "Start the file with ---, a line like `owns: [src/api/**]`, and ---.")
    return Lane(name, body, **keys)
