"""What the agents' own sandboxes have in common, under `sandbox = "agent"`."""

from __future__ import annotations

import subprocess
from collections.abc import Sequence
from pathlib import Path

from mdfleet import words
from mdfleet.agents import permissions
from mdfleet.agents.protocol import Env, Launch

NEEDS_NAMESPACES = "On Linux it needs user namespaces. Allow them as docs/sandbox.md shows, or set `sandbox = false`."
_PROBE_SECONDS = 60


def writable_folders(launch: Launch) -> list[Path]:
    """Return the real paths of the folders in which commands may write."""
    folders = [*map(Path, permissions.writable_folders(launch)), *launch.git_dirs, *temp_folders(launch)]
    return list(dict.fromkeys(folder.resolve() for folder in folders))


def temp_folders(launch: Launch) -> list[Path]:
    """Return $TMPDIR and /tmp, except for one that holds the home folder, the repository or mdfleet's own files."""
    guarded = [Path(launch.env.get("HOME") or Path.home()), launch.worktree, *launch.git_dirs]
    folders = []
    for name in (launch.env.get("TMPDIR") or "/tmp", "/tmp"):
        folder = Path(name).resolve()
        if folder.is_dir() and not any(path.resolve().is_relative_to(folder) for path in guarded):
            folders.append(folder)
    return folders


def cache_variables(launch: Launch) -> dict[str, str]:
    """uv runs nothing unless it can write to its cache. It gets an empty one, unless `allow` opens the user's."""
    user_cache = launch.env.get("XDG_CACHE_HOME") or Path(launch.env.get("HOME") or Path.home(), ".cache")
    cache = Path(launch.env.get("UV_CACHE_DIR") or Path(user_cache, "uv")).resolve()
    if any(map(cache.is_relative_to, writable_folders(launch))):
        return {}
    return {"UV_CACHE_DIR": str(launch.run_folder / ".cache/uv")}


def probe(argv: Sequence[str], env: Env) -> str:
    """Run a command that starts a sandbox and does nothing in it. Return the error, or an empty string."""
    try:
        ended = subprocess.run(argv, env=env, cwd="/", input="", capture_output=True, text=True, timeout=_PROBE_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if ended.returncode == 0:
        return ""
    return words.one_line(ended.stderr[-500:], 500) or f"{argv[0]} exited with {ended.returncode}"
