"""Renders a topic's links as markdown pages of bounded length.

A long topic is split into subpages by how its names begin. So the pages depend only on the topic's links, and not on
the order in which they were added, and a change rewrites only the pages that lead to it.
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
from mdfleet.store.notes.artifacts import FRONT_PAGE, PAGES_FOLDER
from mdfleet.store.notes.catalogue import Catalogue, NoteLink
from mdfleet.system import files

FRONT_TOPIC = "index"
PAGE_LINKS = 100
NOTICE = "<!-- Written by mdfleet, which overwrites edits. -->"


class PageSection(Enum):
    """A name is the section's heading. A value is the first byte of its links' keys, which puts sections in order."""

    NOTES = b"1"
    REPLIES = b"2"
    MEMBERS = b"3"  # the files of a workflow's steps
    TOPICS = b"4"
    TASKS = b"5"


def make_link(topic: str, section: PageSection, name: str, target: str, summary: str = "") -> NoteLink:
    key = section.value + f"{name.lower()}\1{name}\0".encode()
    return NoteLink(topic, key, name, target, summary)


def page_path(topic: str, prefix: bytes = b"") -> str:
    """The path of a topic's page, or of its subpage for the keys that start with `prefix`."""
    if topic == FRONT_TOPIC:
        return FRONT_PAGE
    if ":" not in topic and not prefix:
        return f"{PAGES_FOLDER}/{topic}.md"
    # Names may contain any character and may differ only in case, so a digest keeps their pages apart.
    slug = "-".join(re.findall("[a-z0-9]+", topic.lower()))[:60]
    digest = files.digest(f"{topic} {prefix.hex()}".encode())[:10]
    return f"{PAGES_FOLDER}/{slug}-{digest}.md"


def render(catalogue: Catalogue, topic: str, title: str, changed_keys: Collection[bytes]) -> dict[str, str | None]:
    """The new text of each page that the changed keys affect, by path. None means that the page is to be deleted."""
    texts: dict[str, str | None] = {}

    def render_page(prefix: bytes, heading: str) -> list[bytes]:
        """Returns the subpages that must be rendered too."""
        links = catalogue.first_links(topic, prefix, PAGE_LINKS + 1)
        subpages = []
        if len(links) > PAGE_LINKS:
            subpages = catalogue.split(topic, prefix)
            links = [_link_to_subpage(catalogue, topic, subpage) for subpage in subpages]
        old_subpages = catalogue.replace_subpages(topic, prefix, subpages)

        obsolete = [subpage for subpage in old_subpages if subpage not in subpages]
        while obsolete:
            subpage = obsolete.pop()
            texts[page_path(topic, subpage)] = None
            obsolete += catalogue.replace_subpages(topic, subpage, [])

        path = page_path(topic, prefix)
        texts[path] = _page_text(path, heading, links) if links else None
        return [sub for sub in subpages if sub not in old_subpages or any(key.startswith(sub) for key in changed_keys)]

    pending = render_page(b"", title)
    while pending:
        pending += render_page(pending.pop(0), topic.replace(":", " ", 1))
    return texts


def _link_to_subpage(catalogue: Catalogue, topic: str, prefix: bytes) -> NoteLink:
    first, last = catalogue.first_and_last(topic, prefix)
    name = first.name
    if first != last:
        name = f"{words.shorten(first.name, 80)} … {words.shorten(last.name, 80)}"
    return NoteLink(topic, prefix, name, page_path(topic, prefix), "")


def _page_text(path: str, heading: str, links: list[NoteLink]) -> str:
    blocks = [NOTICE, f"# {markdown.escape(heading)}"]
    if path != FRONT_PAGE:
        blocks.append(_markdown_link(path, "Index", FRONT_PAGE))
    for section, section_links in groupby(links, lambda link: PageSection(link.key[:1])):
        blocks.append(f"## {section.name.title()}")
        blocks.append("\n".join(_list_item(path, link) for link in section_links))
    return "\n\n".join(blocks) + "\n"


def _list_item(page: str, link: NoteLink) -> str:
    item = f"- {_markdown_link(page, link.name, link.target)}"
    if link.summary:
        item += f": {markdown.escape(link.summary)}"
    return item


def _markdown_link(page: str, name: str, target: str) -> str:
    relative_path = posixpath.relpath(f"/{target}", posixpath.dirname(f"/{page}"))
    return f"[{markdown.escape(name)}]({quote(relative_path)})"
