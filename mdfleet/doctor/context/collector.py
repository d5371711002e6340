"""Collect the text that an agent program would load: instruction files, their imports, rules and skills."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mdfleet.agents.protocol import Env
from mdfleet.doctor.context import parsing
from mdfleet.doctor.context.worktree_view import WorktreeView
from mdfleet.errors import BadInput
from mdfleet.model import frontmatter_block, globs

_MAX_SOURCES = 5000  # If each file imports several others, the number of sources grows exponentially.
_MAX_FOLDER_DEPTH = 6


@dataclass(frozen=True)
class ContextSource:
    """A piece of text that every run gets."""

    path: Path
    real_path: Path
    kind: str  # One of instructions, import, rule, skill, command and subagent.
    text: str
    via: str | None  # The file that imports or lists this one.
    plugin: str | None
    deduplicated: bool  # The program has loaded this file already, and leaves it out.


class ContextCollector:
    """Gathers one program's sources. A function in `programs.py` sets the options, and then adds the files."""

    def __init__(self, view: WorktreeView, env: Env) -> None:
        self.view = view
        self.env = env
        self.root = view.root
        self.home = Path(env.get("HOME") or Path.home())

        # These options say how the program reads.
        self.import_depth = 0
        self.deduplicates_files = False
        self.strips_comments = False
        self.hides_manual_skills = False
        self.excluded_patterns: list[str] = []

        # These are the results.
        self.sources: list[ContextSource] = []
        self.only_in_checkout: list[str] = []
        self.cut_at_bytes: dict[str, int] = {}

        self._visited: set[Path] = set()
        self._real_paths: set[Path] = set()
        self._listed_names: set[tuple[str, str | None, str]] = set()

    def read_settings(self, path: Path) -> dict[str, Any]:
        return parsing.parse_settings(self.view.read_text(path), is_toml=path.suffix == ".toml")

    def add_instructions(
        self, path: Path, kind: str = "instructions", via: str | None = None, plugin: str | None = None
    ) -> None:
        """Add a file and its imports, if it exists."""
        if path in self._visited or any(_matches(pattern, path) for pattern in self.excluded_patterns):
            return
        self._visited.add(path)
        self._add_with_imports(path, kind, via, plugin, importers=())

    def add_first(self, paths: Sequence[Path], max_bytes: int | None = None) -> None:
        """Add only the first of these files that has text, and at most `max_bytes` of that text."""
        for path in paths:
            text = self._read(path)
            if not text.strip():
                continue
            data = text.encode(errors="replace")
            if max_bytes is not None and len(data) > max_bytes:
                self.cut_at_bytes[self.view.display_name(path)] = max_bytes
                self._append(path, "instructions", data[:max_bytes].decode(errors="ignore"))
            else:
                self.add_instructions(path)
            return

    def add_rules(self, folder: Path) -> None:
        """Add the rules that always apply. A rule with `paths` or another trigger is loaded on demand."""
        for path in self._walk(folder):
            if path.suffix == ".md":
                keys = parsing.read_frontmatter(self.view.read_text(path))
                if not keys.get("paths") and keys.get("trigger", "always_on") == "always_on":
                    self.add_instructions(path, "rule")

    def add_skills(self, folder: Path, plugin: str | None = None, unique_names: bool = True) -> None:
        """With `unique_names`, a skill hides later skills of the same name."""
        for name in self.view.list_folder(folder):
            self._add_description(folder / name / "SKILL.md", name, "skill", plugin, unique_names)

    def add_descriptions(self, folder: Path, kind: str, plugin: str | None = None) -> None:
        """Add commands or subagents. As with skills, only the name and description are loaded at the start."""
        for path in self._walk(folder):
            if path.suffix == ".md":
                self._add_description(path, path.stem, kind, plugin, unique_names=True)

    def add_matching(self, pattern: str, via: Path) -> None:
        """Add the files that a path or pattern in the settings file `via` names."""
        pattern = str(self._absolute(pattern, self.root))
        top = Path(globs.root(pattern))
        if str(top) == pattern:
            paths = [top]
        else:
            # The user's checkout is left out, because `**` would walk through all its installed dependencies.
            paths = [path for path in self._walk(top, with_checkout=False) if _matches(pattern, path)]
        for path in paths:
            self.add_instructions(path, "import", self.view.display_name(via))

    def _add_with_imports(
        self, path: Path, kind: str, via: str | None, plugin: str | None, importers: Sequence[Path]
    ) -> None:
        text = self._read(path)
        if kind == "rule":
            text = frontmatter_block.strip(text)
        if self.strips_comments:
            text = parsing.strip_comments(text)
        real_path = self.view.resolve(path)
        if not text.strip() or real_path in importers or len(self.sources) >= _MAX_SOURCES:
            return

        source = self._append(path, kind, text, via, plugin)
        if source.deduplicated or len(importers) >= self.import_depth:
            return
        for name in parsing.find_imports(text):
            imported = self._absolute(name, real_path.parent)
            self._add_with_imports(imported, "import", self.view.display_name(path), plugin, (*importers, real_path))

    def _add_description(
        self, path: Path, default_name: str, kind: str, plugin: str | None, unique_names: bool
    ) -> None:
        if path in self._visited:
            return
        text = self._read(path)
        if not text:
            return
        self._visited.add(path)

        keys = parsing.read_frontmatter(text)
        name = str(keys.get("name") or default_name)
        if self.hides_manual_skills and keys.get("disable-model-invocation") == "true":
            return
        if unique_names and (kind, plugin, name) in self._listed_names:
            return
        self._listed_names.add((kind, plugin, name))
        # The programs follow links before they list a skill, so a linked skill is listed once.
        if plugin or self.view.resolve(path) not in self._real_paths:
            self._append(path, kind, f"{name}: {keys.get('description', '')}", plugin=plugin)

    def _append(
        self, path: Path, kind: str, text: str, via: str | None = None, plugin: str | None = None
    ) -> ContextSource:
        real_path = self.view.resolve(path)
        deduplicated = self.deduplicates_files and real_path in self._real_paths
        source = ContextSource(path, real_path, kind, text, via, plugin, deduplicated)
        self.sources.append(source)
        self._real_paths.add(real_path)
        return source

    def _read(self, path: Path) -> str:
        """Read a file that the program wants, and note if only the user's checkout has it."""
        if self.view.is_only_in_checkout(path):
            name = self.view.display_name(self.view.resolve(path))
            if name not in self.only_in_checkout:
                self.only_in_checkout.append(name)
        return self.view.read_text(path)

    def _walk(self, folder: Path, with_checkout: bool = True, ancestors: Sequence[Path] = ()) -> Iterator[Path]:
        names = self.view.list_folder(folder, with_checkout)
        if not names or len(ancestors) >= _MAX_FOLDER_DEPTH:
            return
        real_path = self.view.resolve(folder)
        if real_path in ancestors:
            return
        for name in names:
            yield folder / name
            yield from self._walk(folder / name, with_checkout, (*ancestors, real_path))

    def _absolute(self, path: str, folder: Path) -> Path:
        if path.startswith("~/"):
            return Path(os.path.normpath(self.home / path.removeprefix("~/")))
        return Path(os.path.normpath(folder / path))


def _matches(pattern: str, path: Path) -> bool:
    """Whether a pattern from a program's settings matches an absolute path."""
    try:
        return globs.matches([pattern.lstrip("/")], str(path).lstrip("/"))
    except BadInput:
        return False
