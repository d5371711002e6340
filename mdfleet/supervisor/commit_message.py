"""The message of a task's commit: its subject, the summary as its body, and the trailers."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence

from mdfleet import words
from mdfleet.board.audit import TRAILER
from mdfleet.board.reader import Entry
from mdfleet.repo.repository import CLAIM_TRAILER
from mdfleet.supervisor import evidence
from mdfleet.tasks.record import Record
from mdfleet.tasks.terms import Terms

_CONVENTIONAL = re.compile(r"[a-z]+(?:\([^)]*\))?!?: ")  # as in `fix(parser): `
_TRAILER_LINE = re.compile(r"[\w-]+\s*:")
_LINTED_WIDTH = 100  # commitlint's limit for a line


def task_trailer(task_id: str) -> str:
    return f"{TRAILER}: {task_id}"


def claim_trailer(record: Record) -> str:
    """Names one hand-in under one claim. An id can be used again, here or in a teammate's queue."""
    token = record.ref.rpartition("/")[2]
    return f"{CLAIM_TRAILER}: {token}-{record.work[:12]}"


def compose(entry: Entry, terms: Terms, checks: Sequence[str]) -> str:
    subject, body = _subject_and_body(entry, terms)
    trailers = _trailers(entry, checks)
    if terms.settings.hooks:
        trailers = _wrapped(trailers, indent=" ")
    rest, _, last = body.rpartition("\n\n")
    if last and all(map(_TRAILER_LINE.match, last.split("\n"))):  # the template's own, such as a sign-off
        body, trailers = rest, f"{last}\n{trailers}"
    subject = re.sub(r"^(?=---|Mdfleet-)", "Task ", subject)
    return "\n\n".join(filter(None, [subject, body, trailers])) + "\n"


def sample_subject(template: str | None) -> str:
    """That of a made-up task, for trying out a hook."""
    title = "Add a flag"
    fields = {"subject": title, "title": title, "summary": title, "id": "add-a-flag", "lane": ""}
    return _subject_line((template or "{subject}").partition("\n")[0], fields)


def with_trailers(edited: str, original: str) -> str:
    """A message as a hook left it, with mdfleet's trailers put back if the hook dropped any."""
    trailers = original.rpartition("\n\n")[2]
    if set(trailers.splitlines()) <= set(edited.splitlines()):
        return edited
    rest = re.sub(r"(?m)^Mdfleet-\w+: .*\n?", "", edited)
    return f"{rest.rstrip()}\n\n{trailers}"


def _subject_and_body(entry: Entry, terms: Terms) -> tuple[str, str]:
    task, record = entry.task, entry.record
    summary = words.printable(record.summary).strip()
    subject = words.one_line(record.subject or task.title, 200)
    if not record.subject and task.title == entry.id and summary:  # a file's name says less than the summary
        subject = words.one_line(re.split(r"(?<=\w\.) |\n", summary)[0].removesuffix("."), 72)
    if summary.removesuffix(".") == subject != task.title:
        summary = ""
    if terms.settings.hooks:  # a long line is no reason to pay for another run
        summary = _wrapped(summary, indent="")
    template = terms.settings.commit_message
    if task.reverts or not template:  # linters know `Revert "..."` as it is
        return subject, _as_prose(summary)

    lane = terms.lane.name if terms.lane else ""
    fields = {"subject": subject, "title": task.title, "summary": summary, "id": entry.id, "lane": lane}
    first, _, rest = template.partition("\n")
    if "{summary}" not in template:
        rest = f"{{summary}}\n\n{rest.strip()}"
    if record.subject and "{subject}" not in first:
        first = "{subject}"
    body = _filled(rest, {name: _as_prose(text) for name, text in fields.items()})
    return _subject_line(first, fields), body.strip("\n")


def _as_prose(text: str) -> str:
    """Indented, a line can pass neither for a trailer nor for the end of the message."""
    return re.sub(rf"(?m)^(?=---|# -|{_TRAILER_LINE.pattern})", "  ", text)


def _subject_line(template: str, fields: dict[str, str]) -> str:
    if not fields["lane"]:
        template = template.replace("({lane})", "")
    line = words.one_line(_filled(template, fields), 200)
    prefix = _CONVENTIONAL.match(line)
    if not prefix:
        return line or fields["subject"]
    if _CONVENTIONAL.match(fields["subject"]):  # it has chosen its own type
        return fields["subject"]
    description = re.sub(r"^[A-Z](?![A-Z])", lambda initial: initial[0].lower(), line[prefix.end() :])
    return prefix[0] + description.removesuffix(".")


def _filled(template: str, fields: dict[str, str]) -> str:
    return re.sub(r"\{(\w+)\}", lambda field: fields[field[1]], template)


def _trailers(entry: Entry, checks: Sequence[str]) -> str:
    agent, model = evidence.worker(entry.record)
    lines = [task_trailer(entry.id), claim_trailer(entry.record), f"Mdfleet-Agent: {words.one_line(agent)}"]
    if model:
        lines.append(f"Mdfleet-Model: {words.one_line(model)}")
    lines += [f"Mdfleet-Check: {words.one_line(check, 500)}" for check in checks or ["none"]]
    return "\n".join(lines)


def _wrapped(text: str, indent: str) -> str:
    """Only lines that are too long are broken. Git reads an indented line as the rest of a trailer."""
    wrapper = textwrap.TextWrapper(72, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
    too_long = _LINTED_WIDTH - 2  # it may yet be indented
    return "\n".join(wrapper.fill(line) if len(line) > too_long else line for line in text.split("\n"))
