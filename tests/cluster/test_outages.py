"""What happens when a node or the head of a cluster fails."""

import contextlib
import shutil

import pytest

from support import experiment
from support.fleet import FleetDriver, wait_for
from support.landing import GATED, NO_BAD_FILE, hand_in_behind_a_check

pytestmark = pytest.mark.slow

# The first job to run this on a node prints a wrong score, records its node, and hangs until the node is killed.
HANG_ONCE = (
    'if [ -n "$NODE" ] && mkdir "$OUT/{0}" 2> /dev/null; then '
    'echo "score 9999"; echo "$NODE" > "$OUT/{0}/node"; touch "$OUT/{0}.reached"; sleep 600; fi'
)
# This metric is noisy, but gives the same score for the same seed.
METRIC = "awk -v seed=$MDFLEET_SEED '{ n += $1 } END { print \"score\", n + seed * seed % 7 / 10 }' gains/*"


def run_scenario(fleet, lose_node):
    """Run a merge batch with a bad task in it, and then an experiment. Return the results of both."""
    fleet.commit({"gains/start": "100\n"})
    hang = f"if [ -e t3.bad ] && [ -e t4.txt ]; then {HANG_ONCE.format('batch')}; fi"
    fleet.configure(check=f"{GATED}; {hang}; {NO_BAD_FILE}", attempts=1, max_concurrent=1)
    supervisor = hand_in_behind_a_check(fleet, t1={}, t2={}, t3={"script": "touch t3.bad"}, t4={})
    fleet.open("check")
    lose_node("batch")
    assert supervisor.process.wait(180) == 3

    metric = f"if [ $MDFLEET_TRIAL.$MDFLEET_SEED = 1.2 ]; then {HANG_ONCE.format('metric')}; fi; {METRIC}"
    experiment.drop(fleet, "gain 5", "gain -2", "gain 3", metric=metric, metric_pattern=r"score (\S+)")
    supervisor = fleet.start("--until-idle")
    lose_node("metric")
    assert supervisor.process.wait(180) == 3
    return {
        "landed": fleet.landed(),
        "tree": fleet.git("rev-parse", "main^{tree}"),
        "states": {task["id"]: (task["state"], task["failures"]) for task in fleet.json("tasks", "--all")},
        "verdicts": experiment.verdicts(fleet),
        "runs": fleet.runs(),
        "flakes": fleet.audit().count("flaky"),
    }


def test_a_batch_and_an_experiment_end_as_on_this_machine_though_workers_are_killed_midway(
    fleet, empty_cluster, tmp_path
):
    hidden = [fleet.repo, fleet.home]
    empty_cluster.head().worker("a", cpus=2, hide=hidden).worker("b", cpus=2, hide=hidden).serve(fleet)

    def lose_node(name):
        fleet.reached(name)
        node = (fleet.out / name / "node").read_text().strip()
        empty_cluster.kill(node)
        if name == "batch":  # Replace the lost worker.
            empty_cluster.worker("c", cpus=2, hide=hidden)

    on_cluster = run_scenario(fleet, lose_node)
    for task in ("t1", "tune"):
        assert "lost it" in fleet.cli("task", task, "log").stdout
    assert not experiment.check_worktrees(fleet)

    with contextlib.closing(FleetDriver(tmp_path / "local").make_repo().init()) as local:
        assert on_cluster == run_scenario(local, lambda _: None)
    assert on_cluster["landed"] == ["first", "t1", "t2", "t4", "tune"]
    assert [verdict.split()[0] for verdict in on_cluster["verdicts"]] == ["baseline", "keep", "discard", "keep"]


def test_work_waits_for_a_cluster_that_is_down_and_avoids_a_node_that_is_broken(fleet, empty_cluster, tmp_path):
    empty_cluster.serve(fleet, address="127.0.0.1:6379")
    fleet.configure(check='echo "$NODE" >> "$OUT/nodes"')
    fleet.drop("t")
    supervisor = fleet.start()
    supervisor.says("Paused: checks and measurements wait, as Ray at 127.0.0.1:6379 cannot be reached")
    wait_for(lambda: fleet.task("t")["phase"] == "landing", "the agent to work meanwhile")

    (programs := tmp_path / "no-git").mkdir()
    for name in ("env", "mount", "sh", "unshare"):
        (programs / name).symlink_to(shutil.which(name))
    empty_cluster.head().worker("broken", env={"PATH": str(programs)})
    supervisor.says("gets no jobs for now: [Errno 2] No such file or directory: 'git'")
    assert "cannot run jobs: git is not on its PATH" in fleet.cli("doctor", "--quick").stdout
    empty_cluster.worker("healthy")
    fleet.until("t", "done")
    assert ((fleet.out / "nodes").read_text(), fleet.task("t")["failures"]) == ("healthy\n", 0)

    empty_cluster.kill("head")
    fleet.drop("u")
    wait_for(lambda: "cannot be reached" in fleet.cli("status").stdout, "status to say so")
    assert supervisor.interrupt() == 0
    assert fleet.state("u") == "doing"
