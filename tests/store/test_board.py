"""Only the moves of the state table change a task's state."""

from dataclasses import replace

import pytest

from mdfleet.errors import MdfleetError
from mdfleet.model.states import Move, Phase, State
from mdfleet.store.board import Stale


@pytest.mark.parametrize("move", [Move.HAND_IN, Move.LAND_SAVED_WORK, Move.SUBMIT, Move.HAND_BACK, Move.ANSWER])
def test_a_task_that_never_ran_cannot_skip_its_run(store, move):
    store.write("todo/a.md", "# A\n")
    with pytest.raises(MdfleetError, match=r"cannot be|no work"):
        store.board.move(store.board.require("a"), move, "ada")
    assert store.board.require("a").state is State.TODO


@pytest.mark.parametrize("move", [Move.START, Move.RETURN, Move.RELEASE, Move.LAND_SAVED_WORK])
def test_a_move_looks_at_the_phase_as_well_as_the_folder(store, move):
    store.start("a", "# A\n")
    with pytest.raises(MdfleetError, match="a is running, in doing/, so it cannot be"):
        store.board.move(store.board.require("a"), move, "ada")


def test_a_task_that_was_dragged_into_doing_can_be_claimed(store):
    store.write("doing/a.md", "# A\n")
    assert store.board.move(store.board.require("a"), Move.CLAIM, "ada").record.phase is Phase.BY_HAND


def test_saving_a_record_cannot_change_the_phase(store):
    store.start("a", "# A\n")
    with pytest.raises(Stale):
        store.board.save_record("a", replace(store.board.record("a"), phase=Phase.LANDING))
    assert store.board.record("a").phase is Phase.RUNNING
