"""A supervisor with a cluster that stays up."""

import pytest

from support import experiment
from support.fleet import replace, wait_for
from support.jobs import STUBBORN, stubborn_is_alive
from support.landing import GATED, NO_BAD_FILE, hand_in_behind_a_check

pytestmark = pytest.mark.slow


@pytest.fixture
def fleet(fleet, shared_cluster):
    shared_cluster.serve(fleet)
    return fleet


def barrier(name, count):
    """Return a command that waits until `count` copies of it have started."""
    return f'touch "$OUT/{name}.$$"; until [ $(ls "$OUT/{name}".* | wc -l) -ge {count} ]; do sleep 0.05; done'


def test_the_halves_of_a_bisection_run_side_by_side(fleet):
    # Of t1..t4 on the target, the first half and the first of each half can pass only together.
    fleet.configure(check=f"{GATED}; if [ -e t1.txt ] && [ ! -e t4.bad ]; then {barrier('half', 3)}; fi; {NO_BAD_FILE}")
    fleet.configure(attempts=1, max_concurrent=1)
    supervisor = hand_in_behind_a_check(fleet, t1={}, t2={}, t3={}, t4={"script": "touch t4.bad"})
    fleet.open("check")
    assert supervisor.process.wait(120) == 3
    assert (fleet.landed(), fleet.state("t4")) == (["first", "t1", "t2", "t3"], "blocked")
    assert len(list(fleet.out.glob("half.*"))) == 3


def test_repeats_run_side_by_side_and_a_need_that_no_node_has_blocks_the_experiment_until_it_is_fixed(
    fleet, shared_cluster
):
    shared_cluster.serve(fleet, wait=1)
    experiment.drop(
        fleet, "await trial; gain 5", metric=f"{barrier('repeat', 3)}; {experiment.METRIC}", needs=["gpu:3"]
    )
    assert "no node of the cluster has cpu:1, gpu:3, which tune needs" in fleet.cli("doctor", "--quick").stdout
    supervisor = fleet.start()
    fleet.until("tune", "blocked")
    assert "no node of the cluster has cpu:1, gpu:3" in fleet.task("tune")["question"]
    replace(fleet.file("tune"), fleet.text("tune").replace("gpu:3", "cpu:1"))
    fleet.cli("retry", "tune")

    fleet.reached("trial")  # The trial is not at fault if its need cannot be met when it is measured.
    shared_cluster.serve(fleet, wait=1, needs=["telescope"])
    fleet.open("trial")
    fleet.until("tune", "blocked")
    shared_cluster.serve(fleet)
    fleet.cli("retry", "tune")
    fleet.until("tune", "done")
    assert experiment.verdicts(fleet) == ["baseline 100", "keep 105"]
    assert supervisor.interrupt() == 0


def test_a_trial_gets_the_files_that_a_measurement_wrote_on_a_node(fleet):
    metric = f'mkdir outputs; test -n "$NODE" && {experiment.METRIC} | tee outputs/score'
    look = 'cp "$MDFLEET_RUN/artifacts/outputs/score" "$OUT/given"'
    experiment.drop(fleet, "gain 5", f"{look}; gain -1", metric=metric, artifacts=["outputs/**"])
    fleet.run()
    assert (fleet.out / "given").read_text() == "105\n"
    assert sorted(path.read_text() for path in fleet.home.glob("queues/**/score")) == ["100\n", "105\n"]


@pytest.mark.parametrize("end", ["cancel", "interrupt", "kill"])
def test_remote_processes_end_with_their_task_or_their_supervisor(fleet, end):
    experiment.drop(fleet, "gain 5", metric=STUBBORN, needs=["licence"])
    supervisor = fleet.start()
    fleet.reached("hang")
    if end == "cancel":
        wait_for(lambda: "3 nodes; 1 job running, 0 waiting" in fleet.cli("status").stdout, "status to show the job")
        fleet.cli("cancel", "tune")
    else:
        getattr(supervisor, end)()
    wait_for(lambda: not stubborn_is_alive(fleet), "the remote process to end")


def test_status_and_doctor_show_the_nodes_and_doctor_runs_the_check_on_one(fleet, shared_cluster):
    shared_cluster.serve(fleet, address="127.0.0.1:6379")
    fleet.configure(check='test -n "$NODE"; if mkdir "$OUT/once"; then no-such-program; fi', copy=[".env"])
    nodes = {node["name"]: node["has"] for node in fleet.json("status")["cluster"]["nodes"]}
    assert (nodes["a"]["gpu"], nodes["b"]["cpu"], "cpu" in nodes["head"]) == (2, 2, False)
    output = fleet.cli("doctor").stdout
    assert "cpu:2, gpu:2, licence:1" in output and "takes no jobs" in output
    assert "passes on main on a node" in output and "stay on this machine: .env" in output
    assert "cannot run jobs: a command exited with 127" in output
    fleet.env["RAY_AUTH_TOKEN"] = "mistyped"
    assert "~/.ray/auth_token" in fleet.cli("doctor", "--quick", code=1).stdout
