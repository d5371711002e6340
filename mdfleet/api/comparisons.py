"""Operations on a comparison, which is one task done by several agents: show its entries, and pick one."""

from __future__ import annotations

from dataclasses import dataclass

from mdfleet import words
from mdfleet.api.arguments import require_text
from mdfleet.api.session import Session
from mdfleet.api.tasks import TaskInfo, reread
from mdfleet.config.loader import load_config
from mdfleet.errors import MdfleetError
from mdfleet.git.diff import Diff
from mdfleet.git.pools import pool_of
from mdfleet.model.states import Block
from mdfleet.store import answers
from mdfleet.store.task_file import TaskFile
from mdfleet.workflows.comparison import choice, report, standings
from mdfleet.workflows.comparison.state import ComparisonState, EntryState


@dataclass(frozen=True)
class ComparisonEntry:
    """One agent's work. `check` is its result, and None while it is under way.

    `weakened_tests` is whether it fails with the old tests put back. It is None unless `check` is "passed".
    """

    number: int
    label: str
    agent: str
    model: str | None
    check: str | None
    note: str | None
    output: str | None
    summary: str | None
    files: int | None
    added: int | None
    removed: int | None
    tokens: int | None
    cost_usd: float | None
    cost_is_estimate: bool
    seconds: float | None
    ref: str | None
    picked: bool
    weakened_tests: bool | None


@dataclass(frozen=True)
class EntryDiff(ComparisonEntry):
    """An entry, and its changes to the commit that all the entries started from."""

    diff: str


@dataclass(frozen=True)
class Comparison:
    """`base` is the commit that the entries started from, and `picked` is the label of the one that was chosen."""

    id: str
    state: str
    base: str | None
    picked: str | None
    awaits_pick: bool
    entries: list[ComparisonEntry]


@dataclass(frozen=True)
class PickedTask(TaskInfo):
    """A comparison's task, with the label of the `picked` entry, its `check`, and whether that `passes`."""

    picked: str
    check: str | None
    passes: bool


def compare(session: Session, task_id: str) -> Comparison:
    parent = session.find(task_id)
    state = standings.read(session.board, parent)
    return Comparison(
        id=parent.id,
        state=parent.state.value,
        base=state.base or None,
        picked=state.winner,
        awaits_pick=_awaits_pick(parent),
        entries=[ComparisonEntry(**report.describe_entry(state, entry)) for entry in state.entries],
    )


def entry_diff(session: Session, task_id: str, agent: str | int) -> EntryDiff:
    parent = session.find(task_id)
    state = standings.read(session.board, parent)
    entry = _find_entry(session, parent, state, agent)
    diff = diff_of_entry(session, parent, state, entry)
    return EntryDiff(**report.describe_entry(state, entry), diff=diff.patch() if diff else "")


def diff_of_entry(session: Session, parent: TaskFile, state: ComparisonState, entry: EntryState) -> Diff | None:
    if not entry.work:
        return None
    return Diff(pool_of(session.layout, parent.record.claim.repo).repo, state.base, entry.work)


def pick(session: Session, task_id: str, agent: str | int) -> PickedTask:
    with session.changing("pick") as board, board.locked():
        parent = session.find(task_id)
        state = standings.read(board, parent)
        _require_undecided(parent, state)
        winner = _find_entry(session, parent, state, agent)
        answers.answer(board, parent, winner.label, session.by)
    task = session.describe(reread(board, parent.id))
    return PickedTask(**task, picked=winner.label, check=winner.result, passes=winner.passes)


def _find_entry(session: Session, parent: TaskFile, state: ComparisonState, agent: str | int) -> EntryState:
    # Only this one key is looked up, since an agent of a finished comparison may have left the settings.
    settings = load_config(session.layout).settings.for_repo(parent.record.claim.repo)
    may_change_tests = (parent.task.test_changes or settings.test_changes) == "allow"
    return choice.by_answer(state.entries, _entry_name(agent), may_change_tests)


def _entry_name(agent: str | int) -> str:
    if isinstance(agent, int):
        return str(agent)
    return require_text("agent", agent)


def _awaits_pick(parent: TaskFile) -> bool:
    question = parent.record.question
    return question.kind is Block.DECISION and not question.held_by


def _require_undecided(parent: TaskFile, state: ComparisonState) -> None:
    if state.winner:
        fix = f"`mdfleet compare {parent.id}` names the others' refs."
        raise MdfleetError(f"{state.winner} was picked already", fix)
    if _awaits_pick(parent):
        return
    unfinished = [entry for entry in state.entries if not entry.result]
    if not unfinished:
        raise MdfleetError(f"{parent.id} is not asking for a pick", f"See how it stands: mdfleet task {parent.id}")
    started = [entry for entry in unfinished if entry.spawned]
    fix = f"To go on without one, run: mdfleet cancel {parent.id}.{started[0].name}" if started else ""
    raise MdfleetError(f"{parent.id} still waits for {words.listing(entry.label for entry in unfinished)}", fix)
