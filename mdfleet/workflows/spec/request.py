"""The request, which is the user's own text in a spec's file, and how it has changed since a step was given it."""

from __future__ import annotations

import difflib
from itertools import zip_longest

from mdfleet.model import markdown
from mdfleet.system import files
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.spec.state import SpecState


def read(context: WorkflowContext) -> str:
    """Return the task's text and messages, and what the user wrote under a heading that mdfleet uses too."""
    parts = [context.instructions()]
    sections = markdown.sections(context.parent.text())
    for section, following in zip_longest(sections, sections[1:]):
        has_answer = following is not None and following.name == "Answer"
        is_ours = has_answer or f"notes/{context.parent.id}/" in section.text
        if section.name == "Evidence" or (section.name == "Question" and not is_ours):
            # The heading is one level lower, so that it opens none of mdfleet's sections in a step's file.
            parts += [f"### {section.name}", section.text]
    return "\n\n".join(parts)


def digest(text: str) -> str:
    return files.digest(text.encode(errors="replace"))


def describe_change(context: WorkflowContext, state: SpecState) -> str:
    """Say how the request differs from the one that the last step was given. This is empty if it does not."""
    text = read(context)
    if state.request_digest in ("", digest(text)) or text.split() == state.request.split():
        return ""
    change = "The user has changed the request."
    if not state.request:
        return change
    diff = difflib.unified_diff(state.request.split("\n"), text.split("\n"), "before", "now", n=1, lineterm="")
    return "\n\n".join([change, markdown.code("\n".join(diff), "diff")])
