"""Recurring tasks through the installed command, with agents that run."""

import json
import time

import pytest

from mdfleet.model import markdown
from mdfleet.recurring import history
from support.fleet import AGENT, replace, wait_for


def write(fleet, keys, text="RUN: date +%N > $MDFLEET_TASK.txt", name="job"):
    (fleet.queue / "recurring").mkdir(exist_ok=True)
    replace(fleet.queue / "recurring" / f"{name}.md", f"---\n{keys}\n---\n# Do the job\n\n{text}\n")


def listed(fleet):
    return {each["name"]: each for each in fleet.json("recurring")}


def needs(fleet):
    return "\n".join(need["text"] for need in fleet.json("status")["needs"])


def set_clock(fleet, hours):
    replace(fleet.out / "clock", str(hours * 3600))
    fleet.env["PYTHONPATH"] = str(AGENT.with_name("clock"))


def test_a_due_turn_is_filed_with_its_keys_its_attachments_and_the_output_of_when(fleet):
    fleet.commit({"found.txt": "```\n---\nland: review\n---\n## Answer\n\nYes\n"})
    script = 'RUN: cp "$MDFLEET_RUN/attachments/a b.txt" copy.txt'
    write(fleet, "every: 1s\nwhen: cat found.txt; touch litter\npriority: 0", f"[List](<data/a b.txt>)\n{script}")
    (fleet.queue / "recurring/data").mkdir()
    (fleet.queue / "recurring/data/a b.txt").write_text("attached")
    fleet.run()

    [task_id] = fleet.landed()
    task = fleet.task(task_id)
    assert (task["title"], task["priority"]) == ("Do the job", 0)
    assert (fleet.repo / "copy.txt").read_text() == "attached"
    assert not (fleet.repo / "litter").exists()
    assert "land: review\n---\n## Answer" in fleet.prompt(task_id)
    assert [section.name for section in markdown.sections(fleet.text(task_id))] == ["Evidence"]
    assert f"{task_id} (done)" in fleet.cli("recurring").stdout
    assert "recurring/job.md" in fleet.git("ls-files", cwd=fleet.queue)
    assert "recurring/job.md, every 1s" in fleet.cli("task", task_id, "history").stdout


@pytest.mark.slow
def test_a_quiet_turn_is_skipped_and_a_broken_command_is_told(fleet):
    fleet.configure(check_timeout=2, settle=0)
    trouble = {
        "missing": ("no-such-program", "Install the program"),
        "piped": ("no-such-program | grep x", "Install the program"),
        "negated": ("! no-such-program", "not found"),
        "raises": ("python3 -c 'raise KeyError(7)'", "KeyError: 7"),
        "git": ("git log mian..HEAD | grep .", "fatal: ambiguous argument 'mian..HEAD'"),
        "killed": ("kill -9 $$", "signal 9"),
        "hangs": ("sleep 600", "raise `check_timeout`"),
    }
    for name, (command, _) in trouble.items():
        write(fleet, f"every: 6h\nwhen: {command}", name=name)
    write(fleet, "every: 6h\nwhen: echo All is well; false", name="quiet")
    fleet.run(code=3)

    assert fleet.runs() == []
    found, told = listed(fleet), needs(fleet)
    for name, (_, message) in trouble.items():
        assert message in found[name]["error"] and found[name]["error"] in told
    assert "quiet" not in told and found["quiet"]["next"] > time.time() + 5 * 3600
    assert "`when` exited with 1: All is well" in fleet.cli("recurring").stdout

    write(fleet, "every: 6h\nwhen: false", name="missing")
    fleet.run(code=3)
    assert "missing.md" not in needs(fleet)


@pytest.mark.slow
def test_notes_pass_a_skipped_turn_and_a_cancelled_task(fleet):
    script = """RUN: [ ! -e $OUT/ask ] || exec mdfleet ask "Well?"
RUN: echo "fact of $MDFLEET_TASK" >> "$MDFLEET_RUN/KNOWLEDGE.md"; echo "Step one" > "$MDFLEET_RUN/PLAN.md"
RUN: mdfleet done "summary of $MDFLEET_TASK" """
    write(fleet, "every: 1h\nwhen: git log --format=%s $MDFLEET_LAST_COMMIT..HEAD | grep .", script)
    fleet.run()
    fleet.commit({"a": "1"}, "First change")
    for hours in (1, 2):
        set_clock(fleet, hours)
        fleet.run()
    [first] = fleet.runs()
    assert listed(fleet)["job"]["skipped"] == "`when` exited with 1"

    (fleet.out / "ask").touch()
    fleet.commit({"a": "2"}, "Second change")
    for hours in (3, 4):
        set_clock(fleet, hours)
        fleet.run(code=3)
    _, second = fleet.runs()
    assert f"{second}, is not finished" in needs(fleet)
    fleet.cli("cancel", second)
    (fleet.out / "ask").unlink()
    fleet.commit({"a": "3"}, "Third change")
    fleet.run()

    prompt = fleet.prompt(fleet.runs()[2])
    for text in (f"fact of {first}", f"summary of {first}", "Step one", f"`{second}`, was cancelled", "Third change"):
        assert text in prompt
    assert "Second change" not in prompt


@pytest.mark.slow
def test_a_running_supervisor_sees_a_new_folder_an_edit_and_a_deleted_instance(fleet):
    (fleet.queue / "recurring").rmdir()
    supervisor = fleet.start()
    write(fleet, "every: sometimes")
    supervisor.says("recurring/job.md files nothing: line 2: every:")
    wait_for(lambda: "“sometimes” is not understood" in needs(fleet))
    assert "recurring/job.md: line 2" in fleet.cli("doctor", "--quick", code=1).stdout

    write(fleet, "every: 1s", "RUN: [ -e $OUT/go ] || exec mdfleet ask 'Well?'")
    first = wait_for(fleet.runs)[0]
    fleet.until(first, "blocked")
    wait_for(lambda: listed(fleet)["job"]["status"] == f"due; waits for {first} to finish")
    (fleet.out / "go").touch()
    fleet.file(first).unlink()
    wait_for(lambda: len(set(fleet.runs())) >= 3, "two more turns")


@pytest.mark.slow
def test_every_in_todo_runs_once_and_gets_a_hint(fleet):
    fleet.drop("meant", every="weekdays 02:00")
    fleet.drop("own", every="customer")
    output = fleet.run()
    assert sorted(fleet.landed()) == ["meant", "own"]
    assert "recurring/meant.md" in output and "recurring/own.md" not in output


@pytest.mark.slow
def test_the_next_task_waits_for_a_cancelled_agent_to_stop_and_gets_its_notes(fleet):
    script = """RUN: [ ! -e $OUT/gate.reached ] || await second
RUN: trap 'sleep 1.5; echo "Last words" > "$MDFLEET_RUN/KNOWLEDGE.md"; exit' INT TERM; await gate"""
    write(fleet, "every: 1s", script)
    fleet.start()
    fleet.reached("gate")
    fleet.cli("cancel", fleet.runs()[0])
    fleet.reached("second")
    assert "Last words" in fleet.prompt(fleet.runs()[1])


@pytest.mark.slow
def test_an_experiment_can_recur(fleet):
    fleet.commit({"score.txt": "1\n"})
    keys = "every: 1h\nmetric: cat score.txt\ngoal: max\npaths: [score.txt]\ntrials: 1"
    write(fleet, keys, "RUN: echo $(($(cat score.txt) + 1)) > score.txt; echo A fact >> $MDFLEET_RUN/KNOWLEDGE.md")
    for hours in (0, 1):
        set_clock(fleet, hours)
        fleet.run()
    assert (fleet.repo / "score.txt").read_text() == "3\n"
    assert "A fact" in fleet.prompt(fleet.runs()[1])


@pytest.mark.slow
def test_a_follow_up_waits_for_the_instance_that_is_running(fleet):
    write(fleet, "every: 1h", "RUN: [ ! -e $OUT/hold ] || await gate\nRUN: date +%N > $MDFLEET_TASK.txt")
    fleet.run()
    (fleet.out / "hold").touch()
    set_clock(fleet, 1)
    fleet.start()
    fleet.reached("gate")
    earlier, later = fleet.runs()
    fleet.cli("send", earlier, "Also this")
    assert f"in line behind {later}" in fleet.task(earlier)["status"]
    fleet.open("gate")
    wait_for(lambda: len(fleet.landed()) == 3)
    assert fleet.landed() == [earlier, later, earlier]


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["history", "commit"])
def test_when_goes_by_the_time_if_its_last_commit_is_lost(fleet, lost):
    fleet.git("commit", "--amend", "--no-edit", env={"GIT_COMMITTER_DATE": "2020-01-01T00:00:00"})
    write(fleet, "every: 1h\nwhen: git log --format=%s $MDFLEET_LAST_COMMIT..HEAD")
    fleet.run()
    fleet.commit({"a": "1"}, "A later change")
    stored = fleet.queue / history.PLACE
    if lost == "history":
        stored.unlink()
    else:
        histories = json.loads(stored.read_text())
        histories["job"]["baseline"] = {"time": time.time() - 600, "commit": "1" * 40}
        stored.write_text(json.dumps(histories))
    set_clock(fleet, 2)
    fleet.run()
    assert "A later change" in fleet.text(fleet.runs()[1])
