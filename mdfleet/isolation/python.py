"""Which of the user's Python environments a worktree gets an overlay of, and where."""

from __future__ import annotations

import os
import re
import shlex
from functools import cached_property, lru_cache
from pathlib import Path

from mdfleet.config.settings import Settings
from mdfleet.git.command import Git
from mdfleet.git.worktree import Worktree
from mdfleet.isolation import interpreters
from mdfleet.isolation.interpreters import Interpreter
from mdfleet.isolation.overlay import Overlay
from mdfleet.isolation.redirect import Redirect, substitute
from mdfleet.model import globs
from mdfleet.system import files

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt")
_MAKES_ITS_OWN = re.compile(r"\buv (?:sync|run|venv)\b|\bpoetry (?:install|sync|run)\b")
_PROGRAM_FOLDER = re.compile(
    r"""(?x) (?<![\w./}-])
    (?: (?P<home> ~ | \$HOME | \$\{HOME\} )? (?P<bare> / [^\s:;"']+ ) | (?<=["']) (?P<quoted> / [^"']+ ) )
    /bin/
    """
)
_USER_INSTALL = re.compile(r"(\bpip[\d.]* install\b[^;&|\n]*?) --user\b")


class Pythons:
    def __init__(self, worktree: Worktree, settings: Settings, redirect: Redirect) -> None:
        self._worktree, self._settings, self._redirect = worktree, settings, redirect
        self._root = worktree.repo.root
        self._bytecode = worktree.path.parent / "bytecode"
        self._overlays: dict[Path, Overlay] = {}  # by the prefix of the user's environment
        self._by_entry: dict[str, Overlay] = {}  # by the entry in PATH through which that is found
        with_system = _uses_python(self._root, settings)
        for entry, interpreter in interpreters.on_path(os.environ.get("PATH", ""), self._root, with_system):
            self._by_entry[entry] = self._add(interpreter)
        for folder in self._in_checkout.values():
            inactive = interpreters.of_venv(self._root / folder) if self._is_wanted(folder) else None
            if inactive:
                self._add(inactive)

    @property
    def are_current(self) -> bool:
        return all(overlay.is_current for overlay in self._overlays.values())

    def make(self, before_setup: bool = False) -> None:
        """Bring the overlays up to date. uv and Poetry are left to make the project's own from its lock file."""
        leave_own = before_setup and _MAKES_ITS_OWN.search(self._settings.setup or "")
        for overlay in self._overlays.values():
            if not overlay.is_current and not (leave_own and overlay.path == self._worktree.path / ".venv"):
                overlay.make()
        # Python takes a file of the same size and second for unchanged, so nothing is kept of another commit.
        files.remove(self._bytecode / self._worktree.path.relative_to("/"))

    def command(self, text: str) -> str:
        """The command with programs like `/home/me/venv/bin/pytest` turned to overlays, which it makes if need be."""
        if self._overlays:  # they are the place for such installs, and pip refuses the flag in one
            text = _USER_INSTALL.sub(r"\1", text)
        return _PROGRAM_FOLDER.sub(self._turn_program, text)

    def _turn_program(self, match: re.Match[str]) -> str:
        folder = match["bare"] or match["quoted"]
        if match["home"]:
            folder = f"{Path.home()}{folder}"
        is_ours = Path(folder).is_relative_to(self._worktree.path.parent)
        interpreter = None if is_ours else interpreters.of_venv(Path(folder))
        if interpreter is None:
            return match[0]
        overlay = self._add(interpreter)
        if not overlay.is_current:
            overlay.make()
        return _quoted(f"{overlay.path}/bin/", after=match.string[: match.start()])

    def variables(self, env: dict[str, str]) -> dict[str, str]:
        """`env` with the overlays active in place of the user's environments."""
        venvs = {prefix: overlay for prefix, overlay in self._overlays.items() if overlay.source.is_venv}
        if not self._overlays:
            return env

        def turn(prefix: Path, rest: str) -> str | None:
            is_program = rest in ("", "/", "/bin") or rest.startswith("/bin/")
            return f"{venvs[prefix].path}{rest}" if is_program else None

        search_path = []
        for entry in env.get("PATH", os.defpath).split(os.pathsep):
            for overlay in self._overlays_before(entry):
                search_path.append(f"{overlay.path}/bin")
            search_path.append(entry)
        env = {**env, "PATH": os.pathsep.join(search_path)}
        env = {name: substitute(value, venvs, turn) for name, value in env.items()}
        if "CONDA_PREFIX" in env and self._by_entry:  # or uv and Poetry would install into conda's
            env.setdefault("VIRTUAL_ENV", str(next(iter(self._by_entry.values())).path))
        named = [self._worktree.path / folder for folder in self._in_checkout.values() if self._is_linked(folder)]
        if named:
            env |= {"VIRTUAL_ENV": str(named[0]), "PATH": f"{named[0]}/bin{os.pathsep}{env['PATH']}"}
        if not interpreters.is_venv(Path(env.get("VIRTUAL_ENV", "/"))):  # `setup` has yet to make it
            env.pop("VIRTUAL_ENV", None)
        env["PATH"] = os.pathsep.join(dict.fromkeys(env["PATH"].split(os.pathsep)))
        env.pop("PIP_USER", None)
        return env | {"UV_VENV_CLEAR": "1"}  # `uv venv` may replace an overlay

    def leaks(self) -> list[str]:
        return [leak for overlay in self._overlays.values() for leak in overlay.leaks()]

    def _overlays_before(self, entry: str) -> list[Overlay]:
        """Those whose programs are found through this entry of PATH."""
        return [
            overlay
            for own_entry, overlay in self._by_entry.items()
            if entry == own_entry or (not overlay.source.is_venv and Path(entry) in overlay.source.script_folders)
        ]

    def _add(self, interpreter: Interpreter) -> Overlay:
        """One in the checkout gets the same place in the worktree, so that `.venv/bin/pytest` works there too."""
        folder = self._in_checkout.get(interpreter.prefix)
        if folder:
            path = self._worktree.path / folder
        else:
            path = self._worktree.private / f"python-{files.digest(os.fsencode(interpreter.prefix))[:6]}"
        return self._overlays.setdefault(interpreter.prefix, Overlay(interpreter, path, self._redirect, self._bytecode))

    @cached_property
    def _in_checkout(self) -> dict[Path, str]:
        """The virtual environments at the checkout's top, on PATH or in the settings: each one's folder, by prefix."""
        on_path = (Path(entry).parent for entry in os.environ.get("PATH", "").split(os.pathsep))
        with os.scandir(self._root) as entries:
            at_the_top = sorted(entry.name for entry in entries if entry.is_dir())
        folders = [*at_the_top, *self._settings.link, *map(globs.root, self._settings.copy)]
        folders += [str(folder.relative_to(self._root)) for folder in on_path if self._root in folder.parents]
        venvs = [folder for folder in folders if folder and interpreters.is_venv(self._root / folder)]
        return {(self._root / folder).resolve(): folder for folder in venvs if self._is_free(folder)}

    def _is_free(self, folder: str) -> bool:
        """Whether an overlay can go there and replace nothing but itself."""
        path = self._worktree.path / folder
        if path.resolve() != path:
            return False
        return not files.names_in(path) or interpreters.is_venv(path) or files.read_text(path / ".gitignore") == "*\n"

    def _is_linked(self, folder: str) -> bool:
        return folder in self._settings.link

    def _is_wanted(self, folder: str) -> bool:
        """One that is not active is given only if the settings name it, or nothing else would make it."""
        settings = self._settings
        if self._is_linked(folder) or globs.matches(settings.copy, f"{folder}/pyvenv.cfg"):
            return True
        return not settings.setup and not _MAKES_ITS_OWN.search(settings.check or "")


def _quoted(path: str, after: str) -> str:
    """`path` as one word of a shell command that begins with `after`, in which a quote may be open."""
    if shlex.quote(path) == path:
        return path
    open_quote = re.sub(r"""(?s)\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^'"]""", "", after)[:1]
    return f"{open_quote}{shlex.quote(path)}{open_quote}"


def _uses_python(root: Path, settings: Settings) -> bool:
    """Only then is it worth asking the system's interpreter about itself."""
    if re.search(r"\bpip", " ".join([settings.setup or "", settings.check or "", *settings.allow])):
        return True
    return (root / "pyproject.toml").exists() or _tracks_a_manifest(root)


@lru_cache(maxsize=64)
def _tracks_a_manifest(root: Path) -> bool:
    return bool(Git(root).maybe("ls-files", "--", *(f":(glob)**/{name}" for name in _MANIFESTS)))
