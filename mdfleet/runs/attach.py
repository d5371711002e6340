"""A person takes over a task's conversation for a while. Meanwhile it is theirs, as if claimed by hand."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import replace

from mdfleet import words
from mdfleet.agents import registry
from mdfleet.agents.protocol import Command
from mdfleet.budgets.admission import Assignment, choices
from mdfleet.config.loader import load_config
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import MdfleetError
from mdfleet.model.ownership import PathLock, start_blockers
from mdfleet.model.states import Move, Phase, State
from mdfleet.runs import by_hand, launch, requests, workspace
from mdfleet.store import claims, supervisor_status
from mdfleet.store.board import Board
from mdfleet.store.reader import TaskFile
from mdfleet.store.run_folder import RunFolder
from mdfleet.supervisor import recovery
from mdfleet.system import ports


def check(board: Board, task_file: TaskFile) -> ResolvedSettings:
    """The task's terms, if a person can attach to it now."""
    record = task_file.record
    if task_file.state is State.DONE or not record.claim.ref:
        how = "is done" if task_file.state is State.DONE else "has not started"
        raise MdfleetError(
            f"{task_file.id} {how}, so it has no conversation", "To work on a task yourself, use `mdfleet claim`."
        )
    if task_file.leads:
        raise MdfleetError(
            f"{task_file.id} has no agent of its own", f"Attach to one of: {words.listing(record.workflow.steps)}"
        )
    if record.phase is Phase.BY_HAND:
        raise MdfleetError(
            f"{record.claim.person} has {task_file.id} already", f"To take it back: mdfleet release {task_file.id}"
        )
    if task_file.error:
        raise task_file.error
    resolved = load_config(board.layout).resolve(task_file.as_run)
    need = PathLock(task_file.id, record.claim.repo, resolved.owns, frozenset(record.claim.taken))
    if task_file.state is not State.DOING and (holders := start_blockers(need, board.holders())):
        raise MdfleetError(
            f"its paths are held by {words.listing(h.task for h in holders)}", "Attach once they have landed."
        )
    return resolved


def attach(board: Board, task_id: str, by: str, tell: Callable[[str], None], on_taken: Callable[[], None]) -> str:
    """Returns what became of the task."""
    with board.locked():
        resolved = check(board, task_file := board.require(task_id))
        task_file = claims.claim(board, task_file, resolved, Move.CLAIM, by, "attached; its agent is paused")
    folder = RunFolder.of(board.layout, task_id, task_file.record.claim.ref)
    try:
        on_taken()
        if supervisor_status.read(board.layout) is None:
            recovery.end_orphans(board.layout)
        with folder.occupied(), ports.lend(board.layout.ports) as port:  # once its run has ended
            folder.forget_endings()
            _converse(board, board.require(task_id), resolved, port, tell)
    finally:
        outcome = _give_back(board, task_id, folder, resolved, by)
    return outcome


def _converse(
    board: Board, task_file: TaskFile, resolved: ResolvedSettings, port: int, tell: Callable[[str], None]
) -> None:
    record, layout = task_file.record, board.layout
    last = (record.conversation.agent, record.conversation.account)
    options = list(choices(resolved))
    to: Assignment = next((to for to in options if (to.agent.name, to.account.name) == last), options[0])
    agent = registry.adapter(to.agent.type)
    place = workspace.prepare(board, task_file, resolved, port, lambda: False, layout.state_dir / "claims")
    begun = launch.build(layout, task_file, resolved, to, agent, place, port)
    command = agent.interactive(begun) if begun.conversation else None
    if command is None:
        tell("There is no conversation to open, so here is a shell.")
        command = Command([os.environ.get("SHELL") or "sh"])
    cwd = workspace.starting_folder(place.worktree, task_file)
    tell(f"{task_file.id} is yours, in {cwd}. It goes back to the fleet when you leave.")
    with _leaving_signals_to_it():
        subprocess.run(command.argv, cwd=cwd, env={**begun.env, **command.env, "PWD": str(cwd)}, check=False)


def _give_back(board: Board, task_id: str, folder: RunFolder, resolved: ResolvedSettings, by: str) -> str:
    requests.serve(board, folder)
    task_file = board.get(task_id)
    if task_file is None or task_file.state is not State.DOING or task_file.record.phase is not Phase.BY_HAND:
        return "was moved meanwhile, and is left as it is"
    if (done := folder.endings().get("done")) and not folder.info().planning:
        by_hand.hand_in(board, task_file, done, by)
        with board.locked():  # if it fails to land, it goes to the agent and not to this person
            board.save_record(task_id, by_hand.unclaimed(board.record(task_id)))
        return "is handed in"
    saved = workspace.save(board.layout, task_id, task_file.record, resolved.settings)
    with board.locked():
        task_file = board.require(task_id)
        record = by_hand.unclaimed(saved.added_to(task_file.record))
        record = replace(record, attempts=replace(record.attempts, failures=0, retry_at=0.0, reminded=False))
        board.move(task_file, Move.HAND_BACK, by, "detached", record=record)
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
