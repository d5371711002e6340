"""The `after_land` command. The work has landed whatever it does, so a failure is only reported and retried."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path

from mdfleet import words
from mdfleet.config.loader import load_config
from mdfleet.executors.shell import Shell
from mdfleet.store.board import SUPERVISOR, Board

TRIES = 14  # with the delay doubling up to an hour: about three hours
QUICK_TRIES = 4  # `run --until-idle` waits for these; the next supervisor makes the rest


def run(board: Board, task_id: str, should_stop: Callable[[], bool]) -> None:
    record = board.record(task_id)
    settings = load_config(board.layout).settings.for_repo(record.repo)
    due, tries = None, record.after_land_tries + 1
    if not settings.after_land:
        board.update(task_id, after_land_due=None)
        return
    env = {"MDFLEET_BRANCH": record.branch or record.target, "MDFLEET_COMMIT": record.commit or ""}
    shell = Shell(board.layout, [task_id], Path(record.repo), env, settings.check_timeout, should_stop)
    ended = shell.run("after", settings.after_land)
    verb, why = "followed up", "after_land succeeded"
    if not ended.ok:
        delay = min(2.0 ** (tries - 1), 3600)
        due = time.time() + delay if tries < TRIES else None
        then = f"trying again in {words.duration(delay)}" if due else f"giving up after {tries} tries"
        verb, why = "follow-up failed", f"after_land {ended}, {then}: {words.tail(ended.tail, 200)}"
    board.note(task_id, verb, SUPERVISOR, why, after_land_due=due, after_land_tries=tries)
