"""Making harmless the repositories that a sandboxed process left inside a worktree.

`git status` enters a nested repository that is in the index, and runs the filters that its config names.
"""

from __future__ import annotations

import os
import re
from pathlib import Path

from mdfleet.git import config_file
from mdfleet.git.command import Git, GitError, git_dir_of
from mdfleet.system import files, folders

_HARMLESS_KEY = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates)|extensions\.(objectformat|refstorage)"
    r"|remote\..*\.(url|fetch)|branch\..*\.(remote|merge)"
)


def disarm_repositories(worktree: Path, trusted: Path) -> None:
    """Commits and files stay. A `.git` file may lead to a git folder in `trusted`, which no sandbox can write."""
    for entry in folders.find(worktree, ".git"):
        if entry.parent == worktree:
            continue
        if entry.is_dir() and not entry.is_symlink():
            _disarm(entry)
            continue
        target = git_dir_of(entry.parent)
        is_in_nested = target.is_relative_to(worktree) and ".git" in target.relative_to(worktree).parts
        if entry.is_symlink() or not (target.is_relative_to(trusted) or is_in_nested):
            entry.unlink()


def _disarm(top: Path) -> None:
    """`top` may hold the git folders of its own submodules and worktrees too."""
    for parent, subfolders, names in os.walk(top):
        folder = Path(parent)
        for name in [*subfolders, *names]:
            if (folder / name).is_symlink() or ("HEAD" in names and name in ("commondir", "hooks")):
                files.remove(folder / name)
        if "HEAD" in names and "objects" in subfolders and (folder / "config").is_file():
            _keep_harmless_settings(folder / "config")


def _keep_harmless_settings(config: Path) -> None:
    try:
        settings = config_file.read(Git(Path("/")), "--file", str(config))
    except GitError:  # The file is not valid, so git will not use the repository either.
        return
    harmless = [setting for setting in settings if _HARMLESS_KEY.fullmatch(setting.key)]
    if harmless != settings:
        files.atomic_write(config, os.fsencode(config_file.render(harmless)), durable=False)
