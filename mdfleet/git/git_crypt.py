"""git-crypt looks for its keys in each worktree's own administrative folder, where a new worktree has none."""

from __future__ import annotations

import shutil
from pathlib import Path

from mdfleet.git.command import git_dir_of
from mdfleet.system import files

_KEYS = "git-crypt/keys"


def share_keys(checkout: Path, admin: Path) -> bool:
    """Give a worktree the keys that the user's checkout has now. Returns whether its keys changed.

    They are copied, because `git-crypt lock` in the worktree would delete the user's keys through a link.
    """
    source, copy = git_dir_of(checkout) / _KEYS, admin / _KEYS
    if _read(source) == _read(copy):
        return False
    files.remove(copy)
    if source.is_dir():
        shutil.copytree(source, copy)
    return True


def options(checkout: Path, admin: Path) -> tuple[str, ...]:
    """Git's options that go on encrypting a worktree's files if the user has locked the repository meanwhile.

    Locking takes the filters out of the config, so the worktree's decrypted files would land as they are.
    """
    found: list[str] = []
    for key in files.names_in(admin / _KEYS):
        if (git_dir_of(checkout) / _KEYS / key).exists():
            continue
        name, argument = "git-crypt", ""
        if key != "default":
            name, argument = f"git-crypt-{key}", f" --key-name={key}"
        found += ["-c", f"filter.{name}.required=true"]
        for step in ("clean", "smudge"):
            found += ["-c", f"filter.{name}.{step}=git-crypt {step}{argument}"]
    return tuple(found)


def _read(folder: Path) -> dict[str, bytes]:
    return {name: (folder / name).read_bytes() for name in files.names_in(folder)}
