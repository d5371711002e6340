"""`mdfleet attach`: a person takes over a task's conversation. Meanwhile the task counts as claimed by hand."""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Callable, Iterator
from dataclasses import replace

from mdfleet import words
from mdfleet.agents import registry
from mdfleet.agents.protocol import Command
from mdfleet.budgets.assignment import Assignment, choices
from mdfleet.config.loader import load_config
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import MdfleetError
from mdfleet.executors.protocol import ProcessSpec
from mdfleet.git.private_git import PrivateGit
from mdfleet.model.ownership import PathLock, start_blockers
from mdfleet.model.record import Conversation
from mdfleet.model.states import Move, Phase, State
from mdfleet.runs import by_hand, requests, workspace
from mdfleet.runs.launch import access_for, build_launch
from mdfleet.runs.orphans import end_orphans
from mdfleet.store import claims, supervisor_status
from mdfleet.store.board import Board
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_file import TaskFile
from mdfleet.system import ports


def require_attachable(board: Board, task_file: TaskFile) -> ResolvedSettings:
    """Raise unless a person can attach to the task now. Returns its settings."""
    task_id, record = task_file.id, task_file.record
    use_claim = "To work on a task yourself, use `mdfleet claim`."
    if task_file.state is State.DONE:
        raise MdfleetError(f"{task_id} is done, so it has no conversation", use_claim)
    if not record.claim.ref:
        raise MdfleetError(f"{task_id} has not started, so it has no conversation", use_claim)
    if task_file.runs_workflow:
        steps = words.listing(record.workflow.steps)
        raise MdfleetError(f"{task_id} has no agent of its own", f"Attach to one of: {steps}")
    if record.phase is Phase.BY_HAND:
        fix = f"To take it back: mdfleet release {task_id}"
        raise MdfleetError(f"{record.claim.person} has {task_id} already", fix)
    if task_file.error:
        raise task_file.error

    resolved = load_config(board.layout).resolve(task_file.effective_task)
    if task_file.state is not State.DOING or record.phase is Phase.PULL_REQUEST:
        need = PathLock(task_id, record.claim.repo, resolved.owns, frozenset(record.claim.taken))
        holders = [holder.task for holder in start_blockers(need, board.holders())]
        if holders:
            raise MdfleetError(f"its paths are held by {words.listing(holders)}", "Attach once they have landed.")
    return resolved


def attach(board: Board, task_id: str, by: str, say: Callable[[str], None], on_taken: Callable[[], None]) -> str:
    """Returns what became of the task, as the end of a sentence about it."""
    with board.locked():
        task_file = board.require(task_id)
        resolved = require_attachable(board, task_file)
        task_file = claims.claim(board, task_file, resolved, Move.CLAIM, by, "attached; its agent is paused")
    folder = RunFolder.of(board.layout, task_id, task_file.record.claim.ref)
    with contextlib.ExitStack() as until_given_back:
        try:
            on_taken()
            if supervisor_status.read(board.layout) is None:
                end_orphans(board.layout)
            # The folder's lock is free once the agent's run has noticed the claim and ended.
            with folder.worktree_lock(), ports.reserve_block(board.layout.ports) as port:
                folder.clear_endings()
                prepared, process = _prepare_conversation(board, board.require(task_id), resolved, port, say)
                # People leave an agent by pressing Ctrl-C several times, and one press too many must not stop this.
                until_given_back.enter_context(_ignoring_terminal_signals())
                with PrivateGit(prepared.worktree).in_use():
                    prepared.executor.run_in_terminal(process)
        finally:
            outcome = _give_back(board, task_id, folder, resolved, by)
    return outcome


@contextlib.contextmanager
def _ignoring_terminal_signals() -> Iterator[None]:
    """Ctrl-C is meant for the child, and mdfleet must outlive a closed window to clean up.

    A handler that does nothing is used, because the child would inherit SIG_IGN.
    """
    numbers = (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP)
    previous = {number: signal.signal(number, lambda *_: None) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _prepare_conversation(
    board: Board, task_file: TaskFile, resolved: ResolvedSettings, port: int, say: Callable[[str], None]
) -> tuple[workspace.Workspace, ProcessSpec]:
    assignment = _last_assignment(task_file.record.conversation, resolved)
    agent = registry.create_adapter(assignment.agent.type)
    executor = by_hand.executor(board.layout)
    prepared = workspace.prepare_workspace(board, task_file, resolved, executor, port, lambda: False)
    launch = build_launch(board.layout, task_file, resolved, assignment, agent, prepared)
    command = agent.interactive(launch) if launch.conversation else None
    if command is None:
        say("There is no conversation to open, so here is a shell.")
        command = Command([os.environ.get("SHELL") or "sh"])
    cwd = prepared.starting_folder(task_file.task.dir)
    place = f"{cwd}, which its sandbox shows at {resolved.repo}" if launch.sandbox == "mdfleet" else cwd
    say(f"{task_file.id} is yours, in {place}. It goes back to the fleet when you leave.")
    env = {**launch.env, **command.env}
    return prepared, ProcessSpec(command.argv, cwd, env, access=access_for(launch, assignment, agent))


def _last_assignment(conversation: Conversation, resolved: ResolvedSettings) -> Assignment:
    """The agent and account that hold the conversation, or else the task's first choice."""
    for choice in choices(resolved):
        if choice.agent.name == conversation.agent and choice.account.name == conversation.account:
            return choice
    return next(choices(resolved))


def _give_back(board: Board, task_id: str, folder: RunFolder, resolved: ResolvedSettings, by: str) -> str:
    requests.serve(board, folder)
    task_file = board.get(task_id)
    if task_file is None or task_file.state is not State.DOING or task_file.record.phase is not Phase.BY_HAND:
        return "was moved meanwhile, and is left as it is"

    done = folder.endings().get("done")
    if done and not folder.info().planning:
        by_hand.hand_in(board, task_file, done, by)
        with board.locked():  # if the work fails to land, it goes back to the agent and not to this person
            board.save_record(task_id, by_hand.unclaimed(board.record(task_id)))
        return "is handed in"

    saved = workspace.save(board.layout, task_id, task_file.record, resolved.settings)
    with board.locked():
        task_file = board.require(task_id)
        record = by_hand.unclaimed(saved.added_to(task_file.record))
        record = replace(record, attempts=replace(record.attempts, failures=0, retry_at=0.0, reminded=False))
        board.move(task_file, Move.HAND_BACK, by, "detached", record=record)
    return "is back with the fleet"
