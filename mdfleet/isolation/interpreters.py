"""Finding the user's Python environments, and asking each interpreter to describe its environment."""

from __future__ import annotations

import ast
import os
import shutil
import subprocess
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from mdfleet.system import files
from mdfleet.toolchains.conventions import is_virtualenv

# The script imports only modules that Python loads at start-up, so no module of the project can shadow them.
_DESCRIBE_SCRIPT = """
import os, site, sys
sites = site.getsitepackages()
scripts = [os.path.dirname(sys.executable)]
if sys.prefix == "/usr":
    scripts.append("/usr/local/bin")
if site.ENABLE_USER_SITE:
    sites.append(site.getusersitepackages())
    scripts.append(site.getuserbase() + "/bin")
base = getattr(sys, "_base_executable", sys.executable)
library = os.path.basename(os.path.dirname(os.__file__))
print(ascii([sys.prefix, base, library, sys.version.split()[0], [p for p in sys.path if p in sites], scripts]))
"""
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Interpreter:
    """One of the user's Python environments."""

    prefix: Path
    program: Path  # The real interpreter, behind any virtual environment.
    library: str  # The name of the interpreter's folder in lib/, such as python3.12.
    version: str
    sites: tuple[Path, ...]  # The site-packages folders.
    script_folders: tuple[Path, ...]

    @property
    def is_venv(self) -> bool:
        return is_virtualenv(self.prefix)


def of_venv(folder: Path) -> Interpreter | None:
    """Describe a virtual environment. Return None if `folder` is not one, or if its Python is gone."""
    if not is_virtualenv(folder):
        return None
    return _describe(folder / "bin/python", folder, files.signature(folder / "pyvenv.cfg"))


def on_path(search_path: str, checkout: Path, with_system: bool) -> dict[str, Interpreter]:
    """Map entries of `search_path` to their virtual environments. `with_system` adds the first Python that has none."""
    found = {}
    needs_system = with_system
    for entry in search_path.split(os.pathsep):
        if not os.path.isabs(entry):
            continue
        interpreter = of_venv(Path(entry).parent)
        if needs_system and not interpreter:
            interpreter = _system_python_in(entry, checkout)
            needs_system = interpreter is None
        if interpreter:
            found[entry] = interpreter
    return found


def _system_python_in(folder: str, checkout: Path) -> Interpreter | None:
    program = shutil.which("python", path=folder) or shutil.which("python3", path=folder)
    if not program:
        return None
    # A version manager's shim chooses the Python by the folder that it is run in.
    return _describe(Path(program), checkout, files.signature(checkout / ".python-version"))


@lru_cache(maxsize=32)
def _describe(program: Path, cwd: Path, signature: object) -> Interpreter | None:
    """Run an interpreter to learn about its environment. `signature` is only part of the cache key."""
    try:
        result = subprocess.run(
            [program, "-B", "-c", _DESCRIBE_SCRIPT],
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
        last_line = result.stdout.splitlines()[-1].decode()
        prefix, base, library, version, sites, script_folders = ast.literal_eval(last_line)
    except (OSError, subprocess.TimeoutExpired, IndexError, SyntaxError, ValueError):
        return None
    return Interpreter(
        prefix=Path(prefix).resolve(),
        program=Path(base).resolve(),
        library=library,
        version=version,
        sites=tuple(Path(site) for site in sites),
        script_folders=tuple(dict.fromkeys(Path(folder) for folder in script_folders)),
    )
