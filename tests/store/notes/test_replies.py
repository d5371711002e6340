"""Every run leaves its final reply, for people and for later runs to find."""

import json

import pytest

from support.fleet import FAKE_CLAUDE


def replies(fleet, task):
    found = sorted((fleet.queue / "notes" / task).glob("reply-*.md"))
    return [path.read_text().partition(f"# Task {task}\n\n")[2].strip() for path in found]


@pytest.mark.slow
def test_each_run_leaves_one_reply_which_is_committed_with_its_move_and_indexed(fleet, index):
    fleet.configure(agents={"claude": FAKE_CLAUDE})
    fleet.drop("model", "begin; work", agent="claude", labels=["ui/forms"])
    fleet.drop("twice", '[ $RUN = 2 ] || { echo "no luck" >&2; exit 7; }; echo noise; mdfleet done "Mended it"')
    fleet.drop("curious", 'mdfleet ask "Red or blue?"')
    fleet.run(code=3)

    assert replies(fleet, "model") == ["Did it\n\nDone."]
    failed, mended = replies(fleet, "twice")
    assert "exited with 7" in failed and "```text\nno luck\n```" in failed and mended == "Mended it"
    assert list(index.follow("All tasks", "curious").values()) == ["Asked: Red or blue?"]
    assert index.follow("Labels", "ui", "ui/forms") == {"model": "Task model — Did it"}
    assert sum("/reply-" in path for path in index.reachable()) == 4
    assert "its notes" not in fleet.audit()
    assert fleet.git("status", "--porcelain", cwd=fleet.queue) == ""

    fleet.file("model").unlink()
    fleet.run(code=3)
    assert list(index.follow("Labels", "ui", "ui/forms", "model").values()) == ["Did it"], "its topics outlive it"


def test_a_plain_command_without_a_summary_leaves_the_end_of_its_output(fleet):
    fleet.drop("count", "seq 5000")
    fleet.run()
    (reply,) = replies(fleet, "count")
    assert reply.endswith("4999\n5000\n```") and len(reply) < 5000


def test_a_summary_outlives_a_supervisor_that_is_killed_before_the_run_ends(fleet):
    fleet.drop("a", '[ $RUN = 2 ] && exit 0; mdfleet done "Said in time"; await gate')
    supervisor = fleet.start()
    fleet.reached("gate")
    supervisor.kill()
    fleet.run()
    assert replies(fleet, "a")[0].startswith("Said in time")


@pytest.mark.slow
def test_a_run_finds_and_reads_earlier_notes_but_no_holdout_result(fleet):
    fleet.drop("first", 'mdfleet done "The zebra lives in src/zoo.py"')
    script = """
        mdfleet search zebra lives --json > "$OUT/hits" 2>&1
        mdfleet search --show done/first.md > "$OUT/shown" 2>&1
        mdfleet search holdout --json > "$OUT/secrets"
        """
    fleet.drop("second", script, depends_on=["first"])
    (fleet.queue / "done/tune.md").write_text("---\nmetric: a\ngoal: max\npaths: [a]\nholdout: b\n---\nHoldout: 0.7")
    (fleet.queue / "notes/tune").mkdir()
    (fleet.queue / "notes/tune/report.md").write_text("Holdout: 0.7")
    fleet.run()

    hits, shown, secrets = ((fleet.out / name).read_text() for name in ("hits", "shown", "secrets"))
    assert {hit["kind"] for hit in json.loads(hits) if hit["task"] == "first"} == {"task", "note"}
    assert "src/zoo.py" in shown
    assert "tune" not in [hit["task"] for hit in json.loads(secrets)]
    assert {"done/tune.md", "notes/tune/report.md"} < {hit["path"] for hit in fleet.json("search", "holdout")}
    assert "mdfleet search" in fleet.prompt("second")
