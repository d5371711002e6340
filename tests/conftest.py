"""Fixtures and settings that all tests share."""

import os
import shutil
import signal

import pytest
from hypothesis import HealthCheck, settings

from mdfleet.config.layout import Layout
from support.fleet import FleetDriver
from support.real import Model

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# A shell's background jobs ignore Ctrl-C, and every command that a test starts would inherit that.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_xdist_auto_num_workers():
    """Use more workers than cores, because tests spend part of their time waiting."""
    return (os.cpu_count() or 1) + 2


@pytest.fixture(autouse=True)
def no_real_home(tmp_path, monkeypatch):
    """Tests that call mdfleet in this process get the same scratch homes as the commands do."""
    for name in list(os.environ):
        if name.startswith(("MDFLEET_", "GIT_", "XDG_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MDFLEET_HOME", str(tmp_path / "mdfleet-home"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture
def bare(tmp_path):
    """A fleet whose repository folder is still empty."""
    fleet = FleetDriver(tmp_path)
    yield fleet
    fleet.close()


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    """A repository and queue for `fleet` to copy, which is far quicker than running `mdfleet init` in each test."""
    return FleetDriver(tmp_path_factory.mktemp("template")).make_repo().init()


@pytest.fixture
def fleet(bare, template):
    """A repository with one commit, and a queue whose agent is support/agent.sh."""
    shutil.copytree(template.repo, bare.repo, dirs_exist_ok=True)
    shutil.copytree(next(template.home.glob("queues/*")), Layout(bare.queue).state_dir)
    bare.git("update-index", "--refresh")
    return bare


@pytest.fixture
def model(bare):
    """The scripted model, for tests of real agent programs."""
    server = Model(bare)
    yield server
    for supervisor in bare.supervisors:
        supervisor.interrupt()
    server.close()
