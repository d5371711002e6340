"""Every state that a task can be in, and every move between them."""

from enum import Enum, StrEnum


class State(StrEnum):
    """The folder that holds the task's file."""

    TODO = "todo"
    DOING = "doing"
    BLOCKED = "blocked"
    DONE = "done"


class Phase(StrEnum):
    """What a task in `doing/` is at. It keeps its ownership in all of them; only RUNNING takes a slot."""

    RUNNING = "running"
    QUEUED = "queued"  # between two runs
    BY_HAND = "by hand"
    LANDING = "landing"
    LEADING = "leading"  # an experiment, spec or comparison, whose members do the work
    SUBMITTED = "submitted"  # a member whose work its lead has yet to judge


class Block(StrEnum):
    """Why a task is in `blocked/`, which decides what an answer does."""

    QUESTION = "question"  # any answer resumes the agent
    PAUSED = "paused"  # likewise
    FAILED = "failed"  # likewise
    PLAN = "plan"  # yes lets the agent edit; anything else is feedback
    REVIEW = "review"  # yes lands the work; anything else is feedback
    LANDING = "landing"  # yes tries to land again; anything else goes to the agent
    DECISION = "decision"  # its workflow reads the answer
    BUDGET = "budget"  # comes back once that is raised, in the file or by an answer
    ECHO = "echo"  # no deletes the file; anything else runs it
    BROKEN = "broken"  # needs no answer: comes back once mended


TODO, DOING, BLOCKED, DONE = State
_ANY = (TODO, DOING, BLOCKED, DONE)


class Move(Enum):
    """A transition: its word in the audit trail, the states that it may leave, and where it ends."""

    START = "started", (TODO, DOING), DOING, Phase.RUNNING
    CLAIM = "claimed", (TODO, DOING, BLOCKED), DOING, Phase.BY_HAND
    HAND_IN = "handed in", (TODO, DOING), DOING, Phase.LANDING
    LEAD = "taken up", (TODO, DOING), DOING, Phase.LEADING
    SUBMIT = "submitted", (DOING,), DOING, Phase.SUBMITTED
    HAND_BACK = "handed back", (DOING,), DOING, Phase.QUEUED
    RETURN = "returned", (DOING,), DOING, Phase.BY_HAND
    INTERRUPT = "interrupted", (DOING,), DOING, Phase.QUEUED
    PARK = "parked", (DOING,), TODO, None
    RELEASE = "released", (DOING,), TODO, None
    BLOCK = "blocked", (TODO, DOING, BLOCKED), BLOCKED, None
    PAUSE = "paused", (BLOCKED,), BLOCKED, None
    ANSWER = "answered", (BLOCKED,), TODO, None
    MEND = "mended", (BLOCKED,), TODO, None
    RETRY = "retried", _ANY, TODO, None
    FINISH = "finished", _ANY, DONE, None
    DISMISS = "dismissed", _ANY, None, None
    CANCEL = "cancelled", (TODO, DOING, BLOCKED), None, None

    def __init__(self, verb: str, sources: tuple[State, ...], target: State | None, phase: Phase | None) -> None:
        self.verb = verb
        self.sources = sources
        self.target = target
        self.phase = phase
