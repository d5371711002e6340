"""The text of a review's step: the task, what has been said about it since, and the evidence."""

from __future__ import annotations

from mdfleet.landing import evidence
from mdfleet.model import frontmatter, markdown
from mdfleet.model.task import SCHEMA
from mdfleet.store.task_file import TaskFile

_HEADINGS = {"Message": "A message to the author:", "Question": "A question to a person:", "Answer": "Their answer:"}
_LATEST_SECTIONS = 20
_LONGEST_SECTION = 4000


def compose(task_file: TaskFile) -> str:
    record = task_file.record
    text = task_file.text()
    task = frontmatter.read(markdown.without_sections(text), SCHEMA).body
    paragraphs = [f"# The author's task: {task_file.id}", markdown.verbatim(task)]

    sections = [section for section in markdown.sections(text) if section.name in _HEADINGS and section.text]
    if sections:
        paragraphs.append("# Said since, oldest first")
    for section in sections[-_LATEST_SECTIONS:]:
        paragraphs += [_HEADINGS[section.name], markdown.quote(section.text, _LONGEST_SECTION)]

    if record.work.summary:
        paragraphs += ["# The author's summary", markdown.quote(record.work.summary)]
    lines = [*record.review.results, *record.tests.evidence]
    paragraphs += ["# The evidence", "\n".join(lines), evidence.old_tests_output(record)]
    return "\n\n".join(filter(None, paragraphs))
