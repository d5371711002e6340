"""A command line that the release accepted is still accepted, and its exit codes and variables mean the same."""

import pytest
from release import command_line, recorded

from support import experiment

RELEASED = recorded.load("commands")


@pytest.fixture(scope="module")
def commands():
    return command_line.describe()


@pytest.mark.parametrize("name", RELEASED)
def test_a_command_accepts_all_that_it_did_and_requires_no_more(commands, name):
    assert set(commands[name]["accepts"]) >= set(RELEASED[name]["accepts"])
    assert set(commands[name]["requires"]) <= set(RELEASED[name]["requires"])


def variables(fleet, name):
    lines = (fleet.out / name).read_text().splitlines()
    return dict(line.split("=", 1) for line in lines)


def save_variables(name):
    return f"env | grep -E '^(MDFLEET_|CUDA_VISIBLE)' > \"$OUT/{name}\""


@pytest.mark.slow
def test_agents_and_commands_get_the_documented_variables(fleet):
    fleet.configure(setup=save_variables("setup"), after_land=save_variables("after-land-$MDFLEET_TASK"))
    fleet.configure(resources={"gpu": ["7"]})
    list_run_folder = 'ls "$MDFLEET_RUN" > "$OUT/run-folder"'
    script = f"{save_variables('work')}; {list_run_folder}; touch work.txt"
    fleet.drop("work", script, model="large", check=save_variables("check"))
    fleet.drop("plans", f'{save_variables("plans")}; echo Plan > "$MDFLEET_RUN/PLAN.md"', plan="approve")
    fleet.drop("spec", f'{save_variables("step")}; mdfleet ask "Which?"', kind="spec")
    experiment.drop(fleet, save_variables("trial"), metric=f"{save_variables('metric')}; echo 1", needs="gpu")

    fleet.run(code=3)  # 3 says that tasks are left blocked

    work = variables(fleet, "work")
    assert work["MDFLEET_TASK"] == "work"
    assert work["MDFLEET_MODEL"] == "large"
    assert work["MDFLEET_STAGE"] == "work"
    assert work["MDFLEET_HOME"] == str(fleet.home)
    assert {"TASK.md", "LANE.md", "PLAN.md", "KNOWLEDGE.md"} <= set((fleet.out / "run-folder").read_text().split())
    for name in ("work", "setup", "check"):
        assert variables(fleet, name)["MDFLEET_PORT"].isdigit()
    assert variables(fleet, "plans")["MDFLEET_STAGE"] == "plan"
    assert variables(fleet, "step")["MDFLEET_STEP"] == "requirements"

    trial = variables(fleet, "trial")
    assert trial["MDFLEET_TRIAL"] == "1"
    assert trial["MDFLEET_RESOURCE_GPU"] == trial["CUDA_VISIBLE_DEVICES"] == ""
    metric = variables(fleet, "metric")
    assert metric["MDFLEET_SEED"].isdigit()
    assert metric["MDFLEET_RESOURCE_GPU"] == metric["CUDA_VISIBLE_DEVICES"] == "7"

    after_land = variables(fleet, "after-land-work")
    assert after_land["MDFLEET_BRANCH"] == "main"
    assert after_land["MDFLEET_COMMIT"] == fleet.git("rev-parse", "main")


@pytest.mark.slow
def test_the_queue_can_be_named_in_each_documented_way(fleet):
    fleet.drop("found")
    elsewhere = fleet.out
    before = fleet.json("--queue", fleet.queue, "ready", cwd=elsewhere)
    after = fleet.json("ready", "--queue", fleet.queue, cwd=elsewhere)
    by_variable = fleet.json("ready", cwd=elsewhere, env={"MDFLEET_QUEUE": str(fleet.queue)})
    assert before[0]["id"] == after[0]["id"] == by_variable[0]["id"] == "found"
