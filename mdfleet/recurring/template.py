"""Reading the files in `recurring/`. Each is a task's file with the key `every`, and perhaps `when`."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from mdfleet.config.layout import Layout
from mdfleet.config.resolved import QueueConfig
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.git.pools import pool_of
from mdfleet.model import edit, frontmatter, links, names, task
from mdfleet.model.document import Document
from mdfleet.model.frontmatter import KeyEntry
from mdfleet.model.hold_keys import ADVICE, KeyIntent
from mdfleet.model.raw_value import RawValue
from mdfleet.model.task import Task
from mdfleet.recurring import every
from mdfleet.recurring.schedule import Schedule
from mdfleet.store.attachments import lookup
from mdfleet.system import files

SCHEMA = frontmatter.Schema({"every": lambda raw: every.parse(raw.word()), "when": RawValue.command})
_WITH_TASK_KEYS = frontmatter.Schema({**task.SCHEMA.readers, **SCHEMA.readers}, task.SCHEMA.aliases)

_LONGEST_NAME = 150  # in bytes, which leaves room for the date in an instance's id
# Other schedulers have these keys. If they were passed over, the task would run at another time than was meant.
_FOREIGN_KEYS = {
    **dict.fromkeys(["schedule", "cron", "repeat", "interval"], "Write the schedule under `every`."),
    **dict.fromkeys(["at", "time"], "Put the time into `every`, like `every: weekdays 02:00`."),
    **dict.fromkeys(["if", "onlyif", "condition", "unless"], "Put a command that must succeed under `when`."),
    **dict.fromkeys(["timezone", "tz"], "Times are local. For another zone, start the supervisor with TZ set."),
}


@dataclass(frozen=True)
class Template:
    """One file. If it cannot be used, it has an `error` and whatever was learnt before that."""

    name: str
    path: Path
    digest: str = ""
    changed: float = 0.0  # when it was last saved, or moved here
    writing: bool = False
    text: str = ""
    every: str = ""  # as it was typed
    schedule: Schedule | None = None
    when: str | None = None
    task: Task | None = None
    error: BadInput | None = None

    @property
    def place(self) -> str:
        """The file's path within the queue."""
        return f"recurring/{self.path.name}"

    @property
    def switched_off_by(self) -> str | None:
        """A key such as `enabled: false`, which stops the turns."""
        if self.task:
            for key in self.task.hold_keys:
                if key.intent is KeyIntent.HOLD:
                    return str(key)
        return None

    def is_being_edited(self, settle: float, now: float) -> bool:
        return self.writing or 0 <= now - self.changed < settle

    def attachments(self) -> dict[str, Path]:
        """By the path in each link, the files that lie beside this one."""
        found: dict[str, Path] = {}
        for link in links.find(self.text):
            for path in (link.path, f"{link.path}.md"):  # A wiki link leaves the suffix out.
                if not path.startswith(("/", "../")) and os.path.isfile(self.path.parent / path):
                    found.setdefault(link.path, self.path.parent / path)
        return found

    def instance_text(self) -> str:
        """The text with the key `recurring` in the place of `every` and `when`."""
        entries, _ = frontmatter.split_entries(self.text, _WITH_TASK_KEYS)
        lines = self.text.split("\n")
        for entry in reversed(entries):
            if SCHEMA.name(entry.key) or entry.key == "recurring":
                del lines[entry.start : entry.end]
        return edit.set_keys("\n".join(lines).encode(), {"recurring": self.name}).decode()


def read_all(layout: Layout, config: QueueConfig) -> list[Template]:
    """The folder's files in order of name, without a README, attachments and editors' temporary files."""
    try:
        file_names = files.list_folder(layout.recurring)
    except PermissionError:
        error = BadInput("the folder cannot be read", "Give yourself permission to read it.")
        return [Template("*", layout.recurring / "*", error=error)]
    templates = []
    for file_name in sorted(file_names):
        template = _read(layout.recurring / file_name)
        if template:
            templates.append(template)
    attached = {file for template in templates if template.every for file in template.attachments().values()}
    return [
        _checked(template, layout, config) for template in templates if template.every or template.path not in attached
    ]


def _read(path: Path) -> Template | None:
    signature = files.signature(path)
    name = names.task_id(path.name)
    if signature is None or names.is_readme(path.name) or not os.path.isfile(path):
        return None
    # The time of the last change of any kind is used, since a file that is moved here keeps its modification time.
    found = Template(name or path.name, path, changed=signature[3] / 1e9)
    if name is None:
        cause, _, fix = (names.why_ignored(path.name) or "").partition("; ")
        if not cause or cause == names.NOT_LINKED:
            return None
        return replace(found, error=BadInput(cause, f"{fix[0].upper()}{fix[1:]}."))
    try:
        data, writing = files.read_up_to(path, task.MAX_BYTES + 1)
    except FileNotFoundError:
        return None
    except PermissionError:
        return replace(found, error=BadInput("the file cannot be read", "Give yourself permission to read it."))
    return replace(_parse(found, data), writing=bool(writing))


@lru_cache(maxsize=256)  # The supervisor reads the files on every pass.
def _parse(template: Template, data: bytes) -> Template:
    template = replace(template, digest=files.digest(data))
    try:
        if len(data) > task.MAX_BYTES:
            raise BadInput("the file is over the limit of 1 MiB", "Put the bulk in the repository and name it here.")
        text = Document.decode(data).text
        entries, body = frontmatter.split_entries(text, _WITH_TASK_KEYS)
        template = replace(template, text=text, every=_typed_schedule(entries))
        keys = _read_own_keys(entries)
        template = replace(template, schedule=keys["every"], when=keys.get("when"))
        parsed = task.parse(template.name, _without_own_keys(text, entries))
        template = replace(template, task=parsed)
        if not body.strip() and "title" not in parsed.lines:
            raise BadInput("it does not say what to do", "Write the task below the closing ---.")
        if len(template.name.encode()) > _LONGEST_NAME:
            raise BadInput("its name is too long", "Rename it.")
    except BadInput as error:
        return replace(template, error=error.with_traceback(None))
    return template


def _typed_schedule(entries: list[KeyEntry]) -> str:
    entry = SCHEMA.find_entry(entries, "every")
    if entry is None:
        return ""
    try:
        return entry.value.word()
    except BadInput:
        return entry.value.first


def _read_own_keys(entries: list[KeyEntry]) -> dict[str, Any]:
    for entry in entries:
        fix = _FOREIGN_KEYS.get(frontmatter.normalize_key(entry.key))
        if fix:
            raise BadInput(f"the key {entry.key} is not read", fix).at(entry.start + 1)
    keys, lines = SCHEMA.read_entries(entries)
    if "every" not in keys:
        fix = "Start it with a line like `every: weekdays 02:00`, between two lines of ---."
        raise BadInput("it has no schedule", fix).at(lines.get("every"))
    if re.fullmatch(r"\d\d?(?::\d\d)? ?(?:[ap]m)?", keys.get("when", ""), re.I):
        raise BadInput("it takes a command, not a time", _FOREIGN_KEYS["at"]).at(lines["when"], "when")
    return keys


def _without_own_keys(text: str, entries: list[KeyEntry]) -> str:
    """The lines are emptied and not removed, so that an error about another key names the right line."""
    lines = text.split("\n")
    for entry in entries:
        if SCHEMA.name(entry.key):
            lines[entry.start : entry.end] = [""] * (entry.end - entry.start)
    return "\n".join(lines)


def _checked(template: Template, layout: Layout, config: QueueConfig) -> Template:
    """Find now what would block an instance at its turn."""
    if template.error or template.task is None:
        return template
    try:
        _require_repository(layout, config.resolve(template.task).repo, template.task)
        _require_clear_keys(template.task)
        _require_attachable(template)
    except BadInput as error:
        return replace(template, error=error)
    return template


def _require_repository(layout: Layout, repo: str | None, parsed: Task) -> None:
    if repo is None:
        raise BadInput("the central queue needs to know the repository", "Add `repo` with its path.")
    if not os.path.isdir(repo):
        raise BadInput(f"there is no repository at {repo}", "Correct `repo`.").at(parsed.lines.get("repo"))
    if not parsed.target and not parsed.repo:
        return
    try:
        repository = pool_of(layout, repo).repo
        repository.require()
        if parsed.target and not repository.remote_target(parsed.target):  # A remote's branch may not be fetched yet.
            repository.tip(parsed.target)
    except MdfleetError as error:
        raise BadInput(error.cause, error.fix) from None


def _require_clear_keys(parsed: Task) -> None:
    """With a key such as `start: monday`, every instance would stop to ask what is meant."""
    for key in parsed.hold_keys:
        if key.intent is KeyIntent.LATER:
            raise BadInput(f"`{key}` is not understood", ADVICE[key.intent])


def _require_attachable(template: Template) -> None:
    total = 0
    for path, file in template.attachments().items():
        size = lookup.size_of(file) or 0
        total += size
        problem = lookup.why_unattachable(file, path, size, total)
        if problem:
            raise problem
