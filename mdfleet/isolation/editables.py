"""Copying editable installs into an overlay, so that they point to the worktree and not to the user's checkout."""

from __future__ import annotations

import csv
import os
import re
import shutil
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from mdfleet.isolation.interpreters import Interpreter
from mdfleet.isolation.redirect import Redirect
from mdfleet.system import files

if TYPE_CHECKING:
    from importlib.metadata import Distribution

_TEXT_SUFFIXES = (".pth", ".py", ".json", ".egg-link")
_RELATIVE_PTH_LINE = re.compile(r"(?m)^(?!#|import[ \t]|/).+")


class Editables:
    """The installs of the project in one of the user's environments.

    A pointer is a file or a symlink in site-packages that leads into the checkout.
    """

    def __init__(self, source: Interpreter, redirect: Redirect, overlay: Path, overlay_site: Path) -> None:
        self._source = source
        self._redirect = redirect
        self._overlay = overlay
        self._overlay_site = overlay_site

    def copy(self) -> set[Path]:
        """Copy every pointer into the overlay. Return the paths in the checkout that could not be redirected."""
        remaining = set()
        for site in self._source.sites:
            # Each build backend has its own way to make an install editable, but all list their files in RECORD.
            installs = [_recorded_files(install, site) for install in self._project_installs(site, editable=True)]
            pointers = self._loose_pointers(site)
            for recorded in installs:
                pointers += [site / path for path in recorded]
            remaining |= self._copy_pointers(site, pointers)
            for recorded in installs:
                self._rewrite_record(recorded)
        return {path for path in remaining if not path.is_relative_to(self._source.prefix)}

    def non_editable_names(self) -> list[str]:
        """List the project's packages that were installed as copies, which cannot be redirected."""
        names = []
        for site in self._source.sites:
            names += [install.name for install in self._project_installs(site, editable=False)]
        return names

    def _project_installs(self, site: Path, editable: bool) -> list[Distribution]:
        """List the editable, or the other, packages in `site` that were installed from the checkout."""
        from importlib.metadata import Distribution  # This import is slow.

        installs: list[Distribution] = []
        for file in site.glob("*.dist-info/direct_url.json"):
            origin = files.read_json(file)
            if "dir_info" not in origin or not self._redirect.checkout_paths(unquote(origin.get("url", ""))):
                continue
            if bool(origin["dir_info"].get("editable")) == editable:
                installs.append(Distribution.at(file.parent))
        return installs

    def _loose_pointers(self, site: Path) -> list[Path]:
        """Find the `.pth` files and symlinks that lead into the checkout, whether or not an install lists them."""
        pth_files = [path for path in site.glob("*.pth") if self._redirect.checkout_paths(_read_pointer(path))]
        symlinks = [path for path in site.iterdir() if path.is_symlink()]
        return pth_files + [path for path in symlinks if self._redirect.checkout_paths(str(path.resolve()))]

    def _copy_pointers(self, site: Path, pointers: list[Path]) -> set[Path]:
        """Return the paths in the checkout that the copies still lead to."""
        remaining = set()
        for source in pointers:
            target = self._overlay_site / source.relative_to(site)
            if os.path.lexists(source) and not os.path.lexists(target):
                target.parent.mkdir(parents=True, exist_ok=True)
                written = self._copy_pointer(source, target)
                remaining.update(self._redirect.checkout_paths(written))
        return remaining

    def _copy_pointer(self, source: Path | str, target: Path | str) -> str:
        """Copy one pointer, redirected. Return the text or the symlink's target that was written."""
        source = Path(source)
        if source.is_symlink():
            link = self._redirect.rewrite(str(source.resolve()))
            os.symlink(link, target)
            return link
        if source.suffix not in _TEXT_SUFFIXES:
            shutil.copy(source, target)
            return ""
        text = self._redirect.rewrite(_read_pointer(source))
        for folder in self._redirect.checkout_paths(text):
            # The strict mode of setuptools builds a tree of symlinks in the checkout.
            if folder.name.startswith("__editable__") and folder.is_dir():
                tree = self._overlay / folder.name
                shutil.copytree(folder, tree, copy_function=self._copy_pointer)
                text = text.replace(str(folder), str(tree))
        Path(target).write_bytes(os.fsencode(text))
        return text

    def _rewrite_record(self, recorded: list[Path]) -> None:
        """Poetry records absolute paths, so uninstalling by the original RECORD would delete the user's files."""
        rows = [[path, "", ""] for path in recorded]
        for path in recorded:
            if path.name == "RECORD":
                with (self._overlay_site / path).open("w", encoding="utf-8", newline="") as file:
                    csv.writer(file).writerows(rows)


def is_installed(name: str, site: Path) -> bool:
    from importlib.metadata import distributions  # This import is slow.

    return any(distributions(name=name, path=[str(site)]))


def _read_pointer(path: Path) -> str:
    """Return a file's text. In a `.pth` file, relative paths are made absolute."""
    text = os.fsdecode(path.read_bytes())
    if path.suffix != ".pth":
        return text
    return _RELATIVE_PTH_LINE.sub(lambda line: os.path.normpath(path.parent / line[0]), text)


def _recorded_files(install: Distribution, site: Path) -> list[Path]:
    """List an install's files in `site`, relative to `site`."""
    real_site = site.resolve()
    found = []
    for recorded in install.files or []:
        path = Path(os.path.normpath(site / recorded))
        real = path.parent.resolve() / path.name
        if recorded.suffix != ".pyc" and real.is_relative_to(real_site):
            found.append(real.relative_to(real_site))
    return found
