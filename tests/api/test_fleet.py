"""`mdfleet.Fleet`, used as a Python program would use it."""

import dataclasses
import getpass
import re
import shutil
import typing
from datetime import datetime, timedelta
from pathlib import Path

import pytest

import mdfleet
from mdfleet import BadInput, BadUsage, Fleet, MdfleetError, NoSuchTask
from mdfleet.config.layout import Layout
from mdfleet.model.states import Block
from mdfleet.notify.replies import PhoneSession
from mdfleet.reports import morning_report, usage
from mdfleet.store import actions
from mdfleet.store.board import Board
from mdfleet.store.run_folder import RunFolder


@pytest.fixture
def api(fleet, monkeypatch):
    """A Fleet for the `fleet` fixture's project, used from a folder that has nothing to do with it."""
    monkeypatch.chdir(fleet.out)
    return Fleet(fleet.repo)


def block(fleet, task_id, kind=Block.QUESTION, options=()):
    board = Board(Layout(fleet.queue))
    actions.block(board, board.require(task_id), kind, "its agent", "Which?", options=options)


@pytest.mark.slow
def test_the_example_in_the_docs_runs(fleet, capsys):
    fleet.drop("asks")
    block(fleet, "asks", options=["Postgres", "SQLite"])
    page = (Path(__file__).parents[2] / "docs/python-api.md").read_text()
    example = re.search(r"(?s)```python\n(.*?)```", page)[1]
    assert len(example.splitlines()) == 10

    exec(example.replace("~/code/shop", str(fleet.repo)), {})

    assert len(capsys.readouterr().out.splitlines()) == 3
    assert fleet.state("asks") == "todo"


def test_every_public_name_can_be_imported():
    for name in set(mdfleet.__all__) - {"__version__"}:
        assert getattr(mdfleet, name).__name__ == name


def test_the_annotations_of_the_results_can_be_resolved():
    for name in mdfleet.__all__:
        public = getattr(mdfleet, name)
        if dataclasses.is_dataclass(public) and public.__module__.startswith("mdfleet.api"):
            assert typing.get_type_hints(public)


def test_a_project_a_queue_or_a_folder_inside_either_opens_the_queue(fleet, monkeypatch):
    (fleet.repo / "src").mkdir()
    monkeypatch.chdir(fleet.repo / "src")
    assert Fleet().queue == fleet.queue
    monkeypatch.setenv("MDFLEET_QUEUE", str(fleet.out))
    for path in (fleet.repo, str(fleet.repo), fleet.queue, fleet.queue / "todo", fleet.repo / "src", "."):
        assert Fleet(path).queue == fleet.queue
    for path in (fleet.out, fleet.repo / "misspelt"):
        with pytest.raises(MdfleetError, match="is not a queue"):
            Fleet(path)


def test_state_folders_above_a_project_are_not_taken_for_its_queue(fleet):
    for state in ("todo", "doing", "blocked", "done"):
        (fleet.repo.parent / state).mkdir()
    (fleet.repo / "src").mkdir()
    assert Fleet(fleet.repo).queue == Fleet(fleet.repo / "src").queue == fleet.queue


def test_a_project_without_a_queue_files_into_the_central_one(bare, monkeypatch):
    bare.make_repo().cli("init", "--global")
    monkeypatch.chdir(bare.out)
    assert Fleet(bare.repo).add("Here").repo == str(bare.repo)
    with pytest.raises(BadInput, match="needs to know the repository"):
        Fleet(bare.home / "queue").add("Where?")


def test_the_phone_files_into_the_central_queue_without_a_repository(bare):
    bare.make_repo().cli("init", "--global")
    phone = Fleet.from_session(PhoneSession(Board(Layout(bare.home / "queue")), "ada"))
    assert "names no repository" in phone.add("Where?").status


def test_an_agent_can_neither_undo_nor_change_another_queue(api, fleet, monkeypatch):
    fleet.cli("init", "--global")
    fleet.drop("mine")
    fleet.cli("claim", "mine")
    [run] = RunFolder.all(Layout(fleet.queue))
    monkeypatch.setenv("MDFLEET_RUN", str(run.path))
    other = Fleet(fleet.home / "queue")
    for change in (other.pause, lambda: other.add("A"), lambda: Fleet(fleet.repo).add("B", reverts="mine")):
        with pytest.raises(MdfleetError, match="not for use inside a run"):
            change()
    assert other.tasks() == []


def test_an_agent_may_ask_for_a_review_but_not_for_a_branch_of_that_name(api, fleet, monkeypatch):
    fleet.drop("mine")
    api.claim("mine")
    [run] = RunFolder.all(Layout(fleet.queue))
    monkeypatch.setenv("MDFLEET_RUN", str(run.path))
    agent = Fleet()
    assert agent.add("A", land="review", plan="approve").parent == "mine"
    with pytest.raises(MdfleetError, match="takes `target` from its parent"):
        agent.add("B", target="review")


def test_an_attachments_name_may_begin_with_a_tilde(api, fleet):
    (fleet.repo / "~notes.txt").write_text("Notes")
    task = api.add("Read them", attach="~notes.txt")
    assert "notes.txt" in api.read(task.id)


def test_add_takes_python_values(api, fleet):
    fleet.drop("orders-table")
    task = api.add(
        "List orders",
        "Newest first.",
        priority=0,
        depends_on=["orders"],
        paths=("src/**", Path("README.md")),
        labels={"b", "a"},
        check="test -f 'a b'",
        timeout=timedelta(minutes=30),
        not_before=datetime(2099, 1, 31, 9),
        lane=None,
        attach="README.md",
    )
    assert (task.title, task.state, task.priority) == ("List orders", "todo", 0)
    assert (task.depends_on, task.paths, task.labels) == (["orders-table"], ["src/**", "README.md"], ["a", "b"])
    parsed = Board(Layout(fleet.queue)).require(task.id).task
    assert (parsed.check, parsed.timeout, parsed.not_before) == ("test -f 'a b'", 1800, "2099-01-31 09:00:00")
    assert "Newest first." in api.read(task.id)
    assert (fleet.queue / "notes" / task.id / "attachments/README.md").read_text() == "hello\n"
    assert api.add("Plan it", spec=True, auto=True).workflow == "spec"
    assert api.add("Tune it", metric="echo 1", goal="max", paths="a.py", reach=0).workflow == "experiment"
    with pytest.raises(dataclasses.FrozenInstanceError):
        task.title = "Other"


def test_a_bad_key_or_value_files_nothing(api):
    for keys, error, text in [
        ({"priorty": 1}, BadInput, "Did you mean priority"),
        ({"atach": "README.md"}, BadInput, "Did you mean attach"),
        ({"attach": 5}, BadInput, "`attach` must be a path"),
        ({"priority": 9}, BadInput, "Use 0 \\(first\\) to 4"),
        ({"paths": {"a": 1}}, BadInput, "list of strings"),
        ({"lane": "nowhere"}, BadInput, "nowhere"),
        ({"description": None}, BadInput, "must be a string"),
        ({"goal": "max"}, BadUsage, "is for an experiment"),
        ({"attach": ["missing.png"]}, MdfleetError, "does not exist"),
    ]:
        with pytest.raises(error, match=text):
            api.add("Do it", **keys)
    assert api.tasks(all=True) == []


def test_an_id_of_the_wrong_type_changes_nothing(api, fleet):
    fleet.drop("a")
    with pytest.raises(BadInput, match="must be a string"):
        api.cancel(api.task("a"))
    with pytest.raises(BadInput, match="must be a list"):
        api.cancel_many("a")
    assert fleet.state("a") == "todo"


def test_an_argument_of_the_wrong_type_is_named_in_the_error(api, fleet):
    fleet.drop("a")
    for call, name in [
        (lambda: Fleet(5), "path"),
        (lambda: Fleet(fleet.repo, by=5), "by"),
        (lambda: api.send(None, "Hello"), "to"),
        (lambda: api.send("a", "Hello", task="no"), "task"),
        (lambda: api.tasks("done"), "all"),
        (lambda: api.tasks(state=5), "state"),
        (lambda: api.tasks(label=["a"]), "label"),
        (lambda: api.tasks(limit=10**30), "limit"),
        (lambda: api.read("a", None), "part"),
        (lambda: api.retry_many(None), "ids"),
        (lambda: api.done("a", amend="no"), "amend"),
        (lambda: api.stop("no"), "now"),
        (lambda: api.usage(by=[5]), "by"),
        (lambda: api.show(Path("todo/a.md")), "path"),
    ]:
        with pytest.raises(BadInput, match=f"`{name}` must be"):
            call()
    for since in (True, float("nan")):
        with pytest.raises(BadUsage, match="is not understood"):
            api.report(since)


def test_text_that_is_no_id_has_no_history(api):
    api.pause()
    for text in ("", "a\0"):
        with pytest.raises(NoSuchTask):
            api.history(text)


def test_an_error_has_the_words_that_the_cli_prints(api, fleet):
    with pytest.raises(NoSuchTask) as raised:
        api.task("nothing")
    assert fleet.cli("task", "nothing", code=1).stderr == f"Error: {raised.value}\n"


def test_changes_reach_the_audit_trail_and_print_nothing(api, fleet, capfd):
    task_id = api.enqueue("Later", depends_on="unwritten")
    assert api.pause(task_id).state == "blocked"
    assert api.resume(task_id).state == "todo"
    assert api.retry(task_id, model="large", attempts=2).model == "large"
    assert api.pause().paused
    assert not api.resume().paused
    assert api.cancel(task_id) == mdfleet.CancelledTask(task_id, None, None)
    assert capfd.readouterr() == ("", "")
    for verb in ("added", "paused", "retried", "cancelled"):
        assert f"{task_id}: {verb} by {getpass.getuser()}" in fleet.audit()


def test_the_name_and_the_warnings_can_be_chosen(fleet):
    warnings = []
    task = Fleet(fleet.repo, by="the nightly job", warn=warnings.append).add("Later", depends_on=["unwritten"])
    assert warnings == ["Note: there is no task unwritten yet."]
    assert f"{task.id}: added by the nightly job" in fleet.audit()


def test_a_long_lived_fleet_sees_later_changes(api, fleet):
    assert api.tasks() == []
    fleet.drop("a")
    assert [task.id for task in api.ready()] == ["a"]
    fleet.drop("a", priority=0)
    fleet.configure(max_concurrent=7)
    assert (api.task("a").priority, api.status().max_concurrent) == (0, 7)
    shutil.rmtree(fleet.queue)
    with pytest.raises(MdfleetError, match="has vanished"):
        api.tasks()


def test_an_answer_to_an_earlier_question_is_refused(api, fleet):
    fleet.drop("a")
    block(fleet, "a")
    first = api.task("a").question_id
    assert api.answer("a", "This one", question_id=first).state == "todo"
    block(fleet, "a", Block.ECHO)
    with pytest.raises(MdfleetError, match="has changed since that question"):
        api.answer("a", "no", question_id=first)
    assert api.answer("a", "no").state is None


@pytest.mark.slow
def test_each_result_is_the_json_of_its_command(api, fleet):
    fleet.lane("text", "*.txt")
    fleet.drop("landed", lane="text")
    fleet.drop("asks", 'mdfleet ask "Which?" --option A')
    fleet.drop("failed", "exit 1", attempts=1)
    fleet.run(code=3)
    fleet.drop("ready")

    assert [dataclasses.asdict(task) for task in api.tasks(all=True)] == fleet.json("tasks", "--all")
    assert [dataclasses.asdict(hit) for hit in api.search("landed")] == fleet.json("search", "landed")
    assert [dataclasses.asdict(entry) for entry in api.history("asks")] == fleet.json("task", "asks", "history")
    assert dataclasses.asdict(api.task("landed")) == fleet.task("landed")
    for name in ("status", "lanes", "usage"):
        assert dataclasses.asdict(getattr(api, name)()) == fleet.json(name)

    # Converting to a result class drops a field that the class lacks, so compare with the builders too.
    board = Board(Layout(fleet.queue))
    report = api.report(since=0)
    assert dataclasses.asdict(report) == morning_report.build(board, 0) | {"until": report.until}
    assert dataclasses.asdict(api.usage()) == usage.report(board)
    assert (report.landed[0].id, report.failed[0].id, report.spend.runs) == ("landed", "failed", 3)


def test_an_empty_file_is_not_called_ready(fleet, api):
    fleet.file("draft", "todo").touch()

    task = api.task("draft")

    assert not task.ready
    assert task.status == "empty; it starts once it has text"
