"""What the end of a run leads to, as a table. No process or file is involved."""

from dataclasses import replace
from operator import attrgetter

import pytest

from mdfleet.agents.protocol import Fault
from mdfleet.config import settings
from mdfleet.config.resolved import QueueConfig
from mdfleet.model.record import Attempts, Claim, Conversation, Landing, Record, Relations, Work, WorkflowStep
from mdfleet.model.states import RUNNING, Block, Move
from mdfleet.model.task import Task
from mdfleet.model.usage import RunRecord, Usage
from mdfleet.runs import policy
from mdfleet.runs.result import RunResult
from mdfleet.store.run_folder import AgentRequest

NOW = 1000.0
RESOLVED = QueueConfig(settings.parse('attempts = 3\nbudget = "$5"'), {}, "/shop").resolve(Task("t", "A task"))

DONE = AgentRequest("done", "Added the flag.")
ASK = AgentRequest("ask", "Which one?", options=["A", "B"], default="A", after=60)
COMMAND = RunResult()  # a plain command that exited with 0
AGENT = RunResult(converses=True)  # an agent that stopped without a word
FAILURE = {"failure": "The agent exited with 1.", "fault": Fault.FAILED}

FRESH = Record()
LAST_ATTEMPT = Record(attempts=Attempts(failures=2))
SPENT = Record(runs=(RunRecord("claude", None, 0, usage=Usage(cost_usd=5)),))
THROTTLED_TWICE = Record(runs=(RunRecord("claude", None, 0, fault=Fault.THROTTLED),) * 2)
AWAITING = Record(relations=Relations(awaits=("child",)))
DENIED_A_FILE = Record(claim=Claim(wanted=("app.py",)))
TALKING = Record(conversation=Conversation("c1"))


def agent(**fields):
    return replace(AGENT, **fields)


# How the run went, the record before it: the move, and what the record says afterwards.
TABLE = {
    "done": (agent(done=DONE), FRESH, Move.HAND_IN, {"work.summary": "Added the flag.", "work.handed_in": NOW}),
    "done, then a crash": (agent(done=DONE, **FAILURE), FRESH, Move.HAND_IN, {}),
    "done by a workflow's step": (agent(done=DONE), Record(step=WorkflowStep("p", "s", "base")), Move.SUBMIT, {}),
    "done again": (
        agent(done=DONE),
        Record(work=Work(summary="First round.")),
        Move.HAND_IN,
        {"work.summary": "First round.\n\nAdded the flag."},
    ),
    "done with --amend": (
        agent(done=replace(DONE, amend=True)),
        Record(work=Work(summary="First round.")),
        Move.HAND_IN,
        {"work.summary": "Added the flag."},
    ),
    "done after a conflict keeps its place": (
        agent(done=DONE),
        Record(work=Work(handed_in=5)),
        Move.HAND_IN,
        {"work.handed_in": 5},
    ),
    "done after a failed check keeps its place too": (
        agent(done=DONE),
        Record(work=Work(handed_in=5), landing=Landing(suspect=True)),
        Move.HAND_IN,
        {"work.handed_in": 5},
    ),
    "done with work in a submodule": (
        agent(done=DONE, stranded="This cannot land: vendor."),
        FRESH,
        Move.HAND_BACK,
        {"attempts.failures": 1},
    ),
    "a command exits with 0": (COMMAND, FRESH, Move.HAND_IN, {}),
    "a question": (
        agent(ask=ASK),
        FRESH,
        Move.BLOCK,
        {"question.kind": Block.QUESTION, "question.options": ("A", "B"), "question.default_at": NOW + 60},
    ),
    "a question and done": (agent(ask=ASK, done=DONE), FRESH, Move.BLOCK, {"question.kind": Block.QUESTION}),
    "a question, then a stop": (agent(ask=ASK, interrupted=True), FRESH, Move.BLOCK, {"question.text": "Which one?"}),
    "a question while it awaits a task": (agent(ask=ASK), AWAITING, Move.BLOCK, {"question.kind": Block.QUESTION}),
    "a plan": (agent(done=DONE, plan="1. Do it."), FRESH, Move.BLOCK, {"question.kind": Block.PLAN}),
    "a question on a plan": (agent(ask=ASK, plan="1. Do it."), FRESH, Move.BLOCK, {"question.kind": Block.QUESTION}),
    "no plan but a question": (agent(ask=ASK, plan=" "), FRESH, Move.BLOCK, {"question.kind": Block.QUESTION}),
    "it awaits a task": (agent(done=DONE), AWAITING, Move.PARK, {"claim.rebase": True}),
    "it was denied a file": (AGENT, DENIED_A_FILE, Move.PARK, {"claim.rebase": True}),
    "a command fails on a denied file": (RunResult(**FAILURE), DENIED_A_FILE, Move.PARK, {}),
    "an agent fails after a denied file": (agent(**FAILURE), DENIED_A_FILE, Move.HAND_BACK, {"attempts.failures": 1}),
    "stopped": (agent(interrupted=True), FRESH, Move.INTERRUPT, {"attempts.excused": 1}),
    "done, then stopped": (agent(done=DONE, interrupted=True), FRESH, Move.INTERRUPT, {}),
    "a failure": (agent(**FAILURE), FRESH, Move.HAND_BACK, {"attempts.failures": 1, "attempts.retry_at": NOW + 1}),
    "the last failure": (
        agent(**FAILURE),
        LAST_ATTEMPT,
        Move.BLOCK,
        {"question.kind": Block.FAILED, "attempts.failures": 3},
    ),
    "it cannot be run": (agent(permanent=True, **FAILURE), FRESH, Move.BLOCK, {"question.kind": Block.FAILED}),
    "a usage limit": (
        agent(fault=Fault.USAGE_LIMIT, retryable_reason="limit"),
        LAST_ATTEMPT,
        Move.INTERRUPT,
        {"attempts.excused": 1},
    ),
    "throttled again": (
        agent(fault=Fault.THROTTLED, retryable_reason="429"),
        THROTTLED_TWICE,
        Move.INTERRUPT,
        {"attempts.excused": 0, "attempts.retry_at": NOW + 5},
    ),
    "a full disk": (agent(retryable_reason="the disk is full", **FAILURE), LAST_ATTEMPT, Move.INTERRUPT, {}),
    "its own budget": (agent(fault=Fault.OVER_BUDGET), SPENT, Move.BLOCK, {"question.kind": Block.BUDGET}),
    "a shared budget": (agent(fault=Fault.OVER_BUDGET), FRESH, Move.INTERRUPT, {"attempts.excused": 1}),
    "context nearly full": (
        agent(nearly_full=True),
        TALKING,
        Move.HAND_BACK,
        {"conversation": Conversation("c1", handing_over=True)},
    ),
    "notes written": (
        AGENT,
        Record(conversation=Conversation("c1", handing_over=True)),
        Move.HAND_BACK,
        {"conversation": Conversation(handovers=1)},
    ),
    "context full": (
        agent(fault=Fault.CONTEXT_FULL, progressed=True),
        TALKING,
        Move.HAND_BACK,
        {"conversation": Conversation()},
    ),
    "the prompt does not fit": (agent(fault=Fault.CONTEXT_FULL), FRESH, Move.HAND_BACK, {"conversation.overflows": 1}),
    "the prompt does not fit twice": (
        agent(fault=Fault.CONTEXT_FULL),
        Record(conversation=Conversation(overflows=1)),
        Move.BLOCK,
        {"question.kind": Block.FAILED},
    ),
    "a lost conversation": (agent(fault=Fault.LOST_CONVERSATION), TALKING, Move.HAND_BACK, {"conversation.id": None}),
    "silence": (AGENT, FRESH, Move.HAND_BACK, {"attempts.reminded": True}),
    "silence twice": (AGENT, Record(attempts=Attempts(reminded=True)), Move.BLOCK, {"question.kind": Block.FAILED}),
}


@pytest.mark.parametrize(("result", "record", "move", "expected"), TABLE.values(), ids=TABLE)
def test_what_a_runs_end_leads_to(result, record, move, expected):
    transition = policy.decide(result, record, RESOLVED, NOW)
    assert transition.move is move
    assert RUNNING in move.sources
    expected = {
        "attempts.failures": record.attempts.failures
    } | expected  # no attempt is charged unless the row says so
    assert {field: attrgetter(field)(transition.record) for field in expected} == expected


@pytest.mark.parametrize(
    ("record", "kind"),
    [
        (FRESH, None),
        (SPENT, Block.BUDGET),
        (Record(attempts=Attempts(unattended=policy.MAX_UNATTENDED + 3)), Block.FAILED),
        (Record(attempts=Attempts(unattended=policy.MAX_UNATTENDED + 3, excused=1)), None),
    ],
)
def test_when_another_run_is_refused(record, kind):
    refusal = policy.refuse_run(record, RESOLVED)
    assert (refusal and refusal.record.question.kind) is kind


def test_a_persons_failed_work_returns_to_them_at_no_cost():
    record = Record(claim=Claim(person="ada", rebase=True))
    transition = policy.fail_attempt(record, RESOLVED, "The check failed.")
    assert transition.move is Move.RETURN
    assert transition.record == Record(claim=Claim(person="ada"))
