"""Telling what a path holds."""

from __future__ import annotations

from pathlib import Path

from mdfleet.config import locate
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.importers import backlog, beads, checklist, sddw
from mdfleet.importers.items import ImportSource, read_bytes
from mdfleet.model.document import Document
from mdfleet.system import files

_EXPORTS = (".beads/issues.jsonl", ".beads/beads.jsonl", "issues.jsonl", "beads.jsonl")
_LISTS = ("todo.md", "tasks.md")
_KNOWN = "Name a beads export, a Backlog.md folder, an sddw feature, a markdown checklist, or a project that has one."


def read(path: Path) -> list[ImportSource]:
    """Every source at `path`. A project's root may hold several."""
    if not path.exists():
        raise MdfleetError(f"there is no {path}", _KNOWN)
    try:
        sources = _in_folder(path.resolve()) if path.is_dir() else [_file(path.resolve())]
    except BadInput as error:
        raise MdfleetError(f"{path}: {error.cause}", error.fix) from None
    if not any(
        source.items or source.errors or (source.unmapped and source.format != "checklist") for source in sources
    ):
        raise MdfleetError(f"found no tasks in {path}", _KNOWN)
    return sources


def place(path: Path) -> str:
    """A name for `path` that is the same in every clone and worktree of its repository."""
    checkout = locate.checkout_of(path)
    return path.relative_to(checkout).as_posix() if checkout else str(path)


def _file(path: Path) -> ImportSource:
    ending = path.suffix.lower()
    if ending in (".jsonl", ".ndjson", ".json"):
        return beads.read(path)
    if Document.decode(read_bytes(path)).text.lstrip().removeprefix("[").lstrip().startswith("{"):
        return beads.read(path)
    # One task's acceptance criteria would pass for a checklist.
    if owner := next((top for top in path.parents[:3] if _holds(top, path)), None):
        raise BadInput("this is one file of a larger whole", f"Import its folder: mdfleet import {owner}")
    return checklist.read(path, place(path))


def _holds(top: Path, path: Path) -> bool:
    inner = path.parent.relative_to(top).as_posix()
    return inner == "design/tasks" or (inner in backlog.FOLDERS and backlog.recognises(top))


def _in_folder(folder: Path) -> list[ImportSource]:
    if sddw.recognises(folder):
        return [sddw.read(folder)]
    if folder.name in backlog.FOLDERS and backlog.recognises(folder.parent):
        raise BadInput("this is one part of a Backlog.md folder", f"Import it all: mdfleet import {folder.parent}")
    backlogs = [folder, folder / "backlog", folder / ".backlog"]
    features = folder if folder.name == ".sddw" else folder / ".sddw"
    exports = [folder / name for name in _EXPORTS if (folder / name).is_file()]
    lists = [folder / name for name in sorted(files.names_in(folder)) if name.lower() in _LISTS]
    return [
        *map(beads.read, exports[:1]),
        *map(backlog.read, filter(backlog.recognises, backlogs)),
        *map(sddw.read, filter(sddw.recognises, sorted(features.glob("*")))),
        *(checklist.read(path, place(path)) for path in lists),
    ]
