"""A thin virtual environment over one of the user's Pythons, for one worktree.

It imports the user's packages from where they are, so it is quick to make. It has its own copies of the few files
that point into the checkout, turned to the worktree. Whatever is installed with it goes into it, and installers
refuse to uninstall what lies beneath, so the user's environment stays as it is.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from functools import cached_property
from importlib import metadata
from pathlib import Path

from mdfleet.isolation.editables import Editables
from mdfleet.isolation.interpreters import Interpreter, is_venv
from mdfleet.isolation.redirect import Redirect, substitute
from mdfleet.system import files

_NOTE = "mdfleet.json"
_LONGEST_SHEBANG = 127
_LARGEST_COPY = 64 * 1024
_SHEBANG = re.compile(
    r"""(?x) \A\#!
    (?: /bin/sh \n '''exec' [ ] ["']? )?  # the form for a path that is long or has spaces
    (?P<python> / [^\n]*? / (?:python|pypy) [\d.t]* ) ["']?
    (?P<flags> [ ] -\w+ )?
    (?: [ ] "\$0" [ ] "\$@" \n ' [ ] ''' )? \n
    """
)
# This line stays in pyvenv.cfg until `python -m venv` or the like makes a real environment in the overlay's place.
_MARK = "mdfleet-overlay = true"
# Python imports this module as it starts, before it reads the other `.pth` files.
_STARTUP = """\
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
    def __init__(self, source: Interpreter, path: Path, redirect: Redirect, bytecode: Path) -> None:
        """`bytecode` is for compiled modules, which Python would otherwise write into the user's packages."""
        self.source, self.path = source, path
        self._redirect, self._bytecode = redirect, bytecode
        self._site = path / "lib" / source.library / "site-packages"

    @property
    def is_current(self) -> bool:
        """A virtual environment that `setup` or the agent made at this path counts, and is left alone."""
        return is_venv(self.path) and self._note.get("stamp", self._stamp) == self._stamp

    def make(self) -> None:
        files.remove(self.path)
        (self.path / "bin").mkdir(parents=True)
        self._site.mkdir(parents=True)
        (self.path / ".gitignore").write_text("*\n")
        (self.path / "lib64").symlink_to("lib")
        self._add_interpreter()
        self._copy_scripts()
        self._copy_data()
        editables = Editables(self.source, self._redirect, self.path, self._site)
        unturned = [path for site in self.source.sites for path in editables.copy(site)]
        self._write_search_path()
        note = {
            "stamp": self._stamp,
            "unturned": sorted(set(map(str, unturned))),
            "copies": list(editables.plain_installs()),
        }
        files.atomic_write(self.path / _NOTE, json.dumps(note), durable=False)
        files.atomic_write(self.path / "pyvenv.cfg", self._configuration(), durable=False)  # last: this makes it count

    def leaks(self) -> Iterator[str]:
        """How a command in this environment may still get code that is not the worktree's."""
        if _MARK not in files.read_text(self.path / "pyvenv.cfg"):
            return
        for path in self._note.get("unturned", []):
            yield f"an editable install in {self.source.prefix} uses {path}, which only your checkout has"
        for name in self._note.get("copies", []):
            if not any(metadata.distributions(name=name, path=[str(self._site)])):
                yield f"{self.source.prefix} holds a copy of {name} that is not an editable install"

    @property
    def _note(self) -> dict[str, str | list[str]]:
        return files.read_json(self.path / _NOTE)

    @cached_property
    def _stamp(self) -> str:
        """Changes when the user installs or removes something."""
        folders = [*self.source.sites, *self.source.script_folders]
        names = [sorted(set(files.names_in(folder)) - {"__pycache__"}) for folder in folders]
        pointers = [files.signature(path) for site in self.source.sites for path in sorted(site.glob("*.pth"))]
        return files.digest(ascii([self.source, names, pointers]).encode())

    def _configuration(self) -> str:
        theirs = files.read_text(self.source.prefix / "pyvenv.cfg").splitlines()
        lines = [line for line in theirs if not line.startswith("include-system-site-packages")]
        lines = lines or [f"home = {self.source.program.parent}", f"version = {self.source.version}"]
        return "\n".join([*lines, "include-system-site-packages = false", _MARK, ""])

    def _add_interpreter(self) -> None:
        """As the user's was made: `venv --copies` in its place would write through a link, over the real program."""
        python, theirs = self.path / "bin/python", self.source.prefix / "bin/python"
        if self.source.is_venv and not theirs.is_symlink():
            shutil.copy(theirs, python)
        else:
            python.symlink_to(self.source.program)
        for name in {"python3", self.source.library, self.source.library.removesuffix("t")}:
            (self.path / "bin" / name).symlink_to("python")

    def _copy_scripts(self) -> None:
        """Commands like `pytest` name their interpreter, which must be this one."""
        for folder in self.source.script_folders:
            own = self.source.is_venv and folder.parent.resolve() == self.source.prefix
            for name in files.names_in(folder):
                source, target = folder / name, self.path / "bin" / name
                if os.path.lexists(target) or not source.is_file() or not os.access(source, os.R_OK):
                    continue
                is_text = files.read_whole(source, 2)[0] == b"#!" or (own and name.startswith("activate"))
                if is_text:
                    self._copy_script(source, target, own)
                elif own:
                    target.symlink_to(source)

    def _copy_script(self, source: Path, target: Path, own: bool) -> None:
        text = os.fsdecode(source.read_bytes())
        shebang = _SHEBANG.match(text)
        if shebang and Path(shebang["python"]).parent.resolve() == self.source.script_folders[0].resolve():
            text = self._shebang(shebang["flags"] or "") + self._redirect.text(text[shebang.end() :])
        elif own:
            text = substitute(text, [self.source.prefix], lambda _, rest: f"{self.path}{rest}")
        else:
            return
        target.write_bytes(os.fsencode(text))
        shutil.copymode(source, target)

    def _shebang(self, flags: str) -> str:
        python = str(self.path / "bin/python")
        if len(python) < _LONGEST_SHEBANG and not re.search(r"\s", python):
            return f"#!{python}{flags}\n"
        return f"#!/bin/sh\n'''exec' {shlex.quote(python)}{flags} \"$0\" \"$@\"\n' '''\n"

    def _copy_data(self) -> None:
        """Some packages, such as Jupyter, look for their files under `sys.prefix`."""
        for name in ("share", "etc"):
            if self.source.is_venv and (self.source.prefix / name).is_dir():
                shutil.copytree(self.source.prefix / name, self.path / name, symlinks=True, copy_function=_copy_or_link)

    def _write_search_path(self) -> None:
        """Python reads `.pth` files in the order of their names, and runs the lines that start with `import`."""
        sites = list(map(str, self.source.sites))
        theirs = (path for site in self.source.sites for path in sorted(site.glob("*.pth")))
        startup = _STARTUP.format(
            sites=sites,
            configuration=str(self.path / "pyvenv.cfg"),
            mark=_MARK.encode(),
            bytecode=str(self._bytecode),
            pth_files=[(str(path.parent), path.name) for path in theirs if not (self._site / path.name).exists()],
        )
        (self._site / "_mdfleet_overlay.py").write_text(startup)
        (self._site / "0-mdfleet.pth").write_text("import _mdfleet_overlay\n")
        # The user's packages go last, behind the worktree's sources.
        last = "import sys, _mdfleet_overlay; sys.path.sort(key=_mdfleet_overlay.SITES.__contains__)\n"
        (self._site / "~mdfleet.pth").write_text(last)


def _copy_or_link(source: str, target: str) -> None:
    """A small file may be a setting that a command rewrites, which must not reach the user's."""
    if os.path.getsize(source) <= _LARGEST_COPY:
        shutil.copy(source, target)
    else:
        os.symlink(source, target)
