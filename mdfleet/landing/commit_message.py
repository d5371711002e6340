"""The message of a task's commit: its subject, the summary as its body, and the trailers."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence

from mdfleet import words
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.git.repository import CLAIM_TRAILER
from mdfleet.landing import evidence
from mdfleet.model.record import Record
from mdfleet.store.audit.history import TRAILER
from mdfleet.store.reader import TaskFile

_CONVENTIONAL = re.compile(r"[a-z]+(?:\([^)]*\))?!?: ")  # as in `fix(parser): `
_TRAILER_LINE = re.compile(r"[\w-]+\s*:")
_LINTED_WIDTH = 100  # commitlint's limit for a line


def task_trailer(task_id: str) -> str:
    return f"{TRAILER}: {task_id}"


def claim_trailer(record: Record) -> str:
    """Names one hand-in under one claim. An id can be used again, here or in a teammate's queue."""
    token = record.claim.ref.rpartition("/")[2]
    return f"{CLAIM_TRAILER}: {token}-{record.work.commit[:12]}"


def compose(task_file: TaskFile, resolved: ResolvedSettings, checks: Sequence[str]) -> str:
    subject, body = _subject_and_body(task_file, resolved)
    trailers = _trailers(task_file, checks)
    if resolved.settings.hooks:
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


def _subject_and_body(task_file: TaskFile, resolved: ResolvedSettings) -> tuple[str, str]:
    task, record = task_file.task, task_file.record
    summary = words.printable(record.work.summary).strip()
    subject = words.one_line(record.work.subject or task.title, 200)
    if not record.work.subject and task.title == task_file.id and summary:  # a file's name says less than the summary
        subject = words.one_line(re.split(r"(?<=\w\.) |\n", summary)[0].removesuffix("."), 72)
    if summary.removesuffix(".") == subject != task.title:
        summary = ""
    if resolved.settings.hooks:  # a long line is no reason to pay for another run
        summary = _wrapped(summary, indent="")
    template = resolved.settings.commit_message
    if task.reverts or not template:  # linters know `Revert "..."` as it is
        return subject, _as_prose(summary)

    lane = resolved.lane.name if resolved.lane else ""
    fields = {"subject": subject, "title": task.title, "summary": summary, "id": task_file.id, "lane": lane}
    first, _, rest = template.partition("\n")
    if "{summary}" not in template:
        rest = f"{{summary}}\n\n{rest.strip()}"
    if record.work.subject and "{subject}" not in first:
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


def _trailers(task_file: TaskFile, checks: Sequence[str]) -> str:
    agent, model = evidence.worker(task_file.record)
    lines = [task_trailer(task_file.id), claim_trailer(task_file.record), f"Mdfleet-Agent: {words.one_line(agent)}"]
    if model:
        lines.append(f"Mdfleet-Model: {words.one_line(model)}")
    lines += [f"Mdfleet-Check: {words.one_line(check, 500)}" for check in checks or ["none"]]
    return "\n".join(lines)


def _wrapped(text: str, indent: str) -> str:
    """Only lines that are too long are broken. Git reads an indented line as the rest of a trailer."""
    wrapper = textwrap.TextWrapper(72, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
    too_long = _LINTED_WIDTH - 2  # it may yet be indented
    return "\n".join(wrapper.fill(line) if len(line) > too_long else line for line in text.split("\n"))
