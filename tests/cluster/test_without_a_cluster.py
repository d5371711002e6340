"""Settings, needs, and the messages when there is no cluster."""

import contextlib

import pytest

from mdfleet.config import settings
from mdfleet.errors import BadInput
from mdfleet.model import needs
from support import experiment
from support.cluster import Cluster
from support.fleet import wait_for


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("GPU", {"gpu": 1}),
        ("cpu:4", {"cpu": 4}),
        ("gpu = 0.5", {"gpu": 0.5}),
        ("memory:2GB", {"memory": 2 * 1024**3}),
        ("accelerator_type:A100", {"accelerator_type:A100": 1}),
        ("TPU:2", {"TPU": 2}),
    ],
)
def test_a_need_is_a_name_and_an_amount(typed, meant):
    assert needs.parse([typed]) == meant


@pytest.mark.parametrize("typed", ["gpu:0", "gpu:-1", "gpu:1.5", "cpu:many", "licence:", "memory", "memory:8", ""])
def test_a_need_that_makes_no_sense_is_refused(typed):
    with pytest.raises(BadInput, match="is not a need"):
        needs.parse([typed])


@pytest.mark.parametrize(
    "line", ['address = "local"', 'address = "ray://head:10001"', 'copy = "maybe"', "needs = ['cpu:0']"]
)
def test_a_bad_ray_setting_is_named(line):
    with pytest.raises(BadInput, match=rf"line 2: ray\.{line.split()[0]}"):
        settings.parse(f"[ray]\n{line}")


@pytest.mark.slow
def test_the_local_runner_never_imports_ray_and_a_missing_ray_is_reported_with_its_fix(fleet, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['ray'] = None")
    fleet.env["PYTHONPATH"] = str(tmp_path)
    fleet.configure(check="true")
    fleet.drop("t")
    fleet.run()
    assert fleet.json("status")["cluster"] is None

    fleet.configure(runner="ray", ray={"wait": 0})
    fleet.drop("u")
    assert "u is waiting: Ray at auto cannot be reached: Ray is not installed; pip install" in fleet.run(code=3)
    assert "mdfleet[ray]" in fleet.cli("doctor", code=1).stdout
    fleet.configure(runner="local")
    fleet.run()
    assert (fleet.landed(), fleet.runs()) == (["t", "u"], ["t", "u"])


@pytest.mark.slow
def test_an_agent_is_told_why_its_check_waits_and_an_experiment_is_not_reported_as_failed(fleet, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['ray'] = None")
    fleet.env["PYTHONPATH"] = str(tmp_path)
    fleet.configure(check="true", runner="ray")
    fleet.drop("t", 'mdfleet check 2> "$OUT/told" || true')
    experiment.drop(fleet, "gain 5")
    supervisor = fleet.start()
    told = fleet.out / "told"
    wait_for(lambda: told.exists() and "Ray is not installed" in told.read_text(), "the agent to be told")
    fleet.configure(ray={"wait": 0})
    supervisor.says("the baseline of tune waits: Ray at auto cannot be reached")


def test_status_says_that_ray_is_not_running(fleet):
    with contextlib.closing(Cluster()) as cluster:
        cluster.serve(fleet)
        # Ray looks among all processes for a head, and would wait in vain for the head of another test.
        fleet.prefix = [*fleet.prefix, "unshare", "--pid", "--fork", "--mount-proc"]
        assert "Ray at auto cannot be reached: Could not find any running Ray" in fleet.cli("status").stdout
