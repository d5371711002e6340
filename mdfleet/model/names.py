"""Which files are tasks, and what they are called."""

from __future__ import annotations

import os
import re
import unicodedata

_CONFLICT_COPY = re.compile(r"\.sync-conflict-|conflicted copy|\(conflict(?:ed)?\b|[._]conflict[-_ ]?\d", re.I)
_SCRATCH = re.compile(r"^[.#~]|~$|\.(?:sw[a-p]x?|te?mp|bak|orig|part|crdownload)(?:\.|$)|___jb_|^\d+$|^Thumbs\.db$")
_TEXT_SUFFIXES = ("", ".txt", ".text", ".markdown", ".mdown", ".mkd", ".mdx", ".rst", ".org", ".rtf", ".doc", ".docx")


def task_id(name: str) -> str | None:
    """The id of the task in a file of this name, or None if such a file never runs."""
    if name[-3:].lower() != ".md" or name[0] in ".#~" or _flaw(name):
        return None
    return unicodedata.normalize("NFC", name[:-3])


def is_readme(name: str) -> bool:
    """Whether a file of this name describes its folder."""
    return name.lower() in ("readme", "readme.md", "readme.txt")


def spellings(task_id: str) -> list[str]:
    """The names that the task's file may have, the usual one first."""
    stems = dict.fromkeys([task_id, unicodedata.normalize("NFD", task_id)])
    return [stem + ending for stem in stems for ending in (".md", ".MD", ".Md", ".mD")]


def why_ignored(name: str) -> str | None:
    """What to tell a person about a file that is no task. Editors' own files go unmentioned."""
    if _SCRATCH.search(name) or is_readme(name):
        return None
    flaw = _flaw(name)
    if flaw:
        return flaw
    if ".md" in name.lower() or os.path.splitext(name)[1].lower() in _TEXT_SUFFIXES:
        return f"not a .md file; rename it to {name.partition('.')[0]}.md to run it"
    return "no task links to it; link it from one to attach it, or delete it"


def _flaw(name: str) -> str | None:
    lower = name.lower()  # looking in this is far quicker than a pattern is
    if "confl" in lower and _CONFLICT_COPY.search(name):
        return "a sync tool's conflict copy; merge it into the task or delete it"
    if lower == "index.md.md" or (lower.startswith("lane-") and lower.endswith(".md.md")):  # notes/ has such files
        return "its name ends in .md twice; rename it"
    if not name.isascii():
        name = "".join(" " if unicodedata.category(letter) in ("Zs", "Cf") else letter for letter in name)
    if not name.isprintable() or len(name.encode()) > 200:
        return "its name is too long or has control characters; rename it"
    return None


def new_id(title: str) -> str:
    """`slug-xxxx`, random so that two machines never clash."""
    letters = unicodedata.normalize("NFKD", title.lower())
    parts = re.findall(r"[^\W_]+", "".join(letter for letter in letters if not unicodedata.combining(letter)))
    slug = "-".join(parts)
    if len(slug) > 40:
        slug = slug[:41].rpartition("-")[0] or slug[:40]
    suffix = "".join("0123456789abcdefghjkmnpqrstvwxyz"[byte % 32] for byte in os.urandom(4))
    return unicodedata.normalize("NFC", f"{slug or 'task'}-{suffix}")
