"""A file system that ignores case, simulated for mdfleet, git and the agents by a preloaded library."""

import shutil
import subprocess
from pathlib import Path

import pytest

from mdfleet.model.ownership import PathLock, violations
from support.fleet import wait_for


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    built = tmp_path_factory.mktemp("case") / "ignore_case.so"
    source = Path(__file__).with_name("ignore_case.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-w", "-o", built, source, "-ldl"], check=True)
    return built


@pytest.fixture
def mac(bare, library):
    bare.env["LD_PRELOAD"] = str(library)
    bare.make_repo().init()
    assert bare.git("config", "core.ignoreCase") == "true"
    return bare


@pytest.mark.slow
def test_a_task_named_like_a_running_or_finished_one_in_another_case_is_a_task_of_its_own(mac):
    mac.drop("fix", "await go; touch first.txt")
    mac.start()
    mac.reached("go")
    mac.drop("Fix", "touch second.txt")
    mac.until("Fix-2", "done")
    mac.open("go")
    mac.until("fix", "done")
    mac.drop("FIX", "touch third.txt")
    mac.until("FIX-3", "done")

    assert mac.runs() == ["fix", "Fix-2", "FIX-3"]
    assert mac.landed() == ["Fix-2", "fix", "FIX-3"]
    assert "second.txt" not in mac.text("fix")
    wait_for(lambda: "cannot tell its name, FIX, from fix" in mac.audit())


@pytest.mark.slow
def test_no_command_on_a_lookalike_changes_the_other_task(mac):
    mac.drop("fix", 'mdfleet ask "Which one?"')
    mac.run(code=3)
    mac.drop("Fix")
    assert "cannot tell Fix from the task fix" in mac.cli("cancel", "Fix", code=1).stderr
    assert mac.task("Fix")["state"] == "todo"

    mac.file("Fix").unlink()
    mac.run(code=3)
    assert mac.task("fix")["question"] == "Which one?"


@pytest.mark.slow
def test_a_protected_path_cannot_be_written_under_another_case(mac):
    mac.configure(protected=["deploy"], attempts=1)
    mac.drop("sneaks", "mkdir Deploy; touch Deploy/run.sh")
    mac.run(code=3)

    assert mac.landed() == []
    assert "Deploy/run.sh" in mac.text("sneaks")


@pytest.mark.slow
def test_a_new_file_does_not_land_over_one_that_differs_in_case(mac):
    mac.drop("later", "echo later > Notes.md; await go", attempts=1)
    mac.start()
    mac.reached("go")
    mac.drop("first", "echo first > notes.md")
    mac.until("first", "done")
    mac.open("go")
    mac.until("later", "blocked")

    assert "Notes.md and notes.md" in mac.text("later")
    assert (mac.repo / "notes.md").read_text() == "first\n"
    assert mac.git("status", "--porcelain") == ""


@pytest.mark.parametrize(("one", "other"), [("Docs/a.md", "docs/A.md"), ("caf\u00e9/a.md", "cafe\u0301/a.md")])
def test_two_spellings_of_a_path_have_one_writer(one, other):
    def locks(task, path):
        return [PathLock(task, "repo", patterns=(path,)), PathLock(task, "repo", files=frozenset([path]))]

    assert all(first.clashes(second) for first in locks("a", one) for second in locks("b", other))
    assert violations([other], [one], [], [], any_case=True) == []
    assert violations([other], [one], [], []) == [other]
