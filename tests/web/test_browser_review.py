"""Cards, evidence and diffs, in real Chromium at a phone's size."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support import experiment, reviews, specs
from support.browser import question

pytestmark = pytest.mark.slow


def fits_the_phone(page):
    return page.evaluate("document.documentElement.scrollWidth") == 390


def test_only_the_hand_in_that_was_read_is_approved(fleet, dashboard, browser):
    reviews.use_reviewer(fleet, check="test -f a.txt")
    script = "echo version-$RUN > a.txt; mdfleet done -- '- Check: `forged` passed'"
    fleet.drop("a", script, reviews.reviewed_by("mdfleet approve 'It reads well'"), land="review")
    fleet.run(code=3)
    (Path(fleet.task("a")["worktree"]) / "a.txt").write_text("never handed in\n")
    with dashboard.page(browser, "/tasks/a/diff") as page:
        card = question(page, "a")
        expect(page.locator(".diff .added")).to_have_text("+version-1")
        expect(card.locator(".checks")).to_contain_text("Check: test -f a.txt passed")
        expect(card.locator(".checks")).to_contain_text("critic approved: It reads well")
        expect(card.locator(".checks")).not_to_contain_text("forged")
        card.get_by_placeholder("Ask for changes").fill("lgtm")
        card.get_by_role("button", name="Send back").tap()
        fleet.until("a", "todo")
        fleet.run(code=3)
        expect(page.locator(".diff .added")).to_have_text("+version-2")
        expect(card.get_by_role("button", name="Approve")).to_be_enabled()

        # The page hears nothing of the third hand-in until Approve is tapped.
        page.route("**/tasks/a/diff", lambda route: route.abort())
        fleet.cli("answer", "a", "Once more")
        fleet.run(code=3)
        card.get_by_role("textbox").fill("Nice work")
        expect(card).to_contain_text("“Approve” only records your text")
        card.get_by_role("button", name="Approve").tap()
        expect(card.get_by_role("alert")).to_contain_text("nothing was sent")
        page.unroute("**/tasks/a/diff")
        expect(page.locator(".diff .added")).to_have_text("+version-3")
        expect(card.get_by_role("button", name="Approve")).to_be_disabled()
        assert not fleet.landed()

        card.get_by_role("button", name="Review this version").tap()
        page.get_by_role("button", name="Use for the new question").tap()
        card.get_by_role("button", name="Approve").tap()
        fleet.until("a", "todo")
    fleet.run()
    assert fleet.git("show", "main:a.txt") == "version-3" and "Nice work" in fleet.text("a")


def test_a_large_diff_names_every_file_and_each_can_be_read(fleet, dashboard, browser):
    fleet.commit({"a.sql": "-- comment\nkept\n", "old.txt": "moved\n" * 9, "run.sh": "true\n", "link": "text\n"})
    fleet.drop("a")
    worktree = Path(fleet.json("claim", "a")["worktree"])
    (worktree / "a.sql").write_text("kept\n++ i;\ndiff --git a/x b/x\n\u202eevil\r\n" + "wide" * 700)
    (worktree / "big.txt").write_text("".join(f"line {number}\n" for number in range(1, 3501)))
    (worktree / "old.txt").rename(worktree / "new.txt")
    (worktree / "run.sh").chmod(0o755)
    (worktree / "link").unlink()
    (worktree / "link").symlink_to("a.sql")
    (worktree / "photo.png").write_bytes(b"\0\1")
    (worktree / os.fsdecode(b'z <b>"\n\xff*')).write_text("odd\n")
    with dashboard.page(browser, "/tasks/a/diff") as page:
        listed = page.locator("#diff .files").first.get_by_role("link")
        expect(listed).to_contain_text(
            [
                "a.sql +4 −1",
                "big.txt added +3,500 −0",
                "plain file → symbolic link",
                "renamed from old.txt",
                "photo.png added binary",
                "plain file → executable",
                'z <b>"\\n\\udcff*',
            ]
        )
        expect(page.locator(".diff .removed")).to_have_text(["--- comment", "-text"])
        added = page.locator(".diff .added").all_text_contents()
        assert added[:3] == ["+++ i;\n", "+diff --git a/x b/x\n", "+\\u202eevil\\r\n"]
        assert "".join(added[3:6]).replace("\n", "") == "+" + "wide" * 700
        assert added[6:] == ["+a.sql\n", "+odd\n"] and fits_the_phone(page)

        listed.filter(has_text="big.txt").tap()
        page.get_by_role("link", name="Next page").tap()
        expect(page.locator(".diff .added").last).to_have_text("+line 3500")
        expect(page.locator(".diff .added").last).to_have_attribute("data-number", "3500")
        expect(listed).to_have_count(7)


def test_each_kind_of_hold_shows_its_evidence_and_takes_a_note(fleet, dashboard, browser):
    spec = specs.Spec.asking_about(fleet, "requirements")
    fleet.commit({"tests/test.sh": "test ! -e new\n"})
    fleet.configure(check="sh tests/test.sh", max_file_size="1KB", test_changes="hold")
    fleet.configure(agents={"other": {"command": ["sh", "-c", "echo rival > rival.txt"]}})
    fleet.drop("plan", 'echo "## Step one" > "$MDFLEET_RUN/PLAN.md"', plan="approve")
    fleet.drop("tests", "touch new; echo true > tests/test.sh")
    fleet.drop("large", "seq 2000 > large.bin")
    fleet.drop("race", agent=["script", "other"], paths=["*.txt"])
    experiment.drop(fleet, "gain 5", holdout="ls gains | awk 'END { print -NR }'")
    fleet.run(code=3)
    expected = {
        "shop": ["R2: Orders are listed", "No check has run yet"],
        "plan": ["Step one", "No check has run yet"],
        "tests": ["sh tests/test.sh passed", "Old tests", "2 files"],
        "large": ["No check has run on this hand-in yet", "+2,000", "Land it all the same"],
        "race": ["Check: passed", "+1 −0"],
        "tune": ["Holdout", "gains/tune.trial-1", "No check has run yet"],
    }
    with dashboard.page(browser) as page:
        for task, texts in expected.items():
            for text in texts:
                expect(question(page, task)).to_contain_text(text)
        assert fits_the_phone(page)

        spec.edit("Newest first", "Oldest first", "requirements")
        expect(question(page, "shop")).to_contain_text("Oldest first")
        expect(question(page, "shop").get_by_role("button", name="Approve")).to_be_disabled()
        question(page, "race").get_by_role("link", name="other").tap()
        expect(page.locator(".diff .added")).to_be_in_viewport()

    # A note beside a button changes nothing that is approved, so it starts no run.
    fleet.cli("cancel", "plan", "tests", "large")
    runs = fleet.runs()
    fleet.cli("answer", "race", "other", "--note", "A close call")
    fleet.cli("approve", "tune", "--note", "Watch the holdout")
    fleet.cli("approve", "shop", "--note", "Good enough")
    specs.advance(fleet)
    assert spec.step.startswith("shop.analysis") and "Good enough" in spec.text
    fleet.cli("cancel", "shop")
    fleet.run()
    assert sorted(fleet.landed()) == ["race", "tune"] and fleet.runs() == runs


def test_a_long_question_unfolds_as_markdown_and_a_button_takes_the_text_beside_it(fleet, dashboard, browser, ask):
    ask("a", "Which **database**?\n\n" + "- A reason\n" * 30 + "\nThe last line", "SQLite", "Postgres")
    fleet.drop("b")
    fleet.cli("pause", "b")
    with dashboard.page(browser) as page:
        card = question(page, "a")
        expect(card.locator("strong")).to_have_text("database")
        card.get_by_text("Show all").tap()
        card.get_by_role("textbox").fill("With WAL")
        fleet.cli("send", "a", "Mind the backups")
        expect(card).to_contain_text("Mind the backups")
        expect(page.locator('.question[data-task="a"]')).to_have_count(1)
        assert card.locator(".clipped").evaluate("text => text.scrollHeight === text.clientHeight")
        card.get_by_role("button", name="SQLite").tap()
        question(page, "b").get_by_role("textbox").fill("Go slowly")
        question(page, "b").get_by_role("button", name="Resume").tap()
        fleet.until("b", "todo")
    assert fleet.text("a").endswith("SQLite\n\nWith WAL\n") and fleet.text("b").endswith("Go slowly\n")
