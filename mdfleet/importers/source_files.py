"""List and read the files of a source, with errors that tell the user what to do."""

from __future__ import annotations

from pathlib import Path

from mdfleet.config import locate
from mdfleet.errors import BadInput
from mdfleet.model.document import Document
from mdfleet.system import files

_MAX_BYTES = 256 * 1024 * 1024
_EDITOR_PREFIXES = (".", "#", "~")


def list_markdown(folder: Path) -> list[str]:
    """The names of a folder's markdown files, without its README and editors' temporary files."""
    names = []
    for name in files.list_folder(folder):
        lower = name.lower()
        if lower.endswith(".md") and lower != "readme.md" and not name.startswith(_EDITOR_PREFIXES):
            names.append(name)
    return names


def read_text(path: Path) -> str:
    return Document.decode(read_bytes(path)).text


def read_bytes(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise BadInput("it is not a plain file, or is a link that leads nowhere", "Save it as a file.")
        if path.stat().st_size > _MAX_BYTES:
            raise BadInput("the file is over the limit of 256 MiB", "Split it.")
        return path.read_bytes()
    except OSError as error:
        raise BadInput(f"the file cannot be read: {error.strerror}", "Make it readable, and import again.") from None


def portable_path(path: Path) -> str:
    """A name for `path` that is the same in every clone and worktree of its repository."""
    checkout = locate.checkout_of(path)
    if checkout is None:
        return str(path)
    return path.relative_to(checkout).as_posix()
