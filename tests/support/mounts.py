"""Full disks and read-only folders, mounted in a namespace that ends with the test."""

import contextlib
import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PRIVATE_MOUNTS = ["unshare", "--map-root-user", "--mount"]


def require(folder):
    """Skip the test unless a private namespace can mount a tmpfs on `folder`."""
    mount = ["mount", "-t", "tmpfs", "tmpfs", folder]
    if not shutil.which("unshare") or subprocess.run([*PRIVATE_MOUNTS, *mount], capture_output=True).returncode:
        pytest.skip("cannot mount a tmpfs in a private namespace")


def private(test):
    """Decorate a test so that it runs in a new pytest in a private mount namespace. The test must take `tmp_path`."""

    @functools.wraps(test)
    def relaunch(**fixtures):
        if os.environ.get("MOUNTS_ARE_PRIVATE"):
            test(**fixtures)
            return
        require(fixtures["tmp_path"])
        name = os.environ["PYTEST_CURRENT_TEST"].removesuffix(" (call)")
        temp = fixtures["tmp_path"] / "inside"
        argv = [*PRIVATE_MOUNTS, sys.executable, "-m", "pytest", "-q", "--tb=short", f"--basetemp={temp}", name]
        env = os.environ | {"MOUNTS_ARE_PRIVATE": "1"}
        done = subprocess.run(argv, cwd=Path(__file__).parents[2], env=env, capture_output=True, text=True)
        if done.returncode:
            pytest.fail(done.stdout + done.stderr, pytrace=False)

    return relaunch


@contextlib.contextmanager
def _mounted(folder, *options):
    assert os.environ.get("MOUNTS_ARE_PRIVATE")
    subprocess.run(["mount", *options, folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def read_only(folder):
    return _mounted(folder, "--bind", "-o", "ro", folder)


@contextlib.contextmanager
def small_disk(folder):
    """Cover `folder` with a disk of 16 MiB that holds a copy of it. The original is back afterwards."""
    spare = folder.with_name(f"{folder.name}.spare")
    shutil.copytree(folder, spare, symlinks=True)
    with _mounted(folder, "-t", "tmpfs", "-o", "size=16m", "tmpfs"):
        shutil.copytree(spare, folder, symlinks=True, dirs_exist_ok=True)
        shutil.rmtree(spare)
        yield


@contextlib.contextmanager
def full(folder, pages_left=0):
    """Fill the disk that holds `folder`. The filler file has no name, so that git does not see it."""
    with open(os.open(folder, os.O_TMPFILE | os.O_WRONLY), "wb") as filler:
        size = shutil.disk_usage(folder).free - pages_left * os.sysconf("SC_PAGESIZE")
        os.posix_fallocate(filler.fileno(), 0, size)
        yield
