"""Plain git tells who did what to a task, and when."""

import json
import time
from types import SimpleNamespace

import pytest

from mdfleet import Fleet
from mdfleet.model.events import PERSON, Event
from mdfleet.model.states import Block
from mdfleet.model.verbs import Verb
from mdfleet.store import actions
from mdfleet.store.audit import history, messages, shaping
from mdfleet.store.audit.commit import Commit
from support.fleet import wait_for

QUESTION = "From what total is shipping free?"


@pytest.fixture
def git(store):
    """Brings the audit trail up to date, and returns the lines that a git command prints."""

    def run(*args):
        history.commit(store.board)
        return store.fleet.git(*args, cwd=store.layout.root).splitlines()

    return run


def ask_and_land(store, text):
    store.start("shipping", text)
    store.start("stock", "Count what is left\n")
    store.ask("shipping", QUESTION)
    store.append("blocked/shipping.md", "From $50\n")
    store.settle()
    store.start("shipping")
    store.finish("shipping")


def test_each_event_is_a_commit_by_whoever_acted_with_only_its_tasks_files(store, git):
    ask_and_land(store, "Charge for shipping.\n" * 40)

    assert git("log", "--reverse", "--format=%an: %s")[1:] == [
        "Ada: shipping: dropped into todo/",
        "supervisor: shipping: started",
        "Ada: stock: dropped into todo/",
        "supervisor: stock: started",
        f'agent script: shipping: asked "{QUESTION}"',
        'Ada: shipping: answered "From $50"',
        "supervisor: shipping: started",
        "supervisor: shipping: finished",
    ]
    for commit in git("rev-list", "HEAD")[:-1]:
        task, _, *paths = filter(bool, git("show", "--name-only", "--format=%(trailers)", commit))
        assert paths and all(task.removeprefix("Mdfleet-Task: ") in path for path in paths)


@pytest.mark.parametrize("text", ["Ship it", "Ship it\r\n", "Ship it\n" * 200], ids=["bare", "CRLF", "long"])
def test_follow_and_blame_reach_the_drop_however_much_the_file_grows(store, git, text):
    ask_and_land(store, text)

    assert git("log", "--follow", "--format=%s", "done/shipping.md")[-1] == "shipping: dropped into todo/"
    blamed = git("blame", "-w", "--line-porcelain", "done/shipping.md")
    authors = [line.removeprefix("author ") for line in blamed if line.startswith("author ")]
    by_line = dict(zip([line.strip() for line in blamed if line.startswith("\t")], authors, strict=True))
    assert by_line["Ship it"] == "Ada"
    assert [by_line[line] for line in (f"> {QUESTION}", "From $50", "Fine.")] == ["agent script", "Ada", "supervisor"]


def test_a_commit_holds_the_file_and_the_record_as_its_event_left_them(store, git):
    ask_and_land(store, "Charge for shipping.\n")

    (asked,) = git("log", "--format=%H", "--grep=asked")
    text = git("show", f"{asked}:blocked/shipping.md")
    assert f"> {QUESTION}" in text and "From $50" not in text
    assert json.loads("".join(git("show", f"{asked}:notes/shipping/record.json")))["state"] == "blocked"


def test_an_event_is_dated_when_it_happened_and_not_when_it_is_committed(store, git, monkeypatch):
    store.write("todo/waits.md", "Wait\n")
    store.start("a", "Do it\n")
    happened = time.time()
    tomorrow = SimpleNamespace(time=lambda: happened + 86_400)
    for module in ("other_files", "writer"):
        monkeypatch.setattr(f"mdfleet.store.audit.{module}.time", tomorrow)

    dates = [int(date) for line in git("log", "--format=%at %ct") for date in line.split()]
    assert len(dates) == 8 and max(dates) <= happened


def test_since_finds_an_event_behind_one_that_was_committed_late(store, git):
    git("log")
    event = {"task": "a", "verb": "saved", "by": "the supervisor", "why": ""}
    (store.layout.journal / "01700000000000000000.json").write_text(json.dumps({"event": event}))

    assert git("log", "-1", "--format=%at") == ["1700000000"]
    assert "queue: created" in git("log", "--since=1 hour ago", "--format=%s")


def test_a_move_in_the_first_releases_journal_is_committed_without_its_text(store, git):
    store.start("a", "Do it\n")
    store.ask("a")
    for path in store.layout.journal.iterdir():
        intent = json.loads(path.read_text())
        path.write_text(json.dumps({key: intent[key] for key in ("event", "record", "content", "offset")}))

    assert git("log", "-1", "--format=%s") == ['a: asked "Which one?"']
    assert git("status", "--porcelain") == [] and git("fsck", "--strict", "--no-dangling") == []


def test_a_command_is_by_its_own_user_whichever_process_commits_it(store, git, monkeypatch):
    store.fleet.git("config", "user.email", "ada@work.example")
    with monkeypatch.context() as patch:
        patch.setenv("GIT_AUTHOR_NAME", "Grace Hopper")
        patch.setattr("mdfleet.api.audit.commit_soon", lambda board: None)
        Fleet(store.layout.root).add("One")
        Fleet(store.layout.root, by="the <nightly>\njob").add("Two")

    assert git("log", "-2", "--format=%an <%ae>") == ["the nightly job <>", "Grace Hopper <ada@work.example>"]


def test_notes_go_with_the_run_that_wrote_them_and_index_pages_with_neither(store, git):
    store.start("a", "Do it\n" * 50)
    store.let_the_clock_tick("doing")  # Otherwise the note could be dated before the start.
    store.write("notes/a/PLAN.md", "First this.\n")
    store.ask("a")
    assert git("log", "--format=%an: %s", "--", "notes/a/PLAN.md") == ['agent script: a: asked "Which one?"']

    store.write("notes/a/PLAN.md", "No, that.\n")
    assert git("log", "-1", "--format=%an: %s", "--", "notes/a/PLAN.md") == ["Ada: a: updated its notes"]
    with_pages = git("log", "--format=%s", "--", "notes/index.md", "notes/~index")
    assert set(with_pages) == {"queue: updated the index of the notes"}


def test_a_name_that_needs_quoting_is_committed_as_it_is(store, git):
    name = '"odd\\ \n é\udcff.txt'
    store.write(name, b"\xff\x00")
    assert git("status", "--porcelain") == [] and len(git("log", "--format=%h")) == 2


def test_very_many_like_changes_are_one_commit(store, git, monkeypatch):
    monkeypatch.setattr(shaping, "_MOST_OF_A_KIND", 2)
    for task in "abc":
        store.write(f"todo/{task}.md", f"Do {task}\n")

    assert git("log", "--format=%s") == ["queue: added 3 tasks", "queue: created"]
    assert store.history("b") == ["added by a person: dropped into todo/"]


def test_a_cancelled_tasks_last_edit_is_kept(store, git):
    store.start("a", "Do it\n")
    store.append("doing/a.md", "Quickly.\n")
    actions.cancel(store.board, store.board.require("a"), "ada")

    assert git("show", "HEAD^:doing/a.md") == ["Do it", "Quickly."]


def test_a_running_fleets_records_wait_for_their_tasks_next_event(fleet):
    fleet.cli("pause")
    fleet.start()
    (fleet.queue / "notes/a").mkdir()
    (fleet.queue / "notes/a/record.json").write_text("{}")
    added = fleet.cli("add", "Another").stdout.strip()

    wait_for(lambda: f"{added}: {Verb.ADDED}" in fleet.audit(), "the audit trail")
    assert "its notes" not in fleet.audit()


@pytest.mark.parametrize("mode", ["100755", "120000"])
def test_an_executable_or_linked_task_keeps_its_mode_in_every_commit(store, git, tmp_path, mode):
    if mode == "120000":
        (tmp_path / "elsewhere.md").write_text("Do it\n")
        store.path("todo/a.md").symlink_to(tmp_path / "elsewhere.md")
    else:
        store.write("todo/a.md", "Do it\n")
        store.path("todo/a.md").chmod(0o755)
    store.start("a")
    store.ask("a")
    git("log")
    with store.board.locked():
        store.board.amend(store.board.require("a"), Verb.WARNED, "the supervisor", "", "")

    changes = [line.split() for line in git("log", "--raw", "--no-renames", "--format=", "--", "*/a.md")]
    assert {new_mode for _, new_mode, *_ in changes} == {mode, "000000"}
    assert git("log", "--grep=edited") == [] and git("status", "--porcelain") == []


def test_an_answer_is_dated_when_it_was_typed_and_not_when_a_supervisor_read_it(store, git, monkeypatch):
    store.start("a", "Do it\n")
    store.ask("a")
    store.append("blocked/a.md", "The first\n")
    typed = time.time()
    monkeypatch.setattr("mdfleet.store.journal.time", SimpleNamespace(time_ns=lambda: int((typed + 3600) * 1e9)))
    store.settle()

    (date,) = git("log", "--format=%at", "--grep=answered")
    assert int(date) <= typed


def test_what_a_stopped_run_saves_is_not_by_a_person(store, git):
    store.start("a", "Do it\n")
    actions.cancel(store.board, store.board.require("a"), "ada")
    git("log")
    store.let_the_clock_tick("doing")  # Otherwise the note could be dated before the start.
    store.write("notes/a/PLAN.md", "First this.\n")
    store.write("notes/a/reply-20270101-120000-000.md", "Stopped.\n")

    assert git("log", "--format=%an", "--", "notes/a/*.md") == ["supervisor"]


def test_a_file_that_is_no_task_is_added_edited_and_deleted(store, git):
    store.path("recurring").mkdir(exist_ok=True)
    for text in ("One\n", "Two\n"):
        store.write("recurring/nightly.md", text)
        git("log")
    store.path("recurring/nightly.md").unlink()

    subjects = git("log", "--reverse", "--format=%s", "--", "recurring/nightly.md")
    assert subjects == [f"queue: {verb} recurring/nightly.md" for verb in ("added", "edited", "deleted")]


@pytest.mark.parametrize(
    ("event", "subject"),
    [
        (Event("a", Verb.STEERED, "ada", "use tabs"), 'a: steered "use tabs"'),
        (Event("a", Verb.GIVEN_FOLLOW_UP, PERSON, "Also b"), 'a: given a follow-up "Also b"'),
        (Event("a", Verb.BLOCKED, "ada", "The agent exited with 3."), "a: blocked. The agent exited with 3."),
        (Event("a", Verb.PAUSED, "ada", "Paused; its work is kept.", block=Block.PAUSED), "a: paused"),
        (Event("", Verb.EDITED, "ada", "removed lane api"), "queue: removed lane api"),
        (Event("a", Verb.ADDED, "a\0script", "One"), 'a: added "One"'),
    ],
)
def test_a_subject_reads_as_plain_words(event, subject):
    message = messages.compose(Commit.of(event, 0, {}))
    assert message.splitlines()[0] == subject and "\0" not in message
