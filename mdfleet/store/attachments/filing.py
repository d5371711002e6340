"""Attaching files to a new task. They go into `notes/ID/attachments/`, where a link works from every folder."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.model import links, markdown
from mdfleet.store.attachments import lookup
from mdfleet.system import files

_MAX_STEM_BYTES = 100
_MAX_SUFFIX_LENGTH = 12


def read(given: Iterable[Path]) -> dict[str, bytes]:
    """The files' contents, by the names that they will have."""
    contents: dict[str, bytes] = {}
    total = 0
    for file in dict.fromkeys(given):
        size = lookup.size_of(file)
        if size is None:
            what = "is no plain file" if os.path.exists(file) else "does not exist"
            fix = "Name each file to attach, or pack a folder into an archive."
            raise lookup.BadAttachment(f"the attachment {markdown.inline(str(file))} {what}", fix)
        total += size
        problem = lookup.why_unattachable(file, str(file), size, total)
        if problem:
            raise problem
        name = words.printable(file.name).replace("\n", " ") or "attachment"
        contents[unused_name(name, contents)] = files.read_up_to(file, lookup.MAX_BYTES)[0]
    return contents


def add_upload(contents: dict[str, bytes], name: str, data: bytes) -> None:
    """Add a file that was sent with its data. Its name is only a wish, and never a path."""
    name = _plain_name(name)
    problem = lookup.why_too_large(name, len(data), len(data) + sum(map(len, contents.values())))
    if problem:
        raise problem
    contents[unused_name(name, contents)] = data


def _plain_name(name: str) -> str:
    """A name that any file system takes, and that neither git nor a file browser treats as special."""
    last_part = re.split(r"[/\\]", words.one_line(name, 10_000))[-1]
    stem, suffix = os.path.splitext(re.sub(r'[<>:"|?*]', "-", last_part).strip(". "))
    short_stem = stem.encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
    return (short_stem or "attachment") + suffix[:_MAX_SUFFIX_LENGTH]


def listing(layout: Layout, task_id: str, names: Iterable[str]) -> str:
    """The links to add to the task's text."""
    folder = layout.attachments(task_id).relative_to(layout.root)
    return "".join(f"\n{links.format_link(f'../{folder}/{name}')}\n" for name in names)


def save(layout: Layout, task_id: str, contents: Mapping[str, bytes]) -> None:
    """Write the attachments. Call this before the task is filed, so that the task cannot start without them."""
    for name, data in contents.items():
        files.atomic_write(layout.make(layout.attachments(task_id)) / name, data)


def unused_name(name: str, taken: Collection[str]) -> str:
    """The first of `shot.png`, `shot-2.png` and so on that is not taken."""
    used = set(map(links.comparable_name, taken))
    stem, suffix = os.path.splitext(name)
    number = 1
    while links.comparable_name(name) in used:
        number += 1
        name = f"{stem}-{number}{suffix}"
    return name
