"""What `config` and `init` share: writing settings, and showing them as TOML."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping

from mdfleet.api import settings
from mdfleet.cli.common import current_user, warn
from mdfleet.config.layout import Layout
from mdfleet.store.board import Board


def write_settings(board: Board, changes: Mapping[str, str | None]) -> None:
    settings.write(board, changes, current_user())


def warn_of_likely_mistakes(layout: Layout) -> None:
    """Warn if the settings name an agent, a program or a branch that does not exist."""
    for mistake in settings.likely_mistakes(layout):
        warn(f"Warning: {mistake}")


def as_toml(value: object) -> str:
    """Return a value as it would be typed into the file, on one line."""
    if isinstance(value, dict):
        pairs = [f"{toml_key(key)} = {as_toml(item)}" for key, item in value.items() if item is not None]
        return f"{{ {', '.join(pairs)} }}" if pairs else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_toml, value))}]"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.dumps(value, ensure_ascii=False, default=str)


def toml_key(key: str) -> str:
    if re.fullmatch(r"[\w-]+", key, re.ASCII):
        return key
    return as_toml(key)
