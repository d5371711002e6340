"""Finds Gemini CLI's config folder, and builds a temporary stand-in for it that has mdfleet's hook.

Gemini CLI takes hooks only from the user's folder, the project, and files that root owns. So each run gets a folder of
links to all the user's files, including the login, with the hook added as one more extension.

The user's `tmp/` holds chats, but also memory, skills and programs that Gemini CLI loads. So a task in a sandbox has
a `tmp/` of its own instead, among the adapter's files.
"""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from mdfleet.agents.parsing import json_object
from mdfleet.agents.protocol import Env, Launch
from mdfleet.errors import MdfleetError
from mdfleet.system import files

HOOK_EXTENSION = "mdfleet-guard"
_PROJECT_MARKER = ".project_root"  # This file names the worktree that a project's folder is for.
_PROJECT_FILES = ("tmp", "history", "projects.json")  # These say which project has which chats.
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


def login_files(user_config: Path) -> list[Path]:
    names = ("oauth_creds.json", "gemini-credentials.json", "mcp-oauth-tokens.json", "a2a-oauth-tokens.json")
    return [user_config / name for name in names]


def projects_folder(launch: Launch) -> Path:
    """Return the folder that is `tmp/` to this run. Each kind of sandbox gives the project a different path."""
    if launch.sandbox is None:
        return user_folder(launch.env) / "tmp"
    return launch.scratch / f"gemini-in-{launch.sandbox}-sandbox"


def find_chat(projects: Path, session: str) -> Path | None:
    """Return the largest of the files that record a session."""
    paths = projects.glob(f"*/chats/session-*-{session[:8]}.jsonl")
    return max(filter(Path.is_file, paths), key=lambda path: path.stat().st_size, default=None)


def find_sandboxed_chat(scratch: Path, session: str) -> Path | None:
    """Return the file of a session that was held in a sandbox. A link that the run has left is not followed."""
    for projects in scratch.resolve().glob("gemini-in-*-sandbox"):
        chat = find_chat(projects, session)
        if chat and chat.resolve() == chat:
            return chat
    return None


def create_run_home(home: Path, launch: Launch) -> None:
    """Create `home` from scratch, for use as `GEMINI_CLI_HOME`."""
    files.remove(home)
    _write_hook_extension(home / ".gemini/extensions" / HOOK_EXTENSION, launch.guard)
    projects = projects_folder(launch)
    if launch.sandbox and (projects.is_symlink() or projects.is_file()):
        projects.unlink()
    projects.mkdir(parents=True, exist_ok=True)
    (home / ".gemini/tmp").symlink_to(projects)

    user_config = user_folder(launch.env)
    user_home = user_config.parent
    entries = list(user_config.glob("*"))
    if launch.sandbox:
        entries = [entry for entry in entries if entry.name not in _PROJECT_FILES]
    for path in [*entries, *user_config.glob("extensions/*"), user_home / ".agents", user_home / ".env"]:
        link = home / path.relative_to(user_home)
        if path.exists() and not link.exists():
            link.symlink_to(path)


def set_shell_timeout(home: Path, seconds: int) -> None:
    """Limit how long a command may be silent, unless the user has a limit."""
    settings = _read_settings(home)
    if settings is None:
        return
    shell_settings = settings.setdefault("tools", {}).setdefault("shell", {})
    if "inactivityTimeout" not in shell_settings:
        shell_settings["inactivityTimeout"] = seconds
        _write_settings(home, settings)


def set_security(home: Path, name: str, value: object) -> None:
    """Set one of the settings under `security`."""
    settings = _read_settings(home)
    if settings is None:
        raise MdfleetError(f"{(home / '.gemini/settings.json').resolve()} is not valid JSON", "Correct it.")
    settings.setdefault("security", {})[name] = value
    _write_settings(home, settings)


def _read_settings(home: Path) -> dict[str, Any] | None:
    text = _COMMENT.sub(r"\1", files.read_text(home / ".gemini/settings.json"))
    return json_object(text.strip() or "{}")


def _write_settings(home: Path, settings: dict[str, Any]) -> None:
    """The new file replaces the link to the user's settings, which stay as they are."""
    files.atomic_write(home / ".gemini/settings.json", json.dumps(settings), mode=0o600, durable=False)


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
