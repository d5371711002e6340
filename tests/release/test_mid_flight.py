"""A project, queue and $MDFLEET_HOME that the release left in the middle of its work go on, and nothing is lost.

tests/release/test_formats.py opens a queue with an empty $MDFLEET_HOME. Here some of the work is only in there.
"""

from release import mid_flight
from release.recorded import DATA

from support import experiment


def test_all_the_work_is_carried_on_to_done(bare):
    fleet = bare
    mid_flight.restore(fleet, DATA / "mid-flight")
    history_before = fleet.git("rev-parse", "HEAD", cwd=fleet.queue)
    assert "landing: handed in" not in fleet.audit()  # so far this event is only in the journal

    tasks = {task["id"]: task for task in fleet.json("tasks", "--all")}
    assert {name: (task["state"], task["phase"]) for name, task in tasks.items()} == {
        "landed": ("done", None),
        "asks": ("blocked", None),
        "follows": ("todo", None),
        "half-done": ("doing", "running"),
        "landing": ("doing", "landing"),
        "tune": ("doing", "leading"),
        "tune.trial-2": ("doing", "running"),
    }
    assert tasks["asks"]["question"] == "Which database?"
    assert tasks["asks"]["options"] == ["Postgres", "SQLite"]

    for gate in mid_flight.GATES:
        fleet.open(gate)
    fleet.cli("answer", "asks", "Postgres")
    fleet.run(code=0)

    # Each task landed once, and no finished run was repeated.
    assert fleet.json("tasks") == []
    assert sorted(fleet.landed()) == ["asks", "follows", "half-done", "landed", "landing", "tune"]
    assert sorted(fleet.runs()) == ["asks", "follows", "half-done", "tune.trial-2", "tune.trial-3"]
    assert fleet.git("status", "--porcelain") == ""

    # The killed agent found its files as it had left them. Had they been lost, it would not write finished.txt.
    assert (fleet.repo / "finished.txt").exists()
    assert (fleet.repo / "README.md").read_text() == "hello\nedited\n"
    for name in ("committed", "staged", "untracked"):
        assert (fleet.repo / f"{name}.txt").read_text() == f"{name}\n"
    assert fleet.cli("task", "half-done", "plan").stdout.strip() == "Step two is next."
    assert (fleet.queue / "notes/lane-docs.md").read_text().count("Pages hold 50.") == 1
    assert fleet.task("half-done")["failures"] == 0

    assert (fleet.repo / "asks.txt").read_text() == "before\nPostgres\n"
    assert (fleet.repo / "landing.txt").read_text() == "landing\n"

    assert experiment.verdicts(fleet) == ["baseline 100", "keep 105", "keep 108", "discard 107"]
    assert experiment.score(fleet) == 108
    measured = {trial for trial, _ in experiment.measured(fleet)}
    assert measured.isdisjoint({0, 1})  # the release had judged the baseline and the first trial

    # The audit trail goes on from where it was, and has each of the journal's events once.
    audit = fleet.git("log", "--format=%b", f"{history_before}..HEAD", cwd=fleet.queue)
    assert history_before in fleet.git("rev-list", "HEAD", cwd=fleet.queue)
    for event in ("landing: started", "landing: handed in", "half-done: remembered"):
        assert audit.count(event) == 1, audit
