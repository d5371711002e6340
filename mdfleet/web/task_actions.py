"""What a person can do to a task in each of its states: its page's buttons, and its message box."""

from __future__ import annotations

from dataclasses import dataclass

from mdfleet.api.trials import FinishedTrial
from mdfleet.model.states import Block, Phase, State
from mdfleet.store.task_file import TaskFile
from mdfleet.store.view import block_kind
from mdfleet.workflows.experiment.state import TrialStatus


@dataclass(frozen=True)
class MessageBox:
    prompt: str
    button: str
    effect: str
    can_interrupt: bool = False


_NOTE_EFFECTS = {
    Phase.BY_HAND: "Whoever has claimed it finds the note in its text.",
    Phase.LANDING: "A note takes the work out of the merge queue and back to its agent, unless it is landing now.",
    Phase.REVIEW: "A note takes the work back to its agent before it lands.",
    Phase.PULL_REQUEST: "Its agent is run with the note, for another round in the same pull request.",
    Phase.WORKFLOW: "Its later runs get the note.",
    Phase.SUBMITTED: "It has handed in its work, and gets the note only if it is run again.",
}


def buttons(task_file: TaskFile) -> list[str]:
    if isinstance(task_file, FinishedTrial):
        if task_file.row.status is TrialStatus.KEEP:
            return ["drop"]
        return []
    record = task_file.record
    names = []
    if record.phase is Phase.BY_HAND:
        names += ["done", "release"]
    is_under_way = task_file.state is State.DOING or block_kind(task_file) is Block.PAUSED
    if task_file.task.experiment and task_file.runs_workflow and is_under_way:
        names.append("finish")
    if task_file.state is not State.DONE:
        names.append("edit")
    if task_file.state in (State.TODO, State.DOING):
        names.append("pause")
    if not record.relations.is_question:
        names.append("retry")
    if any(not landed.undone_by for landed in record.landings):
        names.append("undo")
    if task_file.state is not State.DONE:
        names.append("cancel")
    return names


def message_box(task_file: TaskFile) -> MessageBox | None:
    """There is none for a finished part of another task, where nobody would read a message."""
    record = task_file.record
    if task_file.state is State.BLOCKED:
        return MessageBox("A note for its agent", "Add note", "A note is no answer: the task keeps waiting for you.")
    if task_file.state is State.DONE:
        if isinstance(task_file, FinishedTrial) or record.step or record.relations.is_question:
            return None
        effect = "Its agent is told what has landed and what is new. What it changes lands as a further commit."
        if task_file.task.experiment:
            effect = "The experiment goes on with more trials, which get your message."
        return MessageBox("Ask for more", "Follow up", effect)
    if task_file.state is State.DOING and record.phase is Phase.RUNNING:
        effect = "A note is read before the work lands. “Send now” interrupts the agent, and uses no attempt."
        return MessageBox("Steer it", "Add note", effect, can_interrupt=True)
    effect = "Its agent gets the note when it starts."
    if record.phase:
        effect = _NOTE_EFFECTS.get(record.phase, effect)
    return MessageBox("A note for its agent", "Add note", effect)
