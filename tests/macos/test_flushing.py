"""On macOS only F_FULLFSYNC puts data on the disk."""

import errno
import fcntl
import os
import sys

import pytest

from mdfleet.system import files

F_FULLFSYNC = 51


@pytest.fixture
def macos(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", F_FULLFSYNC, raising=False)
    return lambda call: monkeypatch.setattr(fcntl, "fcntl", call)


def test_a_file_and_its_folder_are_flushed_fully(tmp_path, macos):
    flushed = []
    macos(lambda descriptor, command: flushed.append((os.fstat(descriptor).st_ino, command)))
    path = tmp_path / "task.md"
    files.atomic_write(path, "one")
    files.append(path, b"two")

    assert flushed == [(each.stat().st_ino, F_FULLFSYNC) for each in (path, tmp_path, path)]


def test_a_disk_that_lacks_the_call_is_written_but_one_that_fails_is_reported(tmp_path, macos):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    macos(fail)
    number = errno.ENOTSUP
    files.atomic_write(tmp_path / "task.md", "old")
    number = errno.EIO
    with pytest.raises(OSError, match="Input/output"):
        files.atomic_write(tmp_path / "task.md", "new")
    assert (tmp_path / "task.md").read_text() == "old"
