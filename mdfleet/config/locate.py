"""Finding the queue that a command is meant for. This reads git's files rather than starting git, for speed."""

from __future__ import annotations

import os
from itertools import pairwise
from pathlib import Path

from mdfleet.config.layout import SETTINGS, Layout, home
from mdfleet.errors import MdfleetError
from mdfleet.model.states import State
from mdfleet.system import files

# `init` writes this line, and then the queue's folder, to .git/info/exclude.
EXCLUDE_MARK = "# mdfleet queue"


def is_queue(folder: Path) -> bool:
    folders = sum((folder / state).is_dir() for state in State)
    return folders == len(State) or ((folder / SETTINGS).is_file() and (folders > 0 or (folder / ".mdfleet").is_dir()))


def checkout_of(folder: Path) -> Path | None:
    """The top of the worktree that holds `folder`. A queue's own repository does not count."""
    return next((top for top in [folder, *folder.parents] if (top / ".git").exists() and not is_queue(top)), None)


def common_dir(checkout: Path) -> Path:
    git_dir = checkout / ".git"
    if git_dir.is_file():
        git_dir = checkout / files.read_text(git_dir).removeprefix("gitdir:").strip()
    return (git_dir / files.read_text(git_dir / "commondir").strip()).resolve()


def project_of(folder: Path) -> Path | None:
    """The main checkout of the repository that holds `folder`."""
    checkout = checkout_of(folder)
    if checkout is None:
        return None
    common = common_dir(checkout)
    return common.parent if common.name == ".git" else checkout


def project_queue(project: Path) -> Path:
    """Where the project's queue is, or would be."""
    lines = files.read_text(common_dir(project) / "info" / "exclude").splitlines()
    named = [line for mark, line in pairwise(lines) if mark == EXCLUDE_MARK]
    return project / (named[-1].replace("\\", "").strip("/") if named else "queue")


def find(given: str | None) -> Layout:
    """The queue named by `--queue` or `$MDFLEET_QUEUE`, else the current project's, else the central one."""
    if given := given or os.environ.get("MDFLEET_QUEUE"):
        folder = Path(given).expanduser()
        return _opened(folder / "queue" if not is_queue(folder) and is_queue(folder / "queue") else folder)
    here = Path.cwd()
    if inside := next((top for top in [here, *here.parents] if (top / ".git").is_dir() and is_queue(top)), None):
        return _opened(inside)
    if project := project_of(here):
        folder = project_queue(project)
        if is_queue(folder) or (folder / SETTINGS).is_file() or Layout(folder).mirror.is_dir():
            return _opened(folder)
    if (central := home() / "queue").exists():
        return _opened(central)
    raise MdfleetError("no queue here", "Run `mdfleet init` in a git repository, or `mdfleet init --global`.")


def _opened(folder: Path) -> Layout:
    layout = Layout(folder)
    if layout.present and is_queue(layout.root):
        return layout
    if layout.mirror.is_dir():
        raise vanished(layout)
    if is_queue(layout.root) or layout.settings.is_file():
        raise MdfleetError(f"the queue at {layout.root} is not set up yet", "Run `mdfleet init` to adopt it.")
    raise MdfleetError(f"{layout.root} is not a queue", "Correct --queue or MDFLEET_QUEUE, or run `mdfleet init`.")


def vanished(layout: Layout) -> MdfleetError:
    command = "mdfleet init --global" if layout.central else "mdfleet init"
    return MdfleetError(f"the queue at {layout.root} has vanished", f"Run `{command}` to restore it from its mirror.")
