"""Parse the agent programs' own files as leniently as the programs do. A broken file never stops the audit."""

from __future__ import annotations

import json
import re
import tomllib
from typing import Any

from mdfleet.errors import BadInput
from mdfleet.model import frontmatter_block

_FENCED_CODE = r"^[ \t]*(?P<fence>`{3,}|~{3,}).*?(?:^[ \t]*(?P=fence)|\Z)"
_CODE = re.compile(rf"{_FENCED_CODE}|`[^`\n]+`", re.S | re.M)
_CODE_OR_COMMENT = re.compile(rf"(?P<code>{_FENCED_CODE})|^[ \t]*<!--.*?(?:-->|\Z)\n?", re.S | re.M)
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s#])+)")
_JSON_STRING_OR_EXTRA = re.compile(r'(?P<string>"(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/|,(?=\s*[}\]])', re.S)
_KEY_AND_VALUE = re.compile(r"^([\w-]+):[ \t]*(.*?)\r?$", re.M)


def parse_settings(text: str, is_toml: bool) -> dict[str, Any]:
    """Parse TOML, or JSON with comments and trailing commas. A broken file counts as empty."""
    try:
        if is_toml:
            return tomllib.loads(text)
        # A trailing comma that is followed by a comment is found only by the second pass.
        settings = json.loads(_strip_json_extras(_strip_json_extras(text)))
    except (ValueError, RecursionError):
        return {}
    return settings if isinstance(settings, dict) else {}


def read_frontmatter(text: str) -> dict[str, str | bool]:
    """Read the keys of a rule or skill. A list or table is reduced to whether it has items."""
    block, _ = frontmatter_block.split(text)
    try:
        keys = frontmatter_block.load_yaml(block)
    except BadInput:  # The programs accept invalid YAML, such as a colon in a description.
        keys = dict(_KEY_AND_VALUE.findall(block))
    if not isinstance(keys, dict):
        return {}
    # The items are not needed, and YAML aliases could make a list too large to print.
    return {key: value if isinstance(value, str) else bool(value) for key, value in keys.items()}


def strip_comments(text: str) -> str:
    """Remove the HTML comments that start a line outside fenced code."""
    return _CODE_OR_COMMENT.sub(lambda match: match["code"] or "", text)


def find_imports(text: str) -> list[str]:
    """The paths of the `@path` imports outside code."""
    return [path.replace("\\ ", " ") for path in _IMPORT.findall(_CODE.sub("", text))]


def _strip_json_extras(text: str) -> str:
    return _JSON_STRING_OR_EXTRA.sub(lambda match: match["string"] or "", text)
