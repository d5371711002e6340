"""The steps by which agent programs fill their context: instruction files, imports, rules and skills."""

from __future__ import annotations

import contextlib
import json
import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from mdfleet.agents.protocol import Env
from mdfleet.doctor.worktree_view import WorktreeView
from mdfleet.errors import BadInput
from mdfleet.model import globs

_FENCE = r"^[ \t]*(?P<fence>`{3,}|~{3,}).*?(?:^[ \t]*(?P=fence)|\Z)"
_CODE = re.compile(rf"{_FENCE}|`[^`\n]+`", re.S | re.M)
_COMMENT = re.compile(rf"(?P<kept>{_FENCE})|^[ \t]*<!--.*?(?:-->|\Z)\n?", re.S | re.M)
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s#])+)")
_FRONTMATTER = re.compile(r"\A\ufeff?---[ \t]*\r?\n(.*?)^---[ \t]*\r?$\n?", re.S | re.M)
_JSON_EXTRAS = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/|,(?=\s*[}\]])', re.S)
_MAX_SOURCES = 5000  # imports that fan out can multiply without end
_MAX_DEPTH = 6


@dataclass(frozen=True)
class ContextSource:
    """Text that every run gets."""

    path: Path
    real: Path
    kind: str  # instructions, import, rule, skill, command or subagent
    text: str
    via: str | None = None  # the file that imports or lists it
    plugin: str | None = None
    merged: bool = False  # the program sees that it has this file already, and leaves it out


class Loader:
    """A program's rules set how it reads, and then name its files."""

    def __init__(self, sight: WorktreeView, env: Env) -> None:
        self.sight, self.env, self.root = sight, env, sight.root
        self.home = Path(env.get("HOME") or Path.home())
        self.hops = 0  # how deep `@path` imports go
        self.merges = False  # it loads a file once, by however many routes it is reached
        self.keeps_comments = True
        self.hides_manual_skills = False
        self.excluded: list[str] = []  # patterns of instruction files
        self.sources: list[ContextSource] = []
        self.left_behind: dict[str, None] = {}
        self.cut: dict[str, int] = {}  # the bytes that are kept of a file that is too long
        self._asked: set[Path] = set()
        self._reals: set[Path] = set()
        self._skills: set[tuple[str, str | None, str]] = set()

    def instructions(
        self, path: Path, kind: str = "instructions", via: str | None = None, plugin: str | None = None
    ) -> None:
        if path not in self._asked and not any(_matches(pattern, path) for pattern in self.excluded):
            self._asked.add(path)
            self._take(path, kind, via, plugin, ())

    def first(self, *paths: Path, limit: int | None = None) -> None:
        """Only the first of these that has text, and no more than `limit` bytes of it."""
        path = next((path for path in paths if self._text(path).strip()), None)
        data = self.sight.text(path).encode(errors="replace") if path else b""
        if path and limit is not None and len(data) > limit:
            self.cut[self.sight.name(path)] = limit
            self._add(path, "instructions", data[:limit].decode(errors="ignore"))
        elif path:
            self.instructions(path)

    def rules(self, folder: Path) -> None:
        """Those that always apply. One that names `paths`, or has another trigger, is loaded on demand."""
        for path in self._walk(folder):
            if path.suffix == ".md":
                keys = _frontmatter(self.sight.text(path))
                if not keys.get("paths") and keys.get("trigger", "always_on") == "always_on":
                    self.instructions(path, "rule")

    def skills(self, *folders: Path, plugin: str | None = None, by_name: bool = True) -> None:
        """With `by_name`, a skill hides later ones of its name."""
        for folder in folders:
            for name in self.sight.names(folder):
                self._listed(folder / name / "SKILL.md", name, "skill", plugin, by_name)

    def listed(self, folder: Path, kind: str, plugin: str | None = None) -> None:
        """Commands or subagents, which like skills are known by name and description until they are used."""
        for path in self._walk(folder):
            if path.suffix == ".md":
                self._listed(path, path.stem, kind, plugin, by_name=True)

    def matching(self, typed: str, via: Path) -> None:
        """The files that a path or pattern in the settings file `via` names."""
        pattern = str(self._path(typed, self.root))
        top = Path(globs.root(pattern))
        # Not the checkout's own files: `**` would lead through all its dependencies.
        found = (path for path in self._walk(top, checkout=False) if _matches(pattern, path))
        for path in [top] if str(top) == pattern else found:
            self.instructions(path, "import", self.sight.name(via))

    def _walk(self, folder: Path, checkout: bool = True, above: Sequence[Path] = ()) -> Iterator[Path]:
        names = self.sight.names(folder, checkout)
        if names and len(above) < _MAX_DEPTH and (real := self.sight.real(folder)) not in above:
            for name in names:
                yield folder / name
                yield from self._walk(folder / name, checkout, (*above, real))

    def settings(self, path: Path) -> dict[str, Any]:
        """A program's TOML or JSON file, which may have comments. A broken one counts as empty."""
        text = self.sight.text(path)
        with contextlib.suppress(ValueError, RecursionError):
            found = tomllib.loads(text) if path.suffix == ".toml" else json.loads(_bare_json(_bare_json(text)))
            return found if isinstance(found, dict) else {}
        return {}

    def _path(self, typed: str, folder: Path) -> Path:
        return Path(os.path.normpath(self.home / typed[2:] if typed.startswith("~/") else folder / typed))

    def _take(self, path: Path, kind: str, via: str | None, plugin: str | None, above: Sequence[Path]) -> None:
        text, real = self._text(path), self.sight.real(path)
        text = _FRONTMATTER.sub("", text) if kind == "rule" else text
        text = text if self.keeps_comments else _COMMENT.sub(lambda match: match["kept"] or "", text)
        if not text.strip() or real in above or len(self.sources) >= _MAX_SOURCES:
            return
        if self._add(path, kind, text, via, plugin).merged or len(above) >= self.hops:
            return
        for typed in _IMPORT.findall(_CODE.sub("", text)):
            imported = self._path(typed.replace("\\ ", " "), real.parent)
            self._take(imported, "import", self.sight.name(path), plugin, (*above, real))

    def _listed(self, path: Path, name: str, kind: str, plugin: str | None, by_name: bool) -> None:
        if path in self._asked or not (text := self._text(path)):
            return
        self._asked.add(path)
        keys = _frontmatter(text)
        name = str(keys.get("name") or name)
        hidden = self.hides_manual_skills and keys.get("disable-model-invocation") == "true"
        if not hidden and not (by_name and (kind, plugin, name) in self._skills):
            self._skills.add((kind, plugin, name))
            if self.sight.real(path) not in self._reals or plugin:  # programs follow links before they list a skill
                self._add(path, kind, f"{name}: {keys.get('description', '')}", plugin=plugin)

    def _add(
        self, path: Path, kind: str, text: str, via: str | None = None, plugin: str | None = None
    ) -> ContextSource:
        real = self.sight.real(path)
        self.sources.append(
            source := ContextSource(path, real, kind, text, via, plugin, self.merges and real in self._reals)
        )
        self._reals.add(real)
        return source

    def _text(self, path: Path) -> str:
        if name := self.sight.left_behind(path):
            self.left_behind[name] = None
        return self.sight.text(path)


def _matches(pattern: str, path: Path) -> bool:
    """Whether a pattern from a program's settings takes in an absolute path."""
    try:
        return globs.matches([pattern.lstrip("/")], str(path).lstrip("/"))
    except BadInput:
        return False


def _bare_json(text: str) -> str:
    """Without comments and trailing commas. A comma before a comment takes a second pass."""
    return _JSON_EXTRAS.sub(lambda match: match[1] or "", text)


def _frontmatter(text: str) -> dict[str, Any]:
    block = match[1] if (match := _FRONTMATTER.match(text)) else ""
    try:
        keys = yaml.load(block, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):  # the programs forgive a colon in a description
        keys = dict(re.findall(r"(?m)^([\w-]+):[ \t]*(.*?)\r?$", block))
    # Only whether a list is there matters, and aliases could make one too large to print.
    flat = keys.items() if isinstance(keys, dict) else ()
    return {key: value if isinstance(value, str) else bool(value) for key, value in flat}
