"""Reads and changes the settings in mdfleet.toml, for `mdfleet config` and `mdfleet init`.

These are not methods of `Fleet`, because every method is served over HTTP and the settings may hold secrets.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from mdfleet.agents import registry
from mdfleet.api.session import Session
from mdfleet.config.editor import change_settings
from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.git.pools import pool_of
from mdfleet.model.verbs import Verb
from mdfleet.store.board import Board
from mdfleet.system import files


def read(session: Session) -> dict[str, Any]:
    """Return every setting, including the defaults."""
    config = load_config(session.layout)
    session.warn_of_problems(config.problems)
    settings = config.settings
    data = asdict(settings)
    data["budget"] = str(settings.budget) if settings.budget else None
    for path, keys in settings.repos.items():
        if keys.get("budget"):
            data["repos"][path]["budget"] = str(keys["budget"])
    for agent in data["agents"].values():
        del agent["name"]
    return data


def write(board: Board, changes: Mapping[str, str | None], by: str) -> None:
    """Set each key to its value, which is typed as in TOML. None unsets a key."""
    with board.locked():
        try:
            contents = change_settings(_current_contents(board.layout), changes)
        except BadInput as error:
            raise error.without_line() from None
        if not contents.strip():
            contents = b"# Every key is optional.\n"
        files.atomic_write(board.layout.settings.resolve(), contents)
        # The audit message names only the keys, because a value may be a secret.
        board.note("", Verb.CONFIGURED, by, ", ".join(changes))
        if "check" in changes:
            _forget_old_check(board)


def likely_mistakes(layout: Layout) -> list[str]:
    """Describe the settings that are valid but name an agent, a program or a branch that does not exist."""
    config = load_config(layout)
    settings = config.settings.for_repo(config.project)
    mistakes = []
    agent = settings.find_agent(settings.agent.partition(":")[0])
    if agent is None:
        mistakes.append(f"there is no agent {settings.agent} yet; give [agents.{settings.agent}] a command.")
    else:
        program = registry.missing_program(agent, None)
        if program:
            mistakes.append(f"{program} is not installed. Install it, or choose another: mdfleet config set agent=NAME")
    if config.project and settings.target:
        try:
            pool_of(layout, config.project).repo.require_branch(settings.target)
        except MdfleetError as error:
            mistakes.append(str(error))
    return mistakes


def _current_contents(layout: Layout) -> bytes:
    for path in (layout.settings, layout.last_good / layout.settings.name):
        if path.exists():
            return path.read_bytes()
    return b""


def _forget_old_check(board: Board) -> None:
    """A user changed the check, not an agent, so work that waits to land need not pass the old check as well."""
    for task_file in board.scan().task_files.values():
        record = task_file.record
        if record.landing.ready:
            board.save_record(task_file.id, replace(record, claim=replace(record.claim, queue_check=None)))
