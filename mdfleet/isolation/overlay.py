"""An overlay is a thin virtual environment on top of one of the user's Python environments, for one worktree.

An overlay imports the user's packages from where they are, so it is quick to make. It has its own copies of the few
files that point into the checkout, redirected to the worktree. New packages are installed into the overlay, and
installers refuse to uninstall packages from outside it, so the user's environment never changes.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
from functools import cached_property
from pathlib import Path

from mdfleet.isolation import editables
from mdfleet.isolation.interpreters import Interpreter
from mdfleet.isolation.redirect import Redirect, replace_paths
from mdfleet.system import files
from mdfleet.toolchains.conventions import is_virtualenv

_METADATA_FILE = "mdfleet.json"
_MAX_SHEBANG_LENGTH = 127
_MAX_COPIED_BYTES = 64 * 1024
_SHEBANG = re.compile(
    r"""(?x) \A\#!
    (?: /bin/sh \n '''exec' [ ] ["']? )?  # Installers use this form for a path that is long or has spaces.
    (?P<python> / [^\n]*? / (?:python|pypy) [\d.t]* ) ["']?
    (?P<flags> [ ] -\w+ )?
    (?: [ ] "\$0" [ ] "\$@" \n ' [ ] ''' )? \n
    """
)
# This line stays in pyvenv.cfg until `python -m venv` or the like makes a real environment in the overlay's place.
_OVERLAY_MARK = "mdfleet-overlay = true"
# Python imports this module as it starts, before it reads the other `.pth` files.
_STARTUP_MODULE = """\
import site, sys

SITES = {sites!a}
with open({configuration!a}, "rb") as file:
    if {mark!a} in file.read():
        sys.pycache_prefix = getattr(sys, "pycache_prefix", None) or {bytecode!a}
        sys.path += SITES
        for folder, name in {pth_files!a}:
            site.addpackage(folder, name, None)
"""


class Overlay:
    """An overlay at `path`, on top of the environment `source`.

    `bytecode` is a folder for compiled modules, which Python would otherwise write into the user's packages.
    """

    def __init__(self, source: Interpreter, path: Path, redirect: Redirect, bytecode: Path) -> None:
        self.source = source
        self.path = path
        self._redirect = redirect
        self._bytecode = bytecode
        self._site = path / "lib" / source.library / "site-packages"

    @property
    def is_current(self) -> bool:
        """A virtual environment that `setup` or the agent made at this path counts as current, and is left alone."""
        return is_virtualenv(self.path) and self._metadata.get("stamp", self._stamp) == self._stamp

    def make(self) -> None:
        files.remove(self.path)
        (self.path / "bin").mkdir(parents=True)
        self._site.mkdir(parents=True)
        (self.path / ".gitignore").write_text("*\n")
        (self.path / "lib64").symlink_to("lib")
        self._add_interpreter()
        self._copy_scripts()
        self._copy_data()
        installs = editables.Editables(self.source, self._redirect, self.path, self._site)
        not_redirected = installs.copy()
        self._write_search_path()
        details = {
            "stamp": self._stamp,
            "unturned": sorted(str(path) for path in not_redirected),
            "copies": installs.non_editable_names(),
        }
        files.atomic_write(self.path / _METADATA_FILE, json.dumps(details), durable=False)
        # pyvenv.cfg comes last, because the overlay counts as complete once this file exists.
        files.atomic_write(self.path / "pyvenv.cfg", self._pyvenv_cfg(), durable=False)

    def leaks(self) -> list[str]:
        """Describe how a command in this environment may still import code that is not the worktree's."""
        if _OVERLAY_MARK not in files.read_text(self.path / "pyvenv.cfg"):
            return []
        found = []
        for path in self._metadata.get("unturned", []):
            found.append(f"an editable install in {self.source.prefix} uses {path}, which only your checkout has")
        for name in self._metadata.get("copies", []):
            if not editables.is_installed(name, self._site):
                found.append(f"{self.source.prefix} holds a copy of {name} that is not an editable install")
        return found

    @property
    def _metadata(self) -> dict[str, str | list[str]]:
        return files.read_json(self.path / _METADATA_FILE)

    @cached_property
    def _stamp(self) -> str:
        """A digest that changes when the user installs or removes a package."""
        folders = [*self.source.sites, *self.source.script_folders]
        names = [sorted(set(files.list_folder(folder)) - {"__pycache__"}) for folder in folders]
        signatures = [files.signature(path) for path in self._users_pth_files()]
        return files.digest(ascii([self.source, names, signatures]).encode())

    def _users_pth_files(self) -> list[Path]:
        paths = []
        for site in self.source.sites:
            paths += sorted(site.glob("*.pth"))
        return paths

    def _pyvenv_cfg(self) -> str:
        original = files.read_text(self.source.prefix / "pyvenv.cfg").splitlines()
        lines = [line for line in original if not line.startswith("include-system-site-packages")]
        if not lines:
            lines = [f"home = {self.source.program.parent}", f"version = {self.source.version}"]
        return "\n".join([*lines, "include-system-site-packages = false", _OVERLAY_MARK, ""])

    def _add_interpreter(self) -> None:
        python = self.path / "bin/python"
        original = self.source.prefix / "bin/python"
        # If the user's environment has a copy of Python, `setup` may run `venv --copies` here as well. That would write
        # through a symlink, over the real program.
        if self.source.is_venv and not original.is_symlink():
            shutil.copy(original, python)
        else:
            python.symlink_to(self.source.program)
        for name in {"python3", self.source.library, self.source.library.removesuffix("t")}:
            (self.path / "bin" / name).symlink_to("python")

    def _copy_scripts(self) -> None:
        """Scripts like `pytest` name their interpreter, which must be the overlay's."""
        for folder in self.source.script_folders:
            in_venv = self.source.is_venv and folder.parent.resolve() == self.source.prefix
            for name in files.list_folder(folder):
                source = folder / name
                target = self.path / "bin" / name
                if os.path.lexists(target) or not source.is_file() or not os.access(source, os.R_OK):
                    continue
                first_bytes, _ = files.read_up_to(source, 2)
                if first_bytes == b"#!" or (in_venv and name.startswith("activate")):
                    self._copy_script(source, target, in_venv)
                elif in_venv:
                    target.symlink_to(source)

    def _copy_script(self, source: Path, target: Path, in_venv: bool) -> None:
        text = os.fsdecode(source.read_bytes())
        shebang = _SHEBANG.match(text)
        if shebang and Path(shebang["python"]).parent.resolve() == self.source.script_folders[0].resolve():
            body = self._redirect.rewrite(text[shebang.end() :])
            text = self._shebang(shebang["flags"] or "") + body
        elif in_venv:
            text = replace_paths(text, [self.source.prefix], lambda _, rest: f"{self.path}{rest}")
        else:
            return
        target.write_bytes(os.fsencode(text))
        shutil.copymode(source, target)

    def _shebang(self, flags: str) -> str:
        python = str(self.path / "bin/python")
        if len(python) < _MAX_SHEBANG_LENGTH and not re.search(r"\s", python):
            return f"#!{python}{flags}\n"
        return f"#!/bin/sh\n'''exec' {shlex.quote(python)}{flags} \"$0\" \"$@\"\n' '''\n"

    def _copy_data(self) -> None:
        """Some packages, such as Jupyter, look for their files under `sys.prefix`."""
        for name in ("share", "etc"):
            if self.source.is_venv and (self.source.prefix / name).is_dir():
                shutil.copytree(self.source.prefix / name, self.path / name, symlinks=True, copy_function=_copy_or_link)

    def _write_search_path(self) -> None:
        """Make the user's packages importable, with `.pth` files whose names sort first and last.

        Python reads `.pth` files in the order of their names, and runs the lines that start with `import`.
        """
        not_copied = [path for path in self._users_pth_files() if not (self._site / path.name).exists()]
        startup = _STARTUP_MODULE.format(
            sites=[str(site) for site in self.source.sites],
            configuration=str(self.path / "pyvenv.cfg"),
            mark=_OVERLAY_MARK.encode(),
            bytecode=str(self._bytecode),
            pth_files=[(str(path.parent), path.name) for path in not_copied],
        )
        (self._site / "_mdfleet_overlay.py").write_text(startup)
        (self._site / "0-mdfleet.pth").write_text("import _mdfleet_overlay\n")
        # The user's packages go last, behind the worktree's sources.
        last = "import sys, _mdfleet_overlay; sys.path.sort(key=_mdfleet_overlay.SITES.__contains__)\n"
        (self._site / "~mdfleet.pth").write_text(last)


def _copy_or_link(source: str, target: str) -> None:
    """A small file may be a setting that a command rewrites, so it is copied to protect the user's file."""
    if os.path.getsize(source) <= _MAX_COPIED_BYTES:
        shutil.copy(source, target)
    else:
        os.symlink(source, target)
