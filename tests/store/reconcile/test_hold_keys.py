"""Keys that are not mdfleet's, but plainly mean to hold, order, review or redirect a task."""

import pytest

from mdfleet.model import task
from mdfleet.store import answers

HELD = [
    *("draft: true", "Draft: 'Yes'", "wip: true", "hold: until Ada is back", "blocked: true", "skip: yes"),
    *("enabled: false", "done: true", "completed: 2026-01-31", "status: Done", "status: ✅ done", "status: #draft"),
    *("Status: On Hold", "status:\n  - cancelled", "state: won't do", "after: lunch", "requires: [python 3.11"),
    *("needs: gpu", "branch: x", "base: develop", "review: Ada", "review: true\nland: merge", "auto-merge: false"),
    "scheduled: 2999-01-31",
]
HARMLESS = [
    *("draft: false", "draft: 2", "hold: no # for now", "done:", "blocked: []", "enabled: true", "status: todo"),
    *("status: In Progress", "status: not done", "status: unblocked", "after: none", "branch: main", "review: false"),
    *("review: true", "pr: 123", "scheduled: 2020-01-31", "reviewer: Ada", "meta:\n  draft: true"),
    "metric: echo 1\ngoal: max\npaths: a\nneeds: cpu:1",
]


def keyed(keys):
    return f"---\n{keys}\n---\nDo it.\n"


def test_only_the_values_that_mean_something_hold_a_task(store):
    for number, keys in enumerate(HELD + HARMLESS):
        store.write(f"todo/{number}.md", keyed(keys))
    ready = store.settle()
    held = [keys for number, keys in enumerate(HELD + HARMLESS) if store.board.record(str(number)).question.held_by]
    assert held == HELD
    assert sorted(map(int, ready)) == list(range(len(HELD), len(HELD + HARMLESS)))


@pytest.mark.parametrize("how", ["yes", "moved", "mended"])
def test_a_held_task_is_asked_about_once(store, how):
    store.write("todo/a.md", keyed("draft: true\nbranch: x"))
    assert store.settle() == []
    assert "`draft: true`, `branch: x`. Run it anyway?" in store.text("a") and "write `target`" in store.text("a")

    store.append("blocked/a.md", "not yet\n")
    assert store.settle() == []
    answers.answer(store.board, store.board.require("a"), "no", "ada")
    assert (store.settle(), store.files()) == ([], ["blocked/a.md"])

    if how == "yes":
        store.append("blocked/a.md", "yes\n")
    elif how == "moved":
        store.mv("blocked/a.md", "todo")
    else:
        store.write("blocked/a.md", store.text("a").replace("draft: true\nbranch: x\n", "draft: false\n"))
    assert store.settle() == ["a"]
    store.start("a")
    store.finish("a")
    store.mv("done/a.md", "todo")
    assert store.settle() == ["a"]
    assert store.text("a").count("Run it anyway?") == 1


def test_a_task_that_is_under_way_is_not_held(store):
    store.write("todo/other.md", "Do that.\n")
    store.start("a", keyed("status: draft\nafter: other"))
    store.ask("a")
    store.append("blocked/a.md", "That one.\n")
    assert set(store.settle()) == {"a", "other"}


def test_after_waits_for_a_task_that_is_filed_later_and_a_cycle_is_told(store):
    store.write("todo/a.md", keyed("after: b"))
    assert (store.settle(), store.files()) == ([], ["blocked/a.md"])
    store.write("todo/b.md", "Do that.\n")
    assert (store.settle(), store.wait("a")) == (["b"], "needs b (todo)")
    store.write("todo/b.md", keyed("requires: [[a]]"))
    store.settle()
    assert "a dependency cycle" in store.text("b")


def test_review_does_not_override_land():
    assert task.parse("a", keyed("review: true\nland: branch")).land == "branch"


def test_order_and_review_are_honoured_and_a_draft_lands_only_after_a_yes(fleet):
    fleet.drop("second", "test -f first.txt; touch second.txt", after="first", priority=0)
    fleet.drop("first")
    fleet.drop("reviewed", review=True)
    fleet.drop("draft", draft=True)
    assert {row["id"] for row in fleet.json("ready")} == {"first", "reviewed"}
    fleet.run(code=3)
    assert (fleet.landed(), sorted(fleet.runs())) == (["first", "second"], ["first", "reviewed", "second"])

    fleet.cli("answer", "reviewed", "yes")
    fleet.cli("answer", "draft", "yes")
    fleet.run()
    assert sorted(fleet.landed()) == ["draft", "first", "reviewed", "second"]
