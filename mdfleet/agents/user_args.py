"""Reads the options that the user gives a program in `command` and `args`, where they could undo mdfleet's own."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mdfleet.agents.parsing import json_object
from mdfleet.agents.protocol import Advice
from mdfleet.config.agent_settings import AgentSettings
from mdfleet.system import files


def values(settings: AgentSettings, *spellings: str) -> list[str]:
    """Return each value of an option, whether it is written `--name VALUE` or `--name=VALUE`."""
    found = []
    words = iter([*settings.command, *settings.args])
    for word in words:
        name, equals, value = word.partition("=")
        if name in spellings and equals:
            found.append(value)
        elif name in spellings:
            found.append(next(words, ""))
    return found


def json_settings(settings: AgentSettings, project: Path | None) -> dict[str, Any]:
    """Return the contents of the last `--settings`, whose value is JSON or else the path of a file."""
    given = values(settings, "--settings")
    if not given:
        return {}
    value = given[-1].strip()
    if value.startswith("{"):
        return json_object(value) or {}
    return files.read_json(Path(project or "", value))


def hook_warnings(settings: AgentSettings, *flags: str) -> Iterator[Advice]:
    """Warn of each of these flags, with which the program runs no hook, that the user gives it."""
    for flag in flags:
        if flag in (*settings.command, *settings.args):
            yield hook_is_off(settings, flag)


def hook_is_off(settings: AgentSettings, option: str) -> Advice:
    return Advice(
        f"{settings.name} is started with {option}, which switches off the pre-edit hook",
        "Take it out, or a write outside a task's paths is caught only at landing.",
    )
