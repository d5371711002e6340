"""What mdfleet remembers about a task, apart from its file.

The record is kept out of the task's file so that saving a stale editor buffer cannot undo it.
It is made of immutable parts. To change one, build a new record with `dataclasses.replace`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from mdfleet.model.states import Block, Phase, State
from mdfleet.model.usage import RunRecord

LONGEST_BACKOFF = 1800.0


@dataclass(frozen=True)
class Claim:
    """Where a started task works, what it owns and which checks it must pass."""

    ref: str = ""  # the git ref that holds its work; empty until the first claim
    repo: str = ""
    target: str = ""
    worktree: str | None = None
    time: float = 0.0
    origin: str = ""  # the identity of the queue that made the claim; see store/claim_origin.py
    person: str | None = None  # who claimed it by hand
    owns: tuple[str, ...] = ()  # the patterns that it declared
    taken: tuple[str, ...] = ()  # if it declared none, the files that it has written
    wanted: tuple[str, ...] = ()  # files that it was denied, since another task held them or had just changed them
    queue_check: str | None = None
    checks: tuple[str, ...] = ()  # its own and its lane's
    reviewer: str | None = None  # its own or its lane's, as it was when the task started
    test_changes: str | None = None  # its own, likewise
    rebase: bool = False  # whether to move its work onto the target before the next run


@dataclass(frozen=True)
class Attempts:
    """The counters that limit how often a task is run."""

    failures: int = 0
    unattended: int = 0  # runs since a person last acted on the task
    excused: int = 0  # how many of those runs were interrupted through no fault of the task
    reviews: int = 0  # how many reviews have not approved it since a person last acted on it
    reminded: bool = False  # the agent has been reminded to end with `done` or `ask`
    steered: bool = False  # a person wants the running agent to read its task again at once
    retry_at: float = 0.0
    denied: tuple[str, ...] = ()  # the latest tool calls that the agent was not allowed to make


@dataclass(frozen=True)
class Conversation:
    """The agent's conversation, which the next run resumes if it has the same agent."""

    id: str | None = None
    agent: str | None = None
    account: str | None = None
    handing_over: bool = False  # the next run only writes notes for a fresh conversation
    handovers: int = 0
    overflows: int = 0  # how many fresh conversations in a row did not fit in the context


@dataclass(frozen=True)
class FollowUp:
    """Marks the task's latest work as more that a person asked for, after the task was done."""

    title: str  # the first line of the request
    finished: str  # the digest of the task's file before the request; see store/finished_text.py
    earlier_runs: int = 0  # how many of the task's runs came before it
    earlier_summary: str = ""


@dataclass(frozen=True)
class Escalation:
    """The agents that the task has been passed on to, by the `escalate` key."""

    chain: tuple[str, ...] = ()  # the agent that failed first, and then each entry that took over
    own_agent: str | None = None  # This and the next are the task's own keys at that time, to tell if they are edited.
    own_model: str | None = None

    @property
    def current(self) -> str | None:
        return next(reversed(self.chain), None)


@dataclass(frozen=True)
class Question:
    """Why a task is in `blocked/`. It is empty in every other folder."""

    kind: Block | None = None
    text: str | None = None
    options: tuple[str, ...] = ()
    default: str | None = None  # the answer that is taken at `default_at`
    default_at: float = 0.0
    held_by: tuple[str, ...] = ()  # the keys, such as `draft: true`, that the question is about
    for_review: bool = False  # the answer lets the work's review go on, and its author is not run
    commit: str = ""  # the checked commit that a person is asked to approve


@dataclass(frozen=True)
class Approvals:
    """What a person has said yes to."""

    plan: bool = False
    review: bool = False
    overruled: tuple[str, ...] = ()  # keys such as `draft: true`, despite which the task is to run
    waived: tuple[str, ...] = ()  # files that look like accidents, and may land anyway


@dataclass(frozen=True)
class Work:
    """The work that was last saved or handed in."""

    commit: str = ""  # its tree is the whole worktree, and its first parent is the base
    summary: str = ""
    subject: str = ""  # for the commit that lands, if the agent chose one
    instructions: str = ""  # a fingerprint of the task's text as the agent saw it
    handed_in: float = 0.0
    ignored: tuple[str, ...] = ()  # new files that git ignores, which are therefore not in the commit
    set_aside: tuple[str, ...] = ()  # refs that keep what the agent left in its stash or on other branches
    doubted: tuple[str, ...] = ()  # files that a gate has reported as likely accidents


@dataclass(frozen=True)
class TestFindings:
    """What the merge queue found out about the tests of the work that was last handed in."""

    added: tuple[str, ...] = ()  # new test files, and new scripts and configuration of the checks
    changed: tuple[str, ...] = ()  # such files that the work changes or deletes
    old_tests_pass: bool | None = None  # whether the checks pass with the target's versions; None if that was not run
    proved: bool | None = None  # whether its tests fail without the change; None if no proof was asked for or needed
    evidence: tuple[str, ...] = ()  # lines that say all this
    output: str = ""  # what the old tests printed, if they failed


@dataclass(frozen=True)
class Verdict:
    """How one review ended."""

    kind: Literal["approve", "reject", "ask", "none"]
    text: str
    reviewer: str  # the agent, with its model if that is known
    work: str  # the commit that was reviewed
    question: Question | None = None  # what the reviewer asks, with its options
    details: tuple[str, ...] = ()  # paragraphs of markdown on why there is no verdict
    doubt: str = ""  # what a reviewer that approved would still have a person look at


@dataclass(frozen=True)
class Review:
    """The second opinions on the task's work."""

    verdicts: tuple[Verdict, ...] = ()  # oldest first
    # The rest is about the review of the work that was last handed in.
    number: int = 0  # it counts the task's reviews, and is in the name of the review's step
    stage: Literal["none", "due", "begun", "ended"] = "none"
    results: tuple[str, ...] = ()  # lines of evidence on the checks, for the reviewer


@dataclass(frozen=True)
class Landing:
    """How far the work has come in the merge queue, and where it landed."""

    ready: bool = False  # the work goes back to the merge queue without another run
    suspect: bool = False  # the work has failed a check, so the merge queue doubts its next version
    checked: str | None = None  # the commit that passed, if `recheck` let the work land as another
    commit: str | None = None
    branch: str | None = None  # set if the commit was left on a branch of its own
    base: str | None = None  # the target before a pull request's merge, which may have put many commits on it
    after_land_due: float | None = None
    after_land_tries: int = 0
    undone_by: str | None = None  # the task that reverted it

    def unfinished_part(self) -> Landing:
        """What is kept when the task is taken up again: an `after_land` that has yet to succeed."""
        if not self.after_land_due:
            return Landing()
        return Landing(after_land_due=self.after_land_due, after_land_tries=self.after_land_tries)


@dataclass(frozen=True)
class Published:
    """The branch of its own that the work has been put on. People may add commits to it; see runs/published.py."""

    branch: str = ""
    is_remote: bool = False  # the branch is on the target's remote, and not in the user's repository
    head: str = ""  # the branch's latest commit that the work includes
    work: str = ""  # what the branch held at `head`, as a piece of work


@dataclass(frozen=True)
class PullRequestProgress:
    """For `land: pr`. The stages are explained in landing/pull_requests/follower.py."""

    stage: Literal["none", "due", "opening", "open", "closed"] = "none"
    number: int = 0
    url: str = ""
    title: str = ""
    forked_at: str = ""  # the target's commit on which the branch began
    seen: tuple[str, ...] = ()  # the ids of the comments and CI failures that the agent has been given
    waits_for: str = ""
    may_reopen: bool = False  # the user has been told that it is closed
    # The rest is about the latest round.
    answer: str = ""  # the summary of that round alone, unless it was the first
    is_answer_posted: bool = False
    work: str = ""  # the work that was checked
    commit: str = ""  # the commit for the branch, which has exactly the files that were checked
    results: tuple[str, ...] = ()  # lines of evidence on the checks
    is_sent: bool = False  # the commit is pushed, and the pull request describes it

    @property
    def may_exist(self) -> bool:
        return self.stage in ("opening", "open", "closed")

    @property
    def question_if_closed(self) -> str:
        return f"The pull request {self.url} was closed without being merged. Reopen it?"


@dataclass(frozen=True)
class LandedCommit:
    """One landing of a task. A task that is retried or followed up may land again."""

    commit: str
    repo: str
    target: str
    branch: str | None = None
    undone_by: str | None = None
    tests: TestFindings = TestFindings()
    review: Review = Review()
    approved: bool = False  # a person reviewed the work, and said yes
    pull_request: str | None = None  # the URL of the one by which it landed
    base: str | None = None  # the target before it, if that may not be the commit's parent
    follow_up: str | None = None  # the title of the follow-up that it landed


@dataclass(frozen=True)
class Relations:
    """The tasks that this one filed, and the one that pays for it."""

    children: tuple[str, ...] = ()
    awaits: tuple[str, ...] = ()  # the children that it is parked on
    awaited: tuple[str, ...] = ()  # the children whose results it has been given
    depth: int = 0  # 0 if a person filed it, 1 if the agent of such a task did, and so on
    sponsor: str | None = None  # the task whose budget also covers this one
    is_question: bool = False  # it only holds a trial's question, and is done once that is answered


@dataclass(frozen=True)
class WorkflowStep:
    """Marks a task as one run of a workflow. Its parent holds the paths, and judges the work instead of landing it."""

    parent: str
    name: str
    base: str  # the commit that it works on, in place of the target's tip
    env: Mapping[str, str] = field(default_factory=dict)
    read_only: bool = False
    pinned: bool = False  # it may not fall back on another agent
    is_review: bool = False  # `base` is the parent's work, and the step ends with a verdict on it
    commands: tuple[str, ...] = ()  # its agent may run these, as it may the checks
    outputs: tuple[str, ...] = ()  # the patterns of the files that those commands write, which are not its work

    @property
    def trial(self) -> int:
        """The number of an experiment's trial. It is 0 for any other step."""
        return int(self.env.get("MDFLEET_TRIAL", 0))

    @property
    def parent_phase(self) -> Phase:
        """The step may run only while its parent is in this phase."""
        return Phase.REVIEW if self.is_review else Phase.WORKFLOW


@dataclass(frozen=True)
class WorkflowProgress:
    """For a task that is an experiment, a spec or a comparison."""

    steps: tuple[str, ...] = ()  # the ids of the steps whose runs are not yet in this record
    finished: bool = False  # the workflow is over, and its result lands like any other work
    picked: str | None = None  # the agent that won the comparison
    earlier_refs: tuple[str, ...] = ()  # the refs of its earlier claims, whose history an experiment goes on with
    ends_now: bool = False  # the user wants the experiment to start no more trials, and to land its gains
    drops: tuple[int, ...] = ()  # the trials whose gains the user wants taken out of the experiment


@dataclass(frozen=True)
class Record:
    # Where mdfleet last put the file. A file that is anywhere else was moved by a person.
    state: State | None = None
    phase: Phase | None = None
    digest: str = ""
    left: Mapping[str, tuple[int, str]] = field(default_factory=dict)  # its size and digest on leaving each folder
    filed: float | None = None

    runs: tuple[RunRecord, ...] = ()
    claim: Claim = Claim()
    attempts: Attempts = Attempts()
    conversation: Conversation = Conversation()
    escalation: Escalation = Escalation()
    question: Question = Question()
    approvals: Approvals = Approvals()
    work: Work = Work()
    tests: TestFindings = TestFindings()
    review: Review = Review()
    landing: Landing = Landing()
    published: Published = Published()
    pull_request: PullRequestProgress = PullRequestProgress()
    earlier: tuple[LandedCommit, ...] = ()  # what it had landed before it was retried or followed up
    follow_up: FollowUp | None = None
    relations: Relations = Relations()
    workflow: WorkflowProgress = WorkflowProgress()
    step: WorkflowStep | None = None

    @property
    def author_runs(self) -> tuple[RunRecord, ...]:
        """The runs that did the work, without those that reviewed it."""
        return tuple(run for run in self.runs if not run.is_review)

    @property
    def latest_runs(self) -> tuple[RunRecord, ...]:
        """A follow-up's own runs, and otherwise all of them."""
        if self.follow_up:
            return self.runs[self.follow_up.earlier_runs :]
        return self.runs

    @property
    def whole_summary(self) -> str:
        """The summary of the task's work, followed by those of its follow-ups."""
        if self.follow_up:
            return f"{self.follow_up.earlier_summary}\n\n{self.work.summary}".strip()
        return self.work.summary

    @property
    def was_done(self) -> bool:
        """Whether cancelling the task takes it back to `done/`."""
        return bool(self.landings or self.follow_up)

    @property
    def is_to_be_steered(self) -> bool:
        """A run that only writes notes for a fresh one is left alone. The fresh one gets the message."""
        return self.attempts.steered and not self.conversation.handing_over

    def with_outcome(self, outcome: Literal["failed", "landed"]) -> Record:
        """Note on the author's last run what became of its work. What a person did by hand is not an agent's doing."""
        if self.claim.person or not self.author_runs or self.author_runs[-1].outcome != "open":
            return self
        runs = list(self.runs)
        last = self.author_runs[-1]
        runs[runs.index(last)] = replace(last, outcome=outcome)
        return replace(self, runs=tuple(runs))

    @property
    def is_review(self) -> bool:
        return self.step is not None and self.step.is_review

    @property
    def is_trial(self) -> bool:
        return self.step is not None and self.step.trial > 0

    @property
    def is_approved_by_reviewer(self) -> bool:
        if self.review.stage != "ended":
            return False
        last = self.review.verdicts[-1]
        return last.kind == "approve" and last.work == self.work.commit

    @property
    def lands_by_pull_request(self) -> bool:
        """Once work has been proposed, it keeps its target and its way to land."""
        return self.pull_request.stage != "none"

    @property
    def is_asking_to_reopen(self) -> bool:
        return self.pull_request.may_reopen and self.question.text == self.pull_request.question_if_closed

    @property
    def landings(self) -> tuple[LandedCommit, ...]:
        """Every commit that the task has landed, oldest first."""
        last, claim = self.landing, self.claim
        if not last.commit:
            return self.earlier
        place = (last.commit, claim.repo, claim.target, last.branch)
        landed = LandedCommit(*place, last.undone_by, self.tests, self.review, self.approvals.review)
        if self.follow_up:
            landed = replace(landed, follow_up=self.follow_up.title)
        return (*self.earlier, replace(landed, pull_request=self.pull_request.url or None, base=last.base))

    @property
    def last_landing(self) -> LandedCommit | None:
        return next(reversed(self.landings), None)

    @property
    def standing_landing(self) -> LandedCommit | None:
        """The landing that says where the task's work is. A follow-up that was undone leaves the one before it."""
        for landed in reversed(self.landings):
            if not (landed.follow_up and landed.undone_by):
                return landed
        return self.last_landing
