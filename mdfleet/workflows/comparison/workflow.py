"""A comparison: one member for each agent, a result for each member, and one winner handed in."""

from __future__ import annotations

import time
from dataclasses import asdict
from functools import partial

from mdfleet import words
from mdfleet.board.board import Stale
from mdfleet.board.reader import Entry
from mdfleet.supervisor.crew import Crew
from mdfleet.tasks import markdown
from mdfleet.tasks.record import Member
from mdfleet.tasks.states import Block, Move, Phase
from mdfleet.tasks.states import State as Folder
from mdfleet.workflows.comparison import choice, dialogue, judge, report
from mdfleet.workflows.comparison.judge import Finding
from mdfleet.workflows.comparison.state import Result, Rival, State, listed


class Comparison:
    def __init__(self) -> None:
        self._findings: dict[str, Finding] = {}  # by commit; all that a background thread writes

    def step(self, crew: Crew) -> None:
        state = State.load(saved) if (saved := crew.load()) else _begin(crew)
        state.winner = None
        state.enrol(crew.lead.task)
        crew.save(asdict(state))  # the base is fixed before anyone is hired
        for rival in state.rivals:
            self._tend(crew, state, rival)
        crew.save(asdict(state))
        if waiting := [rival.label for rival in state.rivals if not rival.result]:
            done = len(state.rivals) - len(waiting)
            crew.progress(f"{done} of {len(state.rivals)} entries are in; waiting for {words.listing(waiting)}")
        elif not crew.board.record(crew.lead.id).members:
            _decide(crew, state)

    def _tend(self, crew: Crew, state: State, rival: Rival) -> None:
        member = crew.member(rival.name)
        if rival.result:
            crew.dismiss(rival.name, rival.result)
        elif member:
            rival.hired, rival.saved_on = True, member.record.ref
            if finding := self._finding(crew, state, rival, member):
                _close(crew, state, rival, member, finding)
        elif f"{crew.lead.id}.{rival.name}" in crew.board.record(crew.lead.id).members:
            return  # its last run is ending, or its file is being saved
        elif rival.hired or rival.label not in listed(crew.lead.task):
            _write_off(crew, state, rival)
        else:
            keys = {"agent": rival.label, "model": "", "plan": "approve" if crew.terms.plan else "none"}
            fresh = Member(crew.lead.id, rival.name, state.base, pinned=True)
            rival.hired = crew.hire(fresh, crew.lead.task.title, _untitled(crew, state.brief), keys)

    def _finding(self, crew: Crew, state: State, rival: Rival, member: Entry) -> Finding | None:
        """A member's result, once it has one."""
        record = member.record
        if rival.label not in listed(crew.lead.task) or member.state is Folder.DONE:
            crew.dismiss(rival.name, "it was taken out of the comparison")
        elif record.phase is Phase.SUBMITTED:
            if markdown.fingerprint(member.text()) != record.told:
                crew.board.move(member, Move.HAND_BACK, crew.by, "the task was edited after the work began")
            elif record.work in self._findings:
                return self._findings[record.work]
            else:  # one at a time, so that no entry's check suffers from another's
                crew.in_background("the check", partial(self._judge, crew, state.base, record.work))
        elif record.phase is not Phase.RUNNING and crew.over_budget():
            return Finding(Result.OVER_BUDGET, f"The budget of {crew.terms.budget} was spent before it finished.")
        elif record.block is Block.FAILED:
            return Finding(Result.CRASHED, words.one_line(record.question or "", 500))
        return None

    def _judge(self, crew: Crew, base: str, work: str) -> None:
        self._findings[work] = judge.judge(crew, base, work or base)


def _begin(crew: Crew) -> State:
    text = crew.lead.text()
    return State(crew.tip(), dialogue.brief(text), crew.lead.task.check, time.time(), dialogue.questions(text))


def _untitled(crew: Crew, brief: str) -> str:
    """A member's file has the title as its heading already."""
    first, _, rest = brief.partition("\n")
    return rest if first.strip() == f"# {crew.lead.task.title}" else brief


def _close(crew: Crew, state: State, rival: Rival, member: Entry, finding: Finding) -> None:
    """Enter a member's result, and let it go."""
    rival.runs, rival.summary = member.record.runs, member.record.summary
    rival.subject = member.record.subject
    _keep(crew, state, rival, member.record.work)
    with crew.board.locked():
        current = crew.member(rival.name)
        if current is None or (current.digest, current.record) != (member.digest, member.record):
            raise Stale(member.id)
        rival.result, rival.note, rival.output = finding.result, finding.note, finding.output
        crew.save(asdict(state))
        crew.dismiss(rival.name, finding.result)


def _write_off(crew: Crew, state: State, rival: Rival) -> None:
    """A cancelled member has left its runs among the lead's, and its work on its ref."""
    claimed = {run.started for other in state.rivals for run in other.runs}
    unclaimed = (run for run in crew.board.record(crew.lead.id).runs if run.started not in claimed)
    rival.runs = tuple(r for r in unclaimed if r.started >= state.began and r.agent == rival.agent)
    _keep(crew, state, rival, crew.repo.resolve(rival.saved_on) if rival.saved_on else None)
    rival.result = Result.CANCELLED


def _keep(crew: Crew, state: State, rival: Rival, work: str | None) -> None:
    if work:
        message = f"{crew.lead.task.title} ({rival.label})\n\n{words.printable(rival.summary)}"
        rival.work = crew.repo.scratch_commit(f"{work}^{{tree}}", [state.base], message)
        rival.size = judge.size(crew.repo, state.base, rival.work)
        rival.ref = f"{crew.lead.record.ref}-{rival.name}"
        crew.repo.set_ref(rival.ref, rival.work)


def _decide(crew: Crew, state: State) -> None:
    text, task = crew.lead.text(), crew.lead.task
    try:
        if answer := dialogue.pick(text, state.old_questions):
            _land(crew, state, choice.by_answer(state.rivals, answer), text, rule=None)
        elif task.pick:
            still_listed = [rival for rival in state.rivals if rival.label in listed(task)]
            _land(crew, state, choice.by_rule(still_listed, task.pick), text, task.pick)
        else:
            _ask(crew, state)
    except choice.Undecided as error:
        _ask(crew, state, str(error))


def _ask(crew: Crew, state: State, trouble: str = "") -> None:
    crew.write("COMPARISON.md", report.page(crew.lead.task.title, state))
    how = (
        f"See a diff with `mdfleet compare {crew.lead.id} AGENT`. Answer with one agent and nothing else. An entry that"
        f' did not pass goes back to its agent first, as does any note from `mdfleet send {crew.lead.id} "..."`.'
    )
    labels = [rival.label for rival in state.rivals]
    crew.progress("")
    crew.ask(f"{dialogue.QUESTION} {trouble}".strip(), *report.side_by_side(state), how, options=labels)


def _land(crew: Crew, state: State, winner: Rival, text: str, rule: str | None) -> None:
    state.winner = winner.label
    crew.save(asdict(state))
    crew.write("COMPARISON.md", report.page(crew.lead.task.title, state))
    labels = words.listing((rival.label for rival in state.rivals), 20)
    verdict = f"Of {labels}, {winner.label} was picked" + (f" as the {rule}." if rule else ".")
    heard_all = dialogue.brief(text).split() == state.brief.split() and crew.lead.task.check == state.check
    its_own = {run.started for run in winner.runs}
    crew.hand_in(
        winner.work or state.base,
        state.base,
        f"{winner.summary}\n\n{verdict}".strip(),
        picked=winner.label,
        subject=winner.subject,
        # The merge queue sends work to its agent unless it answers the task as that stands.
        told=markdown.fingerprint(text) if heard_all and winner.finished else "",
        reviewed=rule is None,
        plan_approved=winner.finished,
        # A task's last run says whose work it is.
        runs=tuple(sorted(crew.board.record(crew.lead.id).runs, key=lambda run: run.started in its_own)),
    )
