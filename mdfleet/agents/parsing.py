"""The base class and the helpers with which the built-in adapters read their programs' output."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from mdfleet.agents.protocol import Agent, Event, Printed

MAX_DETAIL_LENGTH = 500
MAX_MESSAGE_LENGTH = 20_000

_DESCRIPTIVE_ARGUMENTS = ("command", "file_path", "filePath", "notebook_path", "pattern", "url", "query", "description")
_PATCH_HEADER = re.compile(r"^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)$", re.M)


class JsonLinesAgent(Agent):
    """An adapter for a program that prints one JSON object on each line of its standard output."""

    def read(self, line: str, stderr: bool) -> Iterator[Event]:
        if stderr:
            yield self._read_stderr(line)
            return
        event = json_object(line)
        if event is None:
            yield Printed(line)
        else:
            yield from self._read_event(event)

    def _read_event(self, event: Mapping[str, Any]) -> Iterator[Event]:
        raise NotImplementedError

    def _read_stderr(self, line: str) -> Event:
        return Printed(line)


def json_object(text: str) -> dict[str, Any] | None:
    """Parse a JSON object. Return None for any other text."""
    if not text.startswith("{"):
        return None
    try:
        parsed: dict[str, Any] = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return parsed


def describe_call(arguments: Mapping[str, Any]) -> str:
    """Return the argument of a tool call that best tells the user what the call does."""
    for name in _DESCRIPTIVE_ARGUMENTS:
        if arguments.get(name):
            return str(arguments[name])[:MAX_DETAIL_LENGTH]
    return ""


def patched_paths(patch: str) -> list[str]:
    """Return the paths that a patch in OpenAI's `apply_patch` format adds, changes, deletes or moves a file to."""
    return [path.strip() for path in _PATCH_HEADER.findall(patch)]
