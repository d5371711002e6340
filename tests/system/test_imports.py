"""Importing the lower packages loads no slow library, so that commands start quickly."""

import pkgutil
import subprocess
import sys

import pytest

SLOW_LIBRARIES = {"git", "psutil", "importlib.metadata"}
# These modules are built on a slow library, so their users import them late.
IMPORTED_LATE = {
    "mdfleet.git.object_reader",
    "mdfleet.git.tree_diff",
    "mdfleet.system.one_core",
    "mdfleet.system.process_mark",
    "mdfleet.system.process_tree",
}


@pytest.mark.parametrize("package", ["mdfleet.git", "mdfleet.isolation", "mdfleet.system", "mdfleet.toolchains"])
def test_importing_a_package_loads_no_slow_library(package):
    folders = pkgutil.resolve_name(package).__path__
    modules = {module.name for module in pkgutil.iter_modules(folders, f"{package}.")} - IMPORTED_LATE
    script = f"import sys, {', '.join(modules)}; print(*sys.modules)"

    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()

    assert modules.issubset(loaded)
    assert not SLOW_LIBRARIES.intersection(loaded)
