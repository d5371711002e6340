"""The user's Python environments, as their own interpreters describe them."""

from __future__ import annotations

import ast
import os
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from mdfleet.system import files

# It imports only what every Python has loaded at its start, so no module of the project can get in its way.
_QUESTION = """
import os, site, sys
sites = site.getsitepackages() + ([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])
scripts = [os.path.dirname(sys.executable)]
scripts += ["/usr/local/bin"] if sys.prefix == "/usr" else []
scripts += [site.getuserbase() + "/bin"] if site.ENABLE_USER_SITE else []
base = getattr(sys, "_base_executable", sys.executable)
library = os.path.basename(os.path.dirname(os.__file__))
print(ascii([sys.prefix, base, library, sys.version.split()[0], [p for p in sys.path if p in sites], scripts]))
"""
_PATIENCE = 30


@dataclass(frozen=True)
class Interpreter:
    prefix: Path
    program: Path  # the real one, behind any virtual environment
    library: str  # the name of its folder in lib/, like python3.12
    version: str
    sites: tuple[Path, ...]  # its site-packages folders
    script_folders: tuple[Path, ...]

    @property
    def is_venv(self) -> bool:
        return is_venv(self.prefix)


def is_venv(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg")


def of_venv(folder: Path) -> Interpreter | None:
    """None if it is no virtual environment, or one whose Python is gone."""
    if not is_venv(folder):
        return None
    return _ask(folder / "bin/python", folder, files.signature(folder / "pyvenv.cfg"))


def on_path(search_path: str, checkout: Path, with_system: bool) -> Iterator[tuple[str, Interpreter]]:
    """Each virtual environment with its entry in `search_path`, and perhaps the first Python that is in none."""
    for entry in filter(os.path.isabs, search_path.split(os.pathsep)):
        interpreter = of_venv(Path(entry).parent)
        if with_system and not interpreter:
            program = shutil.which("python", path=entry) or shutil.which("python3", path=entry)
            if program:
                # A version manager's shim chooses by the folder that it is run in.
                interpreter = _ask(Path(program), checkout, files.signature(checkout / ".python-version"))
                with_system = interpreter is None
        if interpreter:
            yield entry, interpreter


@lru_cache(maxsize=32)
def _ask(program: Path, folder: Path, signature: object) -> Interpreter | None:
    """`signature` only tells the cache when to ask again."""
    try:
        answer = subprocess.run(
            [program, "-B", "-c", _QUESTION],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE,
        )
        prefix, base, library, version, sites, scripts = ast.literal_eval(answer.stdout.splitlines()[-1].decode())
    except (OSError, subprocess.TimeoutExpired, IndexError, SyntaxError, ValueError):
        return None
    folders = tuple(dict.fromkeys(map(Path, scripts)))
    return Interpreter(Path(prefix).resolve(), Path(base).resolve(), library, version, tuple(map(Path, sites)), folders)
