"""The end of a comparison: hand in the entry that the user or the `pick` rule chose, or ask the user to choose."""

from __future__ import annotations

from dataclasses import replace

from mdfleet.model import markdown
from mdfleet.model.record import Record, TestFindings
from mdfleet.workflows.comparison import choice, report, task_text
from mdfleet.workflows.comparison.state import ComparisonState, EntryState, listed_labels
from mdfleet.workflows.context import WorkflowContext


def decide(context: WorkflowContext, state: ComparisonState) -> None:
    task = context.parent.task
    text = context.parent.text()
    answer = task_text.read_pick(text, state.old_questions)
    may_change_tests = context.resolved.test_changes == "allow"
    try:
        if answer:
            _hand_in(context, state, choice.by_answer(state.entries, answer, may_change_tests), text, rule=None)
        elif task.pick:
            still_listed = [entry for entry in state.entries if entry.label in listed_labels(task)]
            _hand_in(context, state, choice.by_rule(still_listed, task.pick, may_change_tests), text, rule=task.pick)
        else:
            _ask_for_pick(context, state)
    except choice.Undecided as error:
        _ask_for_pick(context, state, str(error))


def _ask_for_pick(context: WorkflowContext, state: ComparisonState, problem: str = "") -> None:
    _write_report(context, state)
    question = f"{task_text.PICK_QUESTION} {problem}".strip()
    how_to_answer = (
        f"See a diff with `mdfleet compare {context.parent.id} AGENT`. Answer with one agent and nothing else."
        " An entry that did not pass goes back to its agent first,"
        f' as does any note from `mdfleet send {context.parent.id} "..."`.'
    )
    labels = [entry.label for entry in state.entries]
    context.show_progress("")
    context.ask(question, *report.render_paragraphs(state), how_to_answer, options=labels)


def _hand_in(context: WorkflowContext, state: ComparisonState, winner: EntryState, text: str, rule: str | None) -> None:
    state.winner = winner.label
    context.save_state(state)
    _write_report(context, state)

    verdict = f"Of {choice.list_labels(state.entries)}, {winner.label} was picked"
    if rule:
        verdict += f" as the {rule}"
        if any(entry.weakened_tests for entry in state.entries) and context.resolved.test_changes != "allow":
            verdict += " of those that did not weaken the tests"
    summary = f"{winner.summary}\n\n{verdict}.".strip()

    # The merge queue sends work back to its agent unless the work has the fingerprint of the task's present text.
    same_instructions = task_text.read_instructions(text).split() == state.instructions.split()
    same_check = context.parent.task.check == state.check
    fingerprint = ""
    if winner.was_handed_in and same_instructions and same_check:
        fingerprint = markdown.fingerprint(text)

    def credit_winner(record: Record) -> Record:
        # The winner's runs are sorted to the end, because a task's last run names the author of its commit.
        winning_runs = {run.started for run in winner.runs}
        if winner.weakened_tests:  # Whoever picked it has been told, so the merge queue need not ask again.
            record = replace(record, tests=TestFindings(old_tests_pass=False))
        return replace(
            record,
            runs=tuple(sorted(record.runs, key=lambda run: run.started in winning_runs)),
            work=replace(record.work, subject=winner.subject, instructions=fingerprint),
            approvals=replace(record.approvals, review=rule is None, plan=winner.was_handed_in),
            workflow=replace(record.workflow, picked=winner.label),
        )

    context.hand_in(winner.work or state.base, state.base, summary, credit_winner)


def _write_report(context: WorkflowContext, state: ComparisonState) -> None:
    context.write_note("COMPARISON.md", report.render_page(context.parent.task.title, state))
