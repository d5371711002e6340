"""Testing a lock disturbs nobody, and waiting for one has an end."""

import contextlib
import signal
import subprocess
import sys

import pytest

from mdfleet.system import locks
from mdfleet.system.locks import Lock, LockBusy

HOLD = "with lock:\n print(flush=True); sys.stdin.read()"
PROBE = "print(flush=True)\nwhile True: lock.is_held()"


@contextlib.contextmanager
def another_process(path, script):
    start = f"import pathlib, sys; from mdfleet.system.locks import Lock; lock = Lock(pathlib.Path({str(path)!r}))\n"
    with subprocess.Popen([sys.executable, "-c", start + script], stdin=-1, stdout=-1) as process:
        try:
            process.stdout.readline()
            yield process
        finally:
            process.kill()


def test_a_probe_is_not_taken_for_a_holder_and_keeps_nobody_from_the_lock(tmp_path):
    lock = Lock(tmp_path / "lock")
    lock.path.touch()
    with another_process(lock.path, PROBE):
        assert not any(lock.is_held() for _ in range(20_000))
        for _ in range(100):
            assert lock.try_acquire()
            assert Lock(lock.path).is_held()
            lock.release()


def test_a_lock_is_free_once_its_holder_is_killed(tmp_path):
    lock = Lock(tmp_path / "lock")
    with another_process(lock.path, HOLD):
        assert lock.is_held()
        assert not lock.try_acquire()
    assert not lock.is_held()


def test_a_wait_ends_with_an_error_that_names_the_holder(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "ROUND_SECONDS", 0.01)
    monkeypatch.setattr(locks, "ROUNDS", 2)
    lock = Lock(tmp_path / "lock")
    with another_process(lock.path, HOLD) as holder:
        with pytest.raises(LockBusy, match=rf"process {holder.pid} .* has held .*`kill {holder.pid}`"), lock:
            pass

        monkeypatch.setattr(locks, "ROUNDS", 10**6)
        holder.send_signal(signal.SIGSTOP)
        with pytest.raises(LockBusy, match=rf"is suspended.*`kill -CONT {holder.pid}`"), lock:
            pass
    with lock:
        assert lock.depth == 1
