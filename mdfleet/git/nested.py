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


def disarm_repositories(worktree: Path, trusted: Path, sandbox_folder: Path, mount_point: Path) -> None:
    """Commits and files stay. A `.git` file may lead to a git folder in `trusted`, which no sandbox can write.

    `sandbox_folder` is the git folder that the process saw at `mount_point`. It is about to be deleted.
    """
    deepest_first = sorted(folders.find(worktree, ".git"), key=lambda entry: -len(entry.parts))
    for entry in deepest_first:
        if entry.parent == worktree:
            continue
        if entry.is_dir() and not entry.is_symlink():
            _disarm(entry)
            continue
        target = git_dir_of(entry.parent)
        is_in_nested = target.is_relative_to(worktree) and ".git" in target.relative_to(worktree).parts
        if entry.is_symlink() or not (target.is_relative_to(trusted) or is_in_nested):
            _replace_link(entry, sandbox_folder, mount_point)


def _replace_link(entry: Path, sandbox_folder: Path, mount_point: Path) -> None:
    """Give a new submodule its git folder, and a nested worktree an empty one, lest its files pass for the work."""
    link = files.read_text(entry).strip().replace("\0", "")
    entry.unlink()
    if not link.startswith("gitdir:"):
        return
    git_dir = sandbox_folder / link.rpartition(f"{mount_point}/")[2]
    is_inside = sandbox_folder in git_dir.parents and os.path.realpath(git_dir) == str(git_dir)
    if is_inside and os.path.isdir(git_dir / "objects") and not (git_dir / "objects/info/alternates").exists():
        git_dir.rename(entry)
        _disarm(entry)
    else:
        Git(Path("/"))("init", "--quiet", "--template=", "--", str(entry.parent))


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
