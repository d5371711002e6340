"""Which entry of `escalate` takes a task over once its work has failed a check."""

from __future__ import annotations

from dataclasses import replace

from mdfleet.budgets.assignment import choices
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.model.record import Conversation, Escalation, Record
from mdfleet.model.task import Task


def escalate(task: Task, record: Record, resolved: ResolvedSettings) -> Record | None:
    """The record with which the next entry takes over, in a fresh conversation. None if the task stays where it is."""
    if record.claim.person or not record.author_runs:
        return None
    last_run = record.author_runs[-1]
    asked_for = _model_asked_of(last_run.agent, resolved)
    # A program reports its model's full name, where the settings may have an alias such as `opus`.
    just_failed = {(last_run.agent, asked_for), (last_run.agent, last_run.model or asked_for)}

    for entry in _entries_after(record.escalation.current, resolved):
        agent, model = resolved.agent_named(entry)
        if (agent.name, model) in just_failed:
            continue
        chain = record.escalation.chain or (_label(last_run.agent, asked_for),)
        return replace(
            record,
            escalation=Escalation((*chain, entry), task.agent, task.model),
            conversation=Conversation(handovers=record.conversation.handovers),
        )
    return None


def _entries_after(current: str | None, resolved: ResolvedSettings) -> list[str]:
    entries = list(dict.fromkeys(resolved.escalate))
    if current in entries:
        return entries[entries.index(current) + 1 :]
    return entries


def _model_asked_of(agent: str, resolved: ResolvedSettings) -> str | None:
    """The agent is the task's own, or one of its fallbacks."""
    return next((choice.model for choice in choices(resolved) if choice.agent.name == agent), None)


def _label(agent: str, model: str | None) -> str:
    if model:
        return f"{agent}:{model}"
    return agent
