"""Whatever waits with no end in sight is told alike by every face, with and without a supervisor."""

import dataclasses
import html
import re
import subprocess

import pytest

from mdfleet import Fleet
from mdfleet.config.layout import Layout
from mdfleet.errors import MdfleetError
from mdfleet.landing import after_land
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.schedule import Wait
from mdfleet.model.verbs import Verb
from mdfleet.store.board import Board
from mdfleet.store.notices import Notices
from mdfleet.supervisor.failures import Failures
from mdfleet.supervisor.notice_keeper import NoticeKeeper
from mdfleet.supervisor.workers import Workers
from support.browser import Dashboard
from support.endpoint import serving
from support.fleet import MDFLEET, replace, wait_for
from support.telegram import TOKEN, Telegram

USER = 7


def needs(fleet, kind=None):
    return [need for need in fleet.json("status")["needs"] if kind in (None, need["kind"])]


def need_with(fleet, words):
    return wait_for(lambda: [need for need in needs(fleet) if words in need["cause"]], f"a need with {words!r}")[0]


def denials(count):
    """A command for the fake Claude Code, which reports that many denied calls."""
    event = '{"type":"system","subtype":"permission_denied","tool_name":"Tool%s"}'
    return f"printf '{event}\\n' $(seq {count})"


def watch_shows(fleet, words):
    output = fleet.root / "watch.log"
    with (
        output.open("w") as log,
        subprocess.Popen([MDFLEET, "watch"], cwd=fleet.repo, env=fleet.env, stdout=log) as watch,
    ):
        try:
            wait_for(lambda: words in output.read_text(), f"watch to show {words!r}")
        finally:
            watch.terminate()


def assert_every_face_tells(fleet, dashboard, kind, words):
    need = need_with(fleet, words)
    assert need["kind"] == kind and need["fix"]
    assert words in fleet.cli("status").stdout.partition("Needs you")[2]
    assert words in fleet.cli("report").stdout.partition("Needs you")[2]
    for listed in (lambda: fleet.json("report")["needs"], lambda: dashboard.get("/api/status").json["needs"]):
        wait_for(lambda listed=listed: any(each["kind"] == kind and words in each["cause"] for each in listed()))
    page = html.unescape(re.sub("</?code>", "`", dashboard.get("/").text))
    assert words in page and "Nothing needs you" not in page
    watch_shows(fleet, words)


# Each of these causes some trouble, and returns its kind, some words of its cause, and a function that ends it.


def held_landing(fleet):
    (fleet.repo / "README.md").write_text("an edit in the way\n")
    fleet.drop("a", "echo more >> README.md")
    return "landing", "a cannot land yet: your uncommitted", lambda: fleet.git("checkout", "README.md")


def red_target(fleet):
    fleet.configure(check="test -e fixed")
    fleet.drop("a")
    return "landing", "a cannot land yet: the check already fails on main", lambda: fleet.commit({"fixed": ""})


def refused_after_land(fleet):
    fleet.configure(after_land='[ -e "$OUT/mended" ] || { echo Permission denied; exit 9; }')
    fleet.drop("a")
    return "after_land", "after_land exited with 9: Permission denied", (fleet.out / "mended").touch


def tripped_breaker(fleet):
    fleet.configure(attempts=9, max_concurrent=4)
    for task in "abcd":
        fleet.drop(task, "echo libssl is missing; exit 127")
    return "pause", "every run fails alike", lambda: fleet.cli("cancel", *"abcd")


def spent_day(fleet):
    fleet.use_fake_claude()
    fleet.configure(daily_budget="1k", max_concurrent=1)
    for task in "ab":
        fleet.drop(task, "begin; work")
    return "budget", "budget of 1", lambda: fleet.configure(daily_budget="1M")


def account_set_aside(fleet):
    fleet.use_fake_claude()
    fleet.drop("a", '[ -e "$OUT/mended" ] || { play auth; exit 1; }; begin; work')
    return "account", "claude is set aside", lambda: ((fleet.out / "mended").touch(), fleet.cli("resume"))


def missing_program(fleet):
    fleet.configure(agents={"absent": {"command": ["no-such-program"]}})
    fleet.drop("a", agent="absent")
    return "account", "no-such-program is not installed", lambda: fleet.drop("a")


def full_disk(fleet):
    fleet.configure(min_free_disk="900TB")
    fleet.drop("a")
    return "pause", "MB of disk is free", lambda: fleet.configure(min_free_disk=0)


def broken_settings(fleet):
    fleet.cli("status")
    path = fleet.queue / "mdfleet.toml"
    good = path.read_text()
    replace(path, f"check = “make”\n{good}")
    return "settings", "mdfleet.toml: ", lambda: replace(path, good)


def failing_audit(fleet):
    index = fleet.queue / ".git/index"
    good = index.read_bytes()
    index.write_bytes(b"damaged")
    fleet.drop("a")
    return "audit", "The audit trail is behind", lambda: index.write_bytes(good)


def cancelled_dependency(fleet):
    fleet.drop("a", depends_on=["b"])
    fleet.drop("b")
    fleet.cli("cancel", "b")
    return "dependency", "a waits for b, which is no task", lambda: fleet.drop("b")


def nothing_changed_after_denials(fleet):
    fleet.use_fake_claude()
    fleet.drop("a", f'begin; {denials(5)}; mdfleet done "Could not see the picture"')
    return "no_change", "a is done but changed nothing, after", lambda: fleet.cli("dismiss", "a")


TROUBLES = [
    held_landing,
    red_target,
    refused_after_land,
    tripped_breaker,
    spent_day,
    account_set_aside,
    missing_program,
    full_disk,
    broken_settings,
    failing_audit,
    cancelled_dependency,
    nothing_changed_after_denials,
]


@pytest.mark.slow
@pytest.mark.parametrize("trouble", TROUBLES)
def test_every_face_tells_of_trouble_until_its_cause_is_gone(fleet, trouble):
    telegram = Telegram()
    with serving(telegram.answer) as address, Dashboard(fleet) as dashboard:
        notify = {"telegram_token": TOKEN, "telegram_users": [USER], "telegram_server": f"http://{address}"}
        fleet.configure(notify=notify | {"gather": 0}, settle=0)
        kind, words, mend = trouble(fleet)
        supervisor = fleet.start()
        assert_every_face_tells(fleet, dashboard, kind, words)
        telegram.wait(USER, words)

        supervisor.kill()
        assert_every_face_tells(fleet, dashboard, kind, words)
        assert "died after" in needs(fleet, "supervisor")[0]["cause"]
        if trouble is not tripped_breaker:  # A new supervisor gives every task another try.
            assert words in fleet.run(code=3).partition("Needs you")[2]

        mend()
        fleet.run()
        assert fleet.cli("report").stdout.splitlines()[1].startswith("Nothing needs you")


def test_trouble_in_the_files_is_told_before_any_supervisor_has_run(fleet):
    fleet.drop("one", depends_on=["two"])
    fleet.drop("two", depends_on=["one"])
    fleet.drop("draft", draft=True)
    fleet.drop("after-empty", depends_on=["empty"])
    fleet.file("empty", "todo").touch()
    fleet.drop("mine")
    fleet.drop("after-mine", depends_on=["mine"])
    fleet.drop("further", depends_on=["after-mine"])
    fleet.cli("claim", "mine")
    fleet.drop("mine")

    found = needs(fleet)
    assert found == fleet.json("report")["needs"]
    assert all(need["fix"] in need["text"] and need["cause"] in need["text"] for need in found)
    assert {(need["kind"], need["task"]) for need in found} >= {
        ("file", "mine"),
        ("dependency", "after-empty"),
        ("claim", "mine"),
    }
    blocked_or_invalid = {need["task"] for need in found if need["kind"] in ("file", "blocked")}
    assert blocked_or_invalid == {"one", "two", "draft", "mine"}
    assert "further" not in {need["task"] for need in found}


@pytest.mark.slow
def test_a_dependency_that_is_undone_or_on_a_branch_is_told_and_the_report_names_every_task(fleet):
    fleet.drop("regretted")
    fleet.drop("branched", land="branch")
    fleet.run()
    fleet.cli("undo", "regretted")
    fleet.run()
    fleet.drop("a", depends_on=["regretted"])
    fleet.drop("b", depends_on=["branched"])
    fleet.drop("c", depends_on=["b"])
    fleet.drop("later", not_before="2999-01-01")
    fleet.drop("dropped")
    fleet.cli("cancel", "dropped")
    fleet.run(code=3)

    assert {need["task"]: need["fix"].partition(",")[0] for need in needs(fleet, "dependency")} == {
        "a": "Run `mdfleet retry regretted`",
        "b": "Merge that into main",
    }
    report = fleet.json("report")
    assert {task["id"] for task in report["unfinished"]} == {"a", "b", "c", "later"}
    assert [task["id"] for task in report["cancelled"]] == ["dropped"]
    assert "In todo/: needs b (todo)" in fleet.cli("report").stdout


def test_paths_that_are_stuck_in_another_queue_are_told(fleet):
    second = fleet.root / "second"
    fleet.cli("init", second)
    replace(second / "mdfleet.toml", f'repo = "{fleet.repo}"\n')
    task = fleet.cli("add", "Mine", "--paths", "*.txt", "--queue", second).stdout.strip()
    fleet.cli("claim", task, "--queue", second)
    fleet.drop("later", paths=["later.txt"])

    [need] = needs(fleet, "dependency")
    assert need["task"] == "later" and str(second) in need["cause"]


def test_any_notice_outlives_its_supervisor_until_it_is_dismissed_and_returns_if_raised_again(fleet):
    def raise_notice():
        notices = Notices(print, Layout(fleet.queue))
        notices.load()
        notices.set(("stash", "main"), "A run has dropped your stash. Get it back with `git stash store`.")

    raise_notice()
    assert "dropped your stash" in fleet.run(code=3)
    [dismissed] = Fleet(fleet.queue).dismiss()
    assert (dismissed.kind, dismissed.dismissible) == ("other", True)
    assert needs(fleet) == []
    raise_notice()
    assert len(needs(fleet)) == 1


def test_a_commands_failed_audit_commit_is_told_until_one_succeeds(fleet):
    _, words, mend = failing_audit(fleet)
    fleet.cli("add", "More")
    assert [words in need["cause"] for need in needs(fleet, "audit")] == [True]
    mend()
    fleet.cli("audit")
    assert needs(fleet, "audit") == []


def test_a_fleet_without_slots_is_told_of(fleet):
    fleet.configure(max_concurrent=0)
    fleet.drop("a")
    assert "`max_concurrent` is 0" in fleet.run(code=3)


def test_any_other_reason_for_which_no_task_starts_is_told(fleet):
    board = Board(Layout(fleet.queue))
    keeper = NoticeKeeper(board, print)
    fleet.drop("a")
    keeper.tell_of_waits({"a": Wait("the moon is full")})
    assert [need["cause"] for need in needs(fleet, "other")] == ["a cannot start: the moon is full"]
    fleet.run()


def test_an_agent_at_its_own_limit_needs_nobody(fleet):
    fleet.use_fake_claude(max_concurrent=1)
    for task in "ab":
        fleet.drop(task, "begin; work")
    assert "cannot start" not in fleet.run()


def test_a_task_for_a_later_date_needs_nobody_even_if_it_could_not_start_now(fleet):
    fleet.configure(max_concurrent=0, min_free_disk="900TB")
    fleet.drop("later", not_before="2999-01-01")
    fleet.drop("after", depends_on=["later"])
    assert "Needs you" not in fleet.run(code=3)
    assert fleet.cli("report").stdout.splitlines()[1].startswith("Nothing needs you")


def test_the_report_warns_of_a_misnamed_task_file_and_of_files_that_were_not_saved(fleet):
    (fleet.queue / "todo/fix.txt").write_text("Fix it\n")
    fleet.drop("a")
    board = Board(Layout(fleet.queue))
    with board.locked():
        board.note("a", Verb.RESCUED, SUPERVISOR, "git had forgotten its worktree; see /rescued")
    fleet.cli("audit")

    misnamed, rescued = fleet.json("report")["warnings"]
    assert misnamed.startswith("todo/fix.txt is ignored: ")
    assert rescued == "a: git had forgotten its worktree; see /rescued"


@pytest.mark.slow
def test_work_that_only_waits_its_turn_needs_nobody(fleet):
    fleet.commit({"list.txt": "start\n"})
    fleet.configure(shared=["list.txt"])
    fleet.drop("a", "if [ $RUN = 1 ]; then await first; else await resolve; fi; echo a > list.txt")
    fleet.start()
    fleet.reached("first")
    fleet.commit({"list.txt": "mine\n"})
    fleet.open("first")
    fleet.reached("resolve")
    fleet.drop("b", "echo b > list.txt")

    wait_for(lambda: "a is resolving a conflict" in fleet.task("b")["status"])
    assert needs(fleet) == []


def test_what_still_waits_cannot_be_dismissed(fleet):
    fleet.drop("a", depends_on=["ghost"])
    assert "a has nothing to dismiss" in fleet.cli("dismiss", "a", code=1).stderr
    assert fleet.json("dismiss") == []
    assert len(needs(fleet, "dependency")) == 1


def test_a_failing_worker_is_told_until_a_supervisor_no_longer_needs_it(fleet):
    def fail():
        raise MdfleetError("git is unwell", "Mend it.")

    board = Board(Layout(fleet.queue))
    workers = Workers(Failures(board, NoticeKeeper(board, print).worker_notices), lambda: None)
    workers.start("the run of gone", fail)
    workers.join()

    assert [need["cause"] for need in needs(fleet)] == ["the run of gone failed: git is unwell. Mend it."]
    fleet.run()
    assert needs(fleet) == []


@pytest.mark.slow
def test_denials_are_counted_and_labelled_and_a_retry_ends_the_need(fleet):
    fleet.use_fake_claude()
    fleet.configure(check="true")
    fleet.drop("lands", f"begin; {denials(20)}; work")
    fleet.drop("gives-up", f'begin; [ $RUN = 1 ] || {{ work; exit; }}; {denials(5)}; mdfleet done "Could not see"')
    fleet.drop("study", 'begin; mdfleet done "Nothing to change"')
    fleet.run(code=3)

    [need] = needs(fleet)
    assert need["task"] == "gives-up"
    assert all(part in need["cause"] for part in ("5 denied tool calls", "`Tool1:`", "Could not see"))
    assert "- Denied: 20 tool calls" in fleet.text("lands")
    report = fleet.json("report")
    [landed] = report["landed"]
    assert (landed["denials"], landed["denied"][-1]) == (20, "`Tool20:`")
    assert "`Tool20:`" not in landed["evidence"]
    assert {task["id"]: task["denials"] for task in report["finished"]} == {"gives-up": 5, "study": 0}
    assert "Denied call: `Tool20:`" in fleet.cli("report").stdout

    fleet.cli("retry", "gives-up")
    assert needs(fleet, "no_change") == []
    fleet.run()


@pytest.mark.slow
def test_after_land_that_has_been_given_up_is_told_until_it_is_dismissed(fleet):
    fleet.configure(after_land="exit 9")
    fleet.drop("a")
    supervisor = fleet.start()
    need_with(fleet, "after_land exited with 9")
    supervisor.interrupt()
    assert [need["kind"] for need in needs(fleet)] == ["after_land"]
    board = Board(Layout(fleet.queue))
    record = board.record("a")
    landing = dataclasses.replace(record.landing, after_land_tries=after_land.TRIES - 1)
    board.save_record("a", dataclasses.replace(record, landing=landing))

    assert "It is not tried again" in fleet.run(code=3)
    with Dashboard(fleet) as dashboard:
        assert 'action="/api/dismiss"' in dashboard.get("/").text
        assert [need["kind"] for need in dashboard.post("/api/dismiss", {"id": "a"}).json] == ["after_land"]
    fleet.run()
