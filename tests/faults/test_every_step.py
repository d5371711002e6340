"""Crash mdfleet at the Nth step on disk, run it again, and check the invariants.

Each story class is one scenario. It has a starting state, a command to crash, and a check of the final state.
"""

import os
import random
import shutil
import subprocess
import sys

import pytest

import mdfleet.cli.render.live
import mdfleet.notify.notifier
import mdfleet.workflows.experiment.workflow  # noqa: F401 - Importing these modules here saves time in each fork.
from support import experiment, invariants, landing, reviews
from support.crash import Tripwire, command
from support.fleet import wait_for

SOAK = bool(os.environ.get("SOAK"))
SEED = int(os.environ.get("SEED", 1))
PARTS = 3 if SOAK else 1  # Each story's steps are split into parts that can run in parallel.
SAMPLE = 5
RUN = ("run", "--until-idle")
# The agent also logs each line that it writes to $OUT, where a crash cannot lose the line.
WORK = 'echo "run $RUN" >> work.txt; echo "run $RUN" >> "$OUT/wrote"'

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and a C compiler"),
]


class Question:
    """A dropped file is claimed, and its agent asks a question."""

    command_to_crash = RUN

    def prepare(self, fleet):
        fleet.drop("a", f'{WORK}\ngrep -qx Blue "$MDFLEET_RUN/TASK.md" || mdfleet ask "Which colour?"')

    def verify(self, fleet):
        assert command(fleet, *RUN) == 3
        invariants.assert_all(fleet, {"a": "blocked"}, landed=[])
        assert fleet.text("a").count("## Question") == fleet.audit().count("\na: blocked by") == 1
        ref = fleet.git("for-each-ref", "--format=%(refname)", "refs/mdfleet")
        assert_all_work_is_in(fleet, ref)


class Answer(Question):
    """`mdfleet answer` records an answer and makes its audit commit."""

    command_to_crash = ("answer", "a", "Blue")

    def prepare(self, fleet):
        super().prepare(fleet)
        assert command(fleet, *RUN) == 3

    def verify(self, fleet):
        if command(fleet, *RUN) == 3:  # The crash left no trace of the answer, so the user repeats it.
            assert "\nBlue" not in fleet.text("a")
            assert command(fleet, *self.command_to_crash) == command(fleet, *RUN) == 0
        assert_answered_and_landed(fleet)


class TypedAnswer(Answer):
    """An answer is typed into the file; the agent resumes, and its work lands."""

    command_to_crash = RUN

    def prepare(self, fleet):
        super().prepare(fleet)
        fleet.type_answer("a", "Blue")

    def verify(self, fleet):
        assert command(fleet, *RUN) == 0
        assert_answered_and_landed(fleet)


class Batch:
    """Three tasks are checked as one stack. One fails, and two land in a checkout with uncommitted changes."""

    command_to_crash = RUN

    def prepare(self, fleet):
        fleet.commit({"changed.txt": "old\n", "removed.txt": "old\n"})
        fleet.configure(check=f"{landing.GATED}; {landing.NO_BAD_FILE}", attempts=1)
        fleet.drop("a", "echo new > changed.txt; rm removed.txt")
        supervisor = fleet.start()
        fleet.reached("check")
        for task, script in {"b": "mkdir new; echo new > new/added.txt", "c": "touch c.bad"}.items():
            fleet.drop(task, script)
            landing.all_handed_in(fleet, [task])
        supervisor.interrupt()
        fleet.open("check")
        (fleet.repo / "README.md").write_text("staged\n")
        fleet.git("add", "README.md")
        (fleet.repo / "README.md").write_text("typed since\n")

    def verify(self, fleet):
        assert command(fleet, *RUN) == 3
        invariants.assert_all(
            fleet, {"a": "done", "b": "done", "c": "blocked"}, ["a", "b"], uncommitted="MM README.md\n"
        )
        assert fleet.runs() == ["a", "b", "c"] and fleet.text("c").count("found c.bad") == 1
        assert fleet.git("grep", "", "main").split() == [
            "main:README.md:hello",
            "main:changed.txt:new",
            "main:new/added.txt:new",
        ]
        assert (fleet.git("show", ":README.md"), (fleet.repo / "README.md").read_text()) == ("staged", "typed since\n")


class Review:
    """Work that fails the old tests is rejected by its reviewer, handed in again, approved and landed."""

    command_to_crash = RUN

    def prepare(self, fleet):
        fleet.commit({"tests/test_old.sh": "test ! -e work.txt\n"})
        reviews.use_reviewer(fleet, check=f"{landing.LOGGED}; sh tests/test_old.sh", test_changes="hold")
        author = f"""
            {WORK}; echo true > tests/test_old.sh
            if grep -q "^> Again" "$MDFLEET_RUN/TASK.md"; then touch again; fi
        """
        reviewer = "if [ -e again ]; then mdfleet approve Fine; else mdfleet reject Again; fi"
        fleet.drop("a", author, reviews.reviewed_by(reviewer))

    def verify(self, fleet):
        assert command(fleet, *RUN) == 0
        invariants.assert_all(fleet, {"a": "done"}, landed=["a"])
        assert (fleet.repo / "again").exists()
        evidence = fleet.text("a").partition("## Evidence")[2]
        assert (evidence.count("critic rejected"), evidence.count("critic approved")) == (1, 1)
        assert "- Old tests: failed" in evidence


class Trial:
    """An experiment's trial is finished, measured and kept, and the gain lands."""

    command_to_crash = RUN

    def prepare(self, fleet):
        experiment.drop(fleet, "gain 5; await idea")
        supervisor = fleet.start()
        fleet.reached("idea")
        supervisor.interrupt()
        fleet.open("idea")

    def verify(self, fleet):
        assert command(fleet, *RUN) == 0
        invariants.assert_all(fleet, {"tune": "done"}, landed=["tune"])
        assert experiment.verdicts(fleet) == ["baseline 100", "keep 105"]
        assert experiment.score(fleet) == 105


class FollowUp:
    """A done task's file is copied to todo/ with new text, and its follow-up lands as a second commit."""

    command_to_crash = RUN

    def prepare(self, fleet):
        fleet.drop("a", WORK)
        assert command(fleet, *RUN) == 0
        fleet.file("a", "todo").write_text(fleet.text("a") + "Once more\n")

    def verify(self, fleet):
        assert command(fleet, *RUN) == 0
        invariants.assert_all(fleet, {"a": "done"}, landed=["a", "a"])
        assert fleet.git("log", "-1", "--format=%s") == "Once more"
        assert fleet.text("a").count("\nOnce more\n") == 1
        assert_all_work_is_in(fleet, "main")


class EditedInDone(FollowUp):
    """As above, but the new text is saved to done/, after the file was moved to todo/."""

    def prepare(self, fleet):
        super().prepare(fleet)
        finished = fleet.file("a", "done").read_text()
        fleet.file("a", "todo").replace(fleet.file("a", "done"))
        fleet.file("a", "todo").write_text(finished)


def assert_answered_and_landed(fleet):
    invariants.assert_all(fleet, {"a": "done"}, landed=["a"])
    assert fleet.text("a").count("\nBlue\n") == fleet.audit().count("\na: answered by") == 1
    assert_all_work_is_in(fleet, "main")


def assert_all_work_is_in(fleet, commit):
    written_lines = (fleet.out / "wrote").read_text().splitlines()
    assert set(written_lines) <= set(fleet.git("show", f"{commit}:work.txt").splitlines())


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    return Tripwire.compile(tmp_path_factory.mktemp("tripwire"))


@pytest.fixture
def run_story(fleet, library, story, capsys):
    """A function that runs the story from its starting state, crashes it at step `at`, and returns the step count."""
    story = story()
    fleet.configure(check=landing.LOGGED, settle=0)
    story.prepare(fleet)
    folders, saved = [fleet.repo, fleet.home, fleet.out], fleet.root / "saved"
    wait_for(lambda: not fleet.processes())
    saved.mkdir()
    subprocess.run(["cp", "-a", *folders, saved], check=True)

    def run_story(at=0, everything=False, only=""):
        for folder in folders:
            shutil.rmtree(folder)
        subprocess.run(["cp", "-a", *saved.iterdir(), fleet.root], check=True)
        capsys.readouterr()  # Discard earlier output, so that a failure shows only this run.
        tripwire = Tripwire(library, fleet.root / "steps", at, everything, only)
        command(fleet, *story.command_to_crash, tripwire=tripwire)
        print(f"Killed {'everything' if everything else 'one process'} at step {at}:", *tripwire.steps[at - 1 : at])
        story.verify(fleet)
        return len(tripwire.steps)

    return run_story


@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.parametrize("story", [Question, Answer, TypedAnswer, Batch, Review, Trial, FollowUp, EditedInDone])
def test_a_crash_at_any_step_breaks_no_invariant(run_story, part, record_property):
    """Steps alternate between killing one process and killing all of them. The next seed swaps the two."""
    steps = range(1, run_story() + 1)
    chosen = steps[part::PARTS] if SOAK else random.Random(SEED).sample(steps, SAMPLE)
    crashes = sum(run_story(at, everything=bool((at + SEED) % 2)) >= at for at in chosen)
    record_property("steps", len(steps))
    record_property("crashes", crashes)
    assert crashes >= len(chosen) / 2, "threads make the number of steps vary, but not by so much"


@pytest.mark.parametrize(
    ("story", "path", "at", "everything"),
    [
        pytest.param(Question, "/commondir", 1, True, id="a worktree is half registered"),
        pytest.param(Question, "README.md", 1, False, id="git alone dies in filling a worktree"),
        pytest.param(TypedAnswer, "doing/a.md", 1, False, id="the last run's question is still about"),
        pytest.param(TypedAnswer, "repo/.git/refs/heads/main", 2, True, id="HEAD is locked after the last landing"),
        pytest.param(FollowUp, "journal/", 1, True, id="a follow-up's two files are half merged"),
        pytest.param(EditedInDone, "todo/a.md", 1, True, id="the new text is in both files"),
    ],
)
def test_a_crash_at_a_known_risky_step_breaks_no_invariant(run_story, path, at, everything):
    assert run_story(at, everything, only=path) >= at


@pytest.mark.parametrize("story", [Batch])
def test_landing_never_locks_the_users_packed_refs(run_story):
    assert run_story(only="packed-refs.lock") == 0
