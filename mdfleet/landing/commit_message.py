"""The message of a task's commit: its subject, the summary as its body, and the trailers."""

from __future__ import annotations

import re
import textwrap
from dataclasses import replace

from mdfleet import words
from mdfleet.checks.check import own_checks, queue_checks
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.git.repository import CLAIM_TRAILER
from mdfleet.landing import evidence
from mdfleet.model import commit_subject, forge_text
from mdfleet.model.record import Record
from mdfleet.store.audit.messages import TASK_TRAILER
from mdfleet.store.task_file import TaskFile

_TRAILER_LINE = re.compile(r"[\w-]+\s*:")
_LINTED_WIDTH = 100  # commitlint's limit for a line


def compose(task_file: TaskFile, resolved: ResolvedSettings) -> str:
    subject, body = _subject_and_body(task_file, resolved)
    trailers = _trailers(task_file, resolved)
    if resolved.settings.hooks:
        trailers = _wrap_long_lines(trailers, indent=" ")

    # Git reads only the last paragraph as trailers, so the template's own, such as a sign-off, must join ours.
    rest, _, last_paragraph = body.rpartition("\n\n")
    if last_paragraph and all(_TRAILER_LINE.match(line) for line in last_paragraph.split("\n")):
        body = rest
        trailers = f"{last_paragraph}\n{trailers}"
    if subject.startswith(("---", "Mdfleet-")):  # it would pass for the end of the message, or for a trailer
        subject = f"Task {subject}"
    return "\n\n".join(filter(None, [subject, body, trailers])) + "\n"


def task_trailer(task_id: str) -> str:
    return f"{TASK_TRAILER}: {task_id}"


def claim_trailer(record: Record) -> str:
    """Identifies one hand-in under one claim. The task's id alone could be used again, or by a teammate's queue."""
    token = record.claim.ref.rpartition("/")[2]
    return f"{CLAIM_TRAILER}: {token}-{record.work.commit[:12]}"


def with_trailers(edited: str, original: str) -> str:
    """A message as a hook left it, with mdfleet's trailers put back if the hook dropped any."""
    trailers = original.rpartition("\n\n")[2]
    if set(trailers.splitlines()) <= set(edited.splitlines()):
        return edited
    rest = re.sub(r"(?m)^Mdfleet-\w+: .*\n?", "", edited)
    return f"{rest.rstrip()}\n\n{trailers}"


def _subject_and_body(task_file: TaskFile, resolved: ResolvedSettings) -> tuple[str, str]:
    task, work = task_file.task, task_file.record.work
    if task_file.record.follow_up:
        task = replace(task, title=task_file.record.follow_up.title, reverts=None)
        if work.subject == task_file.task.title:
            work = replace(work, subject="")
        task_file = replace(task_file, task=task, record=replace(task_file.record, work=work))
    summary = words.printable(task_file.record.pull_request.answer or work.summary).strip()
    subject = _subject(task_file, summary)
    if resolved.land == "pr":  # What the user wrote in the title is meant.
        summary = forge_text.without_closing_keywords(summary)
        if subject != task.title:
            subject = forge_text.without_closing_keywords(subject)
    if subject != task.title and subject == summary.removesuffix("."):
        summary = ""  # the body would only repeat the subject
    if resolved.settings.hooks:  # a hook must not refuse the work, and cost another run, over a long line
        summary = _wrap_long_lines(summary, indent="")

    template = resolved.settings.commit_message
    if not template or task.reverts:  # linters accept `Revert "..."` as it is
        return subject, _as_prose(summary)
    subject_template, _, body_template = template.partition("\n")
    if work.subject and "{subject}" not in subject_template:
        subject_template = "{subject}"
    if "{summary}" not in template:
        body_template = f"{{summary}}\n\n{body_template.strip()}"

    lane = resolved.lane.name if resolved.lane else ""
    fields = {"subject": subject, "title": task.title, "summary": summary, "id": task_file.id, "lane": lane}
    body = commit_subject.fill(body_template, {name: _as_prose(text) for name, text in fields.items()})
    return commit_subject.subject_line(subject_template, fields), body.strip("\n")


def _subject(task_file: TaskFile, summary: str) -> str:
    chosen = task_file.record.work.subject
    has_title = task_file.task.title != task_file.id and not task_file.record.pull_request.answer
    if chosen or has_title or not summary:
        return words.one_line(chosen or task_file.task.title, 200)
    first_sentence = re.split(r"(?<=\w\.) |\n", summary)[0]
    return words.one_line(first_sentence.removesuffix("."), 72)


def _as_prose(text: str) -> str:
    """Indent the lines that git would take for a trailer, or for the end of the message."""
    return re.sub(rf"(?m)^(?=---|# -|{_TRAILER_LINE.pattern})", "  ", text)


def _trailers(task_file: TaskFile, resolved: ResolvedSettings) -> str:
    agent, model = evidence.author(task_file.record)
    lines = [task_trailer(task_file.id), claim_trailer(task_file.record), f"Mdfleet-Agent: {words.one_line(agent)}"]
    if model:
        lines.append(f"Mdfleet-Model: {words.one_line(model)}")
    checks = [*queue_checks(task_file, resolved), *own_checks(task_file, resolved)]
    for command in [check.command for check in checks] or ["none"]:
        lines.append(f"Mdfleet-Check: {words.one_line(command, 500)}")
    return "\n".join(lines)


def _wrap_long_lines(text: str, indent: str) -> str:
    """Git reads an indented line as the rest of the trailer above it."""
    wrapper = textwrap.TextWrapper(72, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
    longest = _LINTED_WIDTH - 2  # `_as_prose` may yet indent it
    return "\n".join(wrapper.fill(line) if len(line) > longest else line for line in text.split("\n"))
