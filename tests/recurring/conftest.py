import time

import pytest


@pytest.fixture
def zone(monkeypatch):
    """A function that sets this process's time zone."""

    def set_zone(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    set_zone("UTC")
    yield set_zone
    monkeypatch.undo()
    time.tzset()
