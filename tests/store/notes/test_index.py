"""The index leads to every note, and to nothing that is not there."""

import random
import shutil

import pytest

from mdfleet.store.notes import pages


def test_lanes_labels_and_parents_lead_to_each_artifact_and_its_summary(queue, index):
    queue.task("epic", state="todo")
    queue.task("story", state="todo", parent="epic")
    queue.task_with_note("leaf", parent="story", lane="api", labels=["perf/db/reads", "urgent"])
    queue.task_with_note("plain")
    queue.write("notes/lane-api.md", "- Old fact\n- Handlers stay thin\n")
    queue.write("notes/epic/report.md", "# Report\n\nAccuracy rose to 0.9.\n")
    queue.write("notes/epic/results.tsv", "trial\tmetric\n1\t0.9\n")
    queue.write("notes/epic/progress.svg", "<svg/>")
    queue.write("notes/epic/experiment.json", "{}")
    queue.write("notes/epic/trial-1/KNOWLEDGE.md", "- Scaling helps\n")
    queue.write("notes/ideas.md", "Some day")
    queue.commit()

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
    assert queue.git("status", "--porcelain") == "" and "index" not in queue.fleet.audit()


def test_any_name_gets_a_working_link_and_any_text_stays_text(queue, index):
    markup = "<img src=x> [a](b) *c* `d` &amp; \\"
    names = ["index", "Index", "tasks", "a (b) #c %20 [d]", "*", "é中"]
    for name in names:
        queue.task_with_note(name, title=markup, labels=["../../up", "/", "A/b", "a/B"], parent="index")
    queue.write("notes/index/odd ) name?.md", f"{markup}\x1b[2J")
    (queue.fleet.queue / "notes/index/dangling.md").symlink_to("nowhere")
    queue.commit()

    assert {f"{name}/PLAN.md" for name in names} < index.reachable()
    assert set(index.follow("All tasks").values()) == {markup}
    assert index.follow("All tasks", "index")["odd ) name?.md"] == markup


def test_parents_may_form_a_cycle_or_a_long_chain(queue, index):
    queue.task_with_note("a", parent="b")
    queue.task("b", parent="a")
    last = 60
    for n in range(last):
        queue.task(f"t{n}", parent=f"t{n + 1}")
    queue.write("notes/t0/PLAN.md", "Deep")
    queue.commit()
    assert list(index.follow("Parents", f"t{last}", f"t{last - 1}")) == [f"t{last - 2}"]
    assert "PLAN.md" in index.follow("All tasks", "a", "b", "a")


@pytest.mark.slow
def test_changes_in_any_order_leave_the_pages_that_a_rebuild_would(queue, index, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_LINKS", 5)
    rng = random.Random(1)
    names = sorted({"".join(rng.choices("abc", k=rng.randint(1, 5))) for _ in range(60)})
    for _ in range(7):
        for name in rng.sample(names, 10):
            if rng.random() < 0.3:
                shutil.rmtree(index.notes / name, ignore_errors=True)
            else:
                queue.task_with_note(name, labels=[rng.choice(["x", "x/y", "z"])], parent=rng.choice(names[:2]))
        queue.commit()
        notes = {path for path in index.reachable() if not path.startswith("../")}
        assert notes == {f"{name}/PLAN.md" for name in names if (index.notes / name).exists()}

    stepwise = index.pages()
    shutil.rmtree(index.notes / "~index")
    queue.commit()
    assert index.pages() == stepwise


@pytest.mark.parametrize("lost", ["notes/index.md", "notes/~index/tasks.md", ".mdfleet/index.sqlite"])
def test_what_is_deleted_or_damaged_is_rebuilt_without_a_commit(queue, index, lost):
    queue.task_with_note("a")
    queue.commit()
    before = index.pages(), queue.fleet.audit()
    (queue.fleet.queue / lost).unlink()
    queue.commit()
    assert (index.pages(), queue.fleet.audit()) == before

    queue.write(".mdfleet/index.sqlite", "junk" * 100)
    queue.task_with_note("b")
    queue.commit()
    assert list(index.follow("All tasks")) == ["a", "b"]


def test_notes_that_a_user_commits_are_indexed_and_their_own_index_is_kept(queue, index):
    queue.task_with_note("pulled")
    queue.write("notes/index.md", "My own list\n")
    queue.git("add", "-A")
    queue.git("commit", "-m", "Mine")
    queue.task("next", state="todo")
    queue.commit()
    queue.commit()
    assert "pulled/PLAN.md" in index.reachable()
    assert list(index.follow("Other notes").values()) == ["My own list"]


@pytest.mark.slow
def test_one_more_task_touches_a_few_pages_and_reads_no_other_task(queue, index, monkeypatch):
    for n in range(150):
        queue.task_with_note(f"task-{n}", lane="api")
    queue.commit()
    queue.task_with_note("task-150", lane="api")
    read, get = set(), queue.board.get
    monkeypatch.setattr(queue.board, "get", lambda task: read.add(task) or get(task))
    queue.commit()

    assert read == {"task-150"}
    assert queue.git("show", "--name-only", "--format=").count("~index/") <= 5
    assert len(index.reachable()) == 2 * 151
