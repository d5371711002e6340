"""For tests of the merge queue: checks that log each commit or wait for the test, and ways to wait for tasks."""

import json

from support.fleet import wait_for

LOGGED = 'git rev-parse HEAD >> "$OUT/checked"'
# This check ends only after `fleet.open("check")`.
GATED = f'{LOGGED}; touch "$OUT/check.reached"; until [ -e "$OUT/check.open" ]; do sleep 0.05; done'
NO_BAD_FILE = 'for file in *.bad; do [ ! -e "$file" ] || { echo "found $file"; exit 1; }; done'


def checked(fleet):
    """The commit of each run of a LOGGED check."""
    return (fleet.out / "checked").read_text().split()


def target_history(fleet):
    """Every commit that main has pointed at since its first commit, oldest first."""
    newest_first = fleet.git("reflog", "--format=%H", "main").split()
    return list(reversed(newest_first[:-1]))


def phase(fleet, task):
    """The phase that `mdfleet task` shows, read from the record because that is cheap enough to poll."""
    record = fleet.queue / "notes" / task / "record.json"
    if not record.exists():
        return None
    return json.loads(record.read_text()).get("phase")


def all_handed_in(fleet, tasks):
    """Wait until every one of `tasks` is in the merge queue."""
    for task in tasks:
        wait_for(lambda task=task: phase(fleet, task) == "landing", f"{task} to be handed in")


def hand_in_behind_a_check(fleet, **tasks):
    """Hold the task `first` in its GATED check until `tasks` are handed in, so that they make one stack."""
    fleet.drop("first")
    supervisor = fleet.start("--until-idle")
    fleet.reached("check")
    for task, keys in tasks.items():
        fleet.drop(task, **keys)
    all_handed_in(fleet, tasks)
    return supervisor
