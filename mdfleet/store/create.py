"""`mdfleet init`: make a queue, adopt one that came with a clone, or restore one from its mirror."""

from __future__ import annotations

import json
import re
import shutil
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from mdfleet.config import locate
from mdfleet.config.agent_types import BUILT_IN
from mdfleet.config.layout import SETTINGS, Layout, home
from mdfleet.errors import MdfleetError
from mdfleet.git.command import Git, require_version
from mdfleet.git.repository import Repository
from mdfleet.model.verbs import Verb
from mdfleet.store.audit import history, repository
from mdfleet.store.board import Board
from mdfleet.system import files
from mdfleet.toolchains.check_suggestion import suggest_check

_IGNORE = ".mdfleet/\n.mdfleet-*.tmp\n.DS_Store\n.obsidian/\n.stfolder/\n*~\n.*.sw?\n.#*\n"
_QUEUE_CONTENTS = {SETTINGS, "lanes", "recurring", "notes", "todo", "doing", "done", "blocked", "README.md"}


@dataclass(frozen=True)
class InitResult:
    """What `init` did."""

    board: Board
    how: str  # created, adopted, restored, or kept if the queue was there already
    suggested_check: str | None


def init(folder: Path | None, central: bool, by: str, with_target: bool = True) -> InitResult:
    """Make a queue, or complete one. `with_target` makes the branch that is checked out the target of a new queue."""
    require_version()
    project = None
    if central:
        root = home() / "queue"
    else:
        root, project = _choose_root(folder)
    layout = Layout(root)
    how = _choose_action(layout)
    check = suggest_check(project) if project else None

    root.mkdir(parents=True, exist_ok=True)
    if how != "kept":  # this also completes a .git that was half deleted
        Git(root)("init", "--quiet", "--template=", "--initial-branch=main", "--object-format=sha1")
    if how == "restored":
        _restore(layout)
    settings = files.read_text(layout.last_good / SETTINGS) or _default_settings(layout, project, check, with_target)
    _add_missing_files(layout, settings)
    if project and layout.root.is_relative_to(project):
        _exclude_from_project(project, layout.root)

    board = Board(layout)
    if how != "kept":
        board.note("", Verb(how), by, "")
    history.commit(board)
    return InitResult(board, how, check)


def _choose_root(folder: Path | None) -> tuple[Path, Path]:
    """The queue's folder and its project. `folder` is a repository to make a queue in, or the queue's own folder."""
    project = None
    if folder:
        folder = folder.expanduser().resolve()
        project = locate.project_of(folder)
    project = project or locate.project_of(Path.cwd())
    if project is None:
        fix = "Run `git init` first, or make a central queue with `mdfleet init --global`."
        raise MdfleetError(f"{folder or Path.cwd()} is not in a git repository", fix)
    if folder is None or folder == locate.checkout_of(folder):
        return locate.project_queue(project), project
    return folder, project


def _choose_action(layout: Layout) -> str:
    """The value of `InitResult.how`. Raises if the folder holds something other than a queue."""
    root = layout.root
    if layout.present and locate.is_queue(root) and repository.queue_git(layout).maybe("rev-parse", "--verify", "HEAD"):
        return "kept"
    contents = {name for name in files.list_folder(root) if not name.startswith(".")}
    unrelated = contents - _QUEUE_CONTENTS and not layout.settings.is_file() and not locate.is_queue(root)
    if root.is_file() or unrelated or contents == {"README.md"}:
        fix = "Give the queue another folder: mdfleet init fleet-queue"
        raise MdfleetError(f"{root} exists and is not an mdfleet queue", fix)
    if layout.mirror.is_dir() and Git(layout.mirror, ("--git-dir=.",)).maybe("rev-parse", "--verify", "main"):
        return "restored"
    if contents:
        return "adopted"
    return "created"


def _restore(layout: Layout) -> None:
    """Bring back the history, and every file that is missing. Files that are there stay as they are."""
    git = repository.queue_git(layout)
    if not git.maybe("rev-parse", "--verify", "HEAD"):
        git("-c", "protocol.file.allow=always", "fetch", "--quiet", "--update-shallow", str(layout.mirror), "main")
        git("reset", "--quiet", "FETCH_HEAD")
    git.attempt("checkout-index", "--all", "--quiet")


def _add_missing_files(layout: Layout, settings: str) -> None:
    for folder in [*layout.folders.values(), layout.lanes, layout.recurring, layout.notes, layout.cache]:
        folder.mkdir(exist_ok=True)
    starters = {f"{state}/.gitkeep": "" for state in layout.folders}
    starters |= {".gitignore": _IGNORE, ".gitattributes": "* -text\n", SETTINGS: settings}
    for name, text in starters.items():
        if not (layout.root / name).exists():
            files.atomic_write(layout.root / name, text)


def _default_settings(layout: Layout, project: Path | None, check: str | None, with_target: bool) -> str:
    """The text of a new `mdfleet.toml`."""
    target = '# target = "main"'
    if project and with_target:
        branch = Repository(project).current_branch()
        if branch:
            target = f"target = {_toml_string(branch)}"
    if project and not layout.root.is_relative_to(project):
        target = f"repo = {_toml_string(str(project))}\n{target}"
    template = resources.files("mdfleet.store").joinpath("template.toml").read_text(encoding="utf-8")
    return template.format(
        agent=_toml_string(_default_agent()), target=target, check=_toml_string(check or "pytest -q")
    )


def _default_agent() -> str:
    for name in BUILT_IN:
        if shutil.which(name):
            return name
    return BUILT_IN[0]


def _toml_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _exclude_from_project(project: Path, root: Path) -> None:
    """Make the project's git ignore the queue, without changing any file that the project tracks."""
    exclude = locate.common_dir(project) / "info" / "exclude"
    pattern = re.sub(r"([*?\[\\])", r"\\\1", root.relative_to(project).as_posix())
    lines = f"{locate.EXCLUDE_MARK}\n/{pattern}/\n"
    existing = files.read_text(exclude)
    if lines in existing:
        return
    if existing and not existing.endswith("\n"):
        lines = "\n" + lines
    exclude.parent.mkdir(exist_ok=True)
    exclude.touch()
    files.append(exclude, lines.encode())
