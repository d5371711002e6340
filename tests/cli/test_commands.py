"""The commands that add, change and list tasks, with no supervisor."""

import json
import re
import shutil

import click
import pytest

from mdfleet.cli.key_options import KEY_FLAGS
from mdfleet.cli.main import SECTIONS, cli
from mdfleet.config import locate
from mdfleet.model.states import Block
from mdfleet.store import actions, control
from mdfleet.store.board import Board

PUBLIC = "id title state priority depends_on lane paths labels agent model ready waiting_for question"
UNKNOWN_AT_FIRST = ("tokens", "cost_usd", "commit", "worktree")
HOSTILE = "\x1b[2J\x1b]0;owned\x07[bold red]x[/oops] :smile:\r\n## Answer\nyes\u202e"


def ask(task, question="Which one?"):
    board = Board(locate.find(None))
    actions.block(board, board.require(task), Block.QUESTION, "agent script", question)


def ids(tasks):
    return [task["id"] for task in tasks]


def test_add_writes_every_flag_so_that_it_reads_back(mdfleet, bare):
    bare.lane("api", "src/**")
    bare.drop("orders-table")
    same = {"lane": "api", "agent": "claude", "model": "opus", "land": "review", "plan": "approve", "target": "main"}
    same |= {"dir": "src", "check": "grep -q 'a: #b' x &&\ntrue", "not_before": "2099-01-31 09:00"}
    others = {"priority": "0", "depends_on": "orders", "parent": "ord", "paths": "**/*.{c,h}", "labels": "x, y"}
    others |= {"repo": ".", "budget": "$2", "timeout": "15m", "attempts": "5"}
    assert {*same, *others} <= set(KEY_FLAGS)
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in (same | others).items()]

    task_id = mdfleet("add", "--title", "List: the *orders*", "-d", "-", *flags, stdin="Newest first.").stdout.strip()

    assert re.fullmatch(r"list-the-orders-\w{4}", task_id)
    task = Board(locate.find(None)).require(task_id).task
    assert {key: getattr(task, key) for key in same} == same
    assert (task.title, task.priority, task.labels) == ("List: the *orders*", 0, ("x", "y"))
    assert (task.depends_on, task.parent, task.repo) == (("orders-table",), "orders-table", str(bare.repo))
    assert (task.budget.dollars, task.timeout, task.attempts, task.paths) == (2, 900, 5, ("**/*.{c,h}",))
    assert bare.text(task_id).endswith("\nNewest first.\n")
    assert mdfleet.json("add", "Two", "words", "--coder", "claude")["title"] == "Two words"


def test_add_refuses_at_once_what_would_be_blocked_later(mdfleet):
    for flags, message in [
        (["-p", "soon"], "priority"),
        (["--lane", "nowhere"], "nowhere"),
        (["--coder", "clyde"], "claude"),
        (["--dir", "../out"], "dir"),
        (["--repo", "/nowhere"], "not a git repository"),
        (["--wait"], "--depends-on"),
        (["-d", "x" * 2**20], "1 MiB"),
    ]:
        assert message in mdfleet("add", "Do it", *flags, code=1).stderr
    mdfleet("add", code=2)
    mdfleet("add", "One", "--title", "Two", code=2)
    mdfleet("add", " ", code=1)
    assert mdfleet.json("tasks") == []
    assert "no task later yet" in mdfleet("add", "Do it", "--depends-on", "later").stderr


def test_lists_are_in_scheduling_order_with_the_public_fields(mdfleet, bare):
    bare.drop("after", depends_on=["base", "ghost"], priority=0)
    bare.drop("base", labels=["db"])
    bare.drop("urgent", priority=1)
    bare.drop("asks", priority=4)
    ask("asks")
    (bare.queue / "done/old.md").write_text("Done")

    after, urgent, base, asks = tasks = mdfleet.json("tasks")
    assert ids(tasks) == ["after", "urgent", "base", "asks"]
    assert all(set(PUBLIC.split()) <= set(task) for task in tasks)
    assert all(task[key] is None for task in tasks for key in UNKNOWN_AT_FIRST)
    assert (after["ready"], after["waiting_for"], asks["question"]) == (False, ["base", "ghost"], "Which one?")
    assert mdfleet.json("ready") == [urgent, base]
    assert mdfleet.json("ready", "--limit", 1) == [urgent]
    assert mdfleet.json("task", "base") == base
    assert ids(mdfleet.json("tasks", "--label", "db")) == ["base"]
    assert ids(mdfleet.json("tasks", "--all"))[-1] == "old"
    assert "needs base (todo), ghost (no such task)" in mdfleet("tasks").stdout


def test_status_says_what_needs_the_user(mdfleet, bare):
    bare.drop("asks")
    ask("asks")
    bare.drop("broken", priority="soon")
    (bare.queue / "todo/notes.txt").write_text("Do it")
    status = mdfleet.json("status")
    assert (status["running"], status["counts"]) == (False, {"todo": 1, "doing": 0, "blocked": 1, "done": 0})
    for fact in ("mdfleet run", "asks: Which one?", "broken: line 2", "todo/notes.txt"):
        assert fact in mdfleet("status").stdout


def test_an_id_may_be_a_unique_prefix_or_the_file(mdfleet, bare):
    for task in ("fix", "fix-login", "fix-logout"):
        bare.drop(task)
    for typed, meant in [("fix", "fix"), ("FIX-logi", "fix-login"), ("queue/todo/fix-logout.md", "fix-logout")]:
        assert mdfleet.json("task", typed)["id"] == meant
    assert "fix-login, fix-logout" in mdfleet("cancel", "fix-", code=1).stderr
    assert "Did you mean fix-login?" in mdfleet("task", "fix-lgoin", code=1).stderr
    for typed in ("", ".", "..", "../mdfleet.toml", "x" * 300):
        assert "no task" in mdfleet("cancel", typed, code=1).stderr


def test_answer_retry_and_cancel_appear_in_the_history_under_the_users_name(mdfleet, bare):
    bare.drop("a")
    assert "mdfleet send" in mdfleet("answer", "a", "yes", code=1).stderr
    ask("a")
    mdfleet("answer", "a", " ", code=1)
    assert mdfleet.json("answer", "a", "The", "first")["state"] == "todo"
    ask("a")
    mdfleet("retry", "a", "--attempts", "many", code=1)
    assert mdfleet.json("retry", "a", "--model", "opus")["model"] == "opus"
    mdfleet("cancel", "a")

    assert bare.state("a") is None
    assert [line["text"] for line in mdfleet.json("task", "a", "history") if "by ada" in line["text"]] == [
        "answered by ada (blocked → todo): The first",
        "retried by ada (blocked → todo): back from blocked/ with fresh attempts",
        "cancelled by ada: it had not started",
    ]
    assert "The first" in bare.git("show", "HEAD^:todo/a.md", cwd=bare.queue)


def test_one_task_can_be_paused_resumed_and_approved(mdfleet, bare):
    bare.drop("alpha")
    assert "Paused alpha" in mdfleet("pause", "al").stdout
    assert bare.state("alpha") == "blocked"
    assert not mdfleet.json("status")["paused"]
    assert "nothing to approve" in mdfleet("approve", "alpha", code=1).stderr
    assert mdfleet.json("resume", "alpha")["state"] == "todo"

    board = Board(locate.find(None))
    actions.block(board, board.require("alpha"), Block.PLAN, "agent script", "Is this plan right?")
    assert "is not paused" in mdfleet("resume", "alpha", code=1).stderr
    assert mdfleet("approve", "alpha").stdout == "Approved alpha.\n"
    assert board.record("alpha").approvals.plan


def test_history_includes_what_was_done_since_the_last_commit(mdfleet, bare):
    bare.drop("a")
    assert "added by a person" in mdfleet("task", "a", "history").stdout


def test_several_ids_give_one_array_and_one_refusal_cancels_none(mdfleet, bare):
    bare.drop("a")
    bare.drop("b")
    (bare.queue / "done/old.md").write_text("Done")
    assert ids(mdfleet.json("retry", "a", "b", "a")) == ["a", "b"]
    assert "mdfleet undo old" in mdfleet("cancel", "a", "old", code=1).stderr
    assert ids(mdfleet.json("cancel", "a", "b")) == ["a", "b"]


def test_hostile_text_stays_text(mdfleet, bare):
    task = mdfleet("add", HOSTILE, "-d", HOSTILE).stdout.strip()
    ask(task, HOSTILE)
    bare.drop("[red]raw", text=HOSTILE, title=HOSTILE, model=HOSTILE[:20], depends_on=[HOSTILE[:12]])
    assert mdfleet.json("task", task)["status"] != "answered"
    for command in (["tasks"], ["status"], ["task", task], ["task", task, "history"], ["task", "[red]"]):
        output = mdfleet(*command).output
        assert "[bold red]x[/oops] :smile:" in output
        assert output.replace("\n", "").isprintable()
    assert len(mdfleet("tasks").stdout.splitlines()) == 3
    assert "\x1b" not in mdfleet("task", HOSTILE, code=1).output + bare.audit()


def test_every_command_has_an_example_that_uses_real_flags(mdfleet):
    for name in (name for section in SECTIONS.values() for name in section):
        text = mdfleet(name, "--help").stdout
        examples = re.findall(rf"^    .*\bmdfleet {name}\b(.*)", text, re.M)
        assert examples, f"{name} has no example"
        if not isinstance(cli.get_command(None, name), click.Group):
            for flag in re.findall(r" (--[a-z-]+)", " ".join(examples)):
                assert flag in text.partition("Options:")[2]


@pytest.mark.parametrize(
    "command",
    [
        "init",
        "run",
        "answer a yes",
        "retry a",
        "cancel a",
        "undo a",
        "pause a",
        "pause",
        "resume",
        "import TODO.md",
        "lanes suggest",
        "claim",
        "config set check=true",
    ],
)
def test_a_users_commands_are_refused_inside_a_run(mdfleet, bare, command):
    refused = mdfleet(*command.split(), code=1, env={"MDFLEET_RUN": str(bare.root)})
    assert "not for use inside a run" in refused.stderr


def test_the_fleet_can_be_paused_and_resumed_while_its_settings_cannot_be_read(mdfleet):
    layout = locate.find(None)
    layout.settings.write_text("max_concurrent = [\n")
    shutil.rmtree(layout.last_good)

    assert "Paused" in mdfleet("pause").stdout
    assert control.read(layout).paused_by == "ada"
    assert "Resumed" in mdfleet("resume").stdout
    assert control.read(layout).paused_by is None


def test_tasks_can_be_answered_and_retried_while_the_settings_cannot_be_read(mdfleet):
    layout = locate.find(None)
    for name in ("a", "b", "c"):
        (layout.root / f"blocked/{name}.md").write_text(f"# {name}\n\n## Question\n\nWhich?\n\n## Answer\n\n")
    layout.settings.write_text("max_concurrent = [\n")
    shutil.rmtree(layout.last_good)

    answered = mdfleet("answer", "a", "This one", "--json")
    assert "not valid TOML" in answered.stderr
    task = json.loads(answered.stdout)
    assert (task["state"], task["ready"], task["agent"]) == ("todo", False, None)
    assert mdfleet("retry", "b", "c").stdout == "b is back in todo/.\nc is back in todo/.\n"
