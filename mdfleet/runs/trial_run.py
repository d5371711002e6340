"""What is special about the run of an experiment's trial: the news that it gets, and the notes that it gives back.

A trial may wait long for a slot, so all that changes during the night is read when its run starts.
"""

from __future__ import annotations

import re
import shlex

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.model import markdown
from mdfleet.model.record import Record, WorkflowStep
from mdfleet.model.states import Phase
from mdfleet.store import trial_questions
from mdfleet.store.board import Board
from mdfleet.store.notes import ideas, knowledge
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_file import modified_at
from mdfleet.system import files

# The experiment keeps these two up to date in its own run folder.
DIGEST = ".mdfleet/digest"
HISTORY = ".mdfleet/history"
# The trial's copies of these are merged into the experiment's, and are not saved as notes of its own.
SHARED_FILES = (knowledge.FILE_NAME, ideas.FILE_NAME, "TRIALS.md")

_GIVEN_KNOWLEDGE = ".mdfleet/given-knowledge"
_METRIC_SCRIPT = ".mdfleet/metric.sh"
# Agent programs deny some commands with such shell syntax, even if they are on the list of allowed ones.
_SHELL_SYNTAX = re.compile(r"[$`(){}<>*\n]")
_ANSWERS_SHOWN = 20
_PLAN_HEADING = re.compile(r"(?i)#+\s*(?:plan|hypothesis|trial \d+)?\s*$")


def deliver(board: Board, step: WorkflowStep, folder: RunFolder) -> None:
    """Give a trial's run the experiment's knowledge, its history, and the news for its prompt."""
    collect(board.layout, step, folder)  # A crash may have kept the last run's notes from being collected.
    known = knowledge.read(board.layout, step.parent)
    folder.write(_GIVEN_KNOWLEDGE, known)
    folder.write(knowledge.FILE_NAME, known)

    experiment = RunFolder.of(board.layout, step.parent, board.record(step.parent).claim.ref)
    folder.write("TRIALS.md", experiment.read(HISTORY))
    parts = [experiment.read(DIGEST), describe_others(board, step, folder), _describe_questions(board, step)]
    script = _script_command(step, folder)
    if script:
        folder.write(_METRIC_SCRIPT, "\n".join(['cd "$(git rev-parse --show-toplevel)" || exit', *step.commands, ""]))
        parts.insert(0, f"If the metric's command is denied, {markdown.inline(script)} runs the same.")
    folder.briefing = "\n\n".join(part.strip() for part in parts if part)


def allowed_commands(step: WorkflowStep, folder: RunFolder) -> list[str]:
    """The commands that a step may run besides the checks: an experiment's metric, and any script for it."""
    return [*step.commands, _script_command(step, folder)]


def collect(layout: Layout, step: WorkflowStep, folder: RunFolder) -> None:
    """Add what a trial has learned, and its ideas, to the experiment's notes. This is safe to repeat."""
    written = folder.read(knowledge.FILE_NAME)
    if written:
        knowledge.add(layout, step.parent, step.trial, folder.read(_GIVEN_KNOWLEDGE), written)
        folder.write(_GIVEN_KNOWLEDGE, written)
    suggested = [idea.text for idea in ideas.parse(folder.read(ideas.FILE_NAME)) if not idea.is_tried]
    if suggested:
        ideas.add(layout, step.parent, step.trial, suggested)


def describe_others(board: Board, step: WorkflowStep, folder: RunFolder) -> str:
    """Say what the experiment's other trials are trying. Of two with the same plan, the later one gives way."""
    own_time = _planned_at(folder)
    lines = []
    for other_id in board.record(step.parent).workflow.steps:
        other = board.record(other_id)
        if other_id == folder.task_id or not other.step or not other.claim.ref:
            continue
        other_folder = RunFolder.of(board.layout, other_id, other.claim.ref)
        line = f"- Trial {other.step.trial} {_describe_attempt(other, other_folder)}"
        other_time = _planned_at(other_folder)
        if own_time and other_time > own_time and other.phase is Phase.RUNNING:
            line += " (Your plan came first: keep it, even if it is the same idea.)"
        elif own_time and other_time:
            line += " (Its plan came first: if yours is the same idea, choose another.)"
        lines.append(line)
    if not lines:
        return ""
    return "## Under way in other trials\n\n" + "\n".join(lines)


def read_plan(folder: RunFolder) -> str:
    """The hypothesis with which a trial's PLAN.md begins. The result is empty if it has none."""
    for line in folder.read("PLAN.md").splitlines():
        if line.strip() and not _PLAN_HEADING.match(line):
            return words.one_line(line.lstrip("#-* "), 300)
    return ""


def _planned_at(folder: RunFolder) -> float:
    """When a trial last wrote its plan. The result is 0 if it has none."""
    signature = files.signature(folder.path / "PLAN.md")
    if not signature or not read_plan(folder):
        return 0
    return modified_at(signature)


def _script_command(step: WorkflowStep, folder: RunFolder) -> str:
    if not any(_SHELL_SYNTAX.search(command) for command in step.commands):
        return ""
    return shlex.join(["sh", str(folder.path / _METRIC_SCRIPT)])


def _describe_attempt(record: Record, folder: RunFolder) -> str:
    assert record.step
    if record.work.summary:
        return f"has handed in: {words.one_line(record.work.summary, 300)}"
    plan = read_plan(folder)
    if plan:
        return f"plans: {plan}"
    idea = record.step.env.get("MDFLEET_IDEA")
    if idea:
        return f"was given this idea: {words.one_line(idea, 300)}"
    return "has not said yet what it tries."


def _describe_questions(board: Board, step: WorkflowStep) -> str:
    questions = trial_questions.read_all(board, step.parent)
    answered = [question for question in questions if question.answer]
    waiting = [question for question in questions if question.is_open]
    parts = []
    if answered:
        parts.append("## The user's answers to earlier trials")
    for question in answered[-_ANSWERS_SHOWN:]:
        parts += [f"Question: {words.one_line(question.text, 400)}", markdown.quote(question.answer, 2000)]
    if waiting:
        parts.append("## Asked already, and not yet answered")
        parts.append("\n".join(f"- {words.one_line(question.text, 200)}" for question in waiting))
    if len(waiting) >= trial_questions.MOST_OPEN:
        parts.append("Ask nothing more: no further question is passed on until one of these is answered.")
    return "\n\n".join(parts)
