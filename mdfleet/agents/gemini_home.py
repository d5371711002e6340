"""Gemini CLI's config folder, and a stand-in for it that lasts one run.

The program takes hooks only from the user's folder, the project, and files that root owns. So a run gets a folder of
links to all that the user has, login included, with the hook added as one more extension.
"""

from __future__ import annotations

import itertools
import json
import re
import shutil
from pathlib import Path

from mdfleet.agents.protocol import Env, json_object
from mdfleet.system import files

_OWNER = ".project_root"
# The settings are JSON with comments. A string is matched too, and kept, since it may hold `//`.
_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.S)


def of(env: Env) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or env.get("HOME") or Path.home(), ".gemini").absolute()


def with_hook(real: Path, home: Path, guard: str) -> Path:
    """Make `home` afresh, for `GEMINI_CLI_HOME`."""
    shutil.rmtree(home, ignore_errors=True)
    (real / "tmp").mkdir(parents=True, exist_ok=True)  # conversations belong with the user's others
    extension = home / ".gemini/extensions/mdfleet-guard"
    (extension / "hooks").mkdir(parents=True)
    hook = {"type": "command", "name": "mdfleet guard", "command": guard}
    hooks = {"BeforeTool": [{"matcher": "^(write_file|replace)$", "hooks": [hook]}]}
    (extension / "hooks/hooks.json").write_text(json.dumps({"hooks": hooks}))
    (extension / "gemini-extension.json").write_text(json.dumps({"name": extension.name, "version": "1.0.0"}))
    for path in [*real.glob("*"), *real.glob("extensions/*"), real.with_name(".agents"), real.with_name(".env")]:
        link = home / path.relative_to(real.parent)
        if path.exists() and not link.exists():
            link.symlink_to(path)
    return home


def set_shell_limit(home: Path, seconds: int) -> None:
    """Put a copy of the user's settings in place of the link, with a limit on silent commands unless they have one."""
    path = home / ".gemini/settings.json"
    text = _COMMENT.sub(r"\1", files.read_text(path))
    settings = json_object(text.strip() or "{}")
    if settings is None or "inactivityTimeout" in text:
        return
    settings.setdefault("tools", {}).setdefault("shell", {})["inactivityTimeout"] = seconds
    path.unlink(missing_ok=True)
    files.atomic_write(path, json.dumps(settings), mode=0o600, durable=False)


def project_like(project: Path, other: Path) -> Path:
    """Another account's folder for the same worktree. Its name there may differ: a marker says whose each one is."""
    worktree = files.read_text(project / _OWNER)
    if marker := next((path for path in other.glob(f"tmp/*/{_OWNER}") if files.read_text(path) == worktree), None):
        return marker.parent
    names = itertools.chain([project.name], (f"{project.name}-{number}" for number in itertools.count(1)))
    twin = next(other / "tmp" / name for name in names if not (other / "tmp" / name).exists())
    twin.mkdir(parents=True)
    (twin / _OWNER).write_text(worktree)
    return twin
