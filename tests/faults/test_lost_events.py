"""The periodic rescan finds changes for which the operating system sent no file event."""

import os
from pathlib import Path

import pytest

from support.fleet import wait_for
from support.suspension import suspended

pytestmark = pytest.mark.slow
MAX_QUEUED_EVENTS = Path("/proc/sys/fs/inotify/max_queued_events")


def test_an_answer_that_is_typed_through_a_hard_link_causes_no_event_and_is_found(fleet):
    fleet.drop("asks", '[ $RUN != 1 ] || mdfleet ask "Well?"')
    fleet.run(code=3)
    os.link(fleet.file("asks"), fleet.out / "elsewhere")
    fleet.start()
    fleet.drop("other")
    wait_for(lambda: "other: finished" in fleet.audit(), "the supervisor to fall idle")
    with (fleet.out / "elsewhere").open("a") as file:
        file.write("Go on\n")
    fleet.until("asks", "done")


@pytest.mark.skipif(
    not MAX_QUEUED_EVENTS.exists() or int(MAX_QUEUED_EVENTS.read_text()) > 100_000, reason="needs inotify's usual limit"
)
def test_a_drop_and_a_deletion_are_found_after_the_systems_event_queue_overflowed(fleet):
    supervisor = fleet.start()
    fleet.drop("deleted", "await never")
    fleet.reached("never")
    with suspended(fleet, supervisor):
        for _ in range(int(MAX_QUEUED_EVENTS.read_text()) // 2):  # Each pass causes three events.
            (fleet.queue / "todo/.noise").touch()
            (fleet.queue / "todo/.noise").unlink()
        fleet.drop("dropped")
        fleet.file("deleted").unlink()
    fleet.until("dropped", "done")
    supervisor.says("deleted: cancelled")
