"""Filling in the `commit_message` template."""

from __future__ import annotations

import re
from collections.abc import Mapping

from mdfleet import words

_CONVENTIONAL_PREFIX = re.compile(r"[a-z]+(?:\([^)]*\))?!?: ")  # as in `fix(parser): `


def fill(template: str, fields: Mapping[str, str]) -> str:
    return re.sub(r"\{(\w+)\}", lambda field: fields[field[1]], template)


def subject_line(template: str, fields: Mapping[str, str]) -> str:
    """The first line of the message. After a prefix such as `fix: `, it is written as commitlint wants it."""
    if not fields["lane"]:
        template = template.replace("({lane})", "")
    line = words.one_line(fill(template, fields), 200)
    prefix = _CONVENTIONAL_PREFIX.match(line)
    if not prefix:
        return line or fields["subject"]
    if _CONVENTIONAL_PREFIX.match(fields["subject"]):  # the agent has chosen a prefix of its own
        return fields["subject"]
    description = re.sub(r"^[A-Z](?![A-Z])", lambda initial: initial[0].lower(), line[prefix.end() :])
    return prefix[0] + description.removesuffix(".")


def sample_subject(template: str | None) -> str:
    """The subject of a made-up task, to show to an agent or to try on a hook."""
    title = "Add a flag"
    fields = {"subject": title, "title": title, "summary": title, "id": "add-a-flag", "lane": ""}
    first_line = (template or "{subject}").partition("\n")[0]
    return subject_line(first_line, fields)
