"""Stopping, stalling and sleeping. The fixture fails any test that leaves a process behind."""

import math
import os
import subprocess
import time

import psutil
import pytest

from mdfleet.system import files, process, process_tree
from support.fleet import wait_for
from support.suspension import suspended

# One in a session of its own, one orphaned with its environment emptied, and one that ignores polite signals.
SPAWN = """
python3 -c 'import os, time; os.fork() or (os.setsid(), time.sleep(600))' > /dev/null 2>&1
(env -i OUT="$OUT" sleep 601 &)
(trap '' INT TERM; sleep 602) &
"""
BUSY = "python3 -c 'import time; end = time.time() + 6; any(time.time() > end for _ in iter(int, 1))'"


def sleepers(fleet):
    return [process for process in fleet.processes() if process.pid not in [s.process.pid for s in fleet.supervisors]]


@pytest.mark.slow
def test_ctrl_c_ends_every_descendant_and_the_next_run_goes_on_from_there(fleet):
    fleet.drop(
        "long",
        f"if [ $RUN = 1 ]; then echo first > work.txt\n{SPAWN}\nawait never; fi\necho second >> work.txt",
        attempts=1,
    )
    supervisor = fleet.start()
    fleet.reached("never")
    assert len(sleepers(fleet)) >= 4

    assert supervisor.interrupt() == 0
    assert fleet.processes() == []
    assert "+first" in fleet.git("log", "-p", "--first-parent", "--glob=refs/mdfleet")
    fleet.run()
    assert (fleet.repo / "work.txt").read_text() == "first\nsecond\n"


def test_what_an_agent_leaves_running_ends_with_its_run(fleet):
    fleet.drop("careless", f"{SPAWN}\ntouch made")
    fleet.run()

    assert fleet.landed() == ["careless"]
    assert fleet.processes() == []


def test_only_what_we_started_is_signalled_even_if_it_has_the_id_that_ours_had(tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as stranger:
        files.write_cache(tmp_path / "processes/mark", {"pid": stranger.pid, "born": 1.0})
        process_tree.end_orphans(tmp_path / "processes")

        assert stranger.poll() is None
        assert files.list_folder(tmp_path / "processes") == []


@pytest.mark.slow
def test_an_agent_that_hangs_after_its_final_event_is_ended_and_its_result_kept(fleet):
    fleet.use_fake_claude()
    fleet.drop("hangs", "begin; cat; work 0.25; await never", attempts=1)
    fleet.run()

    assert fleet.landed() == ["hangs"]
    assert fleet.task("hangs")["cost_usd"] == 0.25


@pytest.mark.slow
def test_stalls_and_time_limits_resume_the_conversation_but_a_busy_run_is_left_alone(fleet):
    fleet.use_fake_claude()
    fleet.configure(stall=3, max_concurrent=4)
    chatter = "while :; do play overloaded | sed -n 2p; sleep 0.2; done"
    fleet.drop("silent", "begin; reply 5; [ $RUN = 1 ] && sleep 600; work")
    fleet.drop("chatty", f"begin; reply 5; if [ $RUN = 1 ]; then {chatter}; fi; work")
    fleet.drop("busy", f"begin; reply 5; {BUSY}; work")
    fleet.drop("slow", "begin; while [ $RUN = 1 ]; do reply 5; sleep 0.2; done; reply 5; mdfleet done ok", timeout=4)
    fleet.run()

    assert [fleet.runs().count(name) for name in ("silent", "chatty", "slow", "busy")] == [2, 2, 2, 1]
    assert "stalled" in fleet.prompt("silent", 2) and "--resume talk-1" in fleet.args("silent", 2)
    assert "timed out" in fleet.prompt("slow", 2)
    assert [fleet.task(name)["failures"] for name in ("silent", "chatty", "slow")] == [1, 0, 1]


@pytest.mark.slow
def test_time_asleep_counts_towards_no_limit(fleet):
    fleet.configure(stall=10, timeout=10, attempts=1)
    fleet.drop("napping", "await morning; echo slept $((5 + 6))s; await noon; touch woke")
    supervisor = fleet.start()
    fleet.reached("morning")
    with suspended(fleet, supervisor):
        time.sleep(11)  # the machine's sleep, which is what is being tested

    # The limits still run after the sleep, so wait for nothing slow. The thread that logs this line also checks them.
    fleet.open("morning")
    log = fleet.queue / ".mdfleet/logs/napping.log"
    wait_for(lambda: "slept 11s" in log.read_text(), "the supervisor to wake")
    fleet.open("noon")

    fleet.until("napping", "done")
    assert fleet.runs().count("napping") == 1


def test_idle_sleep_is_held_off_only_while_there_is_work(fleet):
    holder = fleet.root / "bin/caffeinate"
    holder.parent.mkdir()
    holder.write_text('#!/bin/sh\ntouch "$OUT/awake"; cat; rm "$OUT/awake"\n')
    holder.chmod(0o755)
    fleet.start(env={"PATH": f"{holder.parent}:{fleet.env['PATH']}"})
    assert not (fleet.out / "awake").exists()

    fleet.drop("work", "await go")
    wait_for((fleet.out / "awake").exists)
    fleet.open("go")
    wait_for(lambda: not (fleet.out / "awake").exists())


@pytest.mark.slow
def test_descriptors_threads_and_children_stay_flat(fleet):
    fleet.configure(max_concurrent=5, check="true")
    supervisor = psutil.Process(fleet.start().process.pid)

    def counts():
        return supervisor.num_fds(), supervisor.num_threads(), len(supervisor.children())

    def wave(first, last):
        for number in range(first, last):
            fleet.drop(f"t{number}")
        wait_for(lambda: len(list((fleet.queue / "done").glob("*.md"))) == last, timeout=200)

    wave(0, 5)
    early = counts()
    wave(5, 45)
    wait_for(lambda: all(now <= before for now, before in zip(counts(), early, strict=True)), f"counts of {early}")
    assert len(fleet.landed()) == 45


def test_the_last_line_is_not_lost_however_slowly_the_others_are_taken(tmp_path, monkeypatch):
    lines, clock = [], time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: clock() + len(lines))  # a second for each line

    ended = process.run(
        ["sh", "-c", "seq 30000; printf 0.5"],
        cwd=tmp_path,
        env=os.environ,
        registry=tmp_path / "processes",
        timeout=math.inf,
        on_line=lambda line, _: lines.append(line),
        should_stop=lambda _: False,
    )

    assert ended.ok and lines == [*map(str, range(1, 30001)), "0.5"]
