"""Builds the morning report as data. Its keys are those of `mdfleet report --json`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict

from mdfleet.model.events import Event
from mdfleet.model.states import Phase, State
from mdfleet.model.verbs import Verb
from mdfleet.reports import limits, needs, notice_needs, usage
from mdfleet.reports.need import Kind, Need
from mdfleet.reports.outcomes import Outcomes
from mdfleet.reports.read_first import ranking
from mdfleet.store.audit.reader import AuditEntry, entries_since
from mdfleet.store.board import Board
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.view import Json, View
from mdfleet.workflows.experiment.results import figures
from mdfleet.workflows.experiment.results.report import headline, warn_of_luck
from mdfleet.workflows.experiment.saved import read_state
from mdfleet.workflows.experiment.state import ExperimentState

# The key `notices` has only these kinds, and "other".
_NOTICE_KINDS = {
    Kind.CLAIM: "claim",
    Kind.ACCOUNT: "account",
    Kind.LANDING: "landing",
    Kind.PAUSE: "pause",
    Kind.BUDGET: "pause",
    Kind.SUPERVISOR: "supervisor",
}
_REVIEW_STEP_ID = re.compile(r"(?P<parent>.+)\.review-\d+")


def build(board: Board, since: float) -> Json:
    """What needs the user now, and what has happened from `since` on."""
    view = View(board)
    trail = [entry for entry in entries_since(board, since) if not _is_of_a_review(board, entry.event)]
    outcomes = Outcomes(board, trail)
    spent = usage.report(board, since, ["account"], trail)
    all_needs = needs.collect(view)
    warnings = notice_needs.warnings(view)
    return {
        "since": since,
        "until": view.snapshot.now,
        "questions": needs.unanswered(view),
        "notices": _notices(all_needs, warnings),
        "needs": [asdict(need) for need in all_needs],
        "warnings": warnings + _left_aside(view, trail),
        **ranking.rank(board, outcomes.landed(), trail, since),
        "finished": outcomes.finished(),
        "undone": outcomes.undone(),
        "failed": outcomes.failed(),
        "unfinished": _unfinished(view),
        "cancelled": outcomes.cancelled(),
        "answered": outcomes.answered(),
        "experiments": _experiments(view, trail),
        "spend": {**spent["total"], "by": spent["by"]["account"]},
        "limits": limits.time_lost(view, trail, since),
    }


def _is_of_a_review(board: Board, event: Event) -> bool:
    """Whether the event is about a review's step, which the reviewed task stands for. The step may be long gone."""
    step_id = _REVIEW_STEP_ID.fullmatch(event.task)
    if not step_id or event.commit or event.verb == Verb.RESCUED:
        return False
    record = board.record(event.task)
    if record.state:
        return record.step is not None
    parent = board.record(step_id["parent"])
    return bool(parent.state or parent.runs)


def _notices(all_needs: Sequence[Need], warnings: Sequence[str]) -> list[Json]:
    notices: list[Json] = []
    for need in all_needs:
        if need.kind is not Kind.BLOCKED:
            notices.append({"kind": _NOTICE_KINDS.get(need.kind, "other"), "task": need.task, "text": need.text})
    return notices + [{"kind": "other", "task": None, "text": text} for text in warnings]


def _left_aside(view: View, trail: Sequence[AuditEntry]) -> list[str]:
    """Files that hold up nothing, but that the user may take for a task, or for work that has landed."""
    texts = [f"{file} is ignored: {why}" for file, why in view.snapshot.scan.ignored.items()]
    return texts + [f"{entry.event.task}: {entry.event.why}" for entry in trail if entry.event.verb == Verb.RESCUED]


def _unfinished(view: View) -> list[Json]:
    """The tasks that have not landed and are not among the questions. A workflow stands for its steps."""
    items = []
    for task_file in view.unfinished():
        if task_file.record.step:
            continue
        task = view.describe(task_file)
        if task_file.state is not State.BLOCKED or task["status"] == "answered":
            items.append({key: task[key] for key in ("id", "title", "state", "status")})
    return items


def _experiments(view: View, trail: Sequence[AuditEntry]) -> list[Json]:
    """The experiments that are under way, or to which anything happened in the period."""
    events = [entry.event for entry in trail]
    # A trial is a step with the id EXPERIMENT.NAME, and it is dismissed once it has been judged.
    judged_trials = Counter(event.task.rpartition(".")[0] for event in events if event.verb == Verb.DISMISSED)

    task_ids = [task_file.id for task_file in view.unfinished() if task_file.record.phase is Phase.WORKFLOW]
    task_ids += [event.task for event in events]
    task_ids += judged_trials.keys()
    described = [
        _experiment(view.board, task_id, judged_trials[task_id]) for task_id in dict.fromkeys(task_ids) if task_id
    ]
    return [experiment for experiment in described if experiment]


def _experiment(board: Board, task_id: str, judged_in_period: int) -> Json | None:
    """Describe an experiment. Return None for any other task, and before the baseline has been measured."""
    task_file = board.get(task_id)
    if not task_file:
        return None
    state = read_state(board.layout, task_file)
    if not state:
        return None
    trials = len(state.trials)
    holdout = None
    if state.holdout and not RunFolder.current():  # An agent must not learn the holdout's scores.
        before, after = (float(figures.format_number(state, score)) for score in state.holdout)
        holdout = {"before": before, "after": after}
    return {
        "id": task_file.id,
        "title": task_file.task.title,
        "state": task_file.state.value,
        "progress": headline(state),
        "better": state.direction,
        "baseline": state.mean_score(state.baseline),
        "best": state.mean_score(state.best),
        "trials": trials,
        "kept": len(state.gains),
        "trials_in_period": min(judged_in_period, trials),
        "stopped": state.stopped or None,
        "final": _final_estimate(state),
        "holdout": holdout,
        "warnings": [*warn_of_luck(state), *state.warnings],
        "flagged": [row.trial for row in state.gains if row.flags],
    }


def _final_estimate(state: ExperimentState) -> Json | None:
    final = state.final
    if not final:
        return None
    before, after = state.final_scores()
    interval = {"gain": final.gain, "low": final.low, "high": final.high}
    return {"before": before, "after": after, **interval, "seeds": len(final.before)}
