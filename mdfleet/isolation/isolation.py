"""The environment of one worktree, for every command that is run in it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path

from mdfleet import toolchains
from mdfleet.config.settings import Settings
from mdfleet.git.worktree import Worktree
from mdfleet.isolation.python import Pythons
from mdfleet.isolation.redirect import Redirect

# These say where the user, git, an agent's login or mdfleet itself is, and not where the project is.
_NEVER_TURNED = re.compile(r"HOME|PWD|TMPDIR|_|(?:MDFLEET|GIT|SSH|XDG|CLAUDE|CODEX|GEMINI|OPENCODE|DIRENV)_.*")
_SEARCH_PATH = re.compile(r"(?!.*(?:DB|DATA|FILE|KEY|CERT|CREDENTIALS)_PATH)\w*PATH|PERL5LIB|RUBYLIB|R_LIBS\w*")
_BUILD_OUTPUT = re.compile(r"(?:\w+_)?(?:BUILD|TARGET|OUT|OUTPUT|DIST|OBJ)_?(?:DIR|ROOT|FOLDER|PATH)|GOBIN")


class Isolation:
    def __init__(self, worktree: Worktree, settings: Settings) -> None:
        self._worktree = worktree
        self.redirect = Redirect(worktree)
        self.pythons = Pythons(worktree, settings, self.redirect)
        self._leaks: dict[str, str] = {}

    def variables(self, env: Mapping[str, str], runs_hooks: bool = False) -> dict[str, str]:
        """`env` as a command in the worktree gets it."""
        turned = self.pythons.variables(dict(env))
        turned = {name: self._turn(name, value) for name, value in turned.items()}
        turned |= toolchains.own_folders(turned, self._worktree.path, self._worktree.private)
        if not runs_hooks:
            turned |= toolchains.NO_HOOK_INSTALL
        return turned

    def command(self, text: str) -> str:
        """A command of the user's. Only a virtual environment is turned: it may name the checkout on purpose."""
        return self.pythons.command(text)

    def leaks(self, commands: list[str]) -> list[str]:
        """How these commands, which have been run, may have read the user's checkout all the same."""
        found = [*self._leaks.values(), *self.pythons.leaks()]
        for command in commands:
            for path in self.redirect.paths(self.command(command))[:1]:
                if not path.is_file() or self.redirect.text(str(path)) != str(path):
                    found.append(f"a command in the settings or the task names {path}")
        return list(dict.fromkeys(found))

    def _turn(self, name: str, value: str) -> str:
        if "/" not in value or _NEVER_TURNED.fullmatch(name):
            return value
        self._leaks.pop(name, None)
        turned = self.redirect.text(value, always=bool(_BUILD_OUTPUT.fullmatch(name)))
        left = [path for path in self.redirect.paths(turned) if path.is_dir()]
        in_home = Path.home().is_relative_to(self._worktree.repo.root)  # then most paths are in the checkout
        if not left or in_home:
            return turned
        self._leaks[name] = f"${name} leads to {left[0]}, which only your checkout has"
        if not _SEARCH_PATH.fullmatch(name):
            return turned
        # The command may yet build what is missing, so the worktree's twin goes before each such entry.
        entries = [
            twin for entry in turned.split(os.pathsep) for twin in (self.redirect.text(entry, always=True), entry)
        ]
        return os.pathsep.join(dict.fromkeys(entries))
