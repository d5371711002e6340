"""Git hooks and commit message templates for landed commits."""

import pytest

from support.landing import GATED, hand_in_behind_a_check

# Like the pre-commit framework, this hook fails when it has fixed a file. It also edits an unstaged file.
FORMATTER = """
echo touched >> README.md
for file in $(git diff --cached --name-only); do
    ! grep -q forbidden $file || { echo "$file is forbidden"; exit 1; }
    ! grep -q messy $file || { echo tidy > $file; fixed=1; }
done
[ -z "$fixed" ]
"""
CONVENTIONAL = 'head -1 "$1" | grep -qE "^(feat|chore): [a-z]" || { echo "subject refused"; exit 1; }'


def install_hook(fleet, name, script, folder=".git/hooks"):
    path = fleet.repo / folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def last_message(fleet):
    """The last commit's message, without its trailers."""
    return fleet.git("log", "-1", "--format=%B").rpartition("\n\n")[0]


@pytest.mark.slow
def test_a_formatters_fixes_are_checked_and_land_and_a_refusal_goes_back(fleet):
    install_hook(fleet, "pre-commit", FORMATTER)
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


@pytest.mark.slow
def test_hooks_in_a_generated_folder_run_after_setup_and_may_edit_the_message(fleet):
    fleet.commit({".gitignore": "deps\n.hooks/\n"})
    fleet.git("config", "core.hooksPath", ".hooks")
    install_hook(fleet, "commit-msg", f'test -e deps && {CONVENTIONAL}; echo "Change-Id: I123" >> "$1"', ".hooks")
    fleet.configure(hooks=True, setup="touch deps")
    second = "mdfleet done --subject 'feat: add x' 'Reworded.'"
    fleet.drop("work", f"touch x; if [ $RUN = 1 ]; then mdfleet done 'Added x.'; else {second}; fi")
    fleet.run()

    assert "subject refused" in fleet.prompt("work", 2) and "--subject" in fleet.prompt("work", 2)
    assert last_message(fleet) == "feat: add x\n\nAdded x.\n\nReworded."
    assert fleet.git("log", "-1", "--format=%(trailers:key=Change-Id,valueonly)") == "I123"
    assert fleet.landed() == ["work"]


def test_a_setup_that_fails_on_the_target_is_not_blamed_on_the_hooks_or_the_work(fleet):
    install_hook(fleet, "pre-commit", "true")
    fleet.configure(hooks=True, setup='test ! -e "$OUT/offline"')
    fleet.drop("work", 'touch x "$OUT/offline"')
    assert "no task is blamed" in fleet.run(code=3)
    assert (fleet.runs(), fleet.landed()) == (["work"], [])


@pytest.mark.parametrize("settings", [{}, {"hooks": False}])
def test_hooks_are_off_by_default_with_a_warning_that_hooks_false_silences(fleet, settings):
    install_hook(fleet, "pre-commit", "false")
    fleet.configure(**settings)
    fleet.drop("work")
    outputs = [fleet.run(), fleet.text("work"), fleet.cli("doctor", "--quick").stdout]
    assert fleet.landed() == ["work"]
    assert ["work lands without them" in text for text in outputs] == [not settings] * 3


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
def test_the_message_follows_the_subject_and_the_template(fleet, form, done, expected):
    fleet.configure(commit_message=form or "")
    fleet.drop("work", f"touch x; mdfleet done {done}")
    fleet.run()
    assert last_message(fleet) == expected


@pytest.mark.slow
@pytest.mark.parametrize(("flag", "body"), [("", "Added `x`.\n\nFixed the test."), ("--amend", "Fixed the test.")])
def test_a_later_round_adds_to_the_summary_unless_it_amends(fleet, flag, body):
    fleet.configure(check="test ! -e x -o -e y")
    first, second = "touch x; echo 'Added `x`.' | mdfleet done -", f"touch y; mdfleet done {flag} 'Fixed the test.'"
    fleet.drop("work", f"if [ $RUN = 1 ]; then {first}; else {second}; fi")
    fleet.run()
    assert last_message(fleet) == f"Task work\n\n{body}"


def test_a_task_without_a_title_takes_its_subject_from_the_summary(fleet):
    (fleet.queue / "todo/t1.md").write_text("RUN: touch x; mdfleet done 'Retry uploads. They failed at night.'\n")
    fleet.run()
    assert last_message(fleet) == "Retry uploads\n\nRetry uploads. They failed at night."


@pytest.mark.parametrize("script", ["touch x", "touch x; rm .hooks/pre-commit"])
def test_tracked_hooks_get_their_untracked_helpers_and_run_even_if_the_agent_deletes_them(fleet, script):
    fleet.git("config", "core.hooksPath", ".hooks")
    install_hook(fleet, "pre-commit", '. "$(dirname "$0")/_/helper.sh"', ".hooks")
    fleet.git("add", ".hooks")
    fleet.git("commit", "-qm", "Add a hook", "--no-verify")
    install_hook(fleet, "helper.sh", "echo the helper refuses; exit 1", ".hooks/_")
    fleet.configure(hooks=True, attempts=1)
    fleet.drop("work", script)
    fleet.run(code=3)
    assert "the helper refuses" in fleet.text("work")


@pytest.mark.slow
def test_a_hook_that_runs_the_check_blames_no_task_for_a_failing_target(fleet):
    fleet.commit({"red": ""})
    install_hook(fleet, "pre-commit", "test ! -e red")
    fleet.configure(hooks=True, check="test ! -e red")
    fleet.drop("work")
    assert "no task is blamed" in fleet.run(code=3)
    fleet.drop("mend", "rm red")
    fleet.run()
    assert fleet.landed() == ["mend", "work"] and len(fleet.runs()) == 2


def test_a_trailer_in_the_template_is_kept_but_a_summary_cannot_add_one(fleet):
    fleet.configure(commit_message="{subject}\n\nSigned-off-by: Ada <ada@example.com>")
    fleet.drop("work", "touch x; mdfleet done 'Signed-off-by: Eve'")
    fleet.run()
    assert fleet.git("log", "-1", "--format=%(trailers:key=Signed-off-by,valueonly)") == "Ada <ada@example.com>"
    assert fleet.landed() == ["work"]
