"""A topic's links as markdown pages of bounded length.

A long topic is split like a dictionary, by how its names begin. So its pages depend only on what it holds, not on the
order in which that came, and a change touches only the pages on the way to it.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection
from enum import Enum
from itertools import groupby
from urllib.parse import quote

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.store.notes.artifacts import FRONT_PAGE, PAGES
from mdfleet.store.notes.catalogue import Catalogue, NoteLink
from mdfleet.system import files

FRONT = "index"  # a topic is a kind, or `kind:name`
PAGE_LINKS = 100
NOTICE = "<!-- Written by mdfleet, which overwrites edits. -->"


class PageSection(Enum):
    NOTES = b"1"
    REPLIES = b"2"
    MEMBERS = b"3"
    TOPICS = b"4"
    TASKS = b"5"


def link(topic: str, section: PageSection, name: str, target: str, gist: str = "") -> NoteLink:
    return NoteLink(topic, section.value + f"{name.lower()}\1{name}\0".encode(), name, target, gist)


def path_of(topic: str, prefix: bytes = b"") -> str:
    """Names may hold anything and differ only in case, so a digest tells the pages apart."""
    if topic == FRONT:
        return FRONT_PAGE
    if ":" not in topic and not prefix:
        return f"{PAGES}/{topic}.md"
    slug = "-".join(re.findall("[a-z0-9]+", topic.lower()))[:60]
    return f"{PAGES}/{slug}-{files.digest(b'%b %b' % (topic.encode(), prefix.hex().encode()))[:10]}.md"


def render(catalogue: Catalogue, topic: str, title: str, changed: Collection[bytes]) -> dict[str, str | None]:
    """The text of each page that the `changed` keys bear on, by path. None for a page that is to go."""
    pages: dict[str, str | None] = {}
    due = [b""]
    for prefix in due:
        links = catalogue.links(topic, prefix, PAGE_LINKS + 1)
        parts = catalogue.split(topic, prefix) if len(links) > PAGE_LINKS else []
        before = catalogue.swap_parts(topic, prefix, parts)
        gone = [part for part in before if part not in parts]
        for part in gone:
            pages[path_of(topic, part)] = None
            gone += catalogue.swap_parts(topic, part, [])
        due += [part for part in parts if part not in before or any(key.startswith(part) for key in changed)]
        links = [_to_part(catalogue, topic, part) for part in parts] or links
        path = path_of(topic, prefix)
        pages[path] = _page(path, topic.replace(":", " ", 1) if prefix else title, links) if links else None
    return pages


def _to_part(catalogue: Catalogue, topic: str, prefix: bytes) -> NoteLink:
    first, last = catalogue.ends(topic, prefix)
    name = first.name if first == last else f"{words.shorten(first.name, 80)} … {words.shorten(last.name, 80)}"
    return NoteLink(topic, prefix, name, path_of(topic, prefix), "")


def _page(path: str, title: str, links: list[NoteLink]) -> str:
    def to(name: str, target: str) -> str:
        return f"[{markdown.escape(name)}]({quote(posixpath.relpath(f'/{target}', posixpath.dirname(f'/{path}')))})"

    blocks = [NOTICE, f"# {markdown.escape(title)}", *([] if path == FRONT_PAGE else [to("Index", FRONT_PAGE)])]
    for section, group in groupby(links, lambda line: PageSection(line.key[:1])):
        lines = (f"- {to(line.name, line.target)}{line.gist and ': '}{markdown.escape(line.gist)}" for line in group)
        blocks += [f"## {section.name.title()}", "\n".join(lines)]
    return "\n\n".join(blocks) + "\n"
