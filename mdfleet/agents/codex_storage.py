"""Where Codex keeps its files, and which of them a run in mdfleet's sandbox gets.

There a task's conversation is kept with the task. Every run has the checkout's path, so Codex would offer the user any
conversation that a run had left among theirs. It would also index all of the user's each time that it starts.
"""

from __future__ import annotations

from pathlib import Path

from mdfleet.agents import transcript
from mdfleet.agents.codex_options import codex_home
from mdfleet.agents.protocol import Env, Launch, Storage
from mdfleet.system import files

_ROLLOUT_GLOB = "*/*/*/rollout-*-{}.jsonl"
_TASK_SESSIONS = "codex-sessions"
_TASK_RULES = "codex-rules"
# Codex refuses `rm -f` unless a rule allows it. It judges a script that it cannot take apart as one call of the shell.
_ALLOW_REMOVING = """\
prefix_rule(pattern=["rm"], decision="allow")
prefix_rule(pattern=[["bash", "zsh", "sh"], ["-c", "-lc"]], decision="allow")
"""
# Codex must be able to write to these even without overlays. The last two hold the background server's sockets.
_PRIVATE = (
    *("tmp", ".tmp", "log", "shell_snapshots", "thread-writer-locks", "archived_sessions", "history.jsonl"),
    *("app-server-control", "app-server-daemon"),
)


def storage(env: Env) -> Storage:
    home = codex_home(env)
    return Storage(
        folders=[home],
        logins=[home / "installation_id"],  # Codex fails to start unless it can open this for writing.
        replaced_logins=[home / "auth.json", home / ".credentials.json"],  # The second is for MCP servers.
        programs=[home / "packages"],
        private=[home / name for name in _PRIVATE],
        kept_with_task={home / "sessions": _TASK_SESSIONS, home / "rules": _TASK_RULES},
    )


def throwaway_databases(env: Env) -> Path:
    """Return a folder for a sandboxed run's SQLite files. The user's are large, and may be in use."""
    return codex_home(env) / "mdfleet-sqlite"


def write_rules(launch: Launch) -> None:
    """Give a sandboxed run the user's rules and mdfleet's. Of two rules that match, Codex follows the stricter."""
    rules = launch.scratch / _TASK_RULES
    files.remove(rules)
    rules.mkdir()
    for path in codex_home(launch.env).glob("rules/*.rules"):
        (rules / path.name).write_text(files.read_text(path))
    (rules / "mdfleet-sandbox.rules").write_text(_ALLOW_REMOVING)


def sessions_folder(launch: Launch) -> Path:
    """Return the folder in which this run's rollout file is, as mdfleet sees it."""
    if launch.sandbox == "mdfleet":
        return launch.scratch / _TASK_SESSIONS
    return codex_home(launch.env) / "sessions"


def find_rollout(sessions: Path, thread: str) -> Path | None:
    return next(sessions.glob(_ROLLOUT_GLOB.format(thread)), None)


def is_with_task(thread: str, scratch: Path) -> bool:
    sessions = scratch / _TASK_SESSIONS
    return not sessions.is_symlink() and find_rollout(sessions, thread) is not None


def carry(thread: str, source: Env, target: Env) -> bool:
    return transcript.copy(f"sessions/{_ROLLOUT_GLOB.format(thread)}", codex_home(source), codex_home(target))


def fetch(launch: Launch, thread: str) -> None:
    """Put a conversation where this run looks for it, in case `sandbox` has changed since its last run."""
    pattern = _ROLLOUT_GLOB.format(thread)
    with_task = launch.scratch / _TASK_SESSIONS
    with_account = codex_home(launch.env) / "sessions"
    if launch.sandbox == "mdfleet" and not is_with_task(thread, launch.scratch):
        files.remove(with_task)
        transcript.copy(pattern, with_account, with_task)
    elif launch.sandbox != "mdfleet" and is_with_task(thread, launch.scratch):
        transcript.copy(pattern, with_task, with_account)
        files.remove(with_task)
