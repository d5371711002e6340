import pytest

from support import sandbox


@pytest.fixture
def fleet(fleet):
    """Each task has one attempt, so that a script that fails is not hidden by a second try."""
    return sandbox.turn_on(fleet, attempts=1)
