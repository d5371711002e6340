"""Nothing that is typed is lost, and nothing is sent twice, in real Chromium at a phone's size."""

import pytest
from playwright.sync_api import expect

from support.browser import Dashboard, question
from support.fleet import wait_for

pytestmark = pytest.mark.slow


def test_an_answer_outlasts_reloads_pages_signing_in_a_restart_and_its_question(fleet, browser, ask):
    ask("a", "Which port?")
    first = Dashboard(fleet).__enter__()
    with first.page(browser) as page:
        try:
            box = question(page, "a").get_by_role("textbox")
            box.fill("Port 80")
            page.reload()
            expect(box).to_have_value("Port 80")
            question(page, "a").get_by_role("link", name="Task a").tap()
            page.wait_for_url("/tasks/a")
            expect(box).to_have_value("Port 80")
            box.fill("Port 8080")
            page.go_back()
            expect(box).to_have_value("Port 8080")
        finally:
            first.__exit__()
        question(page, "a").get_by_role("button", name="Send").tap()
        expect(question(page, "a").get_by_role("alert")).to_contain_text("did not answer")

        with Dashboard(fleet, "--port", str(first.port)) as second:
            question(page, "a").get_by_role("button", name="Send").tap()
            expect(question(page, "a").get_by_role("alert")).to_contain_text("the token has changed")
            page.reload()
            page.get_by_label("Token").fill(second.token)
            page.keyboard.press("Enter")
            expect(box).to_have_value("Port 8080")

            fleet.cli("answer", "a", "Any")
            page.reload()
            expect(page.get_by_label("Your unsent text")).to_have_value("Port 8080")
            ask("a", "Which port, really?")
            expect(box).to_be_empty()
            page.get_by_role("button", name="Use for the new question").tap()
            question(page, "a").get_by_role("button", name="Send").tap()
            expect(page.locator(".question")).to_have_count(0)
            assert fleet.text("a").endswith("Port 8080\n") and page.evaluate("localStorage.length") == 0


def test_a_new_task_keeps_its_draft_and_is_filed_once_though_its_reply_is_lost(fleet, dashboard, browser):
    with dashboard.page(browser, "/add") as page:
        add = page.get_by_role("button", name="Add task")
        page.get_by_label("Title").fill("Fix the login page")
        page.get_by_label("Priority").select_option("1")
        held = []
        page.route("**/api/tasks", lambda route: held.append(route))
        add.tap()
        expect(page.get_by_text("Sending…")).to_be_visible()
        expect(add).to_be_disabled()
        page.get_by_label("Title").press("Control+Enter")
        wait_for(lambda: page.title() and held, "the request")
        [request] = held
        assert request.fetch(headers=request.request.all_headers()).status == 201
        request.abort()
        expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
        error = page.get_by_role("alert").bounding_box()
        assert error["y"] + error["height"] < page.get_by_label("Pages").bounding_box()["y"]

        page.unroute("**/api/tasks")
        page.reload()
        add.tap()
        page.wait_for_url("**/tasks/fix-the-login-page-*")
        assert [task["priority"] for task in fleet.json("tasks")] == [1]
        page.go_back()
        expect(page.get_by_label("Title")).to_be_empty()


def test_a_second_tap_does_not_undo_a_pause_and_a_selection_says_that_it_stops_updates(fleet, dashboard, browser):
    with dashboard.page(browser) as page:
        pause = page.get_by_role("button", name="Pause the fleet")
        place = pause.bounding_box()
        pause.tap()
        expect(page.get_by_role("button", name="Resume the fleet")).to_be_visible()
        expect(pause).to_be_disabled()
        assert pause.bounding_box()["x"] == place["x"] and fleet.json("status")["paused"]

        page.get_by_role("heading", name="Up next").select_text()
        expect(page.locator("#offline")).to_contain_text("Updates are paused")
        fleet.drop("a")
        page.evaluate("getSelection().removeAllRanges()")
        expect(page.locator("#row-a")).to_be_visible()
        expect(page.locator("#offline")).to_be_hidden()
