"""The `after_land` command. The work has landed whatever it does, so a failure is only reported and retried."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from mdfleet import words
from mdfleet.config.loader import load_config
from mdfleet.executors.shell import Shell
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.verbs import Verb
from mdfleet.store.board import Board

TRIES = 14  # with the delay doubling up to an hour: about three hours
QUICK_TRIES = 4  # `run --until-idle` waits for these; the next supervisor makes the rest


def run(board: Board, task_id: str, should_stop: Callable[[], bool]) -> None:
    record = board.record(task_id)
    settings = load_config(board.layout).settings.for_repo(record.claim.repo)
    due, tries = None, record.landing.after_land_tries + 1
    if not settings.after_land:
        with board.locked():
            record = board.record(task_id)
            board.save_record(task_id, replace(record, landing=replace(record.landing, after_land_due=None)))
        return
    env = {
        "MDFLEET_BRANCH": record.landing.branch or record.claim.target,
        "MDFLEET_COMMIT": record.landing.commit or "",
    }
    shell = Shell(board.layout, [task_id], Path(record.claim.repo), env, settings.check_timeout, should_stop)
    ended = shell.run("after", settings.after_land)
    verb, why = Verb.AFTER_LAND_PASSED, "after_land succeeded"
    if not ended.ok:
        delay = min(2.0 ** (tries - 1), 3600)
        due = time.time() + delay if tries < TRIES else None
        then = f"trying again in {words.duration(delay)}" if due else f"giving up after {tries} tries"
        verb, why = Verb.AFTER_LAND_FAILED, f"after_land {ended}, {then}: {words.tail(ended.tail, 200)}"
    with board.locked():
        record = board.record(task_id)
        landing = replace(record.landing, after_land_due=due, after_land_tries=tries)
        board.note(task_id, verb, SUPERVISOR, why, replace(record, landing=landing))
