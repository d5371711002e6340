"""One server of each kind for each file. Their pages hold two items, so that every list has to be paged."""

import pytest

from support.gitea import Gitea
from support.github import GitHub


@pytest.fixture(scope="module")
def gitea():
    with Gitea(page_size=2) as server:
        yield server


@pytest.fixture(scope="module")
def github():
    with GitHub(page_size=2) as server:
        yield server
