"""Find the ignored files that a project needs and that a sandbox would not show, to propose `link` and `copy`."""

from __future__ import annotations

import posixpath
import re

from mdfleet.git.repository import Repository
from mdfleet.sandbox import ignored_folders
from mdfleet.toolchains import Project

# Only these names are trusted. A folder such as `config/` or `private/` is often partly ignored for its secrets.
_DATA_FOLDER = re.compile(r"(?i)data|datasets?|test_?data|fixtures|corpus|corpora|weights|checkpoints|models")
_GENERATED_MODULE = re.compile(r"_*version_*\.py|.*_pb2(_grpc)?\.py|.*\.so")


def data_folders(repo: Repository) -> list[str]:
    """List the data folders that git ignores only in part. One that seems to hold a secret is left out."""
    found = set()
    for path in ignored_folders.files_outside(repo):
        folder = _enclosing_data_folder(path)
        if folder and not path.endswith((".py", ".so")):
            found.add(folder)
    return [folder for folder in sorted(found) if not _holds_secret(repo, folder)]


def generated_modules(repo: Repository, project: Project) -> list[str]:
    """List the ignored Python modules that lie among the project's own, as patterns."""
    packages = {posixpath.dirname(path) for path in project.matching("**/*.py")}
    found = []
    for path in ignored_folders.files_outside(repo):
        folder, name = posixpath.split(path)
        if folder in packages and _GENERATED_MODULE.fullmatch(name) and not ignored_folders.may_be_secret(path):
            # The name of an extension module changes with the version of Python.
            found.append(re.sub(r"\.[^./]+\.so$", ".*.so", path))
    return list(dict.fromkeys(found))


def _enclosing_data_folder(path: str) -> str | None:
    folders = path.split("/")[:-1]
    for depth, name in enumerate(folders, 1):
        if _DATA_FOLDER.fullmatch(name):
            return "/".join(folders[:depth])
    return None


def _holds_secret(repo: Repository, folder: str) -> bool:
    """`link` shows all that is untracked in the folder, whether or not it is ignored."""
    untracked = repo.git.fields("--literal-pathspecs", "ls-files", "-z", "--others", "--", folder)
    return any(map(ignored_folders.may_be_secret, untracked))
