"""`mdfleet check`, from inside a run."""

import pytest

from support.fleet import wait_for
from support.jobs import STUBBORN, stubborn_is_alive


@pytest.fixture
def fleet(fleet, runner_name, request):
    if runner_name == "ray":
        request.getfixturevalue("shared_cluster").serve(fleet)
    return fleet


def test_an_agent_can_check_its_unfinished_work_and_fix_it(fleet, runner_name):
    fleet.configure(check='echo "on ${NODE:-this machine}: $(cat answer)"; grep -qx 42 answer')
    script = """
        echo 41 > answer
        mdfleet check > "$OUT/first" || echo "exit $?" >> "$OUT/first"
        echo 42 > answer
        mdfleet check > "$OUT/second"
        git status --porcelain > "$OUT/status"
        """
    fleet.drop("t", script, check="test -e answer")
    fleet.run()
    output, verdict, code = (fleet.out / "first").read_text().splitlines()
    assert output in (["on a: 41", "on b: 41"] if runner_name == "ray" else ["on this machine: 41"])
    assert verdict.startswith("The check") and verdict.endswith("exited with 1.") and code == "exit 1"
    assert ": 42\n2 checks passed in" in (fleet.out / "second").read_text()
    assert (fleet.out / "status").read_text() == "?? answer\n"
    assert (fleet.landed(), fleet.runs()) == (["t"], ["t"])
    assert "`mdfleet check`" in fleet.prompt("t")
    assert ("to a cluster" in fleet.prompt("t")) == (runner_name == "ray")


@pytest.mark.slow
def test_the_checks_end_with_the_command_that_asked_and_waiting_for_them_is_not_a_stall(fleet):
    fleet.configure(check=f"test ! -e hang || {{ sleep 5; {STUBBORN}; }}", stall=4)
    script = """
        touch hang
        mdfleet check & asking=$!
        await kill
        kill -9 $asking
        until [ -e "$OUT/end.open" ]; do :; done
        rm hang; touch fixed
        """
    fleet.drop("t", script)
    fleet.start()
    fleet.reached("hang")
    fleet.open("kill")
    wait_for(lambda: not stubborn_is_alive(fleet), "the check to end")
    fleet.open("end")
    fleet.until("t", "done")
    assert fleet.runs() == ["t"]
