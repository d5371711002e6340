import pytest

from support.gitea import Gitea
from support.team import Team


@pytest.fixture(scope="session")
def gitea():
    with Gitea() as server:
        yield server


@pytest.fixture
def team(fleet, gitea):
    return Team(fleet, gitea)
