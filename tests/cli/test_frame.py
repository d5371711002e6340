"""What the live board shows, at any size."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdfleet.cli.render import agent_table, frame, merge_queue_table
from mdfleet.model.usage import Usage
from mdfleet.model.values import Budget
from mdfleet.reports.live_status import LiveStatus
from mdfleet.store.merge_progress import Place

EVENTS = [f"12:00:{second:02} something happened" for second in range(30)]
AGENT = {"agent": "claude", "status": "Bash: pytest", "claimed_by": None, "idle_seconds": 1, "elapsed_seconds": 90}
FIGURES = {"tokens": 12_300, "cost_usd": 1.5, "cost_is_estimate": False, "context_tokens": 40, "context_window": 100}


def agent(name, **changes):
    return {"id": name, **AGENT, **FIGURES, **changes}


def landing(name, place, **changes):
    return {"id": name, "place": place, "waiting_for": [], "repo": "/shop", "target": "main", **changes}


def fleet_of(agents, questions=2, text="Red or blue?"):
    return LiveStatus(
        name="shop",
        now=0,
        supervised=True,
        counts={"working": agents, "landing": 1, "waiting": 1, "blocked": questions, "done": 7},
        questions=[{"id": f"asks-{n}", "status": text, "options": [], "holds_up": 3} for n in range(questions)],
        notices=["A notice."],
        working=[agent(f"task-{number:02}") for number in range(agents)],
        landing=[landing("lands", None, waiting_for=["an edit is in the way"])],
        waiting=[{"id": "waits", "status": text}],
        cooldowns=["claude/work rests until 07:00 (usage limit)"],
        today=Usage(input=1, cost_usd=3.2),
        unpriced=False,
        budget=Budget(dollars=20),
    )


def screen(status, width=80, height=24):
    return "\n".join(" ".join(line.plain.split()) for line in frame.draw(status, EVENTS, width, height))


def pages(status):
    return [screen(replace(status, now=page * agent_table.PAGE_SECONDS)) for page in range(6)]


def test_fifty_agents_are_paged_on_a_small_screen_and_every_other_part_stays():
    shown = pages(fleet_of(50))

    for number in range(50):
        assert f"task-{number:02} Bash: pytest ██░░░ 40% 12.3k $1.50 1m" in "\n".join(shown)
    for page in shown:
        parts = ["$3.20 of $20.00", "asks-1 Red or blue? holds up 3", "Agents (50)", "lands (held)", "claude/work"]
        places = [page.index(part) for part in [*parts, EVENTS[-1]]]
        assert places == sorted(places)


def test_an_agent_that_is_quiet_or_nearly_full_is_on_every_page():
    status = fleet_of(48)
    status.working.extend([agent("stuck", idle_seconds=600), agent("full", context_tokens=90)])

    assert all("stuck quiet 10m: Bash" in page and "90%" in page for page in pages(status))


def test_a_large_screen_shows_all_fifty_at_once():
    assert screen(fleet_of(50), 190, 45).count("task-") == 50


def test_the_merge_queue_has_a_row_for_each_check_and_counts_what_does_not_fit():
    places = [Place(1, 30, -14, 1, is_suspect=True), Place(2, 30, -14, 1, is_suspect=True), Place(3, 30, -9, 2)]
    places += [Place(4, 30, has_passed=True), *(Place(number, 30) for number in range(5, 31))]
    tasks = [landing(f"t{place.number}", place) for place in places] + [landing("stuck", None, waiting_for=["why"])]
    status = replace(fleet_of(1), landing=tasks)

    rows = [
        "Merge queue (31)",
        "1-2 checking 14s, suspect t1, t2",
        "3 checking 9s t3",
        "4 passed t4",
        "5-30 waiting t5, t6, t7, t8, t9, t10, t11, t12 and 18 more",
        "held stuck",
    ]
    assert "\n".join(rows) in screen(status)
    assert "Merge queue (31, 1 not shown)" in screen(status, height=19)
    assert "Merge queue (31) t1 (checking), t2 (checking)" in screen(replace(fleet_of(50), landing=tasks))


@pytest.mark.parametrize(
    ("other", "rows"),
    [
        ({"target": "next"}, "main 1 waiting a\nnext 1 waiting b"),
        ({"repo": "/blog"}, "shop 1 waiting a\nblog 1 waiting b"),
    ],
)
def test_two_merge_queues_are_told_apart(other, rows):
    tasks = [landing("a", Place(1, 1)), landing("b", Place(1, 1), **other)]

    assert rows in screen(replace(fleet_of(1), landing=tasks))


def test_a_pipe_gets_one_line_for_a_check_even_if_its_tasks_are_not_neighbours():
    tasks = [landing("a", Place(1, 3, 5.0, 1)), landing("b", Place(2, 3, 7.0)), landing("c", Place(3, 3, 5.0, 1))]

    assert merge_queue_table.running_checks(tasks) == ["checking a, c", "checking b"]


def test_questions_that_do_not_fit_are_counted():
    assert "Questions (30, 26 not shown)" in screen(fleet_of(50, questions=30))


def test_what_is_unknown_is_not_shown_as_zero():
    unknown = dict.fromkeys(["tokens", "cost_usd", "context_tokens", "context_window"])
    shown = screen(replace(fleet_of(0), working=[agent("plain", **unknown)], today=Usage(), unpriced=True))

    assert "today cost unknown" in shown
    assert "plain Bash: pytest 1m" in shown


@settings(max_examples=40)
@given(
    agents=st.integers(0, 60),
    questions=st.integers(0, 12),
    text=st.text("a 語\x1b[]\n\t", max_size=200),
    width=st.integers(1, 200),
    height=st.integers(1, 60),
)
def test_the_board_never_leaves_the_screen(agents, questions, text, width, height):
    lines = frame.draw(fleet_of(agents, questions, text), EVENTS, width, height)

    assert len(lines) <= height
    assert all(line.cell_len <= width and line.plain.isprintable() for line in lines)
