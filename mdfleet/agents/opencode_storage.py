"""Where opencode keeps an account's files, and moving a conversation into and out of mdfleet's sandbox.

One database holds all of an account's conversations, with its projects' commands and permissions.
A sandboxed task gets a database of its own, which has only its conversation and the account's logins.
"""

from __future__ import annotations

import contextlib
import json
import logging
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

from mdfleet.agents.protocol import Env, Launch, Storage, config_folder
from mdfleet.system import files

_TASK_DATABASE = "opencode/opencode.db"
_PRIVATE_DATA = ("storage", "log", "tool-output", "plans", "worktree")
_PRIVATE_STATE = ("prompt-history.jsonl", "prompt-stash.jsonl", "locks")
_VERSION_TABLES = ("migration", "data_migration")
_LOGIN_TABLES = ("account", "account_state", "control_account", "credential")
# Each table that holds a part of a conversation, and its column for the conversation's id.
_CONVERSATION_TABLES = {
    "session": "id",
    **dict.fromkeys(("message", "part", "todo", "session_message", "session_context_epoch"), "session_id"),
    **dict.fromkeys(("event_sequence", "event"), "aggregate_id"),
}
# With these columns, a run could give a later one commands to run, permissions, or another place to work.
_NEVER_COPIED = ("commands", "permission", "workspace_id", "revert")
# opencode sets these rules when it starts an unattended conversation, so that it never waits for a user.
_UNATTENDED = [
    {"permission": tool, "pattern": "*", "action": "deny"} for tool in ("question", "plan_enter", "plan_exit")
]
_TIMEOUT_SECONDS = 60

logger = logging.getLogger(__name__)


def data_folder(env: Env) -> Path:
    return config_folder(env, "XDG_DATA_HOME", ".local/share") / "opencode"


def storage(env: Env) -> Storage:
    data = data_folder(env)
    state = config_folder(env, "XDG_STATE_HOME", ".local/state") / "opencode"
    config = config_folder(env, "XDG_CONFIG_HOME", ".config") / "opencode"
    # opencode writes to each folder of settings that it finds.
    more_config = [
        Path(env.get("HOME") or Path.home(), ".opencode"),
        config_folder(env, "OPENCODE_CONFIG_DIR", ".opencode"),
    ]
    databases = [*data.glob("*.db*"), *(Path(f"{_accounts_database(env)}{suffix}") for suffix in ("", "-wal"))]
    return Storage(
        folders=[data, state, config, *filter(Path.is_dir, more_config)],
        logins=[data / "auth.json", data / "mcp-auth.json"],
        programs=[Path.home() / ".opencode/bin"],
        private=[*databases, *(data / name for name in _PRIVATE_DATA), *(state / name for name in _PRIVATE_STATE)],
        kept_with_task={data / "snapshot": "opencode-snapshots"},
    )


def is_with_task(conversation: str, scratch: Path) -> bool:
    database = scratch / _TASK_DATABASE
    if not _is_regular_file(database, scratch):
        return False
    try:
        with _connect(database) as connection:
            return bool(connection.execute("SELECT 1 FROM session WHERE id = ?", [conversation]).fetchone())
    except sqlite3.Error:
        return False


def prepare(launch: Launch) -> dict[str, str]:
    """Put the conversation in the database that this run will use. Return the variables that select that database."""
    tasks_database = launch.scratch / _TASK_DATABASE
    accounts_database = _accounts_database(launch.env)
    is_kept = is_with_task(launch.conversation or "", launch.scratch)
    try:
        if launch.sandbox == "mdfleet":
            _prepare_tasks_database(launch, tasks_database, is_kept)
        elif is_kept and accounts_database.is_file():  # Its tables must not be made from a run's definitions.
            with _connect(accounts_database, source=tasks_database) as connection:
                _copy_conversation(connection, launch)
            files.remove(tasks_database.parent)
        elif launch.relocated and accounts_database.is_file():
            with _connect(accounts_database) as connection:
                _relocate(connection, launch)
    except sqlite3.Error:  # If the conversation is not found, the task goes on in a new one.
        logger.debug("opencode's database could not be copied", exc_info=True)
        files.remove(tasks_database.parent)

    if launch.sandbox != "mdfleet":
        return {}
    tasks_database.parent.mkdir(mode=0o700, exist_ok=True)
    return {"OPENCODE_DB": str(tasks_database)}


def _prepare_tasks_database(launch: Launch, database: Path, is_kept: bool) -> None:
    if not is_kept:
        files.remove(database.parent)
    accounts_database = _accounts_database(launch.env)
    if accounts_database.is_file():
        with _connect(database, source=accounts_database) as connection:
            _create_tables(connection)
            for table in _LOGIN_TABLES:
                _copy_rows(connection, table)
            if launch.conversation and not is_kept:
                _copy_conversation(connection, launch)
    elif is_kept:
        with _connect(database) as connection:
            for table in _LOGIN_TABLES:  # They would be those of another account.
                _delete_rows(connection, table)
    if is_kept:
        with _connect(database) as connection:
            _relocate(connection, launch)


def _accounts_database(env: Env) -> Path:
    return data_folder(env) / (env.get("OPENCODE_DB") or "opencode.db")


def _is_regular_file(path: Path, scratch: Path) -> bool:
    return path.is_file() and path.resolve() == scratch.resolve() / path.relative_to(scratch)


@contextlib.contextmanager
def _connect(path: Path, source: Path | None = None) -> Iterator[sqlite3.Connection]:
    """Open a transaction, with `source` attached. A run may have put a view that never ends in its database."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    with contextlib.closing(sqlite3.connect(path, timeout=_TIMEOUT_SECONDS)) as connection, connection:
        connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        if source:
            connection.execute("ATTACH ? AS source", [str(source)])
        connection.execute("BEGIN IMMEDIATE")
        yield connection


def _create_tables(connection: sqlite3.Connection) -> None:
    """Give an empty database the tables of the source, so that opencode takes it for one of that version."""
    if _columns(connection, "main", "session"):
        return
    query = "SELECT sql FROM source.sqlite_master WHERE type IN ('table', 'index') AND name NOT LIKE 'sqlite_%'"
    for [statement] in connection.execute(f"{query} ORDER BY type DESC").fetchall():
        connection.execute(statement)
    for table in _VERSION_TABLES:
        _copy_rows(connection, table)


def _copy_conversation(connection: sqlite3.Connection, launch: Launch) -> None:
    # The project's row needs only its id, because opencode fills in the rest when it starts.
    connection.execute(
        "INSERT OR IGNORE INTO main.project (id, worktree, sandboxes, time_created, time_updated)"
        " SELECT project_id, ?, '[]', time_created, time_updated FROM source.session WHERE id = ?",
        [str(launch.cwd), launch.conversation],
    )
    for table, column in _CONVERSATION_TABLES.items():
        _copy_rows(connection, table, f"{column} = ?", launch.conversation)
    connection.execute(
        "UPDATE main.session SET permission = ? WHERE id = ?", [json.dumps(_UNATTENDED), launch.conversation]
    )
    _relocate(connection, launch)


def _relocate(connection: sqlite3.Connection, launch: Launch) -> None:
    """opencode resumes a conversation in the folder where it began. For a sandboxed one, that is the checkout."""
    connection.execute("UPDATE main.session SET directory = ? WHERE id = ?", [str(launch.cwd), launch.conversation])


def _copy_rows(connection: sqlite3.Connection, table: str, condition: str = "1", *values: object) -> None:
    """Replace the matching rows with the source's. The two databases may be of different versions."""
    _delete_rows(connection, table, condition, *values)
    in_source = _columns(connection, "source", table)
    shared = [name for name in _columns(connection, "main", table) if name in in_source and name not in _NEVER_COPIED]
    if shared:
        names = ", ".join(f'"{name}"' for name in shared)
        connection.execute(
            f"INSERT INTO main.{table} ({names}) SELECT {names} FROM source.{table} WHERE {condition}", values
        )


def _delete_rows(connection: sqlite3.Connection, table: str, condition: str = "1", *values: object) -> None:
    if _columns(connection, "main", table):
        connection.execute(f"DELETE FROM main.{table} WHERE {condition}", values)


def _columns(connection: sqlite3.Connection, database: str, table: str) -> list[str]:
    return [row[1] for row in connection.execute(f"PRAGMA {database}.table_info({table})") if row[1].isidentifier()]
