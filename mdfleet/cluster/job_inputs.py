"""What a node may ask for, for one job: commits as bundles, LFS files, and the files of `copy`."""

from __future__ import annotations

import hashlib
import os
import shutil
import stat
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from mdfleet.config.settings import Settings
from mdfleet.git.command import NO_HOOKS, Git
from mdfleet.git.copies import files_named_by
from mdfleet.git.repository import Repository
from mdfleet.model import globs
from mdfleet.system import files


class JobInputs:
    def __init__(self, repo: Repository, commit: str, settings: Settings, scratch: Path) -> None:
        """`scratch` is made when it is needed, and is the caller's to delete."""
        self._repo, self._commit, self._settings, self._scratch = repo, commit, settings, scratch

    @cached_property
    def copies(self) -> dict[str, tuple[str, int]]:
        """The digest and the mode of each file of `copy`, if those may travel."""
        found = {}
        for path in files_named_by(self._repo, self._settings.copy) if self._settings.ray.copy else ():
            if path not in self._tree:
                with (self._repo.root / path).open("rb") as file:
                    mode = stat.S_IMODE(os.fstat(file.fileno()).st_mode)
                    found[path] = hashlib.file_digest(file, "sha256").hexdigest(), mode
        return found

    @property
    def stamp(self) -> str:
        """Stands for `setup` and its inputs. Without `setup_inputs` nothing says that it may be skipped."""
        settings = self._settings
        if not settings.setup_inputs:
            return ""
        roots = tuple(map(globs.root, settings.setup_inputs))
        known = ((path, what) for path, what in {**self._tree, **self.copies}.items() if path.startswith(roots))
        inputs = [(path, what) for path, what in known if globs.matches(settings.setup_inputs, path)]
        return files.digest(ascii([settings.setup, inputs, sorted(self.copies)]).encode())

    def parcel(self, wish: Mapping[str, Any]) -> tuple[Path | None, dict[str, Any]]:
        """The file to send, if there is such a thing here, and the note that goes with it."""
        name = wish["id"]
        if wish["what"] == "copy":
            return self._repo.root / name if name in self.copies else None, {}
        # A submodule's name comes from a file that an agent may have written.
        top = self._repo.common_dir.resolve()
        git_dir = top.joinpath(*(f"modules/{part}" for part in wish["module"])).resolve()
        if not (git_dir.is_relative_to(top) and (git_dir / "objects").is_dir() and name.isalnum()):
            return None, {}
        if wish["what"] == "lfs":
            path = git_dir / "lfs/objects" / name[:2] / name[2:4] / name
            return path if path.is_file() else None, {}
        return self._bundle(git_dir, name, wish["held"]), {"shallow": files.read_text(git_dir / "shallow")}

    @cached_property
    def _tree(self) -> dict[str, str]:
        entries = (entry.split("\t", 1) for entry in self._repo.git.fields("ls-tree", "-r", "-z", self._commit))
        return {path: facts for facts, path in entries}

    def _bundle(self, git_dir: Path, commit: str, held: Sequence[str]) -> Path | None:
        """A bundle must name a ref, so it is made in a repository of our own that reads the user's objects."""
        folder = self._scratch / commit
        files.remove(folder)
        (folder / "refs").mkdir(parents=True)
        (folder / "HEAD").write_text(f"{commit}\n")
        if len(commit) > 40:
            (folder / "config").write_text("[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n")
        if (git_dir / "shallow").exists():
            shutil.copy(git_dir / "shallow", folder)
        git, env = Git(folder, (*NO_HOOKS, "--git-dir=.")), {"GIT_OBJECT_DIRECTORY": str(git_dir / "objects")}
        kinds = git("cat-file", "--batch-check", stdin="\n".join([commit, *held]), env=env).splitlines()
        known = [line.split()[0] for line in kinds if line.split()[1] == "commit"]
        if commit not in known:
            return None
        wanted = "".join(["HEAD\n", *(f"^{old}\n" for old in known[1:])])
        git("bundle", "create", "--quiet", "bundle", "--stdin", stdin=wanted, env=env)
        return folder / "bundle"
