"""Editable installs: the files in the user's site-packages that point into the checkout, and their turned copies."""

from __future__ import annotations

import csv
import os
import re
import shutil
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote

from mdfleet.isolation.interpreters import Interpreter
from mdfleet.isolation.redirect import Redirect
from mdfleet.system import files

_TEXT = (".pth", ".py", ".json", ".egg-link")


class Editables:
    def __init__(self, source: Interpreter, redirect: Redirect, overlay: Path, site: Path) -> None:
        """The copies go to `site`, which is the site-packages folder of `overlay`."""
        self._source, self._redirect = source, redirect
        self._overlay, self._site = overlay, site

    def copy(self, site: Path) -> Iterator[Path]:
        """Copy what leads from `site` into the checkout. Yields the paths that could not be turned.

        Each build backend has its own way to make an install editable, but all list their files in its record.
        """
        pointers = [path for path in site.glob("*.pth") if self._redirect.paths(self._read_pointer(path))]
        pointers += [path for path in site.iterdir() if path.is_symlink() and self._redirect.paths(str(path.resolve()))]
        editables = [_recorded(install, site) for install, editable in self._own_installs(site) if editable]
        pointers += [site / path for recorded in editables for path in recorded]
        for source in pointers:
            target = self._site / source.relative_to(site)
            if os.path.lexists(source) and not os.path.lexists(target):
                target.parent.mkdir(parents=True, exist_ok=True)
                left = self._redirect.paths(self._copy_pointer(source, target))
                yield from (path for path in left if not path.is_relative_to(self._source.prefix))
        # Poetry records absolute paths, so uninstalling the copy by its original record would delete the user's files.
        for recorded in editables:
            for record in (path for path in recorded if path.name == "RECORD"):
                with (self._site / record).open("w", encoding="utf-8", newline="") as file:
                    csv.writer(file).writerows([path, "", ""] for path in recorded)

    def _copy_pointer(self, source: Path, target: Path) -> str:
        """Returns the text or the link that was written."""
        if source.is_symlink():
            link = self._redirect.text(str(source.resolve()))
            target.symlink_to(link)
            return link
        if source.suffix not in _TEXT:
            shutil.copy(source, target)
            return ""
        text = self._redirect.text(self._read_pointer(source))
        for folder in self._redirect.paths(text):
            if folder.name.startswith("__editable__") and folder.is_dir():  # setuptools' strict mode: a tree of links
                tree = self._overlay / folder.name
                shutil.copytree(folder, tree, copy_function=lambda old, new: self._copy_pointer(Path(old), Path(new)))
                text = text.replace(str(folder), str(tree))
        target.write_bytes(os.fsencode(text))
        return text

    @staticmethod
    def _read_pointer(path: Path) -> str:
        """The file's text, with the relative lines of a `.pth` file made absolute."""
        text = os.fsdecode(path.read_bytes())
        if path.suffix != ".pth":
            return text
        return re.sub(r"(?m)^(?!#|import[ \t]|/).+", lambda line: os.path.normpath(path.parent / line[0]), text)

    def _own_installs(self, site: Path) -> Iterator[tuple[metadata.Distribution, bool]]:
        """What was installed from the checkout, and whether as editable."""
        for record in site.glob("*.dist-info/direct_url.json"):
            origin = files.read_json(record)
            if "dir_info" in origin and self._redirect.paths(unquote(origin.get("url", ""))):
                yield metadata.Distribution.at(record.parent), bool(origin["dir_info"].get("editable"))

    def plain_installs(self) -> Iterator[str]:
        """The names of the project's packages that were installed as copies, which nothing can turn."""
        for site in self._source.sites:
            yield from (distribution.name for distribution, editable in self._own_installs(site) if not editable)


def _recorded(install: metadata.Distribution, site: Path) -> list[Path]:
    """An install's files in `site`, as paths from there."""
    paths = (Path(os.path.normpath(site / path)) for path in install.files or [] if path.suffix != ".pyc")
    real_site = site.resolve()
    located = (path.parent.resolve() / path.name for path in paths)
    return [path.relative_to(real_site) for path in located if path.is_relative_to(real_site)]
