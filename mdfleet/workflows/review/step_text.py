"""The text of a review's step: the task, what has been said about it since, and the evidence."""

from __future__ import annotations

from itertools import zip_longest

from mdfleet.landing import evidence
from mdfleet.model import frontmatter, markdown
from mdfleet.model.task import MAX_BYTES, SCHEMA
from mdfleet.store import follow_ups
from mdfleet.store.board import Board
from mdfleet.store.task_file import TaskFile

_LABELS = {
    "Message": "A message to the author, from before the work was last handed in:",
    "Question": "A question:",
    "Answer": "Their answer:",
    "Evidence": "Evidence that came with the task, or that an earlier landing left:",
    markdown.FOR_THE_RECORD: "A person's remark on earlier work, which asked for no change:",
}
_FOLLOW_UP = """\
# The follow-up

The task was done before, and that work is not in the diff. Review this work only against what was asked for since:"""
_LONGEST_ANSWERED_QUESTION = 4000  # It may hold the whole diff of earlier work.


def compose(board: Board, task_file: TaskFile) -> str:
    record = task_file.record
    text = task_file.text()
    task = frontmatter.read_body(markdown.without_sections(text), SCHEMA)
    paragraphs = [f"# The author's task: {task_file.id}", markdown.verbatim(task)]

    # A task may use these headings for its own text, as a bug report does `## Evidence`, so none is left out.
    sections = [section for section in markdown.sections(text) if section.text]
    if sections:
        paragraphs.append("# The rest of the task, and what was said since, oldest first")
    for section, following in zip_longest(sections, sections[1:]):
        limit = MAX_BYTES
        if section.name == "Question" and following and following.name == "Answer":
            limit = _LONGEST_ANSWERED_QUESTION
        paragraphs += [_LABELS[section.name], markdown.quote(section.text, limit)]

    if record.follow_up:
        paragraphs += [_FOLLOW_UP, markdown.quote(follow_ups.describe_request(board, task_file, text), MAX_BYTES)]
    if record.work.summary:
        paragraphs += ["# The author's summary", markdown.quote(record.work.summary)]
    lines = [*record.review.results, *record.tests.evidence]
    paragraphs += ["# The evidence", "\n".join(lines), evidence.old_tests_output(record)]
    return "\n\n".join(filter(None, paragraphs))
