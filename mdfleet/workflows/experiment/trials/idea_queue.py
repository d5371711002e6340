"""Hands ideas to trials: each idea to one trial, and people's ideas first.

They come from `notes/ID/IDEAS.md`, and from the messages that were sent to the experiment.
"""

from __future__ import annotations

import re

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.store.notes import ideas
from mdfleet.store.notes.ideas import Idea
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment.results import figures
from mdfleet.workflows.experiment.state import ExperimentState

_SENT_MESSAGE = re.compile(r"From (?P<sender>.+):\n\n(?P<text>(?s:.+))")


def next_idea(context: WorkflowContext, state: ExperimentState) -> Idea | None:
    listed = ideas.read(context.board.layout, context.parent.id)
    taken = {*_trials_by_idea(state), *(idea.text for idea in listed if idea.is_tried)}
    sent = [idea for idea in map(_as_idea, _messages(context)) if idea]
    waiting = [idea for idea in [*sent, *listed] if idea.text not in taken]
    waiting.sort(key=lambda idea: bool(idea.source))
    return next(iter(waiting), None)


def describe_messages(context: WorkflowContext, state: ExperimentState, own_idea: Idea | None) -> list[str]:
    """A message may be a rule and not an idea, so every trial gets it. Each says which trial is to act on it."""
    trials = _trials_by_idea(state)
    paragraphs = []
    for message in _messages(context):
        paragraphs.append(message)
        idea = _as_idea(message)
        if idea and idea.text in trials:
            paragraphs.append(f"(If that is a rule, follow it. If it is an idea, trial {trials[idea.text]} got it.)")
        elif idea and idea != own_idea:
            paragraphs.append("(If that is a rule, follow it. If it is an idea, leave it to a later trial.)")
    return paragraphs


def tick_tried(context: WorkflowContext, state: ExperimentState) -> None:
    """Write into IDEAS.md what became of the ideas whose trials have been judged."""
    rows = {row.trial: row for row in state.rows}
    outcomes = {}
    for text, trial in _trials_by_idea(state).items():
        if trial in rows:
            outcomes[text] = f"trial {trial}: {rows[trial].status} {figures.format_score(state, rows[trial])}".rstrip()
    if outcomes:
        ideas.tick(context.board.layout, context.parent.id, outcomes)


def _trials_by_idea(state: ExperimentState) -> dict[str, int]:
    """An idea is saved before its trial is spawned, so it counts as taken only once that has happened."""
    return {text: int(trial) for trial, text in state.ideas.items() if int(trial) <= state.trials_spawned}


def _messages(context: WorkflowContext) -> list[str]:
    return [section.text for section in markdown.sections(context.parent.text()) if section.name == "Message"]


def _as_idea(message: str) -> Idea | None:
    """mdfleet's own messages have no sender, and are no ideas."""
    sent = _SENT_MESSAGE.fullmatch(message)
    if not sent:
        return None
    if sent["sender"].startswith("the agent of "):
        return Idea(words.one_line(markdown.unquote(sent["text"]), ideas.LONGEST), sent["sender"])
    return Idea(words.one_line(sent["text"], ideas.LONGEST))
