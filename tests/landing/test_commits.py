"""Commits fit the repository: its hooks see them, and their messages follow its form."""

import pytest

from support.landing import GATED, hand_in_behind_a_check

# Like the pre-commit framework, it fails when it has fixed something. It also touches a file that is not staged.
FORMATTER = """
echo touched >> README.md
for file in $(git diff --cached --name-only); do
    ! grep -q forbidden $file || { echo "$file is forbidden"; exit 1; }
    ! grep -q messy $file || { echo tidy > $file; fixed=1; }
done
[ -z "$fixed" ]
"""
CONVENTIONAL = 'head -1 "$1" | grep -qE "^(feat|chore): [a-z]" || { echo "subject refused"; exit 1; }'


def hook(fleet, name, script, folder=".git/hooks"):
    path = fleet.repo / folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def message(fleet):
    """The last commit's, without its trailers."""
    return fleet.git("log", "-1", "--format=%B").rpartition("\n\n")[0]


def test_a_formatters_fixes_are_checked_and_land_and_a_refusal_goes_back(fleet):
    hook(fleet, "pre-commit", FORMATTER)
    fleet.configure(hooks=True, check=f"{GATED}; ! grep -q messy *.txt")
    refused = "if [ $RUN = 1 ]; then echo forbidden; else echo fine; fi > refused.txt"
    supervisor = hand_in_behind_a_check(fleet, messy={"script": "echo messy > m.txt"}, refused={"script": refused})
    fleet.open("check")

    assert supervisor.process.wait(60) == 0
    assert [(fleet.repo / name).read_text() for name in ("m.txt", "README.md")] == ["tidy\n", "hello\n"]
    assert "Hooks: pre-commit passed, with fixes to `m.txt`" in fleet.text("messy")
    assert "refused.txt is forbidden" in fleet.prompt("refused", 2)
    assert sorted(fleet.runs()) == ["first", "messy", "refused", "refused"]
    assert fleet.git("for-each-ref", "refs/mdfleet") == ""


def test_hooks_in_a_generated_folder_run_after_setup_and_may_edit_the_message(fleet):
    fleet.commit({".gitignore": "deps\n.hooks/\n"})
    fleet.git("config", "core.hooksPath", ".hooks")
    hook(fleet, "commit-msg", f'test -e deps && {CONVENTIONAL}; echo "Change-Id: I123" >> "$1"', ".hooks")
    fleet.configure(hooks=True, setup="touch deps")
    second = "mdfleet done --subject 'feat: add x' 'Reworded.'"
    fleet.drop("work", f"touch x; if [ $RUN = 1 ]; then mdfleet done 'Added x.'; else {second}; fi")
    fleet.run()

    assert "subject refused" in fleet.prompt("work", 2) and "--subject" in fleet.prompt("work", 2)
    assert message(fleet) == "feat: add x\n\nAdded x.\n\nReworded."
    assert fleet.git("log", "-1", "--format=%(trailers:key=Change-Id,valueonly)") == "I123"
    assert fleet.landed() == ["work"]


def test_a_setup_that_fails_on_the_target_is_not_laid_to_the_hooks_or_the_work(fleet):
    hook(fleet, "pre-commit", "true")
    fleet.configure(hooks=True, setup='test ! -e "$OUT/offline"')
    fleet.drop("work", 'touch x "$OUT/offline"')
    assert "no task is blamed" in fleet.run(code=3)
    assert (fleet.runs(), fleet.landed()) == (["work"], [])


@pytest.mark.parametrize("settings", [{}, {"hooks": False}])
def test_without_the_setting_hooks_do_not_run_and_that_is_said_unless_it_was_chosen(fleet, settings):
    hook(fleet, "pre-commit", "false")
    fleet.configure(**settings)
    fleet.drop("work")
    said = [fleet.run(), fleet.text("work"), fleet.cli("doctor", "--quick").stdout]
    assert fleet.landed() == ["work"]
    assert ["work lands without them" in text for text in said] == [not settings] * 3


@pytest.mark.parametrize(
    ("form", "done", "expected"),
    [
        (None, "--subject 'fix: a `b`' Body", "fix: a `b`\n\nBody"),
        ("chore({lane}): {subject}", "Body", "chore: task work\n\nBody"),
        ("chore: {subject}", "--subject 'feat(api)!: drop v1' Body", "feat(api)!: drop v1\n\nBody"),
        (
            "[{id}] {title}\n\n{summary}\n\nFrom the queue.",
            "'{id} $5'",
            "[work] Task work\n\n{id} $5\n\nFrom the queue.",
        ),
    ],
)
def test_the_subject_and_the_template(fleet, form, done, expected):
    fleet.configure(commit_message=form or "")
    fleet.drop("work", f"touch x; mdfleet done {done}")
    fleet.run()
    assert message(fleet) == expected


@pytest.mark.parametrize(("flag", "body"), [("", "Added `x`.\n\nFixed the test."), ("--amend", "Fixed the test.")])
def test_a_later_round_adds_to_the_summary_unless_it_amends(fleet, flag, body):
    fleet.configure(check="test ! -e x -o -e y")
    first, second = "touch x; echo 'Added `x`.' | mdfleet done -", f"touch y; mdfleet done {flag} 'Fixed the test.'"
    fleet.drop("work", f"if [ $RUN = 1 ]; then {first}; else {second}; fi")
    fleet.run()
    assert message(fleet) == f"Task work\n\n{body}"


def test_a_task_without_a_title_takes_its_subject_from_the_summary(fleet):
    (fleet.queue / "todo/t1.md").write_text("RUN: touch x; mdfleet done 'Retry uploads. They failed at night.'\n")
    fleet.run()
    assert message(fleet) == "Retry uploads\n\nRetry uploads. They failed at night."


@pytest.mark.parametrize("script", ["touch x", "touch x; rm .hooks/pre-commit"])
def test_hooks_among_the_projects_files_get_their_untracked_parts_and_cannot_be_deleted_away(fleet, script):
    fleet.git("config", "core.hooksPath", ".hooks")
    hook(fleet, "pre-commit", '. "$(dirname "$0")/_/helper.sh"', ".hooks")
    fleet.git("add", ".hooks")
    fleet.git("commit", "-qm", "Add a hook", "--no-verify")
    hook(fleet, "helper.sh", "echo the helper refuses; exit 1", ".hooks/_")
    fleet.configure(hooks=True, attempts=1)
    fleet.drop("work", script)
    fleet.run(code=3)
    assert "the helper refuses" in fleet.text("work")


def test_a_hook_that_runs_the_check_blames_no_task_for_a_red_target(fleet):
    fleet.commit({"red": ""})
    hook(fleet, "pre-commit", "test ! -e red")
    fleet.configure(hooks=True, check="test ! -e red")
    fleet.drop("work")
    assert "no task is blamed" in fleet.run(code=3)
    fleet.drop("mend", "rm red")
    fleet.run()
    assert fleet.landed() == ["mend", "work"] and len(fleet.runs()) == 2


def test_a_templates_trailer_is_one_but_a_summarys_is_not(fleet):
    fleet.configure(commit_message="{subject}\n\nSigned-off-by: Ada <ada@example.com>")
    fleet.drop("work", "touch x; mdfleet done 'Signed-off-by: Eve'")
    fleet.run()
    assert fleet.git("log", "-1", "--format=%(trailers:key=Signed-off-by,valueonly)") == "Ada <ada@example.com>"
    assert fleet.landed() == ["work"]
