"""`mdfleet init`: make a queue, adopt one that came with a clone, or restore one from its mirror."""

from __future__ import annotations

import json
import re
import shutil
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from mdfleet.config import locate
from mdfleet.config.layout import SETTINGS, Layout, home
from mdfleet.config.settings import BUILT_IN_AGENTS
from mdfleet.errors import MdfleetError
from mdfleet.git.command import Git, require_version
from mdfleet.git.repository import Repository
from mdfleet.model.verbs import Verb
from mdfleet.store.audit import history
from mdfleet.store.board import Board
from mdfleet.system import files

_IGNORE = ".mdfleet/\n.mdfleet-*.tmp\n.DS_Store\n.obsidian/\n.stfolder/\n*~\n.*.sw?\n.#*\n"
_OURS = {SETTINGS, "lanes", "notes", "todo", "doing", "done", "blocked", "README.md"}
# A file that gives a project's kind away, what it must contain, and the check to suggest.
_CHECKS = (
    ("Makefile", r"^test\s*:", "make test"),
    ("package.json", r'"test"\s*:\s*"(?!echo)', "npm test"),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    ("pytest.ini", "", "pytest -q"),
    ("pyproject.toml", "", "pytest -q"),
    ("setup.py", "", "pytest -q"),
    ("pom.xml", "", "mvn -q test"),
    ("gradlew", "", "./gradlew test"),
)


@dataclass(frozen=True)
class Created:
    board: Board
    how: str  # created, adopted, restored or kept
    suggested_check: str | None


def init(folder: Path | None, central: bool, by: str, with_target: bool = True) -> Created:
    """`with_target` makes the branch that is checked out the target of a new queue."""
    require_version()
    root, project = (home() / "queue", None) if central else _place(folder)
    layout = Layout(root)
    how = _how(layout)
    check = suggest_check(project) if project else None
    root.mkdir(parents=True, exist_ok=True)
    if how != "kept":  # this also completes a .git that was half deleted
        Git(root)("init", "--quiet", "--template=", "--initial-branch=main", "--object-format=sha1")
    if how == "restored":
        _restore(layout)
    for path in [*layout.folders.values(), layout.lanes, layout.notes, layout.cache]:
        path.mkdir(exist_ok=True)
    starters = {f"{state}/.gitkeep": "" for state in layout.folders}
    starters |= {".gitignore": _IGNORE, ".gitattributes": "* -text\n"}
    starters[SETTINGS] = files.read_text(layout.last_good / SETTINGS) or _settings(layout, project, check, with_target)
    for name, text in starters.items():
        if not (root / name).exists():
            files.atomic_write(root / name, text)
    if project and layout.root.is_relative_to(project):
        _hide(project, layout.root)
    board = Board(layout)
    if how != "kept":
        board.note("", Verb(how), by, "")
    history.commit(board)
    return Created(board, how, check)


def suggest_check(project: Path) -> str | None:
    for name, pattern, check in _CHECKS:
        if (project / name).is_file() and re.search(pattern, files.read_text(project / name), re.M):
            return check
    return "pytest -q" if any(project.glob("tests/test_*.py")) or any(project.glob("test_*.py")) else None


def _place(folder: Path | None) -> tuple[Path, Path]:
    """`folder` is a repository to make a queue in, or else the queue's own folder."""
    folder = folder.expanduser().resolve() if folder else None
    project = (folder and locate.project_of(folder)) or locate.project_of(Path.cwd())
    if project is None:
        fix = "Run `git init` first, or make a central queue with `mdfleet init --global`."
        raise MdfleetError(f"{folder or Path.cwd()} is not in a git repository", fix)
    if folder is None or folder == locate.checkout_of(folder):
        return locate.project_queue(project), project
    return folder, project


def _how(layout: Layout) -> str:
    root = layout.root
    if layout.present and locate.is_queue(root) and history.queue_git(layout).maybe("rev-parse", "--verify", "HEAD"):
        return "kept"
    contents = {name for name in files.names_in(root) if not name.startswith(".")}
    unrelated = contents - _OURS and not layout.settings.is_file() and not locate.is_queue(root)
    if root.is_file() or unrelated or contents == {"README.md"}:
        fix = "Give the queue another folder: mdfleet init fleet-queue"
        raise MdfleetError(f"{root} exists and is not an mdfleet queue", fix)
    if layout.mirror.is_dir() and Git(layout.mirror, ("--git-dir=.",)).maybe("rev-parse", "--verify", "main"):
        return "restored"
    return "adopted" if contents else "created"


def _restore(layout: Layout) -> None:
    """Bring back the history, and every file that is missing. Files that are there stay as they are."""
    git = history.queue_git(layout)
    if not git.maybe("rev-parse", "--verify", "HEAD"):
        git("-c", "protocol.file.allow=always", "fetch", "--quiet", "--update-shallow", str(layout.mirror), "main")
        git("reset", "--quiet", "FETCH_HEAD")
    git.attempt("checkout-index", "--all", "--quiet")


def _settings(layout: Layout, project: Path | None, check: str | None, with_target: bool) -> str:
    def quoted(value: object) -> str:
        return json.dumps(str(value), ensure_ascii=False)

    branch = Repository(project).current_branch() if project and with_target else None
    target = f"target = {quoted(branch)}" if branch else '# target = "main"'
    if project and not layout.root.is_relative_to(project):
        target = f"repo = {quoted(project)}\n{target}"
    template = resources.files("mdfleet.store").joinpath("template.toml").read_text(encoding="utf-8")
    agent = next(filter(shutil.which, BUILT_IN_AGENTS), BUILT_IN_AGENTS[0])
    return template.format(agent=quoted(agent), target=target, check=quoted(check or "pytest -q"))


def _hide(project: Path, root: Path) -> None:
    exclude = locate.common_dir(project) / "info" / "exclude"
    pattern = re.sub(r"([*?\[\\])", r"\\\1", root.relative_to(project).as_posix())
    lines = f"{locate.EXCLUDE_MARK}\n/{pattern}/\n"
    text = files.read_text(exclude)
    if lines not in text:
        exclude.parent.mkdir(exist_ok=True)
        exclude.touch()
        files.append(exclude, (("" if text.endswith("\n") or not text else "\n") + lines).encode())
