"""File names: which files are tasks, which are ignored, and how a new task is named."""

from __future__ import annotations

import os
import re
import unicodedata

NOT_LINKED = "no task links to it"

_CONFLICT_COPY = re.compile(r"\.sync-conflict-|conflicted copy|\(conflict(?:ed)?\b|[._]conflict[-_ ]?\d", re.I)
_EDITOR_FILE = re.compile(r"^[.#~]|~$|\.(?:sw[a-p]x?|te?mp|bak|orig|part|crdownload)(?:\.|$)|___jb_|^\d+$|^Thumbs\.db$")
_ID_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
_MAX_SLUG = 40
_TEXT_SUFFIXES = ("", ".txt", ".text", ".markdown", ".mdown", ".mkd", ".mdx", ".rst", ".org", ".rtf", ".doc", ".docx")


def task_id(name: str) -> str | None:
    """Return the id of the task in a file of this name, or None if such a file is not a task."""
    if name[-3:].lower() != ".md" or name[0] in ".#~" or _name_problem(name):
        return None
    return unicodedata.normalize("NFC", name[:-3])


def split_trial_id(task_id: str) -> tuple[str, int] | None:
    """Return the experiment's id and the trial's number, if the id is one like `tune.trial-7`."""
    match = re.fullmatch(r"(.+)\.trial-([0-9]{1,9})", task_id)
    if not match:
        return None
    return match[1], int(match[2])


def fold(name: str) -> str:
    """Return the form that is the same for all the names that differ only in case or in Unicode form."""
    return unicodedata.normalize("NFC", name.casefold())


def is_readme(name: str) -> bool:
    """Whether a file of this name describes its folder."""
    return name.lower() in ("readme", "readme.md", "readme.txt")


def spellings(task_id: str) -> list[str]:
    """Return the names that a task's file may have, with the usual one first."""
    file_names = []
    for stem in dict.fromkeys([task_id, unicodedata.normalize("NFD", task_id)]):
        file_names += [stem + suffix for suffix in (".md", ".MD", ".Md", ".mD")]
    return file_names


def why_ignored(name: str) -> str | None:
    """Explain to the user why a file is not a task. Editors' temporary files and READMEs get no explanation."""
    if _EDITOR_FILE.search(name) or is_readme(name):
        return None
    problem = _name_problem(name)
    if problem:
        return problem
    if ".md" in name.lower() or os.path.splitext(name)[1].lower() in _TEXT_SUFFIXES:
        return f"not a .md file; rename it to {name.partition('.')[0]}.md to run it"
    return f"{NOT_LINKED}; link it from one to attach it, or delete it"


def _name_problem(name: str) -> str | None:
    lower = name.lower()
    if "confl" in lower and _CONFLICT_COPY.search(name):  # The substring test is much faster than the pattern.
        return "a sync tool's conflict copy; merge it into the task or delete it"
    # The notes folder of such a task would clash with notes/index.md or notes/lane-NAME.md.
    if lower == "index.md.md" or (lower.startswith("lane-") and lower.endswith(".md.md")):
        return "its name ends in .md twice; rename it"
    if not name.isascii():  # Unusual spaces and joiners are harmless, although Python calls them unprintable.
        name = "".join(" " if unicodedata.category(letter) in ("Zs", "Cf") else letter for letter in name)
    if not name.isprintable() or len(name.encode()) > 200:
        return "its name is too long or has control characters; rename it"
    return None


def new_id(title: str) -> str:
    """Make an id like `slug-xxxx`. The suffix is random, so that ids made on two machines do not clash."""
    decomposed = unicodedata.normalize("NFKD", title.lower())
    unaccented = "".join(letter for letter in decomposed if not unicodedata.combining(letter))
    slug = "-".join(re.findall(r"[^\W_]+", unaccented))
    if len(slug) > _MAX_SLUG:
        whole_words = slug[: _MAX_SLUG + 1].rpartition("-")[0]
        slug = whole_words or slug[:_MAX_SLUG]
    suffix = "".join(_ID_ALPHABET[byte % len(_ID_ALPHABET)] for byte in os.urandom(4))
    return unicodedata.normalize("NFC", f"{slug or 'task'}-{suffix}")
