"""The supervisor's own parts, stepped one at a time in this process, so that a test chooses the order of all events."""

from mdfleet.budgets.admission import Admission
from mdfleet.config.loader import load_config
from mdfleet.executors.registry import executor_for
from mdfleet.landing.merge_queue import MergeQueue
from mdfleet.model.states import State
from mdfleet.runs import workspace
from mdfleet.runs.finalize import finalize_run, still_running
from mdfleet.runs.result import RunResult
from mdfleet.store.board import Board
from mdfleet.store.notices import Notices
from mdfleet.store.reconcile.reconciler import Reconciler
from mdfleet.store.run_folder import AgentRequest, RunFolder
from mdfleet.supervisor import cleanup
from mdfleet.supervisor.dispatcher import Dispatcher
from mdfleet.supervisor.failures import Failures
from mdfleet.supervisor.workers import Workers


class HeldWorkers(Workers):
    """Starts no thread. A job lasts until the test ends it."""

    def __init__(self, board):
        super().__init__(Failures(board, Notices(print)), lambda: None)
        self.held = {}
        self.cleanups = []

    def __contains__(self, name):
        return name in self.held

    def start(self, name, work, task_id="", is_cleanup=False):
        if is_cleanup:  # taking up what the last supervisor left
            self.cleanups.append(name)
        return self.held.setdefault(name, work) is work


class Stepper:
    """One supervisor's life. Its agents write the text that they were given to TASK.txt."""

    def __init__(self, layout):
        self.board = Board(layout)
        self.reconciler = Reconciler(self.board)
        self._jobs = HeldWorkers(self.board)
        self._notices = Notices(print)
        self._dispatcher = Dispatcher(self.board, self._jobs, Admission(self.board, self._notices), self._notices)

    @property
    def runs(self):
        return dict(self._dispatcher.runs)

    def look(self, now, start=True):
        """Act on what people did, and perhaps fill the free slots. Returns the runs that began."""
        before = self.runs
        with self.board.locked():
            snapshot = self.reconciler.reconcile(now, self._dispatcher.busy)
            self._dispatcher.dispatch(snapshot, self.reconciler.being_edited, None if start else "held by the test")
        while self._jobs.cleanups:
            self._jobs.held.pop(self._jobs.cleanups.pop())()
        begun = [run for task, run in self.runs.items() if task not in before]
        for run in begun:
            run.folder.clear_endings()
            run.folder.shown_text = self.board.require(run.task_file.id).text()
        return begun

    def called_off(self):
        """The tasks whose runs would notice that they are to stop."""
        entries = {task: self.board.get(task) for task in self.runs}
        going = {task for task, entry in entries.items() if entry and entry.state is State.DOING}
        return [
            task for task, run in self.runs.items() if not (task in going and still_running(self.board, run.task_file))
        ]

    def end(self, task, ending=None):
        """End a run with `done` or `ask`; with neither, it was stopped."""
        run = self.runs[task]
        if ending:
            place = workspace.prepare_workspace(
                self.board, run.task_file, run.resolved, executor_for(self.board.layout), 20_000, lambda: False
            )
            (place.worktree.path / f"{task}.txt").write_text(run.folder.shown_text)
            run.folder.post(AgentRequest(ending, "Well?" if ending == "ask" else "Did it."))
        finalize_run(self.board, run.task_file, run.resolved, RunResult(interrupted=not ending), "agent script")
        del self._jobs.held[f"the run of {task}"]

    def land(self):
        config = load_config(self.board.layout)
        MergeQueue(self.board, config.project, config.settings.target, self._notices, lambda: False).drain()

    def clean_up(self):
        for folder in cleanup.leftovers(self.board, self._dispatcher.busy):
            cleanup.clear(self.board, folder)
        return [folder.task_id for folder in RunFolder.all(self.board.layout)]
