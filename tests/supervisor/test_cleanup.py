"""Worktrees use a bounded amount of disk space, and a full disk loses no work."""

from pathlib import Path

import pytest

from support import mounts
from support.fleet import MDFLEET, wait_for


def worktree_numbers(fleet):
    return sorted(path.name.partition("-")[0] for path in fleet.home.glob("worktrees/*/[0-9]*/") if path.is_dir())


@pytest.mark.slow
def test_the_pool_of_worktrees_is_bounded(fleet):
    fleet.configure(max_concurrent=1)
    for number in range(3):
        fleet.drop(f"asks-{number}", '[ $RUN = 2 ] || mdfleet ask "Well?"')
    fleet.run(code=3)
    assert worktree_numbers(fleet) == ["1", "2", "3"], "an unfinished task's path is never lent"

    for number in range(3):
        fleet.type_answer(f"asks-{number}", "Go on")
    fleet.run()
    assert len(worktree_numbers(fleet)) == 1
    assert len(fleet.git("worktree", "list").splitlines()) == 2


def test_low_disk_space_pauses_the_fleet_and_an_evicted_worktree_is_rebuilt_at_its_path(fleet):
    fleet.drop(
        "asks",
        """
        pwd >> "$OUT/places"
        [ $RUN = 1 ] || exec test "$(git log -1 --format=%s)" = Mine
        touch committed; git add .; git commit -qm Mine; touch loose; rm README.md
        mdfleet ask "Well?"
        """,
    )
    supervisor = fleet.start()
    fleet.until("asks", "blocked")
    fleet.configure(min_free_disk="1000000GB")
    supervisor.says("min_free_disk")
    wait_for(lambda: not worktree_numbers(fleet), "the worktree to be evicted")
    fleet.drop("waits", 'pwd > "$OUT/elsewhere"')
    wait_for(lambda: "min_free_disk" in fleet.task("waits")["status"], "the task to say why it waits")
    assert fleet.runs() == ["asks"]

    fleet.configure(min_free_disk=0)
    fleet.until("waits", "done")
    fleet.cli("answer", "asks", "Go on")
    fleet.until("asks", "done")

    [place] = set((fleet.out / "places").read_text().splitlines())
    assert Path(place) != Path((fleet.out / "elsewhere").read_text().strip())
    assert fleet.git("ls-files").split() == ["committed", "loose"]


@pytest.mark.slow
def test_a_really_full_disk_costs_no_work_and_no_attempt(fleet):
    disk = fleet.root / "disk"
    disk.mkdir()
    mounts.require(disk)
    fleet.configure(attempts=1, min_free_disk="1MB")
    fleet.drop("fills", '[ $RUN = 1 ] || exit 0; echo precious > work; cat /dev/zero > "$DISK/filler" || true')
    script = """
        mount -t tmpfs -o size=8m tmpfs "$DISK"
        cp -R . "$DISK/repo"
        cd "$DISK/repo"
        export MDFLEET_HOME="$DISK/home"
        "$0" run --until-idle > "$OUT/while-full" 2>&1 || true
        rm "$DISK/filler"
        "$0" run --until-idle
        git show HEAD:work
    """
    done = fleet.call(*mounts.PRIVATE_MOUNTS, "sh", "-ec", script, MDFLEET, env={"DISK": str(disk)})

    assert done.stdout.endswith("precious\n")
    while_full = (fleet.out / "while-full").read_text()
    assert "Traceback" not in while_full
    assert "No space left" in while_full or "min_free_disk" in while_full
