"""The `after_land` command. The work has landed by then, so a failure is only reported and retried."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from mdfleet import words
from mdfleet.config.loader import load_config
from mdfleet.executors.registry import executor_for
from mdfleet.executors.shell import Shell
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.record import Record
from mdfleet.model.verbs import Verb
from mdfleet.store.board import Board
from mdfleet.store.notices import Notices

TRIES = 14  # the delay doubles up to an hour, so these take about three hours
QUICK_TRIES = 4  # `run --until-idle` waits for these, and leaves the rest to the next supervisor
_LONGEST_DELAY = 3600


def run(board: Board, task_id: str, notices: Notices, should_stop: Callable[[], bool]) -> None:
    layout = board.layout
    record = board.record(task_id)
    settings = load_config(layout).settings.for_repo(record.claim.repo)
    if not settings.after_land:  # the key was removed after the work landed
        notices.clear(("after_land", task_id))
        with board.locked():
            board.save_record(task_id, _due_at(board.record(task_id), None, record.landing.after_land_tries))
        return

    env = {
        "MDFLEET_BRANCH": record.landing.branch or record.claim.target,
        "MDFLEET_COMMIT": record.landing.commit or "",
    }
    shell = Shell(
        layout, executor_for(layout), [task_id], Path(record.claim.repo), env, settings.check_timeout, should_stop
    )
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
        board.note(task_id, verb, SUPERVISOR, why, _due_at(board.record(task_id), next_try, tries))


def _due_at(record: Record, due: float | None, tries: int) -> Record:
    return replace(record, landing=replace(record.landing, after_land_due=due, after_land_tries=tries))
