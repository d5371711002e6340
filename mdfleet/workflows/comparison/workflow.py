"""A comparison: one member for each agent, a result for each member, and one winner handed in."""

from __future__ import annotations

import time
from dataclasses import asdict, replace
from functools import partial

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.model.record import Record, WorkflowStep
from mdfleet.model.states import Block, Move, Phase
from mdfleet.model.states import State as Folder
from mdfleet.store.board import Stale
from mdfleet.store.reader import TaskFile
from mdfleet.workflows.comparison import choice, dialogue, judge, report
from mdfleet.workflows.comparison.judge import Judgement
from mdfleet.workflows.comparison.state import ComparisonState, EntryResult, Rival, listed
from mdfleet.workflows.context import WorkflowContext


class ComparisonWorkflow:
    def __init__(self) -> None:
        self._findings: dict[str, Judgement] = {}  # by commit; all that a background thread writes

    def advance(self, context: WorkflowContext) -> None:
        state = ComparisonState.load(saved) if (saved := context.load()) else _begin(context)
        state.winner = None
        state.enrol(context.lead.task)
        context.save(asdict(state))  # the base is fixed before anyone is hired
        for rival in state.rivals:
            self._tend(context, state, rival)
        context.save(asdict(state))
        if waiting := [rival.label for rival in state.rivals if not rival.result]:
            done = len(state.rivals) - len(waiting)
            context.progress(f"{done} of {len(state.rivals)} entries are in; waiting for {words.listing(waiting)}")
        elif not context.board.record(context.lead.id).workflow.steps:
            _decide(context, state)

    def _tend(self, context: WorkflowContext, state: ComparisonState, rival: Rival) -> None:
        member = context.member(rival.name)
        if rival.result:
            context.dismiss(rival.name, rival.result)
        elif member:
            rival.hired, rival.saved_on = True, member.record.claim.ref
            if finding := self._finding(context, state, rival, member):
                _close(context, state, rival, member, finding)
        elif f"{context.lead.id}.{rival.name}" in context.board.record(context.lead.id).workflow.steps:
            return  # its last run is ending, or its file is being saved
        elif rival.hired or rival.label not in listed(context.lead.task):
            _write_off(context, state, rival)
        else:
            keys = {"agent": rival.label, "model": "", "plan": "approve" if context.resolved.plan else "none"}
            fresh = WorkflowStep(context.lead.id, rival.name, state.base, pinned=True)
            rival.hired = context.hire(fresh, context.lead.task.title, _untitled(context, state.brief), keys)

    def _finding(
        self, context: WorkflowContext, state: ComparisonState, rival: Rival, member: TaskFile
    ) -> Judgement | None:
        """A member's result, once it has one."""
        record = member.record
        if rival.label not in listed(context.lead.task) or member.state is Folder.DONE:
            context.dismiss(rival.name, "it was taken out of the comparison")
        elif record.phase is Phase.SUBMITTED:
            if markdown.fingerprint(member.text()) != record.work.instructions:
                context.board.move(member, Move.HAND_BACK, context.by, "the task was edited after the work began")
            elif record.work.commit in self._findings:
                return self._findings[record.work.commit]
            else:  # one at a time, so that no entry's check suffers from another's
                context.in_background("the check", partial(self._judge, context, state.base, record.work.commit))
        elif record.phase is not Phase.RUNNING and context.over_budget():
            return Judgement(
                EntryResult.OVER_BUDGET, f"The budget of {context.resolved.budget} was spent before it finished."
            )
        elif record.question.kind is Block.FAILED:
            return Judgement(EntryResult.CRASHED, words.one_line(record.question.text or "", 500))
        return None

    def _judge(self, context: WorkflowContext, base: str, work: str) -> None:
        self._findings[work] = judge.judge(context, base, work or base)


def _begin(context: WorkflowContext) -> ComparisonState:
    text = context.lead.text()
    return ComparisonState(
        context.tip(), dialogue.brief(text), context.lead.task.check, time.time(), dialogue.questions(text)
    )


def _untitled(context: WorkflowContext, brief: str) -> str:
    """A member's file has the title as its heading already."""
    first, _, rest = brief.partition("\n")
    return rest if first.strip() == f"# {context.lead.task.title}" else brief


def _close(
    context: WorkflowContext, state: ComparisonState, rival: Rival, member: TaskFile, finding: Judgement
) -> None:
    """Enter a member's result, and let it go."""
    rival.runs, rival.summary = member.record.runs, member.record.work.summary
    rival.subject = member.record.work.subject
    _keep(context, state, rival, member.record.work.commit)
    with context.board.locked():
        current = context.member(rival.name)
        if current is None or (current.digest, current.record) != (member.digest, member.record):
            raise Stale(member.id)
        rival.result, rival.note, rival.output = finding.result, finding.note, finding.output
        context.save(asdict(state))
        context.dismiss(rival.name, finding.result)


def _write_off(context: WorkflowContext, state: ComparisonState, rival: Rival) -> None:
    """A cancelled member has left its runs among the lead's, and its work on its ref."""
    claimed = {run.started for other in state.rivals for run in other.runs}
    unclaimed = (run for run in context.board.record(context.lead.id).runs if run.started not in claimed)
    rival.runs = tuple(r for r in unclaimed if r.started >= state.began and r.agent == rival.agent)
    _keep(context, state, rival, context.repo.resolve(rival.saved_on) if rival.saved_on else None)
    rival.result = EntryResult.CANCELLED


def _keep(context: WorkflowContext, state: ComparisonState, rival: Rival, work: str | None) -> None:
    if work:
        message = f"{context.lead.task.title} ({rival.label})\n\n{words.printable(rival.summary)}"
        rival.work = context.repo.scratch_commit(f"{work}^{{tree}}", [state.base], message)
        rival.size = judge.size(context.repo, state.base, rival.work)
        rival.ref = f"{context.lead.record.claim.ref}-{rival.name}"
        context.repo.set_ref(rival.ref, rival.work)


def _decide(context: WorkflowContext, state: ComparisonState) -> None:
    text, task = context.lead.text(), context.lead.task
    try:
        if answer := dialogue.pick(text, state.old_questions):
            _land(context, state, choice.by_answer(state.rivals, answer), text, rule=None)
        elif task.pick:
            still_listed = [rival for rival in state.rivals if rival.label in listed(task)]
            _land(context, state, choice.by_rule(still_listed, task.pick), text, task.pick)
        else:
            _ask(context, state)
    except choice.Undecided as error:
        _ask(context, state, str(error))


def _ask(context: WorkflowContext, state: ComparisonState, trouble: str = "") -> None:
    context.write("COMPARISON.md", report.page(context.lead.task.title, state))
    how = (
        f"See a diff with `mdfleet compare {context.lead.id} AGENT`. Answer with one agent and nothing else."
        f" An entry that did not pass goes back to its agent first,"
        f' as does any note from `mdfleet send {context.lead.id} "..."`.'
    )
    labels = [rival.label for rival in state.rivals]
    context.progress("")
    context.ask(f"{dialogue.QUESTION} {trouble}".strip(), *report.side_by_side(state), how, options=labels)


def _land(context: WorkflowContext, state: ComparisonState, winner: Rival, text: str, rule: str | None) -> None:
    state.winner = winner.label
    context.save(asdict(state))
    context.write("COMPARISON.md", report.page(context.lead.task.title, state))
    labels = words.listing((rival.label for rival in state.rivals), 20)
    verdict = f"Of {labels}, {winner.label} was picked" + (f" as the {rule}." if rule else ".")
    heard_all = dialogue.brief(text).split() == state.brief.split() and context.lead.task.check == state.check
    its_own = {run.started for run in winner.runs}
    # The merge queue sends work back to its agent unless it answers the task's present text.
    instructions = markdown.fingerprint(text) if heard_all and winner.finished else ""

    def as_the_winners(record: Record) -> Record:
        return replace(
            record,
            runs=tuple(sorted(record.runs, key=lambda run: run.started in its_own)),  # the last run names the author
            work=replace(record.work, subject=winner.subject, instructions=instructions),
            approvals=replace(record.approvals, review=rule is None, plan=winner.finished),
            workflow=replace(record.workflow, picked=winner.label),
        )

    context.hand_in(winner.work or state.base, state.base, f"{winner.summary}\n\n{verdict}".strip(), as_the_winners)
