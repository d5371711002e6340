"""A queue that an earlier version wrote opens whole, and its unfinished work goes on.

The queues in data/format-* are never rewritten. To keep a queue of a later format beside them:

    KEEP=tests/data/format-3 pytest tests/release/test_formats.py -k this_version
"""

import json
import os
import re
from pathlib import Path

import pytest

from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.model import record_format
from mdfleet.model.states import Block, Phase, State
from mdfleet.store import claim_origin
from support import experiment, rich_queue
from support.fleet import FleetDriver

DATA = Path(__file__).parents[1] / "data"
ANSWERS = dict.fromkeys(["asks", "paused", "failed", "plans", "reviewed", "obstructed"], "yes")
ANSWERS |= {"spent": "1M", "race": "rival", "study-2": "no"}
each_format = pytest.mark.parametrize("kept", sorted(DATA.glob("format-*")), ids=lambda path: path.name)


def holds(whole, part):
    """Later versions may add keys."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    return len(whole) == len(part) and all(map(holds, whole, part)) if isinstance(part, list) else whole == part


def assert_opens_whole(fleet, kept):
    assert rich_queue.reported_tasks(fleet) == json.loads((kept / "shown.json").read_text())
    records = [path.read_text() for path in fleet.queue.glob("notes/*/record.json")]
    for text in records:
        assert holds(
            json.loads(record_format.dumps(record_format.loads(text))),
            json.loads(text) | {"format": record_format.FORMAT},
        ), text
    assert not load_config(Layout(fleet.queue)).problems
    assert "paused by ada" in fleet.cli("status").stdout
    assert "landed as" in fleet.cli("task", "landed", "history").stdout
    assert "in a hurry" in fleet.cli("task", "unaudited", "history").stdout
    assert fleet.cli("task", "landed", "knowledge").stdout.strip() == "Newest first."
    assert "+before" in fleet.cli("task", "asks", "diff").stdout
    assert [entry["check"] for entry in fleet.json("compare", "race")["entries"]] == ["passed", "passed"]
    assert "tune" in fleet.cli("report", "--since", "2020-01-01").stdout
    return list(map(record_format.loads, records))


def make_it_the_original(fleet):
    """A restored queue is a copy, and would ask before it went on with each claim that names another queue."""
    origin = f'"origin": "{claim_origin.identity(Layout(fleet.queue))}"'
    for record in fleet.queue.glob("notes/*/record.json"):
        record.write_text(re.sub(r'"origin": "\w+"', origin, record.read_text()))


def assert_goes_on(fleet):
    make_it_the_original(fleet)
    if fleet.file("proposed", "doing").exists():  # Its pull request could never be opened.
        fleet.cli("cancel", "proposed")
    for gate in rich_queue.GATES:
        fleet.open(gate)
    fleet.git("branch", "-D", "mdfleet/obstructed/in-the-way")
    for task, answer in ANSWERS.items():
        fleet.cli("answer", task, answer)
    fleet.file("broken").write_text(fleet.text("broken").replace('"soonish"', "1", 1))
    fleet.cli("release", "by-hand")
    fleet.cli("resume")
    for _ in ("analysis", "design", "tasks"):
        fleet.cli("answer", "spec", "yes")
        fleet.run(code=3)

    assert [(task["id"], task["status"]) for task in fleet.json("tasks")] == [
        ("later", "not before 2999-01-01 00:00:00")
    ]
    landed = [task for task in fleet.landed() if task != "extended"]
    has_follow_ups = fleet.file("extended", "done").exists()  # Format 1 had none.
    assert fleet.landed().count("extended") == 3 * has_follow_ups
    assert len(landed) == len(set(landed))
    assert {"being-checked", "runs", "unaudited", "follows", "plans", "reviewed", "broken", "spec-table"} <= set(landed)
    for task in ("asks", "half-answered", "paused", "failed", "spent", "parked", "backs-off"):
        assert (fleet.repo / f"{task}.txt").read_text().startswith("before\n")
    assert (fleet.repo / "race.txt").read_text() == "race.rival\n"
    assert experiment.verdicts(fleet) == ["baseline 100", "keep 105", "keep 108", "discard 107"]
    assert not {"being-checked", "reviewed", "race.rival", "spec.requirements", "tune.trial-2"} & set(fleet.runs())


@each_format
def test_it_opens_whole(bare, kept):
    rich_queue.restore(bare, kept)
    assert_opens_whole(bare, kept)


@pytest.mark.slow
@each_format
def test_its_unfinished_work_goes_on(bare, kept):
    rich_queue.restore(bare, kept)
    assert_goes_on(bare)


@pytest.mark.slow
def test_a_queue_of_this_version_has_every_state_and_its_format_is_kept(bare):
    kept = Path(os.environ.get("KEEP", bare.root / "kept")).absolute()
    rich_queue.write(bare)
    rich_queue.save(bare, kept)
    rich_queue.restore(elsewhere := FleetDriver(bare.root / "elsewhere"), kept)
    records = assert_opens_whole(elsewhere, kept)
    assert {part for record in records for part in (record.state, record.phase, record.question.kind)} >= {
        *State,
        *Phase,
        *Block,
    }
    assert (DATA / f"format-{record_format.FORMAT}").is_dir()


@pytest.mark.slow
@each_format
def test_its_finished_task_is_followed_up_with_exactly_what_was_typed(bare, kept):
    rich_queue.restore(bare, kept)
    bare.cli("audit")
    file = bare.file("landed", "done")
    file.write_text(file.read_text() + "Sort them too\n")
    bare.cli("retry", "landed")
    assert record_format.loads((bare.queue / "notes/landed/record.json").read_text()).follow_up.title == "Sort them too"
