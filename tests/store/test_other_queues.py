"""Two queues on one repository: one path, one writer."""

import copy
import shutil

import pytest

from mdfleet.config.layout import Layout
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.states import Move
from mdfleet.store import claims
from mdfleet.store.board import Board, Stale
from mdfleet.store.board_snapshot import BoardSnapshot
from support.fleet import wait_for

APPEND = 'echo "$MDFLEET_TASK" >> shared.txt'


@pytest.fixture
def second(fleet):
    """A driver for a second queue of the same repository."""
    other = copy.copy(fleet)
    other.queue = fleet.root / "second"
    other.env = fleet.env | {"MDFLEET_QUEUE": str(other.queue)}
    fleet.cli("init", other.queue)
    shutil.copy(fleet.queue / "mdfleet.toml", other.queue)
    other.configure(repo=str(fleet.repo))
    return other


def waits_for(queue, task):
    return queue.task(task)["waiting_for"]


@pytest.mark.slow
def test_a_task_waits_for_its_paths_in_another_queue_and_says_so(fleet, second):
    fleet.drop("first", f"{APPEND}; await go", paths=["shared.txt"])
    fleet.start()
    fleet.reached("go")
    second.drop("later", APPEND, paths=["*.txt"])
    second.drop("apart", "touch apart.md", paths=["apart.md"])
    supervisor = second.start("--until-idle")
    second.until("apart", "done")

    assert waits_for(second, "later") == [f"first of the queue {fleet.queue}"]
    fleet.open("go")
    assert supervisor.process.wait(60) == 0
    assert (fleet.repo / "shared.txt").read_text() == "first\nlater\n"
    assert fleet.runs() == ["first", "apart", "later"]


@pytest.mark.slow
def test_undeclared_work_lands_after_another_queues_owner(fleet, second):
    fleet.commit({"shared.txt": "1\n2\n3\n4\n5\n"})
    fleet.drop("owner", f"{APPEND}; await go", paths=["shared.txt"])
    fleet.start()
    fleet.reached("go")
    second.drop("free", "sed s/1/one/ shared.txt > new; mv new shared.txt")
    supervisor = second.start("--until-idle")
    wait_for(lambda: f"lands after owner of the queue {fleet.queue}" in second.task("free")["status"])

    fleet.open("go")
    assert supervisor.process.wait(60) == 0
    assert fleet.landed() == ["owner", "free"]


@pytest.mark.slow
def test_two_busy_queues_with_the_same_ids_never_overlap_and_both_finish(fleet, second):
    script = f'mkdir "$OUT/writer"; {APPEND}; sleep 0.1; rmdir "$OUT/writer"'
    for queue in (fleet, second):
        for number in range(4):
            queue.drop(f"t{number}", script, paths=["shared.txt"], attempts=1)
    supervisors = [queue.start("--until-idle") for queue in (fleet, second)]

    assert [supervisor.process.wait(300) for supervisor in supervisors] == [0, 0]
    assert len(fleet.runs()) == len((fleet.repo / "shared.txt").read_text().split()) == 8


@pytest.mark.slow
def test_a_queue_without_a_supervisor_holds_nothing_and_waits_its_turn_when_it_is_back(fleet, second):
    fleet.drop("first", "touch first.txt; [ $RUN != 1 ] || await never", paths=["*.txt"])
    supervisor = fleet.start()
    fleet.reached("never")
    supervisor.kill()
    second.drop("later", "touch later.txt; await go", paths=["*.txt"])
    second.start()
    fleet.reached("go")

    supervisor = fleet.start("--until-idle")
    wait_for(lambda: waits_for(fleet, "first") == [f"later of the queue {second.queue}"])
    fleet.open("go")
    assert supervisor.process.wait(60) == 0
    assert fleet.landed() == ["later", "first"]


def test_a_persons_claim_is_named_but_not_waited_for_and_ends_with_its_queue(fleet, second):
    second.drop("mine", paths=["*.txt"])
    second.cli("claim", "mine")
    fleet.drop("later", paths=["later.txt"])
    assert f"held by mine of the queue {second.queue}" in fleet.run(code=3)

    shutil.rmtree(second.queue)
    fleet.run()
    assert fleet.landed() == ["later"]


def test_a_claim_is_refused_if_another_queue_was_an_instant_quicker(fleet, second):
    for queue in (fleet, second):
        queue.drop("same", paths=["shared.txt"])
    board = Board(Layout(fleet.queue))
    snapshot = BoardSnapshot(board)
    assert snapshot.assign_paths().free == ["same"]
    second.cli("claim", "same")

    with board.locked(), pytest.raises(Stale):
        claims.claim(board, board.require("same"), snapshot.resolved["same"], Move.START, SUPERVISOR, "")
    assert fleet.state("same") == "todo"
