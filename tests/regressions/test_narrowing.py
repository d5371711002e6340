"""Which commits are tested. A history is a string, newest first: `x` fails, `.` passes, and `?` cannot be tested."""

import functools

from hypothesis import given
from hypothesis import strategies as st

from mdfleet.regressions.narrowing import Narrowing
from mdfleet.regressions.tester import Run, Status

STATUSES = {".": Status.PASSES, "?": Status.SKIPPED}


def narrow(history):
    """Return the bounds and the positions that were tested. Any other letter is a failure with that output."""
    tested = []

    @functools.cache  # As in `Tester.test`, a commit is run only once.
    def test(commit):
        tested.append(int(commit))
        letter = history[int(commit)]
        return Run(commit, STATUSES.get(letter, Status.FAILS), "", letter)

    bounds = Narrowing([str(position) for position in range(len(history))], test).narrow()
    return bounds, tested


@given(st.text("x?", max_size=20), st.text(".?", max_size=3))
def test_the_bounds_are_the_nearest_commits_that_could_be_tested(newer, older):
    history = f"x{newer}{older}."
    bounds, _ = narrow(history)
    assert bounds == (history.index("."), history.rindex("x"))


def test_the_cost_depends_on_the_age_of_the_fault_and_not_on_the_length_of_the_history():
    bounds, tested = narrow("x" * 100 + "." * 100_000)
    assert bounds == (100, 99)
    assert len(tested) == 15


def test_one_good_commit_is_found_between_two_kinds_of_failure():
    for older in "y?":
        bounds, _ = narrow("x" * 700 + "." + older * 5000)
        assert bounds == (700, 699)


def test_a_few_good_commits_are_found_among_failures_that_look_alike():
    bounds, _ = narrow("x" * 19 + "..." + "x" * 200)
    assert bounds == (19, 18)


def test_the_search_gives_up_on_a_long_history_that_never_passed():
    bounds, tested = narrow("x" * 10_000)
    assert bounds is None
    assert len(tested) == 40
    assert 9999 in tested


def test_a_long_stretch_of_skipped_commits_is_not_tried_one_by_one():
    bounds, tested = narrow("xxx" + "?" * 1000 + "." * 1000)
    assert bounds == (1003, 2)
    assert len(tested) < 50
