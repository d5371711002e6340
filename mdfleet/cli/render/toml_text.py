"""Shows settings as TOML, for `config` and `init`."""

from __future__ import annotations

import json
import re
from typing import Any


def dotted_lines(table: dict[str, Any], prefix: str = "") -> list[str]:
    """Return a line such as `ray.copy = true` for each setting."""
    lines = []
    for key, value in table.items():
        name = prefix + _key(key)
        if isinstance(value, dict):
            lines += dotted_lines(value, f"{name}.")
        elif value is None:
            lines.append(f"# {name} is not set")
        else:
            lines.append(f"{name} = {as_toml(value)}")
    return lines


def as_toml(value: object) -> str:
    """Return a value as it would be typed into the file, on one line."""
    if isinstance(value, dict):
        pairs = [f"{_key(key)} = {as_toml(item)}" for key, item in value.items() if item is not None]
        return f"{{ {', '.join(pairs)} }}" if pairs else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_toml, value))}]"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.dumps(value, ensure_ascii=False, default=str)


def _key(key: str) -> str:
    if re.fullmatch(r"[\w-]+", key, re.ASCII):
        return key
    return as_toml(key)
