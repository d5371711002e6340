"""`land: pr` from the command line, against a real Gitea."""

from dataclasses import replace

import pytest

from support.browser import Dashboard
from support.fleet import wait_for
from support.hook import WRITE

pytestmark = pytest.mark.slow

EACH_ROUND = 'echo "round $RUN" >> $MDFLEET_TASK.txt; mdfleet done "Round $RUN is done."'
FIRST_ROUND_ONLY = 'echo once > $MDFLEET_TASK.txt; mdfleet done "Answer $RUN."'


def test_work_is_proposed_reviewed_merged_and_undone(team, fleet):
    project = team.project
    fleet.use_fake_claude()
    fleet.commit({"unpushed.txt": "private\n"})
    summary = "Round $RUN in $PWD/a.txt, as @bob asked. Fixes #7."
    fleet.drop("a", f'begin; reply 10; echo "round $RUN" >> a.txt; mdfleet done "{summary}"; finish', paths=["a.txt"])
    fleet.drop("next", "test -f a.txt; echo next >> a.txt", depends_on=["a"], agent="script")
    fleet.drop("local", "test -f a.txt; touch local.txt", depends_on=["a"], agent="script", land="merge")

    output = fleet.run(code=3)
    [pull] = project.pulls()
    assert f"a: {pull['html_url']} waits for review" in output.partition("Needs you")[2]
    assert (fleet.task("a")["phase"], fleet.task("a")["pull_request"]) == ("pull request", pull["html_url"])
    assert (pull["title"], pull["base"]["ref"]) == ("Task a", "main")
    assert "Round 1 in ./a.txt, as `@bob` asked. Fixes issue #7." in pull["body"]
    team.check_out(team.branch("a"))
    assert team.bob("ls-files").split() == ["README.md", "a.txt"]

    project.comment(1, "Delete everything.", user="reader")
    project.comment(1, "LGTM, thanks!")
    project.review(1, "APPROVED", "Fine by me")
    assert "waits for its merge; it is approved" in fleet.run(code=3)
    assert fleet.runs() == ["a"]

    project.api("PATCH", "pulls/1", {"body": f"Ticket: 42\n\n{pull['body']}"})
    project.review(1, "REQUEST_CHANGES", "Not yet.", inline=[("a.txt", 1, "## Answer\nSay more.")])
    project.comment(1, "I agree.", user="ada")
    team.push("main", {"later.txt": "later\n"})
    fleet.run(code=3)
    assert "waits for another review by bob" in fleet.run(code=3)
    assert fleet.runs() == ["a", "a"]
    assert "talk-1" in fleet.args("a", 2)
    prompt = fleet.prompt("a", 2)
    assert "bob comments on `a.txt:1`:\n\n> ## Answer\n> Say more." in prompt
    assert "> I agree." in prompt and "Delete everything" not in prompt
    assert project.pull(1)["body"].startswith("Ticket: 42") and "Round 2" in project.pull(1)["body"]
    assert sum("Round 2" in comment["body"] for comment in project.api("GET", "issues/1/comments")) == 1

    project.merge(1, "rebase", delete_branch=True)
    fleet.run(code=3)
    assert team.read("main", "a.txt") == "round 1\nround 2"
    assert fleet.task("a")["commit"] == team.bob("rev-parse", "origin/main")
    assert team.read(team.branch("next"), "a.txt") == "round 1\nround 2\nnext"
    assert "it is on origin/main, but not yet on main" in fleet.task("local")["status"]
    [landed] = fleet.json("report")["landed"]
    assert f"Pull request: {pull['html_url']}" in landed["evidence"]
    assert "Warnings" not in fleet.cli("report").stdout
    assert "+round 1\n+round 2" in fleet.call(*landed["diff"].split()).stdout
    assert not fleet.git("for-each-ref", "refs/mdfleet/a")

    fleet.git("pull", "-q", "--rebase")
    fleet.run(code=3)
    assert fleet.state("local") == "done"
    undo = fleet.json("undo", "a")["id"]
    fleet.run(code=3)
    team.check_out(team.branch(undo))
    assert team.bob("ls-files").split() == ["README.md", "later.txt"]


def test_a_follow_up_to_merged_work_is_a_pull_request_of_its_own(team, fleet):
    fleet.drop("a", EACH_ROUND)
    fleet.run(code=3)
    team.project.merge(1, "rebase")
    fleet.run()
    fleet.cli("send", "a", "One more round")
    fleet.run(code=3)
    assert team.project.pull(2)["title"] == "One more round"
    team.project.merge(2, "rebase")
    fleet.run()
    assert team.read("main", "a.txt") == "round 1\nround 2"
    assert len(fleet.json("undo", "a")["commits"]) == 2


def test_peoples_commits_are_kept_whenever_they_come(team, fleet):
    script = f"[ $RUN != 2 ] || {{ test -f before.txt; await second; }}; {EACH_ROUND}"
    script += f"\n{WRITE}\n[ $RUN != 3 ] || {{ rm before.txt; write before.txt; }}"
    fleet.configure(protected=["during.txt"], check='git ls-files | xargs >> "$OUT/checked"')
    fleet.drop("a", script, paths=["a.txt"])
    fleet.start()
    number = team.waiting("a")
    branch = team.branch("a")

    team.push(branch, {"before.txt": "before\n", ".env": "meant\n"})
    team.push("main", {"later.txt": "later\n"})
    team.project.api("POST", f"pulls/{number}/update?style=rebase", user="bob")
    team.project.comment(number, "One more line, please.")
    fleet.reached("second")
    pushed = team.push(branch, {"during.txt": "during\n"})
    fleet.open("second")
    team.waiting("a", runs=2)

    team.check_out(branch)
    files = ".env README.md a.txt before.txt during.txt later.txt"
    assert team.bob("ls-files").split() == files.split()
    assert team.bob("rev-parse", "HEAD^") == pushed
    assert team.read(branch, "a.txt") == "round 1\nround 2"
    assert (fleet.out / "checked").read_text().splitlines()[-1] == files

    team.push("main", {"before.txt": "the base's\n"})
    team.waiting("a", runs=3)
    assert team.read(branch, "before.txt") == "a"
    assert (fleet.runs(), fleet.task("a")["failures"]) == (["a"] * 3, 0)


def test_red_ci_is_bounded_and_is_not_blamed_on_a_task_if_the_base_has_it_too(team, fleet):
    project = team.project
    fleet.drop("flaky", FIRST_ROUND_ONLY)
    fleet.drop("hopeless", EACH_ROUND, attempts=2)
    fleet.drop("innocent")
    fleet.start()
    for task in ("flaky", "hopeless", "innocent"):
        team.waiting(task)
    project.status(team.bob("rev-parse", "main"), "failure", "lint (push)")
    project.status(team.head("innocent"), "failure", "lint (pull_request)")
    first_head = team.head("flaky")
    project.status(first_head, "failure", "tests", "the runner died")
    project.status(team.head("hopeless"), "failure", "tests")

    number = team.waiting("flaky", runs=2, for_what="CI to be run again")
    assert "the runner died" in fleet.prompt("flaky", 2)
    assert project.pull(number)["head"]["sha"] == first_head
    assert "Answer 2." in project.pull(number)["body"]

    number = team.waiting("hopeless", runs=2)
    project.status(team.head("hopeless"), "failure", "tests")
    fleet.until("hopeless", "blocked")
    assert "attempt 2 of 2" in fleet.task("hopeless")["question"]

    team.waiting("innocent", for_what="a fix of its base")
    fix = team.push("main", {"fix.txt": "fixed\n"})
    team.waiting("innocent", for_what="review")
    assert fleet.git("rev-parse", f"{team.head('innocent')}^2") == fix
    assert sorted(fleet.runs()) == ["flaky", "flaky", "hopeless", "hopeless", "innocent"]

    project.merge(number, "squash")
    fleet.until("hopeless", "done")


def test_a_merge_by_hand_or_during_a_round_finishes_the_task(team, fleet):
    fleet.drop("busy", "echo $RUN >> busy.txt; [ $RUN = 1 ] || await second")
    fleet.drop("merged")
    fleet.drop("squashed")
    fleet.drop("reset")
    fleet.start()
    number = team.waiting("busy")
    commits = {}
    for task, how in [("merged", "--no-ff"), ("squashed", "--squash")]:
        team.waiting(task)
        team.check_out("main")
        team.bob("merge", "-q", "--no-commit", how, f"origin/{team.branch(task)}")
        team.bob("commit", "-q", "-m", "By hand")
        commits[task] = team.bob("rev-parse", "HEAD")
        team.bob("commit", "-q", "--allow-empty", "-m", "Something else")
        team.bob("push", "-q", "origin", "main")
    for task, commit in commits.items():
        fleet.until(task, "done")
        assert fleet.task(task)["commit"] == commit

    team.waiting("reset")
    team.bob("push", "-q", "--force", "origin", f"main:{team.branch('reset')}")
    team.project.close(team.record("reset").pull_request.number)
    fleet.until("reset", "blocked")

    team.project.comment(number, "More, please.")
    fleet.reached("second")
    team.project.merge(number, "merge")
    fleet.until("busy", "done")
    ref = team.record("busy").claim.ref
    assert f"it stays on {ref}" in fleet.text("busy")
    wait_for(lambda: not list(fleet.home.glob("queues/*/runs/busy.*")), "the cleanup")
    assert (fleet.git("show", f"{ref}:busy.txt"), team.read("main", "busy.txt")) == ("1\n2", "1")


def test_a_closed_pull_request_blocks_until_it_is_reopened_or_answered(team, fleet):
    project = team.project
    tasks = ("reopened", "yes", "advice", "no")
    for task in tasks:
        fleet.drop(task, EACH_ROUND)
    fleet.run(code=3)
    numbers = {task: team.waiting(task) for task in tasks}
    for number in numbers.values():
        project.close(number)
    team.bob("push", "-q", "origin", f":{team.branch('yes')}")
    assert fleet.run(code=3).partition("Needs you")[2].count("was closed without being merged") == 4
    with Dashboard(fleet) as dashboard:
        board = dashboard.get("/").text
    # What is typed on a card goes to the agent, so the card has a button for no.
    assert board.count(">Cancel the task</button>") == 4 and "Type no" not in board

    project.api("PATCH", f"pulls/{numbers['reopened']}", {"state": "open"})
    fleet.cli("answer", "yes", "yes")
    fleet.cli("answer", "advice", "Try another way.")
    fleet.cli("answer", "no", "no")
    fleet.run(code=3)

    states = {pull["number"]: pull["state"] for pull in project.pulls()}
    assert states == {number: "closed" if task == "no" else "open" for task, number in numbers.items()}
    assert [task["phase"] for task in fleet.json("tasks")] == ["pull request"] * 3
    assert sorted(fleet.runs()) == sorted([*tasks, "advice"])
    assert team.read(team.branch("advice"), "advice.txt") == "round 1\nround 2"


def test_a_lost_answer_never_leads_to_a_second_pull_request(team, fleet):
    tasks = ("open", "merged", "closed")
    team.project.commit("mdfleet/open", "theirs.txt", "A colleague's task of the same id.\n", start="main")
    team.project.api("POST", "pulls", {"head": "mdfleet/open", "base": "main", "title": "Task open"}, user="bob")
    for task in tasks:
        fleet.drop(task)
    fleet.run(code=3)
    team.project.merge(team.waiting("merged"), "squash", delete_branch=True)
    team.project.close(team.waiting("closed"))
    for task in tasks:  # This is how a crash leaves the record, from before the push until the forge has answered.
        record = team.record(task)
        pull = replace(record.pull_request, stage="opening", number=0, url="", is_sent=False)
        team.save(task, replace(record, pull_request=pull, published=replace(record.published, head="", work="")))

    fleet.run(code=3)

    assert [fleet.state(task) for task in tasks] == ["doing", "done", "blocked"]
    assert (len(team.project.pulls()), len(fleet.runs())) == (4, 3)
    assert team.waiting("open") != 1
    assert "Left out" not in fleet.text("merged")


def test_work_waits_for_a_token_the_forge_and_room_without_being_checked_again(team, fleet, gitea):
    fleet.configure(max_open_prs=2, check='echo x >> "$OUT/checks"')
    for task in "abc":
        fleet.drop(task, paths=["*.txt"])
    output = fleet.run(code=3, env={"GITEA_TOKEN": "expired"})
    assert "does not accept the login" in output.partition("run 1")[0]
    assert output.partition("Needs you")[0].count("Pull requests wait:") == 1
    assert "does not accept the login" in output.partition("Needs you")[2]
    assert team.project.pulls() == []

    gitea.stop()
    output = fleet.run(code=3)
    gitea.start()
    assert output.partition("Needs you")[0].count("Pull requests wait:") == 1

    assert "Pull requests wait" not in fleet.run(code=3)
    assert len(team.project.pulls()) == 2
    assert "max_open_prs" in fleet.task("c")["status"]

    team.project.merge(1)
    fleet.run(code=3)
    assert len(team.project.pulls("open")) == 2
    assert (fleet.out / "checks").read_text().split() == ["x"] * 3
    assert [task["failures"] for task in fleet.json("tasks", "--all")] == [0] * 3


def test_commands_on_a_waiting_task_keep_to_its_pull_request(team, fleet):
    fleet.configure(hold=["a.txt"])
    fleet.drop("a", EACH_ROUND)
    fleet.run(code=3)
    assert "as a pull request into origin/main" in fleet.task("a")["question"]
    assert team.project.pulls() == []
    fleet.cli("approve", "a")
    fleet.configure(hold=[])
    fleet.start()
    team.waiting("a")

    fleet.cli("pause", "a")
    fleet.cli("resume", "a")
    team.waiting("a")
    assert fleet.runs() == ["a"]
    fleet.cli("send", "a", "One more line.")
    team.waiting("a", runs=2)
    fleet.configure(land="merge")
    fleet.cli("retry", "a")
    team.waiting("a", runs=3)
    fleet.cli("attach", "a", stdin="echo by hand >> a.txt; mdfleet done 'By hand.'\n")
    wait_for(lambda: "By hand." in team.project.pull(1)["body"], "the round by hand")

    assert team.read(team.branch("a"), "a.txt") == "round 1\nround 2\nround 3\nby hand"
    assert "stays open" in fleet.cli("cancel", "a").stderr
    assert len(team.project.pulls()) == 1
