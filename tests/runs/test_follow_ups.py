"""More work on a task that is done, asked for by a message or in its file."""

import json
import os
import shutil
import time

import pytest

from mdfleet.config.layout import Layout
from support.fleet import wait_for
from support.reviews import reviewed_by, use_reviewer

APPENDS = 'echo "run $RUN" >> "$MDFLEET_TASK.txt"'


def subjects(fleet, branch="HEAD"):
    return fleet.git("log", "--reverse", "--format=%s", branch, "--").splitlines()[1:]


def edit(fleet, task, change):
    path = fleet.file(task)
    path.write_bytes(change(path.read_bytes().decode()).encode())


def move_back(fleet, task):
    fleet.file(task, "done").rename(fleet.file(task, "todo"))


def what_is_new(prompt):
    return prompt.partition("# What is new\n\n")[2].partition("\n\n# What to do")[0]


def test_follow_ups_by_message_and_by_file_land_as_further_commits_in_the_old_conversation(fleet):
    fleet.use_fake_claude()
    fleet.drop("a", "begin; work 1")
    fleet.run()
    first = fleet.git("rev-parse", "HEAD")

    sent = fleet.json("send", "a", "Also greet the user\n\nIn French.")
    assert (sent["sent_as"], sent["state"], sent["filed"]) == ("follow-up", "todo", False)
    fleet.run()
    edit(fleet, "a", lambda text: text + "- and say goodbye\n")
    move_back(fleet, "a")
    fleet.run()

    assert subjects(fleet) == ["Task a", "Also greet the user", "and say goodbye"]
    assert "--resume talk-1" in fleet.args("a", 2) and "--resume talk-2" in fleet.args("a", 3)
    assert f"{first[:10]} on main, “Task a”, which changed `a.txt`" in fleet.prompt("a", 2)
    assert "RUN:" not in fleet.prompt("a", 2)
    assert what_is_new(fleet.prompt("a", 2)).endswith("From ada:\n\nAlso greet the user\n\nIn French.")
    assert what_is_new(fleet.prompt("a", 3)) == "- and say goodbye"
    assert fleet.text("a").count("## Evidence") == fleet.text("a").count("- Cost: $1.00") == 3
    assert fleet.task("a")["status"].endswith("with 2 follow-ups")
    landed = fleet.json("report")["landed"]
    assert [each["follow_up"] for each in landed] == [None, "Also greet the user", "and say goodbye"]
    assert not any("goodbye" in fact for fact in landed[1]["evidence"])
    assert [each["undo"] for each in landed] == [
        "mdfleet undo a",
        f"git revert {landed[1]['commit'][:10]}",
        "mdfleet undo a --last",
    ]


@pytest.mark.slow
def test_the_audit_trail_tells_an_edit_from_a_plain_move_and_a_fresh_agent_gets_the_whole_task(fleet):
    fleet.drop("a", APPENDS + '; [ $RUN != 3 ] || mdfleet done --subject "Double the page" ok', "Show 50 a page.")
    fleet.run()
    edit(fleet, "a", lambda text: text.replace("\n", " \r\n"))
    move_back(fleet, "a")
    fleet.run()
    assert "# Follow-up" not in fleet.prompt("a", 2)

    shutil.rmtree(fleet.queue / ".mdfleet")
    edit(fleet, "a", lambda text: text.replace("Show 50", "Show 100"))
    move_back(fleet, "a")
    fleet.run()
    assert "# Your task: a" in fleet.prompt("a", 3)
    assert "-Show 50 a page.\n+Show 100 a page." in what_is_new(fleet.prompt("a", 3))
    assert subjects(fleet) == ["Task a", "Task a", "Double the page"]


@pytest.mark.slow
def test_a_lost_conversation_is_replaced_and_a_question_ends_with_its_answer(fleet):
    fleet.use_fake_claude()
    lost = """echo '{"type":"result","is_error":true,"errors":["No conversation found"]}'; exit 1"""
    fleet.drop(
        "a", f'case $RUN in 1) begin; work;; 2) {lost};; *) begin; reply 1; mdfleet done "Answer $RUN"; finish;; esac'
    )
    fleet.run()
    for question in ("Why that name?", "And why there?"):
        fleet.cli("send", "a", question)
        fleet.run()

    assert "--resume" not in fleet.args("a", 3) and "# Your task: a" in fleet.prompt("a", 3)
    assert what_is_new(fleet.prompt("a", 3)).endswith("Why that name?")
    task = fleet.task("a")
    assert (task["commit"], task["failures"]) == (fleet.git("rev-parse", "HEAD"), 0)
    assert task["status"].endswith("its last follow-up changed nothing")
    assert [each["summary"] for each in fleet.json("report")["finished"]] == ["Answer 3", "Answer 4"]


@pytest.mark.slow
@pytest.mark.parametrize("how", ["cancel", "delete", "delete in mid-run"])
def test_a_follow_up_holds_up_no_dependent_and_leaves_the_first_landing_when_it_is_cancelled(fleet, how):
    fleet.drop("a", APPENDS + "; [ $RUN = 1 ] || await more")
    fleet.run()
    first = fleet.git("rev-parse", "HEAD")
    fleet.cli("send", "a", "More")
    assert "follow-up under way" in fleet.cli("undo", "a", code=1).stderr
    fleet.drop("user", depends_on=["a"])
    assert fleet.task("user")["status"] == "ready"

    if how == "cancel":
        assert fleet.json("cancel", "a")["state"] == "done"
    elif how == "delete":
        fleet.file("a").unlink()
        fleet.cli("audit")
    else:
        supervisor = fleet.start("--until-idle")
        fleet.reached("more")
        fleet.until("user", "done")
        fleet.file("a").unlink()
        supervisor.process.wait(60)
    assert (fleet.state("a"), fleet.task("a")["commit"]) == ("done", first)
    assert fleet.task("a")["status"].endswith("was cancelled")
    assert fleet.json("undo", "a")["commits"] == [first]


@pytest.mark.slow
def test_undo_reverts_the_last_follow_up_or_everything_and_bisect_knows_which_commit_it_found(fleet):
    fleet.drop("a", APPENDS)
    fleet.run()
    for text in ("Second", "Third"):
        fleet.commit({f"{text}.md": "by a person\n"})
        fleet.cli("send", "a", text)
        fleet.run()
    third, second, first = fleet.git("log", "--format=%H", "--", "a.txt").split()

    found = json.loads(fleet.cli("bisect", "--json", "--undo", "--", "! grep -rqs 'run 3' --include=*.txt .").stdout)
    assert "The commit is a follow-up to that task: “Third”." in found["notes"]
    fleet.drop("user", depends_on=["a"])
    fleet.run()
    assert (fleet.repo / "a.txt").read_text() == "run 1\nrun 2\n"
    assert 'Revert "Third"' in subjects(fleet) and fleet.state("user") == "done"
    assert [each["follow_up"] for each in fleet.json("report")["undone"]] == ["Third"]

    said = fleet.cli("undo", "a").stdout
    assert f"{second[:10]} is reverted: Second\n  {first[:10]} is reverted: Task a" in said and third[:10] not in said
    fleet.run()
    assert not (fleet.repo / "a.txt").exists() and fleet.runs().count("a") == 3 and len(fleet.runs()) == 4
    revert = fleet.task("a")["status"].removeprefix("undone by ")

    fleet.cli("undo", revert)
    fleet.run()
    assert fleet.json("undo", "a", "--last")["commits"] == [second]


@pytest.mark.slow
def test_a_follow_up_waits_for_an_undo_that_was_asked_for_before_it(fleet):
    fleet.drop("a", APPENDS)
    fleet.run()
    fleet.cli("undo", "a")
    fleet.cli("send", "a", "Do it another way")
    assert "which undoes its work" in fleet.task("a")["status"]
    fleet.run()
    assert "The user has reverted it since" in fleet.prompt("a", 2)
    assert (fleet.repo / "a.txt").read_text() == "run 2\n"


@pytest.mark.slow
def test_a_follow_up_goes_on_from_the_tasks_own_branch(fleet):
    fleet.drop("a", APPENDS, land="branch")
    fleet.run()
    fleet.cli("send", "a", "More")
    fleet.run()
    assert fleet.git("show", "mdfleet/a:a.txt") == "run 1\nrun 2"
    assert subjects(fleet, "mdfleet/a") == ["Task a", "More"]


@pytest.mark.slow
def test_a_late_save_to_done_reaches_the_follow_up_while_it_runs(fleet):
    fleet.drop("a", APPENDS + '; [ $RUN = 1 ] || { await busy; mdfleet inbox > "$OUT/inbox"; }')
    fleet.run()
    edit(fleet, "a", lambda text: text + "Sort them\n")
    buffer = fleet.text("a")
    move_back(fleet, "a")
    supervisor = fleet.start("--until-idle")
    fleet.reached("busy")
    fleet.file("a", "done").write_text(buffer + "Newest first\n")
    wait_for(lambda: not fleet.file("a", "done").exists(), "the copy to be merged")
    fleet.open("busy")
    assert supervisor.process.wait(60) == 0
    assert "Newest first" in (fleet.out / "inbox").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["lands", "changes nothing", "is cancelled"])
def test_an_after_land_that_is_still_due_runs_for_the_latest_commit_however_the_follow_up_ends(fleet, ending):
    fleet.configure(after_land='[ -e "$OUT/online" ] && echo "$MDFLEET_BRANCH $MDFLEET_COMMIT" >> "$OUT/pushed"')
    fleet.drop("a", f'[ -e a.txt ] && [ "{ending}" != lands ] || {APPENDS}')
    supervisor = fleet.start()
    supervisor.says("trying again")
    supervisor.interrupt()
    fleet.cli("send", "a", "More")
    assert "once the task is back in done/" in fleet.cli("status").stdout
    if ending == "is cancelled":
        fleet.cli("cancel", "a")
    (fleet.out / "online").touch()
    fleet.run()
    assert (fleet.out / "pushed").read_text() == f"main {fleet.git('rev-parse', 'HEAD')}\n"


@pytest.mark.slow
def test_a_kept_conversation_is_deleted_after_thirty_days(fleet):
    kept = Layout(fleet.queue).state_dir / "conversations"
    for name, days in {"old": 31, "recent": 29}.items():
        (kept / name).mkdir(parents=True)
        os.utime(kept / name, (time.time() - days * 86400,) * 2)
    fleet.drop("a")
    fleet.start()
    wait_for(lambda: os.listdir(kept) == ["recent"], "the old conversation to be deleted")


@pytest.mark.slow
def test_a_reviewer_is_told_that_the_work_is_only_a_follow_up(fleet):
    use_reviewer(fleet).drop("a", APPENDS, reviewed_by('cp "$MDFLEET_RUN/TASK.md" "$OUT/review"; mdfleet approve Fine'))
    fleet.run()
    edit(fleet, "a", lambda text: text + "Sort them too\n")
    move_back(fleet, "a")
    fleet.run()
    assert "only against what was asked for since:\n\n> Sort them too" in (fleet.out / "review").read_text()


@pytest.mark.slow
def test_an_agent_can_neither_follow_up_nor_interrupt(fleet):
    fleet.drop("a")
    fleet.drop("b", '! mdfleet send a More 2> "$OUT/done"; ! mdfleet send b Stop --now 2> "$OUT/now"', depends_on=["a"])
    fleet.run()
    assert "Only a person may follow it up" in (fleet.out / "done").read_text()
    assert "not for use inside a run" in (fleet.out / "now").read_text()
    assert fleet.runs() == ["a", "b"]


@pytest.mark.slow
def test_an_edit_of_every_file_in_done_gets_one_warning_and_a_later_edit_its_own_hint(fleet):
    tasks = [f"t{number}" for number in range(11)]
    for task in tasks:
        fleet.drop(task)
    fleet.run()
    for task in tasks:
        edit(fleet, task, lambda text: text.replace("- ", "* "))

    output = fleet.run()
    assert output.count("starts nothing") == 1 and "many files in done/" in output
    assert fleet.json("status")["needs"] == []

    edit(fleet, "t3", lambda text: text + "More\n")
    output = fleet.run()
    assert output.count("many files") == 0 and "done/t3.md was edited" in output


@pytest.mark.slow
def test_an_edit_left_in_done_gets_a_hint_until_it_is_restored_dismissed_or_moved(fleet):
    def hints():
        return [need["task"] for need in fleet.json("status")["needs"] if need["kind"] == "edited"]

    fleet.drop("a", APPENDS)
    fleet.drop("b")
    fleet.run()
    edit(fleet, "a", lambda text: text + "More\n")
    edit(fleet, "b", lambda text: text.replace("\n", "  \r\n"))
    assert "done/a.md was edited, which starts nothing there" in fleet.run()
    assert hints() == ["a"]
    fleet.cli("dismiss", "a")
    fleet.run()

    supervisor = fleet.start()
    edit(fleet, "a", lambda text: text + "Still more\n")
    edit(fleet, "b", lambda text: text + "Oops\n")
    wait_for(lambda: sorted(hints()) == ["a", "b"], "two hints")
    edit(fleet, "b", lambda text: text.replace("Oops\n", "").replace("# Task b", ""))
    assert "It has no new text. To have the whole task done again" in fleet.cli("status").stdout
    edit(fleet, "b", lambda text: "# Task b" + text)
    assert hints() == ["a"] and sorted(fleet.runs()) == ["a", "b"]
    move_back(fleet, "a")
    supervisor.says("a: finished")
    assert hints() == [] and subjects(fleet)[-1] == "More"
