"""Fixtures for the dashboard tests."""

import pytest

from mdfleet.config.layout import Layout
from mdfleet.model.states import Block
from mdfleet.store import actions
from mdfleet.store.board import Board
from support.browser import Dashboard, chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def dashboard(fleet):
    with Dashboard(fleet) as served:
        yield served


@pytest.fixture
def ask(fleet):
    """Block a task on a question, as the supervisor would, without the cost of a run."""
    board = Board(Layout(fleet.queue))

    def ask(task, text, *options):
        if not fleet.state(task):
            fleet.drop(task)
        actions.block(board, board.require(task), Block.QUESTION, "its agent", text, options=options)

    return ask
