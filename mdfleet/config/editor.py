"""Changing keys in the settings file, keeping its comments, order, encoding and line ends.

tomlkit is imported late, because it is slow to import and most commands only read the settings.
"""

from __future__ import annotations

import re
import tomllib
from collections.abc import Mapping
from typing import Any

from mdfleet import words
from mdfleet.config import settings
from mdfleet.config.layout import SETTINGS, Layout
from mdfleet.config.toml_values import normalize_name
from mdfleet.errors import BadInput
from mdfleet.model.document import Document

# The keys in these tables are names that the user chose, so their spelling is significant.
_TABLES_OF_NAMES = ("env", "agents", "repos")


def explicit_keys(layout: Layout, repo: str) -> dict[str, object]:
    """Return the keys that the file sets for a repository, as typed, even if a value is empty or the default."""
    table = tomllib.loads(Document.decode(layout.settings.read_bytes()).text)
    keys = {normalize_name(key): value for key, value in table.items()}
    for path, overrides in keys.get("repos", {}).items():
        if settings.real_path(path) == repo:
            keys |= {normalize_name(key): value for key, value in overrides.items()}
    return keys


def change_settings(data: bytes, changes: Mapping[str, str | None]) -> bytes:
    """Return the settings file with each dotted key set, or removed if its value is None. The result is validated."""
    import tomlkit

    document = Document.decode(data)
    text = document.text
    for key, value in changes.items():
        if value is not None:
            text = _add_under_example(text, key)
    try:
        table = tomlkit.parse(text)
    except tomlkit.exceptions.TOMLKitError as error:
        raise BadInput(f"{SETTINGS} is not valid TOML: {error}", "Correct it in an editor first.") from None

    for key, value in changes.items():
        _change_key(table, key, value)
    text = tomlkit.dumps(table)
    settings.parse(text)

    changed = document.bom + document.encode(_restore_line_ends(document, text))
    if Document.decode(changed).text != text:
        raise BadInput(f"{SETTINGS} cannot hold that value in its encoding", "Save the file as UTF-8 first.")
    return changed


def _add_under_example(text: str, key: str) -> str:
    """Add a placeholder for a new top-level key under its commented-out example, if the file has one.

    tomlkit would add the key at the end, where it would seem to belong to a commented-out table.
    """
    above_tables = re.split(r"(?m)^[# ]*\[", text)[0]
    example = re.search(rf"(?m)^# ?{re.escape(key)} *=.*\n", above_tables)
    if example is None:
        return text
    extended = f"{text[: example.end()]}{key} = 0\n{text[example.end() :]}"
    try:
        already_set = key in map(normalize_name, tomllib.loads(text))
        if not already_set and key in tomllib.loads(extended):
            return extended
    except tomllib.TOMLDecodeError:
        pass  # The caller reports invalid TOML.
    return text


def _change_key(root: Any, key: str, value: str | None) -> None:
    *parents, name = _split_dotted_key(key)
    table = root
    for parent in parents:
        if parent not in table:
            if value is None:
                return
            table[parent] = _new_table(parent, table)
        table = table[parent]
        if not isinstance(table, dict):
            raise BadInput(f"{parent} is not a table, so {key} cannot be set", "See `mdfleet config show`.")

    if not parents or parents[-1] not in _TABLES_OF_NAMES:
        name = _spelling_in(table, normalize_name(name))
    if value is not None:
        table[name] = _to_toml(name, value)
    elif name in table:
        del table[name]
    elif not parents and name not in (*settings.KEYS, "agents", "repos"):
        raise BadInput(f"unknown setting {name}", words.suggest(name, settings.KEYS))


def _new_table(name: str, parent: Any) -> Any:
    import tomlkit

    if name == "env" or isinstance(parent, tomlkit.items.InlineTable):
        return tomlkit.inline_table()
    return tomlkit.table(is_super_table=name in ("agents", "repos"))


def _spelling_in(table: Mapping[str, Any], name: str) -> str:
    """Return the spelling that the table already uses for a key, or `name` if the key is new."""
    return next((key for key in table if normalize_name(key) == name), name)


def _split_dotted_key(key: str) -> list[str]:
    """Let the TOML parser split the key, since its parts may be quoted and contain dots."""
    try:
        nested: Any = tomllib.loads(f"{key} = 0")
    except tomllib.TOMLDecodeError:
        nested = None
    parts = []
    while nested and isinstance(nested, dict):
        name, nested = next(iter(nested.items()))
        parts.append(name)
    if nested != 0:
        raise BadInput(f"“{key}” is not a key", 'Write it like agents.claude.model or repos."~/shop".check.')
    return parts


def _to_toml(name: str, typed: str) -> Any:
    """Read a number, list, table or quoted string as TOML. Anything else is text, such as the check `true`."""
    import tomlkit

    stripped = typed.strip()
    if name in ("hooks", "sandbox", "check_network") and stripped in ("true", "false"):
        return stripped == "true"
    try:
        parsed = tomllib.loads(f"value = {typed}")["value"]
        # A number must be unchanged by parsing: the branch 1.10 is not the number 1.1.
        is_number = type(parsed) in (int, float) and str(parsed) == stripped
        if is_number or isinstance(parsed, list | dict | str):
            return tomlkit.value(stripped)
    except ValueError:
        pass
    return typed


def _restore_line_ends(document: Document, text: str) -> str:
    """Give each unchanged line of `text` the line end that it has in the file, and new lines the file's usual one."""
    from difflib import SequenceMatcher

    original_lines = document.lines
    new_lines = Document(text).lines
    matcher = SequenceMatcher(None, Document(document.text).lines, new_lines)
    lines: list[str] = []
    for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if operation == "equal":
            lines += original_lines[old_start:old_end]
        else:
            lines += map(document.convert_line_ends, new_lines[new_start:new_end])
    return "".join(lines)
