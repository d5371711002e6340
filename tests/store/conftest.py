import pytest

from mdfleet.model import markdown
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.record import Question
from mdfleet.model.states import Block, Move
from mdfleet.model.transition import Transition
from mdfleet.store import actions, claims, create
from mdfleet.store.audit import history, reader
from mdfleet.store.board import Board
from mdfleet.store.board_snapshot import BoardSnapshot
from mdfleet.store.reconcile.reconciler import Reconciler
from mdfleet.system import files
from support.fleet import wait_for

SETTLE = 10


class Store:
    """A real queue, on which the test takes the supervisor's steps one at a time, with a clock that the test moves."""

    def __init__(self, fleet):
        self.fleet = fleet
        self.layout = create.init(fleet.make_repo().repo, False, "ada").board.layout
        self.now = 0.0
        self.restart()

    def restart(self):
        """Forget all that is not on disk."""
        self.board = Board(self.layout)
        self.reconciler = Reconciler(self.board)

    def let_the_clock_tick(self, folder):
        """Wait until the file system's coarse clock has passed the last change to the files in `folder`."""
        found = [files.signature(path) for path in self.path(folder).iterdir()]
        wait_for(lambda: all(map(files.is_reliable, found)))

    # What a user does

    def path(self, place):
        return self.layout.root / place

    def write(self, place, text):
        self.path(place).write_bytes(text if isinstance(text, bytes) else text.encode())

    def append(self, place, text):
        self.write(place, self.path(place).read_bytes() + (text if isinstance(text, bytes) else text.encode()))

    def mv(self, source, folder):
        self.path(source).rename(self.path(folder) / self.path(source).name)

    # What the supervisor does

    def reconcile(self, after=0.001):
        """Returns the ids of the tasks that would start."""
        self.now += after
        snapshot = self.reconciler.reconcile(self.now)
        return [task for task in snapshot.assign_paths().free if task not in self.reconciler.being_edited]

    def settle(self):
        """Reconcile twice, far enough apart for any typing to count as finished."""
        self.reconcile()
        return self.reconcile(SETTLE + 0.001)

    def start(self, task, text=None):
        if text is not None:
            self.write(f"todo/{task}.md", text)
        with self.board.locked():
            resolved = BoardSnapshot(self.board).resolved[task]
            claims.claim(self.board, self.board.require(task), resolved, Move.START, SUPERVISOR, "")

    def ask(self, task, question="Which one?", kind=Block.QUESTION, **fields):
        task_file = self.board.require(task)
        transition = Transition.block(task_file.record, Question(kind, question, **fields))
        actions.apply(self.board, task_file, transition, "agent script")

    def finish(self, task):
        self.board.move(self.board.require(task), Move.FINISH, SUPERVISOR, "", markdown.section("Evidence", "Fine."))

    # Reading the result

    def files(self):
        found = (path for folder in self.layout.folders.values() for path in folder.glob("[!.]*"))
        return sorted(f"{path.parent.name}/{path.name}" for path in found)

    def text(self, task):
        return self.board.require(task).text()

    def wait(self, task):
        return BoardSnapshot(self.board).waits[task].why

    def history(self, task):
        """The task's lines in the audit trail."""
        history.commit(self.board)
        return [line.text for line in reader.task_history(self.layout, task)]


@pytest.fixture
def store(bare):
    return Store(bare)
