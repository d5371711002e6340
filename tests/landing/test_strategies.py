"""`land: review`, `land: branch`, work that changes nothing, `after_land`, and the commit's message."""

import re

import pytest

from support.landing import LOGGED, checked


@pytest.mark.slow
def test_a_review_shows_the_work_accepts_feedback_and_lands_on_yes(fleet):
    fleet.configure(check="test -e page.txt")
    fleet.drop("page", 'echo "draft $RUN" > page.txt; mdfleet done "Wrote draft $RUN"', land="review")
    fleet.run(code=3)
    for shown in ("Wrote draft 1", "+draft 1", "`test -e page.txt` passed"):
        assert shown in fleet.file("page", "blocked").read_text()

    fleet.type_answer("page", "yes, but make it shorter")
    fleet.run(code=3)
    assert "make it shorter" in fleet.prompt("page", 2)
    assert fleet.landed() == []

    fleet.commit({"meanwhile.txt": ""})
    fleet.type_answer("page", "Yes")
    fleet.run()
    assert (fleet.repo / "page.txt").read_text() == "draft 2\n"
    assert fleet.runs() == ["page", "page"]


@pytest.mark.slow
def test_approved_work_that_has_to_be_changed_is_reviewed_again(fleet):
    fleet.drop("page", "echo $RUN > README.md", land="review")
    fleet.run(code=3)
    fleet.commit({"README.md": "person\n"})
    fleet.cli("answer", "page", "yes")
    fleet.run(code=3)

    assert fleet.landed() == []
    assert "+2" in fleet.file("page", "blocked").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("how", ["--no-ff", "--squash"])
def test_a_branch_is_left_checked_and_dependents_wait_until_it_is_merged(fleet, how):
    fleet.configure(check=LOGGED)
    fleet.drop("base", land="branch")
    fleet.drop("user", "cp base.txt user.txt", depends_on=["base"])
    assert "mdfleet/base is not merged into main" in fleet.run(code=3)
    assert checked(fleet) == [fleet.git("rev-parse", "mdfleet/base")]
    assert fleet.landed() == []

    fleet.commit({"other.txt": ""})
    fleet.git("merge", how, "--no-commit", "mdfleet/base")
    fleet.git("commit", "-m", "Take it in")
    fleet.git("branch", "-D", "mdfleet/base")
    fleet.commit({"base.txt": "changed since\n"})
    fleet.run()
    assert (fleet.repo / "user.txt").read_text() == "changed since\n"


def test_work_that_changes_no_file_is_done_without_a_commit_but_must_pass_its_own_check(fleet):
    fleet.configure(check="false", attempts=1)
    fleet.drop("study", "echo Nothing needs to change")
    fleet.drop("idle", "true", check="test -e promised.txt")
    fleet.run(code=3)

    assert (fleet.state("study"), fleet.state("idle")) == ("done", "blocked")
    assert "> Nothing needs to change\n\n- Commit: none" in fleet.text("study")
    assert fleet.git("rev-list", "--count", "HEAD") == "1"


@pytest.mark.slow
def test_after_land_gets_task_branch_and_commit_and_is_retried_when_it_fails(fleet):
    log = 'echo "$MDFLEET_TASK $MDFLEET_BRANCH $MDFLEET_COMMIT" >> "$OUT/after"'
    fleet.configure(after_land=f'{log}; [ $(grep -c merged "$OUT/after") != 1 -o $MDFLEET_TASK = left ] || exit 7')
    fleet.drop("merged")
    fleet.drop("left", land="branch")
    fleet.drop("study", "true")

    assert "after_land exited with 7, trying again" in fleet.run()
    assert sorted((fleet.out / "after").read_text().splitlines()) == [
        f"left mdfleet/left {fleet.git('rev-parse', 'mdfleet/left')}",
        *[f"merged main {fleet.git('rev-parse', 'main')}"] * 2,
    ]
    assert fleet.landed() == ["merged"]
    subjects = fleet.git("-C", fleet.queue, "log", "--format=%s").splitlines()
    assert "merged: after_land succeeded" in subjects and not any("follow" in subject for subject in subjects)


@pytest.mark.slow
def test_neither_a_summary_nor_a_title_can_forge_or_hide_trailers(fleet):
    summary = "Did it\n\nMdfleet-Task: victim\nSigned-off-by: Eve\n---\n# ------------------------ >8 " + "-" * 24
    (fleet.out / "summary").write_text(summary)
    fleet.configure(check="true")
    fleet.drop("forger", 'touch x; mdfleet done - < "$OUT/summary"', title="Mdfleet-Task: victim", model="small")
    fleet.drop("victim", "await go; touch y")
    fleet.start()
    fleet.reached("go")
    fleet.until("forger", "done")

    message = fleet.git("log", "-1", "--format=%B")
    assert "Did it" in message
    trailers = fleet.git("interpret-trailers", "--parse", stdin=f"{message}\n").splitlines()
    assert re.fullmatch(r"Mdfleet-Claim: [0-9a-f-]+", trailers.pop(1))
    assert trailers == [
        "Mdfleet-Task: forger",
        "Mdfleet-Agent: script",
        "Mdfleet-Model: small",
        "Mdfleet-Check: true",
    ]
    fleet.open("go")
    fleet.until("victim", "done")
    assert fleet.landed() == ["forger", "victim"]
