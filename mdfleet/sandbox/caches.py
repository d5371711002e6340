"""The folders outside a project that package managers and build tools write to."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path

from mdfleet.sandbox import secrets

# Each variable moves a cache. The value is its usual place in the home folder, unless that is in `~/.cache`.
_MOVABLE = {
    "npm_config_cache": ".npm",
    "PNPM_HOME": ".local/share/pnpm",
    "YARN_GLOBAL_FOLDER": ".yarn/berry",
    "BUN_INSTALL": ".bun",
    "CARGO_HOME": ".cargo",
    "GOPATH": "go",
    "GRADLE_USER_HOME": ".gradle",
    "NUGET_PACKAGES": ".nuget/packages",
    **dict.fromkeys(("NPM_CONFIG_CACHE", "YARN_CACHE_FOLDER", "GOCACHE", "GOMODCACHE", "CCACHE_DIR"), ""),
    "npm_config_store_dir": "",  # This one is pnpm's.
    **dict.fromkeys(("PIP_CACHE_DIR", "UV_CACHE_DIR", "POETRY_CACHE_DIR", "PRE_COMMIT_HOME", "HF_HOME"), ""),
}
_FIXED = (".m2", ".ivy2", ".sbt", ".gem", ".bundle", ".pub-cache", ".hex", ".mix", ".cabal", ".stack", ".deno")


def user_cache(env: Mapping[str, str]) -> Path:
    return Path(env.get("XDG_CACHE_HOME") or _home(env) / ".cache").resolve()


def folders(env: Mapping[str, str]) -> list[Path]:
    """List the caches that exist. One that lies inside another is left out."""
    fixed = [_home(env) / name for name in _FIXED]
    found = secrets.existing([user_cache(env), *_movable(env).values(), *fixed])
    return [folder for folder in found if folder.is_dir() and set(found).isdisjoint(folder.parents)]


def variables(env: Mapping[str, str], is_writable: Callable[[Path], bool]) -> dict[str, str]:
    """Move each cache that could not be written to, or not be made, into the user's cache folder."""
    moved = {"UV_LINK_MODE": env.get("UV_LINK_MODE", "copy")}  # A hard link cannot lead from one mount to another.
    for name, folder in _movable(env).items():
        if not is_writable(folder.resolve()):
            moved[name] = str(user_cache(env) / "mdfleet" / name.lower())
    return moved


def _movable(env: Mapping[str, str]) -> dict[str, Path]:
    found = {}
    for name, usual in _MOVABLE.items():
        if env.get(name, "").startswith("/"):
            found[name] = Path(env[name].split(":")[0])
        elif usual and not env.get(name) and not env.get(name.upper()):
            found[name] = _home(env) / usual
    return found


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())
