"""`artifacts`: what measurements write is kept, given to trials, and linked from the report."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

import pytest

from mdfleet.config.layout import Layout
from mdfleet.store.artifacts import ArtifactStore
from support import sandbox
from support.browser import Dashboard
from support.experiment import METRIC, drop, report, verdicts

# Each measurement writes its score to one file, and leaves another that is named after its trial and its seed.
WRITES = f'mkdir -p outputs; {METRIC} | tee outputs/score; touch "outputs/$MDFLEET_TRIAL-$MDFLEET_SEED"'
HOLDOUT = f"mkdir -p outputs; touch outputs/holdout; {METRIC} | tee outputs/score"
# A trial saves what it was given, and then spoils its copy.
LOOK = (
    'cp -R "$MDFLEET_RUN/artifacts" "$OUT/given-$MDFLEET_TRIAL-$RUN"; echo 0 > "$MDFLEET_RUN/artifacts/outputs/score"'
)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text().strip() for path in folder.rglob("*") if path.is_file()}


def written_by(trial, score):
    return {"outputs/score": str(score), f"outputs/{trial}-1": ""}


def store(fleet):
    return ArtifactStore(Layout(fleet.queue), "tune")


def linked(fleet, text):
    return Path(unquote(re.search(rf"\[{text}\]\((.*?)\)", report(fleet))[1]))


@pytest.mark.parametrize("where", ["plain", pytest.param("sandbox", marks=pytest.mark.slow)])
def test_each_trial_gets_only_the_bests_files_and_they_are_there_in_the_morning(fleet, where):
    fleet.commit({".gitignore": "outputs/\n"})
    stale = {"outputs/score": "stale", "outputs/yesterday": "stale"}
    sandbox.write_files(fleet.repo, stale)
    if where == "sandbox":
        sandbox.turn_on(fleet)
    trials = [f"{LOOK}; gain 5; mkdir -p outputs; touch outputs/agents", f"{LOOK}; gain -1", LOOK]
    drop(fleet, *trials, metric=WRITES, holdout=HOLDOUT, artifacts=["outputs/**"])
    fleet.run()

    assert verdicts(fleet) == ["baseline 100", "keep 105", "discard 104", "discard"]
    given = [contents(fleet.out / f"given-{trial}-1") for trial in (1, 2, 3)]
    assert given == [written_by(0, 100), written_by(1, 105), written_by(1, 105)]
    prompt = fleet.prompt("tune.trial-2")
    assert "$MDFLEET_RUN/artifacts/" in prompt and "- `outputs/score` (4 bytes)" in prompt

    assert fleet.landed() == ["tune"]
    assert linked(fleet, "outputs/score") == store(fleet).best / "outputs/score"
    assert contents(store(fleet).best) == written_by(1, 105)
    assert contents(linked(fleet, "trial 0")) == written_by(0, 100)
    assert len(list(fleet.home.rglob("score"))) == 2 + len(list(fleet.home.glob("worktrees/**/score")))
    assert "outputs" not in fleet.git("log", "--all", "--name-only", "--format=", cwd=fleet.queue)
    assert contents(fleet.repo / "outputs") == {"score": "stale", "yesterday": "stale"}


@pytest.mark.slow
def test_older_files_go_first_and_the_report_says_what_is_missing(fleet):
    large = "head -c 400 /dev/zero > outputs/model.pt; head -c 2000 /dev/zero > outputs/optimizer.pt"
    metric = f'{WRITES}; {large}; ln -s model.pt "outputs/[best] (1)"; ln -s "$OUT/measured" outputs/outside'
    drop(fleet, "gain 1", "gain 1", metric=metric, artifacts=["outputs", "plots/*.png"], artifacts_limit="1KB")
    output = fleet.run()

    assert "wrote no file that matches `plots/*.png`" in output
    assert "wrote no file that matches `plots/*.png`" in report(fleet)
    assert "Left out (over `artifacts_limit`, which is 1 KB): `outputs/optimizer.pt`" in report(fleet)
    assert "Left out (a link to something that is not kept): `outputs/outside`" in report(fleet)
    assert "which is 1 KB: the files of trial 0." in report(fleet)
    assert (linked(fleet, "trial 1") / "outputs/score").read_text() == "101\n"
    assert len(list(store(fleet).folder.rglob("model.pt"))) == 2
    assert os.readlink(linked(fleet, r"outputs/\\\[best\\\] \(1\)")) == "model.pt"
    assert "Not kept: `outputs/optimizer.pt`" in fleet.prompt("tune.trial-1")

    with Dashboard(fleet) as dashboard:
        page = dashboard.get("/tasks/tune/experiment").text
        assert 'href="/tasks/tune/artifacts/outputs/score"' in page and "](/" not in page
        download = dashboard.get("/tasks/tune/artifacts/outputs/score")
        assert download.text == "102\n" and "attachment" in download.headers["content-disposition"]
        dashboard.get("/tasks/tune/artifacts/..%2Fmanifest.json", status=404)


@pytest.mark.slow
def test_a_trial_that_starts_again_on_a_new_best_gets_its_files(fleet):
    first = "await first; echo 105 > gains/start"
    second = f"{LOOK}; await second; echo 110 > gains/start"
    drop(fleet, first, second, metric=WRITES, artifacts=["outputs/**"], parallel=2)
    supervisor = fleet.start("--until-idle")
    fleet.reached("second")
    fleet.open("first")
    supervisor.says("kept, 105")
    fleet.open("second")
    assert supervisor.process.wait(60) == 0

    assert contents(fleet.out / "given-2-1") == written_by(0, 100)
    assert contents(fleet.out / "given-2-2") == written_by(1, 105)
    assert contents(store(fleet).best) == written_by(2, 110)


@pytest.mark.slow
def test_a_second_night_and_a_dropped_gain_get_the_files_of_their_own_best(fleet):
    drop(fleet, "gain 5", "gain 2", LOOK, trials=2, metric=WRITES, artifacts=["outputs/**"])
    fleet.run()
    fleet.cli("retry", "tune", "--trials", "3")
    fleet.run()
    assert contents(fleet.out / "given-3-1") == written_by(2, 107)

    fleet.cli("drop", "tune", "1")
    fleet.run()
    assert contents(store(fleet).best) == written_by(0, 102)
    assert "105\n" not in [path.read_text() for path in store(fleet).folder.rglob("score")]


@pytest.mark.slow
def test_what_a_killed_supervisor_left_is_deleted(fleet):
    drop(fleet, f"[ $RUN = 2 ] || await trial; {LOOK}; gain 5", metric=WRITES, artifacts=["outputs/**"])
    supervisor = fleet.start()
    fleet.reached("trial")
    supervisor.kill()
    kept = store(fleet)
    # A kill leaves these while files are being collected, and between keeping them and saving the trial's row.
    sandbox.write_files(kept.new_incoming(), {"outputs/score": "half"})
    sandbox.write_files(kept.files_of("f" * 40), {"outputs/score": "unjudged"})
    kept.best.unlink()
    fleet.run()

    assert contents(fleet.out / "given-1-2") == written_by(0, 100)
    assert sorted(path.read_text() for path in kept.folder.rglob("score")) == ["100\n", "105\n"]


@pytest.mark.parametrize(
    ("flags", "fix"),
    [(["--artifacts", "../outputs"], "without `..`"), (["--artifacts-limit", "500"], "like 500MB")],
)
def test_a_bad_key_is_refused_with_its_fix(fleet, flags, fix):
    experiment = ["Tune", "--metric", "true", "--goal", "max", "--paths", "a"]
    assert fix in fleet.cli("add", *experiment, *flags, code=1).stderr
