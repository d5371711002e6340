"""What mdfleet writes on a pull request: its body, and the agent's answers."""

from __future__ import annotations

import os
import re

from mdfleet.config.layout import Layout
from mdfleet.forges.protocol import Comment
from mdfleet.landing import evidence
from mdfleet.model import forge_text, markdown
from mdfleet.model.record import Record
from mdfleet.store.task_file import TaskFile
from mdfleet.system import files

_START = "<!-- mdfleet: start -->"
_END = "<!-- mdfleet: end -->"
_ANSWER = "<!-- mdfleet: answer"
_FOOTER = "Comments by people who may write to the repository go to the agent. Commits that you add are kept."


def body(layout: Layout, task_file: TaskFile, current: str = "") -> str:
    """The summary and the evidence. What people have written above or below them in the `current` body stays."""
    record = task_file.record
    pull = record.pull_request
    facts = [
        f"- Task: {markdown.inline(task_file.id)}",
        f"- Checked: {pull.commit}",
        *pull.results,
        *evidence.tests_and_reviews(record),
        *evidence.effort(record),
    ]
    paragraphs = [_for_the_forge(layout, record, record.work.summary.removesuffix(pull.answer))]
    if pull.answer:
        paragraphs += ["### Latest round", _for_the_forge(layout, record, pull.answer)]
    paragraphs += ["### Evidence", _for_the_forge(layout, record, "\n".join(facts)), _FOOTER]
    own_part = "\n\n".join(filter(None, [_START, *paragraphs, _END]))

    above, _, rest = current.partition(_START)
    _, _, below = rest.rpartition(_END)
    if _END not in rest:
        below = ""
    return "\n\n".join(filter(None, [above.strip(), own_part, below.strip()]))


def answer(layout: Layout, record: Record) -> str:
    """The comment with the summary of the latest round."""
    agent, _ = evidence.author(record)
    text = _for_the_forge(layout, record, f"From {agent}, through mdfleet:\n\n{record.pull_request.answer}")
    return f"{answer_mark(record)}\n{text}"


def answer_mark(record: Record) -> str:
    """The first line of that comment, which is different for each round."""
    key = f"{record.claim.ref} {record.claim.time}"
    return f"{_ANSWER} {files.digest(key.encode())[:12]} -->"


def is_own(comment: Comment) -> bool:
    """The author cannot tell, because the user whose token mdfleet has may comment too."""
    return comment.text.startswith(_ANSWER)


def _for_the_forge(layout: Layout, record: Record, text: str) -> str:
    return forge_text.inert(_without_local_paths(layout, record, text))


def _without_local_paths(layout: Layout, record: Record, text: str) -> str:
    replacements = {
        os.path.expanduser("~"): "~",
        str(layout.home): "$MDFLEET_HOME",
        str(layout.root): "queue",
        record.claim.repo: ".",
        record.claim.worktree or "": ".",
    }
    # The longest comes first, since these folders may be inside each other.
    for folder in sorted(replacements, key=len, reverse=True):
        if folder.strip("/"):
            text = re.sub(rf"(?<![\w.]){re.escape(folder)}(?![\w-])", replacements[folder], text)
    return text
