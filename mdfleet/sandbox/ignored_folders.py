"""Which of the ignored folders in the user's checkout a sandbox shows."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from pathlib import Path

from mdfleet.git.repository import Repository
from mdfleet.sandbox import secrets
from mdfleet.system import files
from mdfleet.toolchains.conventions import DEPENDENCY_FOLDERS, PACKAGE_MANIFESTS, is_virtualenv

# Tools make these again in a moment, and a large project has hundreds of them.
_CACHE = re.compile(r"__pycache__|\.(pytest|mypy|ruff|import_linter)_cache|\.hypothesis|\.ipynb_checkpoints|htmlcov")
_BUILD_OUTPUT = re.compile(r"_?build|builddir|cmake-build-.*|dist|out|target|coverage|\.(next|nuxt|svelte-kit|turbo)")
_BUILD_OUTPUT_OF_PACKAGE = ("lib", "esm", "cjs", "bin", "obj")  # Elsewhere than beside a manifest, these hold sources.
_LITTER = re.compile(r"\.DS_Store|Thumbs\.db|\.coverage.*|\.eslintcache|.*(\.py[co]|\.sw[op]|\.log|\.tsbuildinfo|~)")
_SECRET_FILE = re.compile(r"(?i).*(secret|credential|password|token(?!iz)|service.?account).*|id_[a-z0-9]+|\.\w+rc")
_SECRET_SUFFIXES = (".env", ".key", ".pem", ".p12", ".pfx", ".jks", ".kdbx", ".gpg", ".tfvars", ".tfstate")


def find(repo: Repository, link: Collection[str], never: Collection[Path]) -> list[str]:
    """List the folders, and symlinks to folders, that git ignores whole. None is, or lies in, one of `never`."""
    paths = _ignored(repo)
    # Git also lists a folder that merely has nothing but ignored files, such as an `.env`. It then lists those too.
    partly_ignored = {os.path.dirname(path) for path in paths}

    found: list[str] = []
    for path in sorted(paths):
        folder = repo.root / path
        if not folder.is_dir() or any(path.startswith(f"{outer}/") for outer in found):
            continue
        if path in partly_ignored and not (ignores_itself(folder) and f"{path}/.gitignore" in paths):
            continue
        if not any(folder.resolve().is_relative_to(other) for other in never):
            found.append(path)
    return [path for path in found if path in link or _is_wanted(repo.root, path)]


def ignores_itself(folder: Path) -> bool:
    """Tools such as uv put a `.gitignore` with a `*` in the folders that they make."""
    return "*" in files.read_text(folder / ".gitignore").split()


def files_outside(repo: Repository) -> list[str]:
    """List the ignored files that are in no folder that git ignores whole, except litter such as logs."""
    paths = _ignored(repo)
    folders = tuple(f"{path}/" for path in find(repo, paths, never=()))
    found = [path for path in sorted(paths) if not path.startswith(folders) and (repo.root / path).is_file()]
    return [path for path in found if not _LITTER.fullmatch(os.path.basename(path))]


def unwanted(repo: Repository, never: Collection[Path]) -> list[str]:
    """List the folders that git ignores whole and that are shown only if `link` names them, except tools' caches."""
    folders = find(repo, _ignored(repo), never)
    return [path for path in folders if not _is_wanted(repo.root, path) and not _is_cache(path)]


def may_be_secret(path: str) -> bool:
    """This errs on the safe side, since it only keeps `init --auto` from proposing a file."""
    if path.lower().endswith(_SECRET_SUFFIXES):
        return True
    return any(secrets.looks_secret(name) or _SECRET_FILE.fullmatch(name) for name in path.split("/"))


def is_build_output(checkout: Path, path: str) -> bool:
    folder = checkout / path
    if folder.name in _BUILD_OUTPUT_OF_PACKAGE:
        return any((folder.parent / manifest).exists() for manifest in PACKAGE_MANIFESTS)
    return bool(_BUILD_OUTPUT.fullmatch(folder.name)) and not is_virtualenv(folder)


def holds_dependencies(folder: Path) -> bool:
    return folder.name in (*DEPENDENCY_FOLDERS, "vendor", "deps")


def _ignored(repo: Repository) -> set[str]:
    listed = repo.git.fields("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return {path.removesuffix("/") for path in listed}


def _is_cache(path: str) -> bool:
    return any(map(_CACHE.fullmatch, path.split("/")))


def _is_wanted(checkout: Path, path: str) -> bool:
    if is_virtualenv(checkout / path):  # Some people call theirs `.env`.
        return True
    folder = checkout / path
    if folder.name == "target" and (folder.parent / "Cargo.toml").exists():
        # Cargo compares file times, so it would take the user's newer build for one of the worktree's sources.
        # `cargo clean` would also fail, because a mount cannot be deleted.
        return False
    return not _is_cache(path) and not any(map(secrets.looks_secret, path.split("/")))
