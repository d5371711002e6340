"""Using a page before its scripts have arrived, as on a slow connection, in real Chromium."""

import contextlib

import pytest
from playwright.sync_api import expect

from support.browser import question
from support.fleet import wait_for

pytestmark = pytest.mark.slow


@contextlib.contextmanager
def loading(page, path):
    """Open a page, and keep its scripts from starting until the block ends."""
    held = []
    page.route("**/static/app.js", lambda route: held.append(route), times=1)
    page.goto(path, wait_until="commit")
    expect(page.locator("#toast")).to_be_attached()
    wait_for(lambda: page.title() and held, "the request for the scripts")
    yield
    held[0].continue_()


def test_a_form_that_is_sent_early_is_sent_once_with_all_its_text(fleet, dashboard, browser):
    with dashboard.page(browser) as page:
        with loading(page, "/add"):
            page.get_by_label("Description").fill("It shows a blank screen.")
            page.get_by_label("Title").fill("Fix the login page")
            page.keyboard.press("Enter")
            page.keyboard.press("Enter")
        page.wait_for_url("**/tasks/fix-the-login-page-*")
    [task] = fleet.json("tasks")
    assert "It shows a blank screen." in fleet.text(task["id"])


def test_text_that_is_typed_early_into_several_fields_becomes_a_draft(dashboard, browser):
    with dashboard.page(browser) as page:
        with loading(page, "/add"):
            page.get_by_label("Title").fill("Fix the login page")
            page.get_by_label("Description").fill("It shows a blank screen.")
            page.keyboard.press("Tab")
        page.wait_for_load_state()
        page.reload()
        expect(page.get_by_label("Title")).to_have_value("Fix the login page")
        expect(page.get_by_label("Description")).to_have_value("It shows a blank screen.")


def test_an_option_that_is_chosen_early_by_keyboard_is_the_answer(fleet, dashboard, browser, ask):
    ask("a", "Which database?", "SQLite", "Postgres")
    with dashboard.page(browser) as page:
        with loading(page, "/tasks/a"):
            question(page, "a").get_by_role("button", name="Postgres").press("Enter")
        expect(page.locator(".question")).to_have_count(0)
        expect(page).to_have_url("/tasks/a")
    assert fleet.text("a").endswith("Postgres\n")


def test_a_form_that_is_sent_early_does_not_take_along_a_draft_that_was_not_yet_shown(fleet, dashboard, browser, ask):
    ask("a", "Which database?", "SQLite", "Postgres")
    with dashboard.page(browser) as page:
        card = question(page, "a")
        card.get_by_role("textbox").fill("An old thought")
        with loading(page, "/tasks/a"):
            card.get_by_role("button", name="Postgres").press("Enter")
        expect(page.locator("#toast")).to_contain_text("Not sent")
        expect(card.get_by_role("textbox")).to_have_value("An old thought")
    assert fleet.state("a") == "blocked"


def test_an_early_approval_of_a_hand_in_that_has_changed_is_not_sent(fleet, dashboard, browser):
    fleet.drop("a", "echo version-$RUN > a.txt", land="review")
    fleet.run(code=3)
    with dashboard.page(browser, "/tasks/a/diff") as page:
        page.goto("/tasks")
        fleet.cli("answer", "a", "Once more")
        fleet.run(code=3)
        approve = question(page, "a").get_by_role("button", name="Approve")
        with loading(page, "/"):
            approve.press("Enter")
        expect(page.locator("#toast")).to_contain_text("Not sent")
        expect(approve).to_be_disabled()
    assert fleet.state("a") == "blocked"
