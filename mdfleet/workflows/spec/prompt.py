"""The text of the step that writes a document.

A queue can replace a document's prompt but not the description of its format, since mdfleet has to parse the result.
"""

from __future__ import annotations

from importlib import resources

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.model import markdown
from mdfleet.system import files
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.spec import documents, reopening
from mdfleet.workflows.spec.state import MAX_FOLLOW_UPS_PER_ROUND, MAX_TASKS, SpecDocument, SpecState

_HAND_IN = """\
This is one step of a spec. Change nothing in the repository. Write your result to `$MDFLEET_RUN/{file}`, which is in \
your run folder, then end with `mdfleet done`."""
_EXAMPLE_TASK = """\
```markdown
## Task orders-api: Add the endpoint that lists orders
- depends_on: orders-table
- paths: src/api/orders.py, tests/api/**
- check: pytest tests/api
- requirements: R1, R3
- design: D2

What to do, for someone who sees only this text and the sections named above.
```

The word after `Task` is its id, and `depends_on` names ids in this list. `paths` are globs from the repository's \
root, and are all that the task may change. `check` is a shell command that must pass before its work lands. \
`depends_on` and `design` may be left out."""
_SHARED_TEXT = """\
Every task is given the request, and all text outside the {parts}. So put what holds for every task under a heading \
like `## Constraints`, keep that short, and repeat nothing there that the tasks get already."""
_REVISE = """\
Write the whole of {file} again, starting from the last one above. The user may have edited that by hand, so keep \
all that you have no reason to change, and keep its numbers and ids. It has already taken in any feedback that is \
marked as earlier: do not undo an edit for the sake of that. Later steps and the tasks are given the request \
but not the feedback, so put any that holds for all the work under `## Constraints`."""
_COVERAGE = """\
Every requirement must be in the `requirements` of some task. If the code meets one already, name it in the task \
that must keep it so."""
_UNLESS_DROPPED = """\
The exception is a requirement whose only task the feedback tells you to drop. Your list may be sent back once for \
that: hand it in again, and the user is asked to confirm."""
_DROPPING_REOPENS_NOTHING = "Dropping a task changes no earlier document, even if a requirement is left without one."
_FORMATS = {
    SpecDocument.REQUIREMENTS: (
        "Give each requirement a numbered heading of its own, like `## R1: Orders can be listed`. "
        + _SHARED_TEXT.format(parts="numbered sections")
    ),
    SpecDocument.ANALYSIS: "Put what every task must keep to under `## Constraints`. Tasks are given that section.",
    SpecDocument.DESIGN: (
        "Give each part of the design a numbered heading of its own, like `## D1: The orders table`. "
        + _SHARED_TEXT.format(parts="numbered sections")
    ),
    SpecDocument.TASKS: (
        f"List at most {MAX_TASKS} tasks, each like this:\n\n{_EXAMPLE_TASK}\n\n"
        + _SHARED_TEXT.format(
            parts="tasks of your list, or outside the numbered sections of the requirements and design"
        )
    ),
    SpecDocument.VERIFICATION: (
        "Begin with one line, `Verdict: pass` or `Verdict: fail`. Then give a finding for each requirement, by its "
        f"number. After a fail, list at most {MAX_FOLLOW_UPS_PER_ROUND} tasks that would mend it, each like this:"
        f"\n\n{_EXAMPLE_TASK}"
    ),
}


def build(context: WorkflowContext, state: SpecState) -> str:
    document = state.document
    parts = [
        _load_prompt(context.board.layout, document),
        "## What to hand in",
        _HAND_IN.format(file=document.file_name),
        _FORMATS[document],
        _describe_coverage(context, state),
    ]
    if document.lists_tasks:
        parts += _describe_task_rules(context)
    parts += ["## The request", state.request]
    for earlier in document.earlier:
        parts += [f"## {earlier.file_name}", markdown.code(documents.load_approved(context, earlier), "markdown")]

    last_draft = documents.read_draft(context, document)
    is_revision = state.draft > 1 and bool(last_draft)
    if is_revision:
        shortened = words.shorten(last_draft, documents.MAX_BYTES)
        parts += [f"## The last {document.file_name}", markdown.code(shortened, "markdown")]
    if state.feedback:
        parts += _describe_feedback(context, state, is_revision)
    return "\n\n".join(part for part in parts if part)


def _describe_coverage(context: WorkflowContext, state: SpecState) -> str:
    """Say which requirements need a task, with the exceptions right after the rule."""
    sentences = []
    if state.document is SpecDocument.TASKS:
        sentences.append(_COVERAGE)
    if documents.may_drop_tasks(context, state):
        sentences.append(_UNLESS_DROPPED)
    if state.document.lists_tasks and state.left_out:
        left_out = words.listing(state.left_out, 30)
        sentences.append(f"The user has left {left_out} without a task. That is no fault: add none unless asked to.")
    return " ".join(sentences)


def _describe_feedback(context: WorkflowContext, state: SpecState, is_revision: bool) -> list[str]:
    paragraphs = ["## Feedback, oldest first"]
    for index, feedback in enumerate(state.feedback):
        if index < state.feedback_taken:
            paragraphs.append("Earlier:")
        else:
            paragraphs.append("To take in now:")
        paragraphs.append(markdown.quote(feedback))

    paragraphs.append("## What to do with the feedback")
    if documents.may_drop_tasks(context, state):
        paragraphs.append(_DROPPING_REOPENS_NOTHING)
    paragraphs.append(reopening.describe_for_agent(state))
    if is_revision:
        paragraphs.append(_REVISE.format(file=state.document.file_name))
    else:
        paragraphs.append(f"Write {state.document.file_name} with the feedback in mind.")
    return paragraphs


def _load_prompt(layout: Layout, document: SpecDocument) -> str:
    custom = files.read_text(layout.root / "prompts" / document.file_name).strip()
    if custom:
        return custom
    built_in = resources.files(__package__) / "prompts" / document.file_name
    return built_in.read_text(encoding="utf-8").strip()


def _describe_task_rules(context: WorkflowContext) -> list[str]:
    paragraphs = []
    lanes = load_config(context.board.layout).lanes.values()
    if lanes:
        lines = [f"- {lane.name}: {words.listing(map(markdown.inline, lane.owns), 20)}" for lane in lanes]
        paragraphs.append("In place of `paths`, a task may have `lane: NAME` and own one of these lanes:")
        paragraphs.append("\n".join(lines))
    paths = documents.spec_paths(context)
    if paths:
        paragraphs.append(f"Every task must stay within {words.listing(map(markdown.inline, paths), 40)}.")
    checks = context.resolved.checks
    if checks:
        paragraphs.append(f"The finished work must pass {', '.join(map(markdown.inline, checks))}.")
    return paragraphs
