"""Loading the settings and lanes, falling back on the last good contents of a file that is broken or gone."""

from __future__ import annotations

import contextlib
import re
import tomllib
from collections.abc import Callable, Mapping
from functools import lru_cache, partial, reduce
from pathlib import Path
from typing import Any, TypeVar

from mdfleet import words
from mdfleet.config import locate, settings
from mdfleet.config.layout import SETTINGS, Layout
from mdfleet.config.resolved import Config
from mdfleet.errors import BadInput
from mdfleet.model import lane, names
from mdfleet.model.document import Document
from mdfleet.system import files

T = TypeVar("T")
_MAX_BYTES = 1024 * 1024


def load_config(layout: Layout) -> Config:
    """The queue's settings and lanes as they are now. Files that have not changed are not read again."""
    return _loader_for(layout).load()


@lru_cache(maxsize=16)
def _loader_for(layout: Layout) -> ConfigLoader:
    return ConfigLoader(layout)


class ConfigLoader:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._cached: tuple[object, Config] | None = None

    def load(self) -> Config:
        layout = self._layout
        kept = layout.last_good / "lanes"
        listed = {*files.names_in(layout.lanes), *files.names_in(kept)}
        lane_files = sorted(name for name in listed if names.task_id(name) and name.lower() != "readme.md")
        signatures = [files.signature(layout.settings), *files.signatures(layout.lanes, lane_files)]
        key, cached = (lane_files, signatures), self._cached
        if cached and cached[0] == key and not cached[1].problems:
            return cached[1]

        reliable = all(map(files.is_reliable, filter(None, signatures)))
        problems: list[str] = []
        broken: list[str] = []
        found = self._read(SETTINGS, settings.parse, problems, broken)
        if found is None and problems:
            raise BadInput(problems[0])
        found = found or settings.parse("")
        lanes = {}
        for name in lane_files:
            if parsed := self._read(f"lanes/{name}", partial(lane.parse, name[:-3]), problems, broken):
                lanes[parsed.name] = parsed
        config = Config(found, lanes, self._project(found), tuple(problems), tuple(broken))
        self._cached = (key, config) if reliable else None
        return config

    def _project(self, found: settings.Settings) -> str | None:
        if found.repo:
            return settings.real_path(found.repo, str(self._layout.root))
        project = None if self._layout.central else locate.project_of(self._layout.root.parent)
        return str(project) if project else None

    def _read(self, name: str, parse: Callable[[str], T], problems: list[str], broken: list[str]) -> T | None:
        spare = self._layout.last_good / name
        try:
            data, writing = files.read_whole(self._layout.root / name, _MAX_BYTES + 1)
            if len(data) > _MAX_BYTES:
                raise BadInput("the file is over the limit of 1 MiB", "Shorten it.")
            if (writing and spare.exists()) or not data.strip():  # an editor is midway through saving it
                raise FileNotFoundError
            text = Document.decode(data).text
            parsed = parse(text)
        except BadInput as error:
            problem = f"{name}: {error}"
            broken.append(name)
        except (PermissionError, IsADirectoryError) as error:
            problem = f"{name} cannot be read: {error.strerror}. Make it a file that you may read."
            broken.append(name)
        except OSError:
            if not spare.exists():
                return None
            how = "Restore it" + ("" if name == SETTINGS else f", or run `mdfleet lanes remove {Path(name).stem}`")
            problem = f"{name} is missing or empty. {how}."
        else:
            if files.read_text(spare) != text and self._layout.present:
                with contextlib.suppress(OSError):  # reading must work on a read-only queue
                    files.atomic_write(self._layout.make(spare.parent) / spare.name, text)
            return parsed
        with contextlib.suppress(BadInput):
            if spare.exists():
                parsed = parse(files.read_text(spare))
                held = ", and finished work waits" if name in broken else ""
                problems.append(f"{problem} Its last good contents are in use{held}.")
                return parsed
        problems.append(problem)
        return None


def keys_set(layout: Layout, repo: str) -> dict[str, object]:
    """The keys that the settings file gives for a repository, as typed, even if that is their default or empty."""
    table = tomllib.loads(Document.decode(layout.settings.read_bytes()).text)
    found = {_spelled(key): value for key, value in table.items()}
    for path, keys in found.get("repos", {}).items():
        if settings.real_path(path) == repo:
            found |= {_spelled(key): value for key, value in keys.items()}
    return found


def with_settings(data: bytes, changes: Mapping[str, str | None]) -> bytes:
    """The settings file with some dotted keys set, or removed for None. Comments and order stay."""
    import tomlkit

    document = Document.decode(data)
    try:
        table = tomlkit.parse(reduce(_make_room, (key for key in changes if changes[key] is not None), document.text))
    except tomlkit.exceptions.TOMLKitError as error:
        raise BadInput(f"{SETTINGS} is not valid TOML: {error}", "Mend it in an editor first.") from None
    for key, typed in changes.items():
        _set(table, key, typed)
    text = tomlkit.dumps(table)
    settings.parse(text)
    new = document.mark + document.encode(_with_line_ends(document, text))
    if Document.decode(new).text != text:
        raise BadInput(f"{SETTINGS} cannot hold that value in its encoding", "Save the file as UTF-8 first.")
    return new


def _make_room(text: str, key: str) -> str:
    """Put a new top-level key under its commented example. At the end it would seem part of a commented table."""
    top = re.split(r"(?m)^[# ]*\[", text)[0]
    if example := re.search(rf"(?m)^# ?{re.escape(key)} *=.*\n", top):
        roomy = f"{text[: example.end()]}{key} = 0\n{text[example.end() :]}"
        with contextlib.suppress(tomllib.TOMLDecodeError):
            if key not in map(_spelled, tomllib.loads(text)) and key in tomllib.loads(roomy):
                return roomy
    return text


def _set(table: Any, key: str, typed: str | None) -> None:
    import tomlkit

    *parents, name = _key_path(key)
    place = table
    for parent in parents:
        if parent not in place:
            if typed is None:
                return
            inline = parent == "env" or isinstance(place, tomlkit.items.InlineTable)
            place[parent] = tomlkit.inline_table() if inline else tomlkit.table(parent in ("agents", "repos"))
        place = place[parent]
        if not isinstance(place, dict):
            raise BadInput(f"{parent} is not a table, so {key} cannot be set", "See `mdfleet config show`.")
    if parents[-1:] not in (["env"], ["agents"], ["repos"]):  # names there are the person's own
        name = next((there for there in place if _spelled(there) == _spelled(name)), _spelled(name))
    if typed is not None:
        is_switch = name == "hooks" and typed.strip() in ("true", "false")
        place[name] = typed.strip() == "true" if is_switch else _value(typed, tomlkit.value)
    elif name in place:
        del place[name]
    elif not parents and name not in settings.KEYS and name not in ("agents", "repos"):
        raise BadInput(f"unknown setting {name}", words.suggest(name, settings.KEYS))


def _spelled(key: str) -> str:
    return key.lower().replace("-", "_")


def _with_line_ends(document: Document, text: str) -> str:
    """`text`, in which the lines that the file already has are as they are there."""
    from difflib import SequenceMatcher

    typed, new = document.lines, Document(text).lines
    lines: list[str] = []
    for tag, start, end, first, last in SequenceMatcher(None, Document(document.text).lines, new).get_opcodes():
        lines += typed[start:end] if tag == "equal" else map(document.native, new[first:last])
    return "".join(lines)


def _key_path(key: str) -> list[str]:
    try:
        nested: Any = tomllib.loads(f"{key} = 0")
    except tomllib.TOMLDecodeError:
        nested = None
    path = []
    while nested and isinstance(nested, dict):
        name, nested = next(iter(nested.items()))
        path.append(name)
    if nested != 0:
        raise BadInput(f"“{key}” is not a key", 'Write it like agents.claude.model or repos."~/shop".check.')
    return path


def _value(typed: str, parse: Callable[[str], Any]) -> Any:
    """A number, list, table or quoted string if it is one in TOML; else the text as typed, like `true` for a check."""
    try:
        parsed = tomllib.loads(f"value = {typed}")["value"]
        number = type(parsed) in (int, float) and str(parsed) == typed.strip()  # the branch 1.10 is not 1.1
        return parse(typed.strip()) if number or type(parsed) in (list, dict, str) else typed
    except ValueError:
        return typed
