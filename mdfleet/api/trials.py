"""Reads a trial that has finished. Its file is gone by then, so its experiment's results stand in for the file."""

from __future__ import annotations

from dataclasses import dataclass, field

from mdfleet.api.errors import MdfleetError
from mdfleet.api.session import Session
from mdfleet.git.diff import Diff
from mdfleet.model import markdown, names
from mdfleet.model.record import Record, Work
from mdfleet.model.states import State
from mdfleet.model.task import Task
from mdfleet.store import task_parts
from mdfleet.store.task_file import TaskFile
from mdfleet.store.task_log import TaskLog
from mdfleet.store.view import Json
from mdfleet.system import files
from mdfleet.workflows.experiment import saved
from mdfleet.workflows.experiment.results import figures
from mdfleet.workflows.experiment.state import ExperimentState, TrialRow


@dataclass(frozen=True)
class FinishedTrial(TaskFile):
    """A trial in the form of a task that is done. It can be read, and not changed."""

    experiment: TaskFile = field(kw_only=True)
    row: TrialRow = field(kw_only=True)
    outcome: str = field(kw_only=True)

    def data(self) -> bytes:
        sentences = [self.row.hypothesis, f"Result: {self.outcome}", *self.row.flags]
        paragraphs = [f"# {markdown.escape(self.task.title)}", *map(markdown.escape, filter(None, sentences))]
        return ("\n\n".join(paragraphs) + "\n").encode(errors="replace")

    def figures(self) -> Json:
        """The fields of `TaskInfo` that a task has from its runs and its landing."""
        return {
            "status": self.outcome,
            "commit": self.row.commit or None,
            "cost_usd": self.row.cost_usd,
            "elapsed_seconds": round(self.row.seconds, 1),
            "agent": None,
            "model": None,
            "file": None,
        }

    def read(self, session: Session, part: str) -> str:
        """Return the log or one of the notes."""
        layout = session.layout
        if part == "log":
            return self._read_log(session)
        return files.read_text(layout.notes / self.experiment.id / f"trial-{self.row.trial}" / f"{part.upper()}.md")

    def diff(self, session: Session) -> Diff | None:
        repo = saved.repository_of(session.layout, self.experiment)
        commit = self.row.commit
        if not commit:
            return None
        if not repo.resolve(commit):
            raise MdfleetError(f"the commit of {self.id}, {commit[:10]}, is no longer in {repo.root}")
        return Diff.of_commit(repo, commit)

    def _read_log(self, session: Session) -> str:
        layout = session.layout
        experiment_log = TaskLog(layout, self.experiment.id)
        # The trial has its own log until the experiment has absorbed it.
        text = task_parts.read(layout, self, "log") or experiment_log.read_step(self.id)
        if text or session.run:  # The experiment's own log may hold a holdout's result.
            return text
        return experiment_log.find_step(self.id)


def find(session: Session, trial_id: str) -> FinishedTrial | None:
    """The finished trial with this id. The experiment's part of the id may be a prefix."""
    parts = names.split_trial_id(trial_id)
    if not parts or session.board.get(trial_id):
        return None
    typed_id, number = parts
    experiment = session.find(typed_id)
    state = saved.read_state(session.layout, experiment)
    if not state:
        return None
    row = state.find_row(number)
    if not row:
        return None
    return _as_task(experiment, state, row)


def _as_task(experiment: TaskFile, state: ExperimentState, row: TrialRow) -> FinishedTrial:
    trial_id = f"{experiment.id}.trial-{row.trial}"
    title = f"Trial {row.trial}: {experiment.task.title}"
    own = experiment.task
    task = Task(trial_id, title, priority=own.priority, lane=own.lane, paths=own.paths, parent=experiment.id)
    return FinishedTrial(
        id=trial_id,
        state=State.DONE,
        path=experiment.path,
        digest="",
        modified=experiment.modified,
        task=task,
        record=Record(state=State.DONE, work=Work(summary=row.hypothesis)),
        experiment=experiment,
        row=row,
        outcome=figures.format_outcome(state, row),
    )
