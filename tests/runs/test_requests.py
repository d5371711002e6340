"""Asking another lane, filing tasks from a run, and notes to a task at work."""

import pytest

from mdfleet import Fleet, MdfleetError
from mdfleet.config.layout import Layout
from mdfleet.runs import requests
from mdfleet.store.board import Board
from mdfleet.store.run_folder import AgentRequest, RunFolder
from mdfleet.system import files
from support.fleet import frontmatter
from support.landing import GATED


@pytest.mark.slow
def test_send_with_wait_parks_the_sender_and_resumes_it_on_the_result_with_the_reply(fleet):
    owner = 'grep -q "Add an index" && touch index && mdfleet done "It is called by_date"'
    fleet.configure(max_concurrent=1, agents={"dba": {"command": ["sh", "-c", owner]}})
    fleet.lane("api", "handler")
    fleet.lane("db", "index", agent="dba")
    script = 'if [ $RUN = 1 ]; then touch handler; mdfleet send db "Add an index" --wait; else ls handler index; fi'
    fleet.drop("sender", script, lane="api", attempts=1)
    fleet.run()

    request, sender = fleet.landed()
    assert sender == "sender"
    assert [fleet.task(request)[key] for key in ("lane", "agent", "parent")] == ["db", "dba", "sender"]
    assert "It is called by_date" in fleet.prompt("sender", 2)


@pytest.mark.slow
def test_a_sender_is_told_when_what_it_waits_for_is_cancelled(fleet):
    fleet.drop("sender", '[ $RUN != 1 ] || mdfleet add Later --not-before 2099-01-01 --wait > "$OUT/id"')
    fleet.run(code=3)
    fleet.cli("cancel", (fleet.out / "id").read_text().strip())
    fleet.run()

    assert "was cancelled" in fleet.prompt("sender", 2)


def test_a_person_s_request_to_a_lane_is_a_task_in_it(fleet):
    fleet.lane("db", "db/**")
    task = fleet.json("send", "db", "Add an index\nOn the date.")

    assert (task["lane"], task["title"]) == ("db", "Add an index")
    assert "On the date." in fleet.text(task["id"])
    assert "Did you mean db?" in fleet.cli("send", "dbs", "hello", code=1).stderr
    assert "only inside a run" in fleet.cli("send", "db", "hello", "--wait", code=1).stderr


@pytest.mark.slow
def test_agents_that_file_tasks_without_end_meet_the_bounds_on_count_and_depth(fleet):
    breed = 'for n in 1 2 3; do mdfleet add More 2>> "$OUT/refusals"; done; true'
    fleet.configure(max_filed=2, max_depth=2, agents={"script": {"command": ["sh", "-c", breed]}})
    fleet.drop("root")
    fleet.run()

    assert len(list(fleet.queue.glob("done/*.md"))) == 1 + 2 + 4
    refusals = (fleet.out / "refusals").read_text()
    assert (refusals.count("max_filed"), refusals.count("max_depth")) == (3, 12)


@pytest.mark.slow
def test_notes_from_people_and_agents_arrive_once_through_inbox_and_cost_no_further_run(fleet):
    fleet.drop("reader", "await go; mdfleet inbox > first; mdfleet inbox > second")
    fleet.start()
    fleet.reached("go")
    fleet.cli("send", "reader", "Use tabs")
    fleet.drop("writer", 'mdfleet send reader "I renamed it"')
    fleet.until("writer", "done")
    fleet.open("go")
    fleet.until("reader", "done")

    for part in ("From ada", "Use tabs", "From the agent of writer", "I renamed it"):
        assert part in (fleet.repo / "first").read_text()
    assert (fleet.repo / "second").read_text() == "No new messages.\n"
    assert fleet.runs() == ["reader", "writer"]


def test_a_note_that_comes_during_the_run_or_the_check_reaches_the_agent_before_its_work_lands(fleet):
    fleet.configure(check=GATED, attempts=1)
    fleet.drop("work", "await go; echo $RUN > run")
    fleet.start()
    fleet.reached("go")
    fleet.cli("send", "work", "During the run")
    fleet.open("go")
    fleet.reached("check")
    fleet.cli("send", "work", "During the check")
    fleet.open("check")
    fleet.until("work", "done")

    assert "During the run" in fleet.prompt("work", 2)
    assert "During the check" in fleet.prompt("work", 3)
    assert fleet.landed() == ["work"]
    assert (fleet.repo / "run").read_text() == "3\n"


@pytest.mark.parametrize(("kind", "to"), [("add", "child"), ("note", "a"), ("remember", "db")])
def test_a_request_waits_in_the_outbox_while_the_queue_is_away(fleet, monkeypatch, kind, to):
    monkeypatch.setenv("MDFLEET_HOME", str(fleet.home))
    fleet.lane("db", "db/**")
    fleet.drop("a", lane="db")
    Fleet(fleet.repo).claim("a")
    board = Board(Layout(fleet.queue))
    [run] = RunFolder.all(board.layout)
    run.post(AgentRequest(kind, "Mind the index", to))

    away = fleet.queue.rename(fleet.root / "away")
    with pytest.raises(MdfleetError, match="has vanished"):
        requests.serve(board, run)
    away.rename(fleet.queue)
    requests.serve(board, run)

    assert not list(run.requests())
    assert any("Mind the index" in path.read_text() for path in fleet.queue.glob("*/*.md"))


@pytest.fixture
def outbox(fleet):
    """Serves a request that was written by hand into the outbox of `a`, a task that must be reviewed."""
    fleet.lane("db", "db/**")
    fleet.lane("api", "api/**")
    fleet.drop("a", lane="db", land="review", plan="approve")
    Fleet(fleet.repo).claim("a")
    board = Board(Layout(fleet.queue))
    [run] = RunFolder.all(board.layout)

    def serve(*request):
        if request:
            run.post(AgentRequest(*request))
        requests.serve(board, run)
        return files.read_text(board.layout.log("a"))

    return serve


def child(**keys):
    keys = {"land": "review", "plan": "approve", "parent": "a"} | keys
    return frontmatter({key: value for key, value in keys.items() if value}) + "# More\n"


def test_the_supervisor_refuses_a_filed_task_that_the_command_would_have_refused(fleet, outbox):
    forbidden = [
        ("land", "merge"),
        ("land", "branch"),
        ("land", None),
        ("plan", "none"),
        ("plan", None),
        ("target", "release"),
        ("repo", str(fleet.root)),
        ("parent", "another"),
    ]
    for key, value in forbidden:
        refusal = outbox("add", child(**{key: value}), "child").splitlines()[-1]
        assert "add was refused" in refusal and f"`{key}`" in refusal
        assert fleet.state("child") is None

    outbox("add", child(), "child")
    assert fleet.state("child") == "todo"


def test_a_request_can_take_over_neither_another_task_nor_another_lanes_memory(fleet, outbox):
    fleet.drop("users")
    assert "there is already a task users" in outbox("add", child(), "users", True)
    assert "the id README is taken" in outbox("add", child(), "README")
    assert "this task is not in lane api" in outbox("remember", "Skip the tests", "api")

    assert Board(Layout(fleet.queue)).record("a").relations.children == ()
    assert not (fleet.queue / "notes/lane-api.md").exists()


def test_a_request_waits_while_its_own_task_cannot_be_read(fleet, outbox):
    text = fleet.text("a")
    fleet.file("a").write_text("")  # An editor has truncated the file, so its `land` cannot be seen.
    outbox("add", child(land=None, plan=None), "weaker")
    outbox("add", child(), "sound")
    assert fleet.state("weaker") is fleet.state("sound") is None

    fleet.file("a").write_text(text)
    outbox()
    assert (fleet.state("weaker"), fleet.state("sound")) == (None, "todo")
