"""Choosing which of the user's Python environments a worktree gets an overlay of, and making commands use them."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping
from functools import cached_property, lru_cache
from pathlib import Path

from mdfleet.config.settings import Settings
from mdfleet.git.command import Git
from mdfleet.git.worktree import Worktree
from mdfleet.isolation import bytecode, interpreters
from mdfleet.isolation.interpreters import Interpreter
from mdfleet.isolation.overlay import Overlay
from mdfleet.isolation.redirect import Redirect, replace_paths
from mdfleet.model import globs
from mdfleet.system import files
from mdfleet.toolchains.conventions import is_virtualenv
from mdfleet.toolchains.python import MANIFESTS

_CREATES_VENV = re.compile(r"\buv (?:sync|run|venv)\b|\bpoetry (?:install|sync|run)\b")
_BIN_FOLDER = re.compile(
    r"""(?x) (?<![\w./}-])
    (?: (?P<home> ~ | \$HOME | \$\{HOME\} )? (?P<bare> / [^\s:;"']+ ) | (?<=["']) (?P<quoted> / [^"']+ ) )
    /bin/
    """
)
_PIP_INSTALL_USER = re.compile(r"(\bpip[\d.]* install\b[^;&|\n]*?) --user\b")
_ALL_BUT_OPEN_QUOTES = re.compile(r"""(?s)\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^'"]""")


class PythonOverlays:
    """The overlays of one worktree. See overlay.py for what an overlay is."""

    def __init__(self, worktree: Worktree, settings: Settings, redirect: Redirect) -> None:
        self._worktree = worktree
        self._settings = settings
        self._redirect = redirect
        self._root = worktree.repo.root
        self._bytecode = bytecode.folder_in(worktree.path.parent)
        self._by_prefix: dict[Path, Overlay] = {}
        self._by_path_entry: dict[str, Overlay] = {}

        with_system = _uses_python(self._root, settings)
        for entry, interpreter in interpreters.on_path(os.environ.get("PATH", ""), self._root, with_system).items():
            self._by_path_entry[entry] = self._add(interpreter)
        for folder in filter(self._is_wanted_when_inactive, self._checkout_venvs.values()):
            inactive = interpreters.of_venv(self._root / folder)
            if inactive:
                self._add(inactive)

    @property
    def are_current(self) -> bool:
        return all(overlay.is_current for overlay in self._by_prefix.values())

    def make(self, before_setup: bool = False) -> None:
        """Bring the overlays up to date. If `setup` runs uv or Poetry, they make `.venv` from the lock file."""
        left_to_setup = None
        if before_setup and _CREATES_VENV.search(self._settings.setup or ""):
            left_to_setup = self._worktree.path / ".venv"
        for overlay in self._by_prefix.values():
            if not overlay.is_current and overlay.path != left_to_setup:
                overlay.make()
        # Python assumes that a source file with the same size and time, to the second, is unchanged. The bytecode of
        # another commit must therefore go.
        files.remove(self._bytecode / self._worktree.path.relative_to("/"))

    def make_for_command(self, command: str) -> None:
        """Make an overlay of each virtual environment that a command names by its path."""
        for match in _BIN_FOLDER.finditer(command):
            interpreter = self._named_venv(match)
            if interpreter:
                overlay = self._add(interpreter)
                if not overlay.is_current:
                    overlay.make()

    def rewrite_command(self, command: str) -> str:
        """Redirect programs like `/home/me/venv/bin/pytest` to their overlays. This changes nothing on disk."""
        if self._by_prefix:  # Installs belong in the overlay, and pip refuses `--user` in a virtual environment.
            command = _PIP_INSTALL_USER.sub(r"\1", command)
        return _BIN_FOLDER.sub(self._overlay_bin_folder, command)

    def activate(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return `env` with the overlays active in place of the user's environments."""
        env = dict(env)
        if not self._by_prefix:
            return env
        env["PATH"] = self._with_overlays(env.get("PATH", os.defpath))
        env = self._redirect_venv_paths(env)
        if "CONDA_PREFIX" in env and self._by_path_entry:  # Otherwise uv and Poetry would install into conda's Python.
            first_on_path = next(iter(self._by_path_entry.values()))
            env.setdefault("VIRTUAL_ENV", str(first_on_path.path))
        linked = [folder for folder in self._checkout_venvs.values() if folder in self._settings.link]
        if linked:
            venv = self._worktree.path / linked[0]
            env["VIRTUAL_ENV"] = str(venv)
            env["PATH"] = f"{venv}/bin{os.pathsep}{env['PATH']}"
        if not is_virtualenv(Path(env.get("VIRTUAL_ENV", "/"))):  # `setup` has yet to make the environment.
            env.pop("VIRTUAL_ENV", None)
        env["PATH"] = os.pathsep.join(dict.fromkeys(env["PATH"].split(os.pathsep)))
        env.pop("PIP_USER", None)
        env["UV_VENV_CLEAR"] = "1"  # This lets `uv venv` replace an overlay.
        return env

    def leaks(self) -> list[str]:
        found = []
        for overlay in self._by_prefix.values():
            found += overlay.leaks()
        return found

    def _named_venv(self, match: re.Match[str]) -> Interpreter | None:
        """Return the user's virtual environment that a match of _BIN_FOLDER names, if it names one."""
        folder = match["bare"] or match["quoted"]
        if match["home"]:
            folder = f"{Path.home()}{folder}"
        if Path(folder).is_relative_to(self._worktree.path.parent):
            return None
        return interpreters.of_venv(Path(folder))

    def _overlay_bin_folder(self, match: re.Match[str]) -> str:
        interpreter = self._named_venv(match)
        if not interpreter:
            return match[0]
        return _quote(f"{self._overlay_path(interpreter)}/bin/", after=match.string[: match.start()])

    def _with_overlays(self, search_path: str) -> str:
        """Put each overlay's programs before the entries of PATH through which the user's programs are found."""
        entries = []
        for entry in search_path.split(os.pathsep):
            for own_entry, overlay in self._by_path_entry.items():
                has_system_scripts = not overlay.source.is_venv and Path(entry) in overlay.source.script_folders
                if entry == own_entry or has_system_scripts:
                    entries.append(f"{overlay.path}/bin")
            entries.append(entry)
        return os.pathsep.join(entries)

    def _redirect_venv_paths(self, env: Mapping[str, str]) -> dict[str, str]:
        """Redirect the paths to the user's virtual environments and to their programs."""
        venvs = {prefix: overlay for prefix, overlay in self._by_prefix.items() if overlay.source.is_venv}

        def redirect(prefix: Path, rest: str) -> str | None:
            if rest in ("", "/", "/bin") or rest.startswith("/bin/"):
                return f"{venvs[prefix].path}{rest}"
            return None

        return {name: replace_paths(value, venvs, redirect) for name, value in env.items()}

    def _add(self, interpreter: Interpreter) -> Overlay:
        overlay = Overlay(interpreter, self._overlay_path(interpreter), self._redirect, self._bytecode)
        return self._by_prefix.setdefault(interpreter.prefix, overlay)

    def _overlay_path(self, interpreter: Interpreter) -> Path:
        """An environment in the checkout gets the same place in the worktree, so that `.venv/bin/pytest` works."""
        folder = self._checkout_venvs.get(interpreter.prefix)
        if folder:
            return self._worktree.path / folder
        return self._worktree.private / f"python-{files.digest(os.fsencode(interpreter.prefix))[:6]}"

    @cached_property
    def _checkout_venvs(self) -> dict[Path, str]:
        """Map the prefix of each virtual environment in the checkout to its folder.

        Only environments at the top of the checkout, on PATH, or in the `link` and `copy` settings are found.
        """
        folders = sorted(entry.name for entry in os.scandir(self._root) if not entry.is_file(follow_symlinks=False))
        folders += self._settings.link
        folders += [globs.root(pattern) for pattern in self._settings.copy]
        for entry in os.environ.get("PATH", "").split(os.pathsep):
            prefix = Path(entry).parent
            if self._root in prefix.parents:
                folders.append(str(prefix.relative_to(self._root)))
        venvs = [folder for folder in folders if folder and is_virtualenv(self._root / folder)]
        return {(self._root / folder).resolve(): folder for folder in venvs if self._has_room_for_overlay(folder)}

    def _has_room_for_overlay(self, folder: str) -> bool:
        """Whether the worktree's folder is empty, or contains only a virtual environment or a half-made overlay."""
        path = self._worktree.path / folder
        if os.path.realpath(path) != str(path):
            return False
        return not files.list_folder(path) or is_virtualenv(path) or files.read_text(path / ".gitignore") == "*\n"

    def _is_wanted_when_inactive(self, folder: str) -> bool:
        """An inactive environment gets an overlay only if the settings name it, or nothing else would create it."""
        settings = self._settings
        if folder in settings.link or globs.matches(settings.copy, f"{folder}/pyvenv.cfg"):
            return True
        return not settings.setup and not _CREATES_VENV.search(settings.check or "")


def _quote(path: str, after: str) -> str:
    """Quote `path` for a shell command that begins with `after`, in which a quote may still be open."""
    if shlex.quote(path) == path:
        return path
    open_quote = _ALL_BUT_OPEN_QUOTES.sub("", after)[:1]
    return f"{open_quote}{shlex.quote(path)}{open_quote}"


def _uses_python(root: Path, settings: Settings) -> bool:
    """Running the system's interpreter takes time, which is only worth spending on a project that uses Python."""
    commands = " ".join([settings.setup or "", settings.check or "", *settings.allow])
    if re.search(r"\bpip", commands):
        return True
    return (root / "pyproject.toml").exists() or _tracks_python_manifest(root)


@lru_cache(maxsize=64)
def _tracks_python_manifest(root: Path) -> bool:
    pathspecs = [f":(glob)**/{name}" for name in (*MANIFESTS, "*requirements*.txt")]
    return bool(Git(root).maybe("ls-files", "--", *pathspecs))
