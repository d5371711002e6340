"""`mdfleet import`, run as a command."""

import json
import shutil
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parents[1] / "data/imports"
BEADS = SAMPLES / "beads-written-from-schema.jsonl"


def imported(fleet, path, *flags, **options):
    """The new tasks' ids, by title."""
    sources = fleet.json("import", path, *flags, **options)["sources"]
    return {task["title"]: task["id"] for source in sources for task in source["imported"]}


@pytest.mark.slow
def test_a_running_fleet_starts_only_open_work_and_the_epic_last(fleet):
    fleet.start()
    ids = imported(fleet, BEADS)
    fleet.until(ids["Checkout flow"], "done")

    assert fleet.runs() == [ids["Cart page"], ids["Receipt email"], ids["Checkout flow"]]
    assert "it has the status “deferred”" in fleet.file(ids["Loyalty cards"], "blocked").read_text()
    (commit,) = fleet.git("log", "--format=%H", "--grep=imported by ada", cwd=fleet.queue).split()
    assert fleet.git("show", "-s", "--format=%B", commit, cwd=fleet.queue).count("imported by ada") == 6

    parked = ids["Fix: café prices round wrongly (#12)"]
    fleet.type_answer(parked, "The tax rules are in.")
    fleet.until(parked, "done")


def test_importing_again_adds_only_what_is_new_whatever_became_of_the_rest(fleet):
    ids = imported(fleet, BEADS)
    fleet.cli("cancel", ids["Loyalty cards"])
    fleet.file(ids["Set up order database"]).unlink()
    fleet.file(ids["Cart page"]).write_text("# My own words\n")
    parent = {"depends_on_id": "lem-a1b", "type": "parent-child"}
    later = fleet.root / "later.jsonl"
    child = json.dumps({"id": "lem-a1b.3", "title": "Refunds", "dependencies": [parent]})
    later.write_text(BEADS.read_text().replace("Receipt email", "Receipts") + child)

    new = imported(fleet, later)

    assert list(new) == ["Refunds"]
    assert fleet.text(ids["Cart page"]) == "# My own words\n"
    assert new["Refunds"] in fleet.task(ids["Checkout flow"])["depends_on"]


def test_a_dry_run_of_a_project_finds_every_source_and_changes_nothing(fleet):
    shutil.copytree(SAMPLES / "backlog", fleet.repo / ".backlog")
    shutil.copytree(SAMPLES / "sddw", fleet.repo / ".sddw")
    shutil.copy(SAMPLES / "TODO.md", fleet.repo)
    (fleet.repo / ".beads").mkdir()
    (fleet.repo / ".beads/issues.jsonl").write_text("<<<<<<< HEAD\n" + BEADS.read_text())

    done = fleet.cli("import", ".", "--dry-run")

    for expected in ("(beads): 3 todo", "(backlog): 4 todo", "(sddw): 1 todo", "(checklist): 3 todo", "it is archived"):
        assert expected in done.stdout
    assert "Not imported: issues.jsonl:1: not JSON" in done.stderr
    assert not list(fleet.queue.glob("*/*-*.md"))


def test_a_central_queue_keeps_two_repositories_lists_apart(bare):
    bare.cli("init", "--global")
    for name in ("shop", "blog"):
        repo = bare.root / name
        bare.git("init", "-q", repo)
        (repo / "TODO.md").write_text("- [ ] Write tests\n")
        task = imported(bare, repo, cwd=bare.root)["Write tests"]
        assert f"repo: {repo}\n" in (bare.home / f"queue/todo/{task}.md").read_text()


def test_it_is_refused_inside_a_run_and_where_there_are_no_tasks(fleet):
    assert "not for use inside a run" in fleet.cli("import", BEADS, env={"MDFLEET_RUN": str(fleet.out)}, code=1).stderr
    assert "found no tasks in README.md" in fleet.cli("import", "README.md", code=1).stderr
