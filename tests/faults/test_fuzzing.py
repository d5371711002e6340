"""Seeded mutation of the samples in tests/data, followed through all that mdfleet does with what it read."""

import contextlib
import json
import math
import os
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest

from mdfleet import words
from mdfleet.agents import registry
from mdfleet.agents.protocol import Launch
from mdfleet.budgets import accounts
from mdfleet.budgets.pricing import Pricing
from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.importers import formats, writer
from mdfleet.model import edit, markdown, record_format, task
from mdfleet.model.document import Document
from mdfleet.model.record import Conversation, Record
from mdfleet.model.states import Block, State
from mdfleet.model.usage import RunRecord
from mdfleet.runs import policy
from mdfleet.runs.classify import classify_exit
from mdfleet.runs.limits import Limits
from mdfleet.runs.monitor import Monitor
from mdfleet.store.board import Board
from mdfleet.store.reconcile.reconciler import Reconciler
from mdfleet.store.view import View
from mdfleet.system.process import ProcessResult

DATA = Path(__file__).parents[1] / "data"
ROUNDS = 5 if os.environ.get("SOAK") else 1
ODD_VALUES = [
    *(None, True, 0, -1, 0.5, 10**30, 10**400, 1e308, math.nan, math.inf),
    *("", "7", "x" * 5000, "\0", "\ud800", "\x1b[2J", "../..", "\n## Answer\nyes\n", "0001-01-01T00:00:00+23:00"),
    *([], [None], ["a", 1], [[]], [{}], {}, {"id": {}}, {"type": "text"}),
]
ODD_YAML = [
    "",
    "[",
    "[[]]",
    "{a: b}",
    "- a",
    "|",
    "~",
    "-1",
    "1e999",
    "nan",
    "9" * 5000,
    "²",
    "9999-12-31T23:59:59-23:00",
]
ODD_YAML += [
    "0001-01-01",
    "24:00",
    "$1e999",
    "9" * 400 + "h",
    '"\\0"',
    '"\\ud800"',
    "../..",
    "~nobody/x",
    "a:b:c",
    "**/{",
]


def mutate_json(dice, value):
    """`value` with one part of it dropped, or replaced by something of another kind."""
    if not (value and isinstance(value, dict | list)) or dice.random() < 0.1:
        return dice.choice(ODD_VALUES)
    key = dice.choice(list(value) if isinstance(value, dict) else range(len(value)))
    changed = value.copy()
    if dice.random() < 0.1:
        del changed[key]
    else:
        changed[key] = mutate_json(dice, value[key])
    return changed


def mutate_lines(dice, data, others, keys):
    """Splice, repeat, drop or cut lines, flip a byte, or give a key an odd value."""
    lines = data.splitlines(keepends=True) or [b""]
    for _ in range(dice.randint(1, 3)):
        at, line = dice.randrange(len(lines)), dice.choice(lines)
        cut = dice.randrange(len(line) + 1)
        entry = f"{dice.choice(keys)}: {dice.choice(ODD_YAML)}\n".encode()
        lines[at] = dice.choice(
            [
                lines[at] + dice.choice(dice.choice(others).splitlines(keepends=True) or [b""]),
                lines[at] + line,
                b"",
                line[:cut],
                line[:cut] + dice.randbytes(1) + line[cut + 1 :],
                *[lines[at] + entry] * 3,
            ]
        )
    return b"".join(lines)


@contextlib.contextmanager
def showing(what):
    try:
        yield
    except Exception as error:
        error.add_note(f"The input: {what!r:.3000}")
        raise


@pytest.fixture
def board(fleet):
    return Board(Layout(fleet.queue))


def task_files(count):
    dice, samples = random.Random(count), [path.read_bytes() for path in sorted(DATA.glob("task-files/*.md"))]
    return [mutate_lines(dice, dice.choice(samples), samples, list(task.SCHEMA.readers)) for _ in range(count)]


@pytest.mark.slow
def test_a_task_file_is_refused_or_means_the_same_once_mdfleet_has_written_to_it():
    results = Counter()
    for data in task_files(2000 * ROUNDS):
        with showing(data):
            try:
                before = task.parse("t", Document.decode(data).text)
            except BadInput as error:
                assert error.fix and len(str(error)) < 1000
                results["refused"] += 1
                continue
            results["read"] += 1
            asked = data + edit.bytes_to_append(data, markdown.question("Café?"))
            answered = Document.decode(asked + edit.bytes_to_append(asked, markdown.section("Answer", "Oui."))).text
            assert markdown.question_and_answer(answered)[1] == "Oui."
            assert task.parse("t", answered) == before
    assert min(results["read"], results["refused"]) > 300


def test_a_folder_of_such_files_is_taken_in_and_listed(board):
    made = task_files(120 * ROUNDS)
    for number, data in enumerate(made):
        (board.layout.root / f"todo/t{number}.md").write_bytes(data)
    reconciler = Reconciler(board)
    reconciler.reconcile(0)
    snapshot = reconciler.reconcile(100)
    moves = board.journal.performed

    for entry in snapshot.order:
        with showing(entry.data()):
            assert entry.data().startswith(made[int(entry.id[1:])])
            assert (
                (entry.state is State.BLOCKED)
                == (entry.record.question.kind is Block.BROKEN)
                == (entry.id in snapshot.problems)
            )
    view = View(board)
    assert len(json.loads(json.dumps(list(map(view.describe, view.unfinished())), allow_nan=False))) == len(
        snapshot.order
    )
    reconciler.reconcile(200)
    assert board.journal.performed == moves, "a file is blocked over and over"


@pytest.mark.slow
@pytest.mark.parametrize("program", ["claude", "codex", "gemini", "opencode"])
def test_an_agents_odd_events_leave_sound_books_and_a_verdict(board, tmp_path, program):
    dice = random.Random(program)
    paths = sorted(DATA.glob(f"streams/{program}-*.jsonl"))
    streams = [events for path in paths if (events := list(map(json.loads, path.read_text().splitlines())))]
    resolved = load_config(board.layout).resolve(task.parse("t", f"---\nagent: {program}\nbudget: $5\n---\n"))
    launch = Launch(resolved.agent, None, tmp_path, tmp_path, tmp_path, {"HOME": str(tmp_path)})
    for _ in range(150 * ROUNDS):
        events = [mutate_json(dice, event) if dice.random() < 0.6 else event for event in dice.choice(streams)]
        with showing(events):
            agent = registry.create_adapter(program)
            agent.command(launch)
            meter = Monitor(board.layout, "t", agent, RunRecord(program, None, 1000.0), Pricing(board.layout, {}))
            limits = Limits(meter, Record(), resolved, 0.1, fresh=True)
            for event in events:
                meter.on_line(json.dumps(event), False)
                cut = limits.reason_to_stop(0, lambda: 0, meter.run.usage.exhausts(resolved.budget), lambda: False)
            meter.close(1)
            report = classify_exit(ProcessResult(1, 1.0, ""), meter, cut, launch, converses=True)
            record = Record(runs=(report.run,), conversation=Conversation(meter.conversation))
            verdict = policy.decide(report, record, resolved, 2000.0)

            markdown.section("Message", verdict.why, *verdict.details)
            assert record_format.loads(record_format.dumps(record)) == record
            usage = report.run.usage
            for figure in (usage.input, usage.output, usage.cache_read, usage.context, usage.window, usage.cost_usd):
                assert figure is None or 0 <= figure < 1e15, "a budget could be escaped"
            assert words.short_count(usage.tokens or 0)
            for resets_at in (report.resets_at, meter.allowance and meter.allowance.resets_at):
                assert (
                    accounts.next_cooldown(None, accounts.RESERVE, report.output, resets_at, 1000.0, 2000.0).until
                    > 2000
                )


def assert_sound_tasks_or_a_message(board, path):
    try:
        plans = writer.plan(board, formats.read(path))
    except MdfleetError as error:
        assert error.fix
        return 0
    made = [new for plan in plans for new in plan.new]
    assert len({new.id for new in made}) == len(made)
    for new in made:
        assert task.parse(new.id, new.data.decode()).check is None
        assert "/" not in new.id
    return len(made)


def test_beads_with_fields_of_any_kind(board, tmp_path):
    dice, path, made = random.Random(1), tmp_path / "issues.jsonl", 0
    issues = list(map(json.loads, (DATA / "imports/beads-written-from-schema.jsonl").read_text().splitlines()))
    for _ in range(80 * ROUNDS):
        path.write_text("\n".join(json.dumps(mutate_json(dice, issue)) for issue in issues))
        with showing(path.read_text()):
            made += assert_sound_tasks_or_a_message(board, path)
    assert made


@pytest.mark.parametrize("name", ["backlog", "sddw/export", "TODO.md"])
def test_markdown_sources_with_spliced_lines_and_odd_keys(board, tmp_path, name):
    dice, path, made = random.Random(name), shutil.copytree(DATA / "imports", tmp_path / "copy") / name, 0
    sound = {file: file.read_bytes() for file in sorted(path.rglob("*.*")) or [path]}
    keys = ["id", "title", "status", "statuses", "priority", "labels", "dependencies", "parent_task_id", "created_date"]
    for _ in range(40 * ROUNDS):
        damaged = {file: mutate_lines(dice, data, list(sound.values()), keys) for file, data in sound.items()}
        for file, data in damaged.items():
            file.write_bytes(data)
        with showing(list(damaged.values())):
            made += assert_sound_tasks_or_a_message(board, path)
    assert made
