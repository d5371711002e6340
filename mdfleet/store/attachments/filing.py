"""Attaching files to a new task. They go into `notes/ID/attachments/`, where a link works from every folder."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.model import links, markdown
from mdfleet.store.attachments import lookup
from mdfleet.system import files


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
