"""Finds Gemini CLI's config folder, and builds a temporary stand-in for it that has mdfleet's hook.

Gemini CLI takes hooks only from the user's folder, the project, and files that root owns. So each run gets a folder of
links to all the user's files, including the login, with the hook added as one more extension.
"""

from __future__ import annotations

import json
import re
import shutil
from pathlib import Path

from mdfleet.agents.parsing import json_object
from mdfleet.agents.protocol import Env
from mdfleet.system import files

HOOK_EXTENSION = "mdfleet-guard"
_PROJECT_MARKER = ".project_root"  # This file names the worktree that a project's folder is for.
# The settings are JSON with comments. The pattern also matches strings, which are kept, as they may hold `//`.
_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.S)


def user_folder(env: Env) -> Path:
    home = env.get("GEMINI_CLI_HOME") or env.get("HOME") or Path.home()
    return Path(home, ".gemini").absolute()


def login_method(env: Env) -> str:
    """Return the way of signing in that the user has selected, or "" if there is none."""
    selected = re.search(r'"selectedType"\s*:\s*"([\w-]+)"', files.read_text(user_folder(env) / "settings.json"))
    if not selected:
        return ""
    return selected[1]


def create_run_home(home: Path, user_config: Path, guard: str) -> None:
    """Create `home` from scratch, for use as `GEMINI_CLI_HOME`."""
    shutil.rmtree(home, ignore_errors=True)
    _write_hook_extension(home / ".gemini/extensions" / HOOK_EXTENSION, guard)
    # This folder must exist to be linked, so that the run's conversations are stored with the user's others.
    (user_config / "tmp").mkdir(parents=True, exist_ok=True)
    user_home = user_config.parent
    for path in [*user_config.glob("*"), *user_config.glob("extensions/*"), user_home / ".agents", user_home / ".env"]:
        link = home / path.relative_to(user_home)
        if path.exists() and not link.exists():
            link.symlink_to(path)


def set_shell_timeout(home: Path, seconds: int) -> None:
    """Replace the link to the user's settings by a copy that limits silent commands, unless the user has a limit."""
    path = home / ".gemini/settings.json"
    text = _COMMENT.sub(r"\1", files.read_text(path))
    settings = json_object(text.strip() or "{}")
    if settings is None or "inactivityTimeout" in text:
        return
    shell_settings = settings.setdefault("tools", {}).setdefault("shell", {})
    shell_settings["inactivityTimeout"] = seconds
    path.unlink(missing_ok=True)
    files.atomic_write(path, json.dumps(settings), mode=0o600, durable=False)


def matching_project_folder(project: Path, other_config: Path) -> Path:
    """Find or create another account's folder for the same worktree. The folder's name may differ between accounts."""
    worktree = files.read_text(project / _PROJECT_MARKER)
    for marker in other_config.glob(f"tmp/*/{_PROJECT_MARKER}"):
        if files.read_text(marker) == worktree:
            return marker.parent
    folder = other_config / "tmp" / project.name
    number = 0
    while folder.exists():
        number += 1
        folder = folder.with_name(f"{project.name}-{number}")
    folder.mkdir(parents=True)
    (folder / _PROJECT_MARKER).write_text(worktree)
    return folder


def _write_hook_extension(extension: Path, guard: str) -> None:
    hook = {"type": "command", "name": "mdfleet guard", "command": guard}
    hooks = {"BeforeTool": [{"matcher": "^(write_file|replace)$", "hooks": [hook]}]}
    (extension / "hooks").mkdir(parents=True)
    (extension / "hooks/hooks.json").write_text(json.dumps({"hooks": hooks}))
    (extension / "gemini-extension.json").write_text(json.dumps({"name": extension.name, "version": "1.0.0"}))
