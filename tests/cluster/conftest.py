"""Fixtures that start real Ray clusters."""

import contextlib
import shlex
import sys
from types import SimpleNamespace

import pytest

from mdfleet.cluster import connection, driver_process
from support.cluster import Cluster


@pytest.fixture
def empty_cluster():
    """A cluster of the test's own, with no node yet."""
    with contextlib.closing(Cluster()) as cluster:
        yield cluster


@pytest.fixture(scope="package")
def shared_cluster():
    with contextlib.closing(Cluster()) as cluster:
        yield cluster.head().worker("a", cpus=2, gpus=2, licence=1).worker("b", cpus=2)


@pytest.fixture(scope="package")
def linked_cluster(shared_cluster):
    """The shared cluster, for runners in this process. Their driver is started in the cluster's network namespace."""
    python = shared_cluster.root / "python"
    variables = [f"{name}={value}" for name, value in shared_cluster.env.items()]
    python.write_text(
        f'#!/bin/sh\nexec {shlex.join([*shared_cluster.prefix, "env", *variables, sys.executable])} "$@"\n'
    )
    python.chmod(0o755)
    with pytest.MonkeyPatch.context() as patch, contextlib.closing(connection):
        patch.setattr(driver_process, "sys", SimpleNamespace(executable=str(python)))
        yield shared_cluster


@pytest.fixture(params=["local", pytest.param("ray", marks=pytest.mark.slow)])
def runner_name(request):
    """Each runner's name in turn."""
    return request.param
