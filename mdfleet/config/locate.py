"""Finding the queue that a command is meant for. For speed, git's files are read without starting git."""

from __future__ import annotations

import os
from itertools import pairwise
from pathlib import Path

from mdfleet.config.layout import SETTINGS, Layout, home
from mdfleet.errors import MdfleetError
from mdfleet.model.states import State
from mdfleet.system import files

# `init` writes this line to .git/info/exclude, with the queue's folder on the next line.
EXCLUDE_MARK = "# mdfleet queue"


def is_queue(folder: Path) -> bool:
    """Whether `folder` has all the state folders, or else a settings file and some other part of a queue."""
    state_folders = [state for state in State if (folder / state).is_dir()]
    if len(state_folders) == len(State):
        return True
    return (folder / SETTINGS).is_file() and (bool(state_folders) or (folder / ".mdfleet").is_dir())


def checkout_of(folder: Path) -> Path | None:
    """Return the top of the worktree that holds `folder`. A queue's own repository does not count."""
    for candidate in [folder, *folder.parents]:
        if (candidate / ".git").exists() and not is_queue(candidate):
            return candidate
    return None


def common_dir(checkout: Path) -> Path:
    """Return the git folder that all of the repository's worktrees share."""
    git_dir = checkout / ".git"
    if git_dir.is_file():
        git_dir = checkout / files.read_text(git_dir).removeprefix("gitdir:").strip()
    if (git_dir / "commondir").exists():  # The file's text is no guide: it names a private folder during a run.
        git_dir = git_dir / "../.."
    return git_dir.resolve()


def project_of(folder: Path) -> Path | None:
    """Return the main checkout of the repository that holds `folder`."""
    checkout = checkout_of(folder)
    if checkout is None:
        return None
    common = common_dir(checkout)
    return common.parent if common.name == ".git" else checkout


def project_queue(project: Path) -> Path:
    """Return where the project's queue is, or where it would be created."""
    folder = "queue"
    excludes = files.read_text(common_dir(project) / "info" / "exclude").splitlines()
    for previous, line in pairwise(excludes):
        if previous == EXCLUDE_MARK:
            folder = line.replace("\\", "").strip("/")
    return project / folder


def default_queue(project: Path | None) -> Path | None:
    """Return the project's own queue, even if it is damaged or deleted, else the central one, else None."""
    if project:
        own = project_queue(project)
        if is_queue(own) or (own / SETTINGS).is_file() or Layout(own).mirror.is_dir():
            return own
    central = home() / "queue"
    if central.exists():
        return central
    return None


def find(given: str | None) -> Layout:
    """Find the queue named by `--queue` or `$MDFLEET_QUEUE`, else the current project's, else the central one."""
    given = given or os.environ.get("MDFLEET_QUEUE")
    if given:
        folder = Path(given).expanduser()
        if not is_queue(folder) and is_queue(folder / "queue"):
            folder = folder / "queue"
        return _open_queue(folder)

    here = Path.cwd()
    queue = _enclosing_queue(here) or default_queue(project_of(here))
    if queue is None:
        raise MdfleetError("no queue here", "Run `mdfleet init` in a git repository, or `mdfleet init --global`.")
    return _open_queue(queue)


def find_around(folder: Path) -> Layout:
    """Find the queue that holds `folder`, else that of the project that holds it, else the central one.

    A folder that is in no project is an error, so that a mistyped path never opens the central queue.
    """
    if not folder.exists() or is_queue(folder) or is_queue(folder / "queue"):
        return find(str(folder))
    queue = _enclosing_queue(folder)
    project = project_of(folder)
    if queue is None and project:
        queue = default_queue(project) or project_queue(project)
    return find(str(queue or folder))


def _enclosing_queue(folder: Path) -> Path | None:
    for candidate in [folder, *folder.parents]:
        if (candidate / ".git").is_dir() and is_queue(candidate):
            return candidate
    return None


def _open_queue(folder: Path) -> Layout:
    layout = Layout(folder)
    if layout.present and is_queue(layout.root):
        return layout
    if layout.mirror.is_dir():
        raise vanished_error(layout)
    if is_queue(layout.root) or layout.settings.is_file():
        raise MdfleetError(f"the queue at {layout.root} is not set up yet", "Run `mdfleet init` to adopt it.")
    raise MdfleetError(
        f"{layout.root} is not a queue", "Correct the path (--queue or MDFLEET_QUEUE), or run `mdfleet init`."
    )


def vanished_error(layout: Layout) -> MdfleetError:
    """Return the error for a queue that has been deleted."""
    command = "mdfleet init --global" if layout.central else "mdfleet init"
    return MdfleetError(f"the queue at {layout.root} has vanished", f"Run `{command}` to restore it from its mirror.")
