"""A person takes over a task's conversation for a while. Meanwhile it is theirs, as if claimed by hand."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from collections.abc import Callable, Iterator

from mdfleet import words
from mdfleet.agents import registry
from mdfleet.agents.protocol import Command
from mdfleet.board import claims, presence
from mdfleet.board.board import Board
from mdfleet.board.reader import Entry
from mdfleet.board.run_folder import RunFolder
from mdfleet.errors import MdfleetError
from mdfleet.supervisor import by_hand, launch, recovery, requests, workspace
from mdfleet.supervisor.rations import Assignment, choices
from mdfleet.system import ports
from mdfleet.tasks.ownership import Holding, start_blockers
from mdfleet.tasks.states import Move, Phase, State
from mdfleet.tasks.terms import Terms


def check(board: Board, entry: Entry) -> Terms:
    """The task's terms, if a person can attach to it now."""
    record = entry.record
    if entry.state is State.DONE or not record.ref:
        how = "is done" if entry.state is State.DONE else "has not started"
        raise MdfleetError(
            f"{entry.id} {how}, so it has no conversation", "To work on a task yourself, use `mdfleet claim`."
        )
    if entry.leads:
        raise MdfleetError(f"{entry.id} has no agent of its own", f"Attach to one of: {words.listing(record.members)}")
    if record.phase is Phase.BY_HAND:
        raise MdfleetError(
            f"{record.claimed_by} has {entry.id} already", f"To take it back: mdfleet release {entry.id}"
        )
    if entry.error:
        raise entry.error
    terms = board.config().terms(entry.as_run)
    need = Holding(entry.id, record.repo, terms.owns, frozenset(record.taken))
    if entry.state is not State.DOING and (holders := start_blockers(need, board.holders())):
        raise MdfleetError(
            f"its paths are held by {words.listing(h.task for h in holders)}", "Attach once they have landed."
        )
    return terms


def attach(board: Board, task_id: str, by: str, tell: Callable[[str], None], on_taken: Callable[[], None]) -> str:
    """Returns what became of the task."""
    with board.locked():
        terms = check(board, entry := board.require(task_id))
        entry = claims.claim(board, entry, terms, Move.CLAIM, by, "attached; its agent is paused", claimed_by=by)
    folder = RunFolder.of(board.layout, task_id, entry.record.ref)
    try:
        on_taken()
        if presence.read(board.layout) is None:
            recovery.end_orphans(board.layout)
        with folder.occupied(), ports.lend(board.layout.ports) as port:  # once its run has ended
            folder.forget_endings()
            _converse(board, board.require(task_id), terms, port, tell)
    finally:
        outcome = _give_back(board, task_id, folder, terms, by)
    return outcome


def _converse(board: Board, entry: Entry, terms: Terms, port: int, tell: Callable[[str], None]) -> None:
    record, layout = entry.record, board.layout
    last = (record.agent, record.account)
    options = list(choices(terms))
    to: Assignment = next((to for to in options if (to.agent.name, to.account.name) == last), options[0])
    agent = registry.adapter(to.agent.type)
    place = workspace.prepare(board, entry, terms, port, lambda: False, layout.away / "claims")
    begun = launch.build(layout, entry, terms, to, agent, place, port)
    command = agent.interactive(begun) if begun.conversation else None
    if command is None:
        tell("There is no conversation to open, so here is a shell.")
        command = Command([os.environ.get("SHELL") or "sh"])
    cwd = workspace.starting_folder(place.worktree, entry)
    tell(f"{entry.id} is yours, in {cwd}. It goes back to the fleet when you leave.")
    with _leaving_signals_to_it():
        subprocess.run(command.argv, cwd=cwd, env={**begun.env, **command.env, "PWD": str(cwd)}, check=False)


def _give_back(board: Board, task_id: str, folder: RunFolder, terms: Terms, by: str) -> str:
    requests.serve(board, folder)
    entry = board.get(task_id)
    if entry is None or entry.state is not State.DOING or entry.record.phase is not Phase.BY_HAND:
        return "was moved meanwhile, and is left as it is"
    if (done := folder.endings().get("done")) and not folder.info().planning:
        by_hand.hand_in(board, entry, done, by)
        board.update(task_id, claimed_by=None)  # what fails at landing goes to the agent
        return "is handed in"
    saved, _ = workspace.save(board, task_id, entry.record, terms)
    saved |= {"claimed_by": None, "failures": 0, "retry_at": 0.0, "reminded": False}
    with board.locked():
        board.move(board.require(task_id), Move.HAND_BACK, by, "detached", **saved)
    return "is back with the fleet"


@contextlib.contextmanager
def _leaving_signals_to_it() -> Iterator[None]:
    """Ctrl-C is the program's, and a closed window must not keep the task from going back."""
    numbers = (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP)
    previous = [signal.signal(number, lambda *_: None) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler)
