"""The variables and command lines that keep a command in a worktree away from the user's checkout."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path

from mdfleet import toolchains
from mdfleet.config.settings import Settings
from mdfleet.git.worktree import Worktree
from mdfleet.isolation.python import PythonOverlays
from mdfleet.isolation.redirect import Redirect

# These variables locate the user, git, an agent's login or mdfleet itself, and not the project.
_NEVER_REDIRECTED = re.compile(r"HOME|PWD|TMPDIR|_|(?:MDFLEET|GIT|SSH|XDG|CLAUDE|CODEX|GEMINI|OPENCODE|DIRENV)_.*")
_SEARCH_PATH = re.compile(r"(?!.*(?:DB|DATA|FILE|KEY|CERT|CREDENTIALS)_PATH)\w*PATH|PERL5LIB|RUBYLIB|R_LIBS\w*")
_BUILD_OUTPUT = re.compile(r"(?:\w+_)?(?:BUILD|TARGET|OUT|OUTPUT|DIST|OBJ)_?(?:DIR|ROOT|FOLDER|PATH)|GOBIN")


class RedirectingIsolation:
    """The `Isolation` of a worktree that has no sandbox, and so is seen at its own path."""

    def __init__(self, worktree: Worktree, settings: Settings) -> None:
        self._worktree = worktree
        self._redirect = Redirect(worktree)
        self.overlays = PythonOverlays(worktree, settings, self._redirect)
        self._variable_leaks: dict[str, str] = {}

    def variables(self, env: Mapping[str, str], runs_hooks: bool = False) -> dict[str, str]:
        env = self.overlays.activate(env)
        redirected = {name: self._redirect_variable(name, value) for name, value in env.items()}
        redirected |= toolchains.output_variables(redirected, self._worktree.path, self._worktree.private)
        if not runs_hooks:
            redirected |= toolchains.NO_HOOK_INSTALL
        return redirected

    def prepare_command(self, text: str) -> str:
        """Make the overlays that a user's command needs, and return the command as it is to be run.

        Only paths to virtual environments are redirected, because a command may name the checkout on purpose.
        """
        rewritten = self.overlays.rewrite_command(text)
        self.overlays.make_for_command(text)
        return rewritten

    def path_for_command(self, path: Path) -> Path:
        return path

    def leaks(self, commands: list[str]) -> list[str]:
        found = [*self._variable_leaks.values(), *self.overlays.leaks()]
        for command in commands:
            paths = self._redirect.checkout_paths(self.overlays.rewrite_command(command))
            if paths and not self._is_checkout_only_file(paths[0]):
                found.append(f"a command in the settings or the task names {paths[0]}")
        return list(dict.fromkeys(found))

    def _is_checkout_only_file(self, path: Path) -> bool:
        """Whether `path` is a file that the worktree has no version of, such as a key."""
        return path.is_file() and self._redirect.rewrite(str(path)) == str(path)

    def _redirect_variable(self, name: str, value: str) -> str:
        if "/" not in value or _NEVER_REDIRECTED.fullmatch(name):
            return value
        self._variable_leaks.pop(name, None)
        redirected = self._redirect.rewrite(value, always=bool(_BUILD_OUTPUT.fullmatch(name)))
        remaining = [path for path in self._redirect.checkout_paths(redirected) if path.is_dir()]
        # If the user's home folder is in the checkout, so are most paths, and that is no leak.
        if not remaining or Path.home().is_relative_to(self._worktree.repo.root):
            return redirected
        self._variable_leaks[name] = f"${name} leads to {remaining[0]}, which only your checkout has"
        if _SEARCH_PATH.fullmatch(name):
            return self._search_worktree_first(redirected)
        return redirected

    def _search_worktree_first(self, search_path: str) -> str:
        """Put the worktree's version before each entry in the checkout, because the command may yet build it."""
        entries = []
        for entry in search_path.split(os.pathsep):
            entries += [self._redirect.rewrite(entry, always=True), entry]
        return os.pathsep.join(dict.fromkeys(entries))
