"""What a user does with files, end to end: while the fleet runs, and while it does not."""

import shutil
import subprocess
import sys

import pytest

from support.fleet import replace, wait_for

WORK_THEN_WAIT = 'echo "$RUN" >> "$MDFLEET_TASK.txt"; [ "$RUN" != 1 ] || await "$MDFLEET_TASK"'


def kept_work(fleet, task):
    refs = fleet.git("for-each-ref", "--format=%(refname)", f"refs/mdfleet/{task}/").split()
    return [fleet.git("show", f"{ref}:{task}.txt", code=None) for ref in refs]


@pytest.mark.slow
def test_drops_answers_and_settings_are_noticed_through_file_events_alone(fleet):
    without_rescan = (
        "from mdfleet.supervisor import loop; from mdfleet.cli.main import main; loop.RESCAN = 3600; main()"
    )
    fleet.configure(max_concurrent=1)
    with subprocess.Popen([sys.executable, "-c", without_rescan, "run"], cwd=fleet.repo, env=fleet.env) as supervisor:
        try:
            fleet.drop("asks", '[ "$RUN" != 1 ] || { echo draft > draft.txt; mdfleet ask "Which?" --option A; }')
            fleet.until("asks", "blocked")
            fleet.drop("first", "await first")
            fleet.reached("first")  # so the blocked task holds no slot
            fleet.drop("second", "await second")
            assert fleet.task("second")["status"] == "ready; waits for a free slot"
            fleet.cli("config", "set", "max_concurrent=3")
            fleet.reached("second")

            assert "- A\n" in fleet.text("asks")
            fleet.type_answer("asks", "Take A")
            fleet.until("asks", "done")
        finally:
            supervisor.terminate()
    assert "Take A" in fleet.prompt("asks", 2)
    assert (fleet.repo / "draft.txt").read_text() == "draft\n"


@pytest.mark.slow
def test_running_tasks_are_paused_cancelled_and_edited_through_their_files(fleet):
    fleet.configure(max_concurrent=4)
    tasks = ("paused", "deleted", "edited", "late")
    texts = {task: fleet.drop(task, WORK_THEN_WAIT, "Make it red.").read_text() for task in tasks}
    fleet.start()
    for task in tasks:
        fleet.reached(task)

    shutil.rmtree(fleet.queue / ".mdfleet")
    fleet.file("paused").rename(fleet.file("paused", "blocked"))
    fleet.file("deleted").unlink()
    edited = fleet.file("edited")
    backup = edited.rename(f"{edited}~")
    edited.write_text(texts["edited"].replace("red", "blue"))
    backup.unlink()
    replace(fleet.file("late", "todo"), texts["late"].replace("red", "blue"))
    for task in ("edited", "late"):
        fleet.open(task)
    for task in ("edited", "late"):
        fleet.until(task, "done")
        assert "Make it blue." in fleet.prompt(task, 2)

    wait_for(lambda: "Paused" in fleet.text("paused"))
    fleet.file("paused").rename(fleet.file("paused", "todo"))
    fleet.until("paused", "done")
    assert (fleet.repo / "paused.txt").read_text() == "1\n2\n"
    wait_for(lambda: kept_work(fleet, "deleted") == ["1"] and "deleted: cancelled by a person" in fleet.audit())
    assert sorted(fleet.landed()) == ["edited", "late", "paused"]
    assert "edited: deleted" not in fleet.audit()


@pytest.mark.slow
def test_what_is_done_to_files_while_no_supervisor_runs_is_acted_on_by_the_next(fleet):
    fleet.configure(max_concurrent=5)
    texts = {task: fleet.drop(task, WORK_THEN_WAIT, "Make it red.").read_text() for task in ("paused", "gone", "late")}
    fleet.drop("asks", '[ "$RUN" != 1 ] || mdfleet ask "Which?"')
    fleet.drop("again", 'echo "$RUN" >> again.txt')
    fleet.drop("broken", priority="soon")
    supervisor = fleet.start()
    for task in texts:
        fleet.reached(task)
    for task, state in (("asks", "blocked"), ("broken", "blocked"), ("again", "done")):
        fleet.until(task, state)
    supervisor.interrupt()

    fleet.file("paused").rename(fleet.file("paused", "blocked"))
    fleet.file("gone").unlink()
    replace(fleet.file("late", "todo"), texts["late"].replace("red", "blue"))
    fleet.type_answer("asks", "The first")
    fleet.file("again").rename(fleet.file("again", "todo"))
    replace(fleet.file("broken"), fleet.text("broken").replace('"soon"', "1", 1))
    shutil.rmtree(fleet.queue / ".mdfleet")

    assert "paused is blocked" in fleet.run(code=3)
    assert sorted(fleet.landed()) == ["again", "again", "broken", "late"]
    assert "Make it blue." in fleet.prompt("late", 2)
    assert "The first" in fleet.prompt("asks", 2)
    assert kept_work(fleet, "gone") == kept_work(fleet, "paused") == ["1"]
    assert fleet.git("status", "--porcelain", cwd=fleet.queue) == ""

    def board(*args):
        return {t["id"]: (t["state"], t["question"], t["commit"]) for t in fleet.json("tasks", "--all", *args)}

    fleet.git("clone", "-q", fleet.queue, fleet.root / "clone")
    assert board("--queue", fleet.root / "clone") == board()


def test_a_plan_waits_for_a_yes_and_an_unanswered_question_takes_its_default(fleet):
    plan = 'echo "Step $RUN" > "$MDFLEET_RUN/PLAN.md"'
    fleet.drop("planned", f'if [ "$MDFLEET_STAGE" = plan ]; then {plan}; else touch built; fi', plan="approve")
    fleet.drop("asks", '[ "$RUN" != 1 ] || mdfleet ask "Which?" --option A --option B --default B --after 1')
    fleet.start()
    fleet.until("planned", "blocked")
    assert "> Step 1" in fleet.text("planned")
    fleet.cli("answer", "plan", "Think again")
    wait_for(lambda: fleet.runs().count("planned") == 2)
    fleet.until("planned", "blocked")
    assert fleet.cli("task", "planned", "plan").stdout == "Step 2\n"
    assert fleet.landed() == []

    fleet.type_answer("planned", "yes")
    fleet.until("planned", "done")
    fleet.until("asks", "done")
    assert (fleet.repo / "built").exists()
    assert "## Answer\n\nB\n" in fleet.prompt("asks", 2)


@pytest.mark.slow
def test_a_task_that_was_left_unread_and_notes_that_raise_no_event_are_still_noticed(fleet):
    fleet.drop("first", "await gate")
    second = fleet.drop("second", depends_on=["first"])
    fleet.start()
    fleet.reached("gate")
    second.write_text(second.read_text().replace('["first"]', "[       ]"))
    fleet.until("second", "done")
    wait_for(lambda: "second: finished" in fleet.audit())
    (fleet.queue / "notes/idea.md").write_text("Some day\n")
    wait_for(lambda: "notes/idea.md" in fleet.git("ls-tree", "-r", "HEAD", cwd=fleet.queue))
