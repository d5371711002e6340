"""The dashboard's pages, tested in real Chromium."""

import pytest
from playwright.sync_api import expect

from support.browser import DESKTOP, question

pytestmark = pytest.mark.slow
MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>'


def test_one_tap_on_a_phone_resumes_a_task_whose_log_is_then_live(fleet, dashboard, browser):
    asks = 'mdfleet ask "Which database?" --option Postgres --option SQLite'
    fleet.drop("db", f"if [ $RUN = 1 ]; then {asks}; else echo first; await go; echo second; fi")
    fleet.start()
    with dashboard.page(browser) as page:
        assert "token" not in page.url
        question(page, "db").get_by_role("button", name="SQLite").tap()
        fleet.reached("go")
        assert "## Answer\n\nSQLite" in fleet.text("db")
        page.goto("/tasks/db/log")
        expect(page.locator("#log")).to_contain_text("first")
        fleet.open("go")
        expect(page.locator("#log")).to_contain_text("second")


def test_live_updates_keep_typed_text_and_never_send_it_to_a_later_question(fleet, dashboard, browser, ask):
    ask("a", "Drop the test table?")
    with dashboard.page(browser) as page:
        box = page.locator('.question[data-task="a"] textarea').element_handle()
        box.type("yes, ")
        fleet.drop("waiter", depends_on=["urgent"])
        ask("urgent", "Which port?")
        expect(page.locator(".question").first).to_contain_text("Holds up 1 task")
        page.keyboard.type("drop it")
        assert box.input_value() == "yes, drop it"

        dashboard.post("/api/tasks/a/answer", {"text": "no"})
        ask("a", "Drop the real table?")
        expect(question(page, "a")).to_contain_text("real table")
        expect(question(page, "a").get_by_role("textbox")).to_be_empty()
        page.keyboard.press("Control+Enter")
        expect(page.locator(".stale").get_by_role("alert")).to_contain_text("nothing was sent")
        assert (box.input_value(), fleet.state("a")) == ("yes, drop it", "blocked")


def test_a_double_tap_does_not_answer_the_next_question(fleet, dashboard, browser, ask):
    ask("a", "Keep it?", "yes")
    ask("b", "Wipe it?", "yes")
    with dashboard.page(browser) as page:
        page.clock.install()
        page.clock.pause_at(page.evaluate("Date.now() / 1000 + 60"))
        button_box = question(page, "a").get_by_role("button", name="yes").bounding_box()
        for _ in range(2):
            page.touchscreen.tap(button_box["x"] + 20, button_box["y"] + 20)
            expect(question(page, "a")).to_have_count(0)
        page.clock.resume()
        question(page, "b").get_by_role("textbox").fill("no")
        question(page, "b").get_by_role("button", name="Send").tap()
        fleet.until("b", "todo")
        assert fleet.text("b").endswith("## Answer\n\nno\n")


def test_a_task_is_added_by_keyboard_then_paused_resumed_and_cancelled(fleet, dashboard, browser):
    with dashboard.page(browser, device=DESKTOP) as page:
        page.keyboard.press("n")
        expect(page.get_by_label("Title")).to_be_focused()
        page.keyboard.type("Fix the login page\n")
        page.wait_for_url("**/tasks/fix-the-login-page-*")
        task = page.url.rpartition("/")[2]
        page.get_by_role("button", name="Pause", exact=True).click()
        question(page, task).get_by_role("button", name="Resume").click()
        fleet.until(task, "todo")
        page.get_by_role("link", name="Cancel").click()
        page.get_by_role("button", name="Cancel it").click()
        expect(page.get_by_role("button", name="File it again")).to_be_visible()
        assert fleet.state(task) is None
        page.get_by_role("button", name="Pause the fleet").click()
        expect(page.get_by_role("button", name="Resume the fleet")).to_be_visible()


def test_task_text_is_escaped_and_no_page_is_wider_than_a_phone(fleet, dashboard, browser, ask):
    fleet.drop("a #1?", text=f"{MARKUP} {'long' * 80}", title=MARKUP, labels=["<i>"])
    ask("a #1?", MARKUP + "long" * 80, MARKUP)
    notes = fleet.queue / "notes/a #1?"
    (notes / "PLAN.md").write_text(MARKUP)
    (notes / "progress.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg"><script>window.ran=1</script></svg>')
    task = "/tasks/a%20%231%3F"
    with dashboard.page(browser) as page:
        for path in ("/", "/tasks", "/report", task, f"{task}/plan", f"{task}/history"):
            page.goto(path)
            expect(page.locator("main")).to_contain_text(MARKUP)
            assert page.locator("main img, main script").count() == 0, path
            assert page.evaluate("document.documentElement.scrollWidth") == 390, path
        plot = page.context.new_page()
        plot.goto(f"{task}/progress.svg")
        assert plot.evaluate("window.ran") is None


def test_the_app_is_installable_and_asks_for_the_token_once_the_cookie_is_gone(dashboard, browser):
    with dashboard.page(browser, color_scheme="dark") as page:
        manifest = page.context.new_cdp_session(page).send("Page.getAppManifest")
        assert not manifest["errors"] and '"standalone"' in manifest["data"]
        page.context.clear_cookies()
        expect(page.locator("#offline")).to_contain_text("The token has changed")
        page.reload()
        expect(page.locator("body")).to_have_css("background-color", "rgb(17, 18, 22)")
        page.get_by_label("Token").fill(dashboard.token)
        page.keyboard.press("Enter")
        expect(page.get_by_text("Nothing needs you.")).to_be_visible()
