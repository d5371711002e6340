"""The index leads to every note, and to nothing that is not there."""

import random
import shutil

import pytest

from mdfleet.store.notes import pages


def test_lanes_labels_and_parents_lead_to_each_artifact_and_its_gist(shelf, index):
    shelf.task("epic", state="todo")
    shelf.task("story", state="todo", parent="epic")
    shelf.noted("leaf", parent="story", lane="api", labels=["perf/db/reads", "urgent"])
    shelf.noted("plain")
    shelf.write("notes/lane-api.md", "- Old fact\n- Handlers stay thin\n")
    shelf.write("notes/epic/report.md", "# Report\n\nAccuracy rose to 0.9.\n")
    shelf.write("notes/epic/results.tsv", "trial\tmetric\n1\t0.9\n")
    shelf.write("notes/epic/progress.svg", "<svg/>")
    shelf.write("notes/epic/experiment.json", "{}")
    shelf.write("notes/epic/trial-1/KNOWLEDGE.md", "- Scaling helps\n")
    shelf.write("notes/ideas.md", "Some day")
    shelf.commit()

    leaf = {"PLAN.md": "The plan of leaf.", "done/leaf.md": "The task, with its evidence"}
    assert index.follow("Labels", "perf", "perf/db", "perf/db/reads", "leaf") == leaf
    assert index.follow("Parents", "epic", "story", "leaf") == leaf
    assert index.follow("Lanes", "api") == {
        "lane-api.md": "The lane's memory. Latest: Handlers stay thin",
        "leaf": "Task leaf",
    }
    assert index.follow("Parents", "epic") == {
        "progress.svg": "A picture",
        "report.md": "Accuracy rose to 0.9.",
        "results.tsv": "A table of trial, metric",
        "trial-1/KNOWLEDGE.md": "Scaling helps",
        "story": "Task story",
    }
    assert "PLAN.md" in index.follow("All tasks", "plain")
    assert index.follow("Other notes") == {"ideas.md": "Some day"}
    assert len(index.reachable()) == 10
    assert shelf.git("status", "--porcelain") == "" and "index" not in shelf.fleet.audit()


def test_any_name_gets_a_working_link_and_any_text_stays_text(shelf, index):
    markup = "<img src=x> [a](b) *c* `d` &amp; \\"
    names = ["index", "Index", "tasks", "a (b) #c %20 [d]", "*", "é中"]
    for name in names:
        shelf.noted(name, title=markup, labels=["../../up", "/", "A/b", "a/B"], parent="index")
    shelf.write("notes/index/odd ) name?.md", f"{markup}\x1b[2J")
    (shelf.fleet.queue / "notes/index/dangling.md").symlink_to("nowhere")
    shelf.commit()

    assert {f"{name}/PLAN.md" for name in names} < index.reachable()
    assert set(index.follow("All tasks").values()) == {markup}
    assert index.follow("All tasks", "index")["odd ) name?.md"] == markup


def test_parents_may_form_a_cycle_or_a_long_chain(shelf, index):
    shelf.noted("a", parent="b")
    shelf.task("b", parent="a")
    last = 60
    for n in range(last):
        shelf.task(f"t{n}", parent=f"t{n + 1}")
    shelf.write("notes/t0/PLAN.md", "Deep")
    shelf.commit()
    assert list(index.follow("Parents", f"t{last}", f"t{last - 1}")) == [f"t{last - 2}"]
    assert "PLAN.md" in index.follow("All tasks", "a", "b", "a")


def test_changes_in_any_order_leave_the_pages_that_a_rebuild_would(shelf, index, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_LINKS", 5)
    chance = random.Random(1)
    names = sorted({"".join(chance.choices("abc", k=chance.randint(1, 5))) for _ in range(60)})
    for _ in range(7):
        for name in chance.sample(names, 10):
            if chance.random() < 0.3:
                shutil.rmtree(index.notes / name, ignore_errors=True)
            else:
                shelf.noted(name, labels=[chance.choice(["x", "x/y", "z"])], parent=chance.choice(names[:2]))
        shelf.commit()
        notes = {path for path in index.reachable() if not path.startswith("../")}
        assert notes == {f"{name}/PLAN.md" for name in names if (index.notes / name).exists()}

    stepwise = index.pages()
    shutil.rmtree(index.notes / "~index")
    shelf.commit()
    assert index.pages() == stepwise


@pytest.mark.parametrize("lost", ["notes/index.md", "notes/~index/tasks.md", ".mdfleet/index.sqlite"])
def test_what_is_deleted_or_damaged_is_rebuilt_without_a_commit(shelf, index, lost):
    shelf.noted("a")
    shelf.commit()
    before = index.pages(), shelf.fleet.audit()
    (shelf.fleet.queue / lost).unlink()
    shelf.commit()
    assert (index.pages(), shelf.fleet.audit()) == before

    shelf.write(".mdfleet/index.sqlite", "junk" * 100)
    shelf.noted("b")
    shelf.commit()
    assert list(index.follow("All tasks")) == ["a", "b"]


def test_notes_that_a_person_commits_are_taken_in_and_their_own_index_is_kept(shelf, index):
    shelf.noted("pulled")
    shelf.write("notes/index.md", "My own list\n")
    shelf.git("add", "-A")
    shelf.git("commit", "-m", "Mine")
    shelf.task("next", state="todo")
    shelf.commit()
    shelf.commit()
    assert "pulled/PLAN.md" in index.reachable()
    assert list(index.follow("Other notes").values()) == ["My own list"]


def test_one_more_task_touches_a_few_pages_and_reads_no_other_task(shelf, index, monkeypatch):
    for n in range(150):
        shelf.noted(f"task-{n}", lane="api")
    shelf.commit()
    shelf.noted("task-150", lane="api")
    read, get = set(), shelf.board.get
    monkeypatch.setattr(shelf.board, "get", lambda task: read.add(task) or get(task))
    shelf.commit()

    assert read == {"task-150"}
    assert shelf.git("show", "--name-only", "--format=").count("~index/") <= 5
    assert len(index.reachable()) == 2 * 151
