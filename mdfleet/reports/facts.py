"""The report as data. Its keys are public."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from mdfleet.model.states import Move, Phase
from mdfleet.reports import limits, needs, trail, usage
from mdfleet.reports.outcomes import Outcomes
from mdfleet.store.board import Board
from mdfleet.store.view import Json, View
from mdfleet.workflows.context import load_state
from mdfleet.workflows.experiment.report import headline
from mdfleet.workflows.experiment.state import ExperimentState


def build(board: Board, since: float) -> Json:
    view, events = View(board), trail.read(board, since)
    outcomes, spent = Outcomes(board, events), usage.report(board, since, ["account"])
    return {
        "since": since,
        "until": view.snapshot.now,
        "questions": needs.unanswered(view),
        "notices": needs.notices(view),
        "landed": outcomes.landed(),
        "finished": outcomes.finished(),
        "undone": outcomes.undone(),
        "failed": outcomes.failed(),
        "answered": outcomes.answered(),
        "experiments": list(_experiments(view, events)),
        "spend": {**spent["total"], "by": spent["by"]["account"]},
        "limits": limits.lost(view, events, since),
    }


def _experiments(view: View, events: Sequence[trail.Happening]) -> Iterator[Json]:
    """Those under way, and those to which anything happened in the period."""
    # A trial is the member ID.NAME, and is dismissed once it has been judged.
    ended = Counter(event.task.rpartition(".")[0] for event in events if event.text.startswith(Move.DISMISS.verb))
    leading = (task_file.id for task_file in view.unfinished() if task_file.record.phase is Phase.WORKFLOW)
    for task_id in dict.fromkeys([*leading, *(event.task for event in events if event.task), *filter(None, ended)]):
        lead = view.board.get(task_id)
        if lead and lead.task.workflow == "experiment" and (saved := load_state(view.board, lead)):
            state = ExperimentState.load(saved)
            if state.rows:
                yield {
                    "id": lead.id,
                    "title": lead.task.title,
                    "state": lead.state.value,
                    "progress": headline(state),
                    "better": state.direction,
                    "baseline": state.metric(state.rows[0]),
                    "best": state.metric(state.kept[-1]),
                    "trials": len(state.rows) - 1,
                    "kept": len(state.kept) - 1,
                    "trials_in_period": min(ended[lead.id], len(state.rows) - 1),
                    "stopped": state.stopped or None,
                }
