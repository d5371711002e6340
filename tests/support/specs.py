"""Drives the spec `shop` in the test's own process, which is far quicker than a supervisor and agents."""

from types import SimpleNamespace

from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.states import Move, Phase
from mdfleet.store import answers, claims, retries
from mdfleet.store.board import Board
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.spec.workflow import SpecWorkflow
from mdfleet.workflows.steps import absorb_dismissed_steps

TASK = "## Task {0}: Make {0}\n- paths: {0}\n- check: true\n- requirements: {1}\n\nDo {0}.\n"
DOCUMENTS = {
    "requirements": "## R1: Orders are stored\nFor ever.  \n\n## R2: Orders are listed\nNewest first.\n",
    "analysis": "There is only a README.\n",
    "design": "## D1: The table\nOne row an order.\n",
    "tasks": TASK.format("table", "R1") + TASK.format("api", "R2"),
}


def claim_spec(fleet, name="shop"):
    """Claim the spec as a new supervisor would. Return its context, if its workflow is running."""
    board = Board(Layout(fleet.queue))
    with board.locked():
        spec = board.require(name)
        resolved = load_config(board.layout).resolve(spec.task)
        if spec.state == "todo" and not spec.record.relations.awaits:
            spec = claims.claim(board, spec, resolved, Move.START_WORKFLOW, SUPERVISOR, "")
    if spec.record.phase is not Phase.WORKFLOW:
        return None
    return WorkflowContext(board, spec, resolved, SimpleNamespace(is_stopping=lambda: False), may_spawn=True)


def advance(fleet, name="shop"):
    context = claim_spec(fleet, name)
    if context:
        SpecWorkflow().advance(context)


class Spec:
    """A spec, as its user and its steps' agents see it."""

    def __init__(self, fleet, name="shop"):
        self.fleet = fleet
        self.name = name
        self.board = Board(Layout(fleet.queue))
        self.notes = fleet.queue / "notes" / name

    @classmethod
    def asking_about(cls, fleet, document, request="Let people see their orders.", **documents):
        """Start a spec, and approve its documents until it asks about this one."""
        fleet.drop("shop", text=request, kind="spec")
        advance(fleet)
        spec = cls(fleet)
        for name, text in (DOCUMENTS | documents).items():
            spec.hand_in(text)
            if name == document:
                return spec
            spec.answer("yes")
        raise AssertionError(document)

    @property
    def text(self):
        return self.board.require(self.name).text()

    @property
    def question(self):
        return self.board.record(self.name).question.text

    @property
    def step(self):
        [step_id] = self.board.record(self.name).workflow.steps
        return step_id

    @property
    def prompt(self):
        return self.fleet.text(self.step)

    def note(self, document):
        return (self.notes / f"{document}.md").read_text()

    def edit(self, old, new, document=None):
        """Replace text in the spec's file, or in a document in its notes."""
        path = self.fleet.file(self.name)
        if document:
            path = self.notes / f"{document}.md"
        assert old.encode() in path.read_bytes()
        path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))

    def answer(self, text):
        answers.answer(self.board, self.board.require(self.name), text, "ada")
        advance(self.fleet, self.name)

    def move_back(self):
        self.fleet.file(self.name).rename(self.fleet.file(self.name, "todo"))
        retries.retry(self.board, self.board.require(self.name), "ada")
        advance(self.fleet, self.name)

    def hand_in(self, text=None):
        """Finish the current step by hand, with `text` or else with the usual document."""
        document = self.step.partition(".")[2].partition("-")[0]
        (self.fleet.queue / "notes" / self.step / f"{document}.md").write_text(text or DOCUMENTS[document])
        self.fleet.file(self.step).rename(self.fleet.file(self.step, "done"))
        advance(self.fleet, self.name)
        absorb_dismissed_steps(self.board, self.name, ())
        advance(self.fleet, self.name)
