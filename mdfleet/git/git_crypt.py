"""Support for git-crypt, which looks for its keys in each worktree's administrative folder."""

from __future__ import annotations

import shutil
from pathlib import Path

from mdfleet.git.command import config_options, git_dir_of
from mdfleet.system import files

_KEYS_FOLDER = "git-crypt/keys"


def share_keys(checkout: Path, admin: Path) -> bool:
    """Give a worktree the current keys of the user's checkout. Return whether the worktree's keys changed.

    The keys are copied, because `git-crypt lock` in the worktree would delete the user's keys through a symlink.
    """
    source = git_dir_of(checkout) / _KEYS_FOLDER
    copy = admin / _KEYS_FOLDER
    if _read_keys(source) == _read_keys(copy):
        return False
    files.remove(copy)
    if source.is_dir():
        shutil.copytree(source, copy)
    return True


def filter_options(checkout: Path, admin: Path) -> tuple[str, ...]:
    """Return the git options that keep encrypting a worktree's files after the user has locked the repository.

    Locking removes the filters from the config, so the worktree's decrypted files would otherwise land as plain text.
    """
    config = {}
    for key in files.list_folder(admin / _KEYS_FOLDER):
        if (git_dir_of(checkout) / _KEYS_FOLDER / key).exists():
            continue
        section = "filter.git-crypt"
        key_option = ""
        if key != "default":
            section = f"filter.git-crypt-{key}"
            key_option = f" --key-name={key}"
        config[f"{section}.required"] = "true"
        config[f"{section}.clean"] = f"git-crypt clean{key_option}"
        config[f"{section}.smudge"] = f"git-crypt smudge{key_option}"
    return config_options(config)


def _read_keys(folder: Path) -> dict[str, bytes]:
    return {name: (folder / name).read_bytes() for name in files.list_folder(folder)}
