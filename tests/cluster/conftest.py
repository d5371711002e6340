import contextlib
import shlex
import sys
from types import SimpleNamespace

import pytest

from mdfleet.cluster import connection, driver_process
from support.cluster import Cluster


@pytest.fixture
def empty():
    """A cluster of the test's own, with no node yet."""
    with contextlib.closing(Cluster()) as cluster:
        yield cluster


@pytest.fixture(scope="package")
def shared():
    with contextlib.closing(Cluster()) as cluster:
        yield cluster.head().worker("a", cpus=2, gpus=2, licence=1).worker("b", cpus=2)


@pytest.fixture(scope="package")
def linked(shared):
    """The same, for runners in this process. Their driver is started beside the cluster."""
    python = shared.root / "python"
    variables = [f"{name}={value}" for name, value in shared.env.items()]
    python.write_text(f'#!/bin/sh\nexec {shlex.join([*shared.prefix, "env", *variables, sys.executable])} "$@"\n')
    python.chmod(0o755)
    with pytest.MonkeyPatch.context() as patch, contextlib.closing(connection):
        patch.setattr(driver_process, "sys", SimpleNamespace(executable=str(python)))
        yield shared


@pytest.fixture(params=["local", pytest.param("ray", marks=pytest.mark.slow)])
def kind(request):
    """Each runner's name in turn."""
    return request.param
