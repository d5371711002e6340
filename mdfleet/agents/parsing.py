"""Helpers with which several adapters read their programs' output."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

MAX_DETAIL_LENGTH = 500
MAX_MESSAGE_LENGTH = 20_000

_DESCRIPTIVE_ARGUMENTS = ("command", "file_path", "filePath", "notebook_path", "pattern", "url", "query", "description")
_PATCH_HEADER = re.compile(r"^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)$", re.M)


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
