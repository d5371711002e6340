"""Where Claude Code keeps an account's files, and moving a conversation into and out of mdfleet's sandbox.

In the sandbox, a run has the path of the user's checkout. Its folder in `projects/` would be the user's own, with
their conversations and with the memory that their next session loads. So it gets a `projects/` of the task's.
"""

from __future__ import annotations

import re
from pathlib import Path

from mdfleet.agents import transcript
from mdfleet.agents.claude_settings import claude_home
from mdfleet.agents.protocol import Env, Launch, Storage
from mdfleet.system import files, folders

_TASK_PROJECTS = "claude-projects"
# These hold the user's own sessions, and ways to reach them. Without overlays, a run could not write to them either.
_PRIVATE = """
    history.jsonl file-history paste-cache image-cache uploads plans tasks teams todos debug telemetry backups
    sessions session-env shell-snapshots rm-guard ide daemon jobs ssh
"""
_CONVERSATION_ID = re.compile(r"[\w-]+")  # The id comes from a run's output, and is put in a glob.


def storage(env: Env) -> Storage:
    folder = claude_home(env)
    # These have the user's MCP servers and the details of the login. A folder that is named has them inside it.
    beside = []
    if not env.get("CLAUDE_CONFIG_DIR"):
        beside = [folder.with_name(".claude.json"), folder.with_name(".claude.json.backup")]
    return Storage(
        folders=[folder],
        logins=[folder / ".credentials.json"],
        files=beside,
        programs=[Path.home() / ".claude/local"],
        private=[folder / name for name in _PRIVATE.split()],
        kept_with_task={folder / "projects": _TASK_PROJECTS},
    )


def is_with_task(conversation: str, scratch: Path) -> bool:
    return any((scratch / _TASK_PROJECTS).glob(f"*/{conversation}.jsonl"))


def bring_conversation(launch: Launch) -> None:
    """Put the conversation where this run will look for it, in case `sandbox` has changed since the last run."""
    conversation = launch.conversation or ""
    if not _CONVERSATION_ID.fullmatch(conversation):
        return
    accounts_projects = claude_home(launch.env) / "projects"
    tasks_projects = launch.scratch / _TASK_PROJECTS
    pattern = f"*/{conversation}.jsonl"
    if tasks_projects.is_symlink():
        tasks_projects.unlink()

    if launch.sandbox == "mdfleet":
        if not is_with_task(conversation, launch.scratch):
            transcript.copy(pattern, accounts_projects, tasks_projects)
    elif is_with_task(conversation, launch.scratch):
        # Claude Code looks for a conversation in every project's folder, so it need not join the user's own.
        destination = next(accounts_projects.glob(pattern), accounts_projects / f"mdfleet/{conversation}.jsonl")
        destination.parent.mkdir(parents=True, exist_ok=True)
        for _, file in folders.open_regular_files(tasks_projects, re.compile(rf"[^/]+/{conversation}\.jsonl")):
            files.atomic_write(destination, file.read(), mode=0o600)
        files.remove(tasks_projects)
