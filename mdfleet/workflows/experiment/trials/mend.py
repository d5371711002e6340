"""A trial whose check or metric failed gets its error, and one chance to mend it."""

from __future__ import annotations

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.store.task_file import TaskFile
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment.measuring import output

_CRASHED = "Your change crashed, so it has no score yet"
_ONE_CHANCE = """\
You have one chance to mend it. Your work is still in the worktree. Keep your hypothesis, correct the fault, and add \
what it taught you to KNOWLEDGE.md in your run folder. If the idea cannot work, undo your change and say why. Then \
hand in again with `mdfleet done`. A second crash ends this trial."""
_REBASED = "Another trial was kept meanwhile. Your change was run on top of that, and the worktree now has both."
_LONGEST_ERROR = 4000
_LONGEST_ENDING = 1000


def had_its_chance(step: TaskFile) -> bool:
    """The message is added in the same move that sends the trial back, so no crash can part the two."""
    messages = [section.text for section in markdown.sections(step.text()) if section.name == "Message"]
    return any(message.startswith(_CRASHED) for message in messages)


def send_back(context: WorkflowContext, step: TaskFile, base: str, why: str, printed: str) -> None:
    """`base` is the commit on top of which the trial's change failed."""
    assert step.record.step
    error = output.find_error(printed, _LONGEST_ERROR)
    details = [markdown.code(error) or "It printed nothing."]
    last_line = printed.rpartition("\n")[2]
    if not error.endswith(last_line):
        details += ["Its output ended with:", markdown.code(words.tail(printed, _LONGEST_ENDING))]
    if base != step.record.step.base:
        details.append(_REBASED)
    context.steps.hand_back(step, base, f"{_CRASHED}: {why}.", *details, _ONE_CHANCE)
