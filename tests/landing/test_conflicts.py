"""Merge conflicts between a task's work and the target."""

import pytest

from mdfleet.git import union
from support.landing import GATED, all_handed_in

# The agent appends its task id. After a conflict, it removes the markers and keeps both sides.
APPEND = """
grep -v '^[<=>]\\{7\\}' log.txt > both.txt; mv both.txt log.txt
grep -qx "$MDFLEET_TASK" log.txt || echo "$MDFLEET_TASK" >> log.txt
"""


@pytest.mark.slow
def test_a_conflict_goes_back_to_the_same_worktree_on_the_new_base(fleet):
    fleet.commit({"log.txt": "start\n"})
    fleet.drop("work", f'echo "$PWD $(git rev-parse HEAD)" >> "$OUT/where"; await go\n{APPEND}')
    fleet.start()
    fleet.reached("go")
    old = fleet.git("rev-parse", "HEAD")
    fleet.commit({"log.txt": "start\nperson\n"})
    new = fleet.git("rev-parse", "HEAD")
    fleet.open("go")
    fleet.until("work", "done")

    first, second = (line.rsplit(" ", 1) for line in (fleet.out / "where").read_text().splitlines())
    assert [first, second] == [[first[0], old], [first[0], new]]
    assert "Resolve the conflicts in log.txt" in fleet.prompt("work", 2)
    assert (fleet.repo / "log.txt").read_text() == "start\nperson\nwork\n"


@pytest.mark.slow
def test_conflict_markers_never_land_but_a_markdown_underline_does(fleet):
    fleet.drop("careless", "[ $RUN != 1 ] || { await go; echo careless > README.md; }")
    fleet.drop("heading", r"printf 'Heading\n=======\n' > page.md")
    fleet.start()
    fleet.reached("go")
    fleet.until("heading", "done")
    fleet.commit({"README.md": "person\n"})
    fleet.open("go")
    fleet.until("careless", "blocked")

    assert "Conflict markers are left in README.md" in fleet.text("careless")
    assert fleet.landed() == ["heading"]


def land_eight_tasks_in_one_file(fleet, keys, script=APPEND):
    """Eight tasks write to log.txt from the same base, with one attempt to spare."""
    tasks = [f"t{number}" for number in range(8)]
    fleet.commit({"log.txt": "start\n"})
    fleet.configure(check=GATED, max_concurrent=8, attempts=2)
    for task in tasks:
        fleet.drop(task, script, **keys(task))
    supervisor = fleet.start("--until-idle")
    all_handed_in(fleet, tasks)
    fleet.open("check")

    assert supervisor.process.wait(200) == 0
    assert sorted((fleet.repo / "log.txt").read_text().split()) == ["start", *tasks]


@pytest.mark.slow
def test_undeclared_tasks_without_a_hook_that_all_edit_one_file_land_after_one_conflict_each(fleet):
    land_eight_tasks_in_one_file(fleet, lambda task: {})
    assert len(fleet.runs()) == 15


@pytest.mark.slow
def test_tasks_that_all_change_one_line_of_a_shared_file_land_after_one_conflict_each(fleet):
    fleet.configure(shared=["log.txt"])
    extend_the_line = 'git show HEAD:log.txt | sed "s/$/ $MDFLEET_TASK/" > log.txt'
    land_eight_tasks_in_one_file(fleet, lambda task: {"paths": [task]} if task < "t5" else {}, extend_the_line)
    assert len(fleet.runs()) == 15


@pytest.mark.slow
def test_lines_added_at_one_place_in_a_shared_file_merge_without_an_agent(fleet):
    fleet.configure(shared=["log.txt"])
    land_eight_tasks_in_one_file(fleet, lambda task: {}, f'{APPEND}mdfleet done "Summary of $MDFLEET_TASK"')
    assert len(fleet.runs()) == 8
    assert fleet.git("log", "--format=%b").count("Summary of t") == 8


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged"),
    [
        (b"# Log\n\nold\n", b"# Log\n\n- a\n\nold\n", b"# Log\n\n- b\n\nold\n", b"# Log\n\n- a\n\n- b\n\nold\n"),
        (b"x", b"x\na", b"x\nb", b"x\na\nb\n"),
        (b"x\r\n", b"x\r\na\r\n", b"x\r\nb\r\n", b"x\r\na\r\nb\r\n"),
        (b"x\n", b"x\n@d\na\n=======\n", b"x\n@d\nb\n=======\n", b"x\n@d\na\n=======\n@d\nb\n=======\n"),
        (b"x\n", b"a\n", b"b\n", None),
        (b"x\ny\n", b"x\n", b"x\ny\nb\n", None),
        (b"\0\n", b"\0\na\n", b"\0\nb\n", None),
    ],
)
def test_only_added_lines_are_merged_and_each_side_stays_whole(base, ours, theirs, merged):
    assert union.merge(base, ours, theirs) == merged


def test_a_conflict_in_what_setup_reads_is_left_to_the_agent_and_not_to_setup(fleet):
    fleet.commit({"package.json": "1\n"})
    fleet.configure(setup="! grep '<<<' package.json", setup_inputs=["package.json"])
    fleet.drop("work", "await go; echo $((RUN + 2)) > package.json")
    fleet.start()
    fleet.reached("go")
    fleet.commit({"package.json": "2\n"})
    fleet.open("go")
    fleet.until("work", "done")

    retry_prompt = fleet.prompt("work", 2)
    assert "regenerate the lock file" in retry_prompt and "Your changes may be the cause" not in retry_prompt
    assert "Install: `package.json` changed" in fleet.cli("report").stdout


@pytest.mark.slow
def test_work_that_goes_back_for_a_failed_check_meets_no_conflict_in_a_shared_file(fleet):
    fleet.commit({"log.txt": "start\n"})
    fleet.configure(shared=["log.txt"], check="test ! -e bad")
    fleet.drop("work", "if [ $RUN = 1 ]; then await go; echo work >> log.txt; touch bad; else rm bad; fi")
    fleet.start()
    fleet.reached("go")
    fleet.commit({"log.txt": "start\nperson\n"})
    fleet.open("go")
    fleet.until("work", "done")
    assert (fleet.repo / "log.txt").read_text() == "start\nperson\nwork\n"
