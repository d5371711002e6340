"""Reading and checking a spec's documents."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdfleet.workflows.spec import documents, task_list
from mdfleet.workflows.spec.outline import InvalidDocument, numbered_sections
from mdfleet.workflows.spec.planned_task import PlannedTask, TaskListRules

RULES = TaskListRules(3, ["R1", "R2", "D1"], {"api": ["src/api/**"]}, protected=[".github/**"], earlier_ids=["old"])


def task(name="a", text="Do it.", **keys):
    keys = {"paths": "src/a.py", "check": "make", "requirements": "R1", **keys}
    return f"## Task {name}: Title\n" + "".join(f"- {k}: {v}\n" for k, v in keys.items() if v) + f"\n{text}\n\n"


@pytest.mark.parametrize(
    "text",
    [
        "## Task t1: Add it\n- paths: **/*.py, docs\n- check: pytest -k 'a, b'\n- requirements: R1, R2\n\nDo it.",
        "# Plan\n\n### T1. Add it\n\n**Paths:** `**/*.py`, `docs`\n**Check:** `pytest -k 'a, b'`\n"
        "**Depends on:** none\n**Lane:** none\n**Requirements**: r1 R-2\n\nDo it.\n\n## Notes\nNot the task's.",
        "## **Task `t1` — Add it**\nDo it.\n\n* Files:\n  - `**/*.py`\n  - docs/\n* check: pytest -k 'a, b'\n"
        "* requirements: [R1, R2]\n* design:\n",
    ],
)
def test_a_task_is_read_however_it_is_formatted(text):
    wanted = PlannedTask("t1", "Add it", "Do it.", (), None, ("**/*.py", "docs"), "pytest -k 'a, b'", ("R1", "R2"))
    assert task_list.parse(text, RULES) == [wanted]


def test_code_and_prose_in_a_task_stay_its_text():
    text = f"Do it.\nCheck: that nothing else breaks.\n\n### Steps\n\n```\n{task('example')}```"
    [read] = task_list.parse(task(text=text, depends_on="old"), RULES)
    assert (read.text, read.check) == (text, "make")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (task(depends_on="b"), "depends on b, which is not in the list"),
        (task(depends_on="b") + task("b", depends_on="a"), "A dependency cycle: a → b → a"),
        (task(depends_on="a"), "A dependency cycle: a → a"),
        (task() + task("A"), "2 tasks have the id a"),
        (task(lane="apu"), "unknown lane apu. Did you mean api?"),
        (task(paths="../elsewhere"), "Task a: paths: "),
        (task(paths=".github/ci.yml"), "is protected"),
        (task(paths=""), "it owns nothing"),
        (task(check="none"), "it has no check"),
        (task(check="`make` and then `make test`"), "more than a command"),
        (task(checks="true"), "check is given twice"),
        (task(depend_on="b") + task("b"), "Did you mean depends_on?"),
        (task(requirements=""), "serves no requirement"),
        (task(design="D7"), "there is no section D7"),
        (task(text=""), "it has no text"),
        ("## Add the endpoint\n- paths: a\n", "Line 1: this task has no id"),
        ("".join(map(task, "abcd")), "There are 4 tasks, and the most is 3"),
    ],
)
def test_each_problem_is_reported_once(text, problem):
    with pytest.raises(InvalidDocument) as raised:
        task_list.parse(text, RULES)
    [reported] = str(raised.value).splitlines()
    assert problem in reported


def test_all_tasks_must_stay_within_the_paths_of_their_spec():
    text = task(paths="src/db/*.py") + task("b", paths="src/**") + task("c", paths="", lane="api")
    with pytest.raises(InvalidDocument) as raised:
        task_list.parse(text, replace(RULES, allowed_paths=["src/db"]))
    reported = [line.partition(" is outside")[0] for line in str(raised.value).splitlines()]
    assert reported == ["Task b: src/**", "Task c: src/api/**"]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("R1 and R2 look fine.", "needs one line"),
        ("Verdict: pass\nR1 is met.", "says nothing of R2"),
        ("Verdict: fail\nR1, R2\n1. Someone should fix it.", "no task follows"),
        ("**Verdict:** PASS\nR1, R2\n" + task(), "yet it lists tasks"),
    ],
)
def test_an_unclear_verification_is_never_a_pass(text, problem):
    with pytest.raises(InvalidDocument, match=problem):
        documents.parse_verification(text, RULES)


def test_a_numbered_section_holds_its_subsections_and_no_more():
    first = "## R1: One\n### Criteria\n```\n## R2: Only an example\n```"
    text = f"# Requirements\n{first}\n\n## **R-2.** Two\nText.\n## Out of scope\nNo."
    assert numbered_sections(text, "R") == {"R1": first, "R2": "## **R-2.** Two\nText."}
    for invalid in ("Only prose.", "## R1: One\n## R1: Again"):
        with pytest.raises(InvalidDocument):
            numbered_sections(invalid, "R")


PIECES = [
    "\n## Task a: T",
    "\n# ",
    "\n- paths:",
    "\ncheck: ",
    "\n- lane: ",
    "\n- after: ",
    "\n  - ",
    "\n```",
    *"`[]\"'*#|,a ",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join))
def test_any_text_is_either_whole_tasks_or_invalid(text):
    try:
        tasks = task_list.parse(task() + text, RULES)
    except InvalidDocument as error:
        assert str(error)
    else:
        assert all(read.check and (read.paths or read.lane) for read in tasks)
