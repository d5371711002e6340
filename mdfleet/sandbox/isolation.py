"""The variables and paths of a sandboxed command. Few differ from the user's, since the project is where it was."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

from mdfleet import toolchains
from mdfleet.git import sandbox_git
from mdfleet.sandbox import caches
from mdfleet.sandbox.view import BUILD_FOLDER, View
from mdfleet.system import files
from mdfleet.toolchains.conventions import is_virtualenv, makes_virtualenv
from mdfleet.toolchains.node import pnpm_store


class SandboxIsolation:
    """The `Isolation` of a worktree that is seen through a sandbox."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._checkout = view.project.checkout
        self._pnpm_store = pnpm_store(self._checkout)

    def variables(self, env: Mapping[str, str], runs_hooks: bool = False) -> dict[str, str]:
        env = dict(env)
        if makes_virtualenv(self._view.settings.setup or ""):
            self._forget_read_only_venv(env)
        venv = self._venv_to_activate()
        if venv:
            entries = [f"{venv}/bin", *env.get("PATH", os.defpath).split(os.pathsep)]
            env["PATH"] = os.pathsep.join(dict.fromkeys(entries))
            env["VIRTUAL_ENV"] = str(venv)
        if self._pnpm_store:
            # The project is on a mount of its own, so pnpm would start a new store there and refuse `node_modules`.
            env["npm_config_store_dir"] = str(self._pnpm_store)
        writable = self._view.writable_folders(env)
        env |= caches.variables(env, lambda path: any(map(path.is_relative_to, writable)))
        env |= toolchains.build_variables(env, BUILD_FOLDER)
        if not runs_hooks:
            env |= toolchains.NO_HOOK_INSTALL
        return env

    def prepare_command(self, text: str) -> str:
        return text

    def path_for_command(self, path: Path) -> Path:
        worktree = self._view.worktree
        if path.is_relative_to(worktree.path):
            return self._checkout / path.relative_to(worktree.path)
        if path.is_relative_to(worktree.repo.common_dir):
            return sandbox_git.MOUNT_POINT / path.relative_to(worktree.repo.common_dir)
        return path

    def leaks(self, commands: list[str]) -> list[str]:
        """No path leads to the user's files. But an environment may hold a copy of them, unless it was replaced."""
        found = []
        for layer in self._view.layers(os.environ):
            above = [*self._view.store.lower_folders(layer)[1:], layer.upper]
            for file in layer.source.glob("lib/*/site-packages/*.dist-info/direct_url.json"):
                install = file.parent.relative_to(layer.source)
                if self._is_copy_of_project(file) and not any(os.path.lexists(folder / install) for folder in above):
                    name = install.name.partition("-")[0]
                    found.append(f"{layer.source} holds a copy of {name} that is not an editable install")
        return found

    def _venv_to_activate(self) -> Path | None:
        """Return the venv that `link` names, or else the one that `setup` makes for pip."""
        settings = self._view.settings
        for path in settings.link:
            if is_virtualenv(self._checkout / path):
                return self._checkout / path
        if "-m venv" in (settings.setup or "") and is_virtualenv(self._view.worktree.path / ".venv"):
            return self._checkout / ".venv"
        return None

    def _forget_read_only_venv(self, env: dict[str, str]) -> None:
        """Poetry and uv would try to install into the venv that these variables name. Without them they make one."""
        if self._view.support.no_overlays:
            env.pop("VIRTUAL_ENV", None)
            env.pop("UV_PROJECT_ENVIRONMENT", None)

    def _is_copy_of_project(self, direct_url: Path) -> bool:
        origin = files.read_json(direct_url)
        if "dir_info" not in origin or origin["dir_info"].get("editable"):
            return False
        return Path(unquote(origin.get("url", "")).removeprefix("file://")).is_relative_to(self._checkout)
