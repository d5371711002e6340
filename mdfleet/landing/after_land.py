"""The `after_land` command. The work has landed by then, so a failure is only reported and retried."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from mdfleet import words
from mdfleet.config.loader import load_config
from mdfleet.executors.registry import executor_for
from mdfleet.executors.shell import Shell
from mdfleet.git.pools import pool_of
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.record import LandedCommit, Record
from mdfleet.model.verbs import Verb
from mdfleet.store.board import Board
from mdfleet.store.notices import Notices

TRIES = 14  # the delay doubles up to an hour, so these take about three hours
QUICK_TRIES = 4  # `run --until-idle` waits for these, and leaves the rest to the next supervisor
_LONGEST_DELAY = 3600


def run(board: Board, task_id: str, notices: Notices, should_stop: Callable[[], bool]) -> None:
    layout = board.layout
    record = board.record(task_id)
    landed = record.last_landing
    assert landed
    settings = load_config(layout).settings.for_repo(landed.repo)
    # The key may have been removed since the work landed.
    if not settings.after_land or _only_pushes_again(board, landed, settings.after_land, notices):
        notices.clear(("after_land", task_id))
        with board.locked():
            board.save_record(task_id, _due_at(board.record(task_id), None, record.landing.after_land_tries))
        return

    env = {"MDFLEET_BRANCH": landed.branch or landed.target, "MDFLEET_COMMIT": landed.commit}
    shell = Shell(layout, executor_for(layout), [task_id], Path(landed.repo), env, settings.check_timeout, should_stop)
    ended = replace(shell, has_forge_token=True).run("after", settings.after_land)

    tries = record.landing.after_land_tries + 1
    next_try = None
    if ended.ok:
        verb = Verb.AFTER_LAND_PASSED
        why = "after_land succeeded"
        notices.clear(("after_land", task_id))
    else:
        then = f"giving up after {tries} tries"
        if tries < TRIES:
            delay = min(2.0 ** (tries - 1), _LONGEST_DELAY)
            next_try = time.time() + delay
            then = f"trying again in {words.duration(delay)}"
        verb = Verb.AFTER_LAND_FAILED
        why = f"after_land {ended}, {then}: {words.tail(ended.tail, 200)}"
        output = words.one_line(words.tail(ended.tail, 300), 300) or "it printed nothing"
        notices.set(("after_land", task_id), f"{task_id} has landed, but after_land {ended}: {output}")
    with board.locked():
        record = board.record(task_id)
        latest = record.last_landing
        if latest and latest.commit == landed.commit:  # Otherwise a follow-up has landed, and has its own turn.
            record = _due_at(record, next_try, tries)
        board.note(task_id, verb, SUPERVISOR, why, record)


def _only_pushes_again(board: Board, landed: LandedCommit, command: str, notices: Notices) -> bool:
    """Whether the command is left over from a local target. Any other push of work on a remote only gets a warning.

    `git push origin origin/main` would fail, or else create the ref `refs/remotes/origin/main` on the remote.
    """
    if "git push" not in command or landed.branch:
        return False
    target = landed.target
    remote = pool_of(board.layout, landed.repo).repo.remote_target(target)
    if remote is None:
        return False
    fix = "remove it: mdfleet config unset after_land"
    if re.fullmatch(rf'git push {re.escape(remote.branch.remote)} "?\$MDFLEET_BRANCH"?', command.strip()):
        notices.warn(f"after_land is skipped, because work is on {target} already. If all work lands there, {fix}")
        return True
    notices.warn(f"after_land runs `git push`, although work is on {target} already. Unless it pushes elsewhere, {fix}")
    return False


def _due_at(record: Record, due: float | None, tries: int) -> Record:
    return replace(record, landing=replace(record.landing, after_land_due=due, after_land_tries=tries))
