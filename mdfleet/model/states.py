"""Every state that a task can be in, and every move between them."""

from __future__ import annotations

from enum import Enum, StrEnum
from typing import NamedTuple

from mdfleet.model.verbs import Verb


class State(StrEnum):
    """The folder that holds the task's file."""

    TODO = "todo"
    DOING = "doing"
    BLOCKED = "blocked"
    DONE = "done"


class Phase(StrEnum):
    """What a task in `doing/` is busy with. Only RUNNING takes a slot, and only PULL_REQUEST owns no paths."""

    RUNNING = "running"
    QUEUED = "queued"  # between two runs
    BY_HAND = "by hand"
    LANDING = "landing"
    REVIEW = "in review"  # its work has passed the checks, and a step is reviewing it
    PULL_REQUEST = "pull request"  # its work has passed the checks, and waits for people to merge it on a forge
    WORKFLOW = "leading"  # an experiment, spec or comparison, whose steps do the work
    SUBMITTED = "submitted"  # a workflow's step, whose work its parent has yet to judge


WITH_STEPS = (Phase.WORKFLOW, Phase.REVIEW)  # in these phases, a task's steps do its work


class Block(StrEnum):
    """Why a task is in `blocked/`, which decides what an answer does."""

    QUESTION = "question"  # the agent asked; any answer resumes it
    PAUSED = "paused"  # a person paused it; any answer resumes it
    FAILED = "failed"  # it is out of attempts; any answer resumes it
    PLAN = "plan"  # yes lets the agent edit; anything else is feedback
    REVIEW = "review"  # yes lands the work; anything else is feedback
    LANDING = "landing"  # yes tries to land again; anything else goes to the agent
    DECISION = "decision"  # its workflow reads the answer
    BUDGET = "budget"  # it goes on once the budget is raised, in the file or by an answer
    ECHO = "echo"  # it looks like a copy of a finished task; no deletes it, and anything else runs it
    BROKEN = "broken"  # its file is invalid; it goes on once the file is fixed


class Position(NamedTuple):
    """A task's folder and, within `doing/`, its phase."""

    state: State
    phase: Phase | None = None

    @classmethod
    def of(cls, state: State, phase: Phase | None) -> Position:
        """The phase is ignored outside `doing/`, since a person may move a file at any time."""
        return cls(state, phase if state is State.DOING else None)

    def __str__(self) -> str:
        if self.phase:
            return f"{self.phase}, in {self.state}/"
        return f"in {self.state}/"


TODO = Position(State.TODO)
BLOCKED = Position(State.BLOCKED)
DONE = Position(State.DONE)
RUNNING = Position(State.DOING, Phase.RUNNING)
QUEUED = Position(State.DOING, Phase.QUEUED)
BY_HAND = Position(State.DOING, Phase.BY_HAND)
LANDING = Position(State.DOING, Phase.LANDING)
REVIEW = Position(State.DOING, Phase.REVIEW)
PULL_REQUEST = Position(State.DOING, Phase.PULL_REQUEST)
WORKFLOW = Position(State.DOING, Phase.WORKFLOW)
SUBMITTED = Position(State.DOING, Phase.SUBMITTED)
MISPLACED = Position(State.DOING)  # a person put the file in doing/
GONE = None  # the file is deleted

UNCLAIMED = (TODO, BLOCKED, RUNNING, QUEUED, LANDING, REVIEW, PULL_REQUEST, WORKFLOW, SUBMITTED, MISPLACED)
UNFINISHED = (*UNCLAIMED, BY_HAND)
ANYWHERE = (*UNFINISHED, DONE)


class Move(Enum):
    """The state table. A move has its word in the audit trail, the positions that it may leave, and where it ends."""

    # Claims.
    START = Verb.STARTED, (TODO, QUEUED), RUNNING
    START_WORKFLOW = Verb.TAKEN_UP, (TODO, QUEUED), WORKFLOW
    CLAIM = Verb.CLAIMED, UNCLAIMED, BY_HAND
    LAND_SAVED_WORK = Verb.HANDED_IN, (TODO, QUEUED), LANDING  # approved or parked work, or a revert

    # The end of a run, or of a turn in the merge queue.
    HAND_IN = Verb.HANDED_IN, (RUNNING, BY_HAND, WORKFLOW), LANDING
    SUBMIT = Verb.SUBMITTED, (RUNNING, BY_HAND), SUBMITTED
    SEND_FOR_REVIEW = Verb.SENT_FOR_REVIEW, (LANDING,), REVIEW
    APPROVE = Verb.APPROVED, (REVIEW,), LANDING
    END_REVIEW = Verb.HANDED_IN, (REVIEW,), LANDING  # the review is no longer wanted
    HAND_BACK = Verb.HANDED_BACK, (RUNNING, BY_HAND, LANDING, REVIEW, WORKFLOW, SUBMITTED), QUEUED
    RETURN = Verb.RETURNED, (LANDING, REVIEW, PULL_REQUEST, SUBMITTED), BY_HAND
    INTERRUPT = Verb.INTERRUPTED, (RUNNING,), QUEUED
    PARK = Verb.PARKED, (RUNNING, QUEUED, LANDING, PULL_REQUEST, WORKFLOW), TODO
    RELEASE = Verb.RELEASED, (BY_HAND,), TODO
    BLOCK = Verb.BLOCKED, UNFINISHED, BLOCKED

    # A pull request. Another round starts in todo/, because the task has to get its paths again.
    PROPOSE = Verb.PROPOSED, (LANDING,), PULL_REQUEST
    FAIL_CI = Verb.HANDED_BACK, (PULL_REQUEST,), TODO
    PASS_ON_FEEDBACK = Verb.GIVEN_FEEDBACK, (PULL_REQUEST,), TODO

    # What people do.
    PAUSE = Verb.PAUSED, (BLOCKED,), BLOCKED  # the person has moved the file already
    ANSWER = Verb.ANSWERED, (BLOCKED,), TODO
    CLOSE_QUESTION = Verb.ANSWERED, (TODO, BLOCKED, MISPLACED), DONE  # no agent works on a trial's question
    UNBLOCK = Verb.MENDED, (BLOCKED,), TODO
    RETRY = Verb.RETRIED, ANYWHERE, TODO
    FOLLOW_UP = Verb.GIVEN_FOLLOW_UP, (TODO, MISPLACED, DONE), TODO
    CANCEL = Verb.CANCELLED, UNFINISHED, GONE
    CANCEL_RETRY = Verb.CANCELLED, UNFINISHED, DONE  # the task had been done before

    # A person may have moved the file in the instant before its work landed, or its workflow ended.
    FINISH = Verb.FINISHED, ANYWHERE, DONE
    DISMISS = Verb.DISMISSED, ANYWHERE, GONE

    def __init__(self, verb: Verb, sources: tuple[Position, ...], end: Position | None) -> None:
        self.verb = verb
        self.sources = sources
        self.target = end.state if end else None
        self.phase = end.phase if end else None
