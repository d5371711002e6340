"""Input at and over the documented size limits, through the entry points that other tests do not cover."""

import pytest

from mdfleet.workflows.spec import documents
from mdfleet.workflows.spec.outline import InvalidDocument
from support.fleet import replace

pytestmark = pytest.mark.slow
MIB = 2**20
ASKS = '[ $RUN != 1 ] || mdfleet ask "Well?"'


def padded(text, size):
    return text + ("x" * 99 + "\n") * ((size - len(text)) // 100) + "\n" * ((size - len(text)) % 100)


def test_a_task_at_the_limit_is_not_pushed_over_it_by_what_mdfleet_appends(fleet):
    path = fleet.drop("big", ASKS)
    replace(path, padded(path.read_text(), MIB))
    fleet.run(code=3)
    assert fleet.task("big")["question"] == "Well?"
    fleet.type_answer("big", "Go on")
    fleet.run()
    assert fleet.task("big")["title"] == "Task big"


def test_a_late_save_far_over_the_limit_is_kept_whole_and_reported(fleet):
    text = fleet.drop("asks", ASKS).read_text()
    fleet.run(code=3)
    replace(fleet.file("asks", "todo"), padded(text, 3 * MIB) + "The very end.\n")
    fleet.run(code=3)
    [kept] = [text for path in fleet.queue.glob("*/asks*.md") if "The very end." in (text := path.read_text())]
    assert "over the limit of 1 MiB" in kept


def test_an_answer_over_the_limit_is_kept_and_reported(fleet):
    fleet.drop("asks", ASKS)
    fleet.run(code=3)
    fleet.type_answer("asks", padded("", 3 * MIB) + "The very end.")
    fleet.run(code=3)
    assert "over the limit of 1 MiB" in fleet.task("asks")["status"]
    assert "The very end." in fleet.text("asks")
    replace(fleet.file("asks"), fleet.text("asks").partition("xxx")[0] + "Go on\n")
    fleet.run()


def test_an_agents_oversized_note_is_truncated_with_a_notice_and_a_users_note_is_not(fleet):
    (notes := fleet.queue / "notes/writes").mkdir()
    (notes / "KNOWLEDGE.md").write_text(padded("", 3 * MIB))
    fleet.drop("writes", f'yes | head -c {MIB + 1} > "$MDFLEET_RUN/PLAN.md"')
    fleet.run()
    assert (notes / "PLAN.md").read_text().endswith("cut at the limit of 1 MiB.\n")
    assert (notes / "KNOWLEDGE.md").stat().st_size == 3 * MIB


@pytest.mark.parametrize(("pattern", "limit"), [("a" * 1025, "1024 characters"), ("{a,b}" * 9, "256")])
def test_a_glob_over_its_limits_is_refused(fleet, pattern, limit):
    assert limit in fleet.cli("add", "Wide", "--paths", pattern, code=1).stderr


def test_a_spec_document_over_its_limit_is_refused(tmp_path):
    (path := tmp_path / "design.md").write_text("x" * 100_000)
    assert documents.load(path)
    path.write_text("x" * 100_001)
    with pytest.raises(InvalidDocument, match="100 kB"):
        documents.load(path)


def test_an_import_over_its_limit_is_refused(fleet):
    with (fleet.repo / "issues.jsonl").open("wb") as file:
        file.truncate(256 * MIB + 1)
    assert "256 MiB" in fleet.cli("import", "issues.jsonl", code=1).stderr
    assert fleet.json("tasks") == []
