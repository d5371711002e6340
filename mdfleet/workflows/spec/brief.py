"""What a step's run is told. A queue can replace a step's prompt, but not the format: mdfleet has to read the file."""

from __future__ import annotations

from importlib import resources

from mdfleet import words
from mdfleet.config.loader import load_config
from mdfleet.model import markdown
from mdfleet.system import files
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.spec import documents
from mdfleet.workflows.spec.state import MOST_FOLLOW_UPS, MOST_TASKS, SpecState, Step

_HAND_IN = """\
This is one step of a spec. Change nothing in the repository. Write your result to `$MDFLEET_RUN/{file}`, which is in \
your run folder, then run `mdfleet done 'one line on it'`."""
_TASK = """\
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
_FORMATS = {
    Step.REQUIREMENTS: "Give each requirement a numbered heading of its own, like `## R1: Orders can be listed`.",
    Step.ANALYSIS: "",
    Step.DESIGN: "Give each part of the design a numbered heading of its own, like `## D1: The orders table`.",
    Step.TASKS: f"List at most {MOST_TASKS} tasks, each like this:\n\n{_TASK}",
    Step.VERIFICATION: (
        "Begin with one line, `Verdict: pass` or `Verdict: fail`. Then give a finding for each requirement, by its "
        f"number. After a fail, list at most {MOST_FOLLOW_UPS} tasks that would mend it, each like this:\n\n{_TASK}"
    ),
}


def write(context: WorkflowContext, state: SpecState, request: str) -> str:
    step = state.step
    parts = [_prompt(context, step), "## What to hand in", _HAND_IN.format(file=step.file), _FORMATS[step]]
    parts += _limits(context) if step in (Step.TASKS, Step.VERIFICATION) else []
    parts += ["## The request", request]
    for earlier in step.earlier:
        parts += [f"## {earlier.file}", markdown.code(documents.accepted(context, earlier), "markdown")]
    if state.draft > 1 and (draft := files.read_text(context.notes / step.file)):
        parts += [f"## The last {step.file}", markdown.code(words.shorten(draft, documents.MAX_BYTES), "markdown")]
    if state.feedback:
        parts += ["## Feedback, oldest first", "Write the whole file again, and take all of this in."]
        parts += map(markdown.quote, state.feedback)
    return "\n\n".join(filter(None, parts))


def _prompt(context: WorkflowContext, step: Step) -> str:
    own = files.read_text(context.board.layout.root / "prompts" / step.file).strip()
    return own or (resources.files(__package__) / "prompts" / step.file).read_text(encoding="utf-8").strip()


def _limits(context: WorkflowContext) -> list[str]:
    limits = []
    if lanes := load_config(context.board.layout).lanes.values():
        listed = (f"- {lane.name}: {words.listing(map(markdown.inline, lane.owns), 20)}" for lane in lanes)
        limits += ["In place of `paths`, a task may have `lane: NAME` and own one of these lanes:", "\n".join(listed)]
    if within := documents.scope(context):
        limits.append(f"Every task must stay within {words.listing(map(markdown.inline, within), 40)}.")
    if checks := context.resolved.checks:
        limits.append(f"The finished work must pass {', '.join(map(markdown.inline, checks))}.")
    return limits
