"""The inputs that a node may request for one job: commits as bundles, LFS files, and the files of `copy`."""

from __future__ import annotations

import hashlib
import logging
import os
import shutil
import stat
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import psutil

from mdfleet.config.layout import Layout
from mdfleet.config.settings import Settings
from mdfleet.git.command import NO_HOOKS, Git
from mdfleet.git.copies import untracked_files_matching
from mdfleet.git.repository import Repository
from mdfleet.model import globs
from mdfleet.system import files

_SCRATCH_ROOT = "parcels"
_SHA256_CONFIG = "[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Upload:
    """The answer to a node's request."""

    path: Path | None = None  # None if this machine does not have the file either.
    metadata: dict[str, Any] = field(default_factory=dict)


class JobInputs:
    """Finds or builds the files that a node requests. The caller must delete the `scratch` folder afterwards."""

    def __init__(self, repo: Repository, commit: str, settings: Settings, scratch: Path) -> None:
        self._repo = repo
        self._commit = commit
        self._settings = settings
        self.scratch = scratch

    @cached_property
    def copies(self) -> dict[str, tuple[str, int]]:
        """The digest and mode of each untracked file that `copy` names. This is empty unless `ray.copy` is on."""
        if not self._settings.ray.copy:
            return {}
        copies = {}
        for path in untracked_files_matching(self._repo, self._settings.copy):
            if path in self._tracked:
                continue
            with (self._repo.root / path).open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
                mode = stat.S_IMODE(os.fstat(file.fileno()).st_mode)
            copies[path] = (digest, mode)
        return copies

    def setup_stamp(self) -> str:
        """Return a digest of `setup` and its inputs. Without `setup_inputs` it is empty, and `setup` always runs."""
        patterns = self._settings.setup_inputs
        if not patterns:
            return ""
        roots = tuple(globs.root(pattern) for pattern in patterns)
        inputs = []
        for path, version in {**self._tracked, **self.copies}.items():
            if path.startswith(roots) and globs.matches(patterns, path):  # The prefix test is only for speed.
                inputs.append((path, version))
        return files.digest(ascii([self._settings.setup, inputs, sorted(self.copies)]).encode())

    def find(self, request: Mapping[str, Any]) -> Upload:
        """Answer a request from a node's `Downloader`."""
        name = request["id"]
        if request["kind"] == "copy":
            if name not in self.copies:
                return Upload()
            return Upload(self._repo.root / name)
        git_dir = self._git_dir(request["submodule"])
        if git_dir is None or not name.isalnum():
            return Upload()
        if request["kind"] == "lfs":
            path = git_dir / "lfs/objects" / name[:2] / name[2:4] / name
            if not path.is_file():
                return Upload()
            return Upload(path)
        bundle = self._make_bundle(git_dir, name, request["cached"])
        return Upload(bundle, {"shallow": files.read_text(git_dir / "shallow")})

    @cached_property
    def _tracked(self) -> dict[str, str]:
        """The mode, type and object id of each path in the commit."""
        tracked = {}
        for entry in self._repo.git.fields("ls-tree", "-r", "-z", self._commit):
            details, path = entry.split("\t", 1)
            tracked[path] = details
        return tracked

    def _git_dir(self, submodule: Sequence[str]) -> Path | None:
        top = self._repo.common_dir.resolve()
        git_dir = top.joinpath(*(f"modules/{name}" for name in submodule)).resolve()
        # A submodule's name comes from a file that an agent may have written, so it could lead anywhere.
        if git_dir.is_relative_to(top) and (git_dir / "objects").is_dir():
            return git_dir
        return None

    def _make_bundle(self, git_dir: Path, commit: str, cached: Sequence[str]) -> Path | None:
        """Bundle `commit`, without the history of the commits that the node has cached.

        A bundle must name a ref, so it is made in a scratch repository that reads the user's objects.
        """
        folder = self.scratch / commit
        files.remove(folder)
        (folder / "refs").mkdir(parents=True)
        (folder / "HEAD").write_text(f"{commit}\n")
        if len(commit) > 40:
            (folder / "config").write_text(_SHA256_CONFIG)
        if (git_dir / "shallow").exists():
            shutil.copy(git_dir / "shallow", folder)

        git = Git(folder, (*NO_HOOKS, "--git-dir=."))
        env = {"GIT_OBJECT_DIRECTORY": str(git_dir / "objects")}
        present = []
        for line in git("cat-file", "--batch-check", stdin="\n".join([commit, *cached]), env=env).splitlines():
            object_id, object_type, *_ = line.split()
            if object_type == "commit":
                present.append(object_id)
        if commit not in present:
            return None
        exclusions = "".join(f"^{cached_commit}\n" for cached_commit in present[1:])
        git("bundle", "create", "--quiet", "bundle", "--stdin", stdin=f"HEAD\n{exclusions}", env=env)
        return folder / "bundle"


def new_scratch_folder(layout: Layout) -> Path:
    """Return an unused path in which to make bundles. The folder is not created."""
    return layout.state_dir / _SCRATCH_ROOT / f"{os.getpid()}-{os.urandom(4).hex()}"


def remove_stale_scratch_folders(layout: Layout) -> None:
    """Delete the scratch folders of processes that were killed."""
    for folder in (layout.state_dir / _SCRATCH_ROOT).glob("[0-9]*-*"):
        pid, _, _ = folder.name.partition("-")
        try:
            if not psutil.pid_exists(int(pid)):
                files.remove(folder)
        except (OSError, ValueError) as error:
            logger.debug("could not remove %s: %s", folder, error)
