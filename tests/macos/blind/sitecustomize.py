"""On PYTHONPATH, this makes psutil as blind as it can be on macOS."""

import psutil

_true_cpu_times = psutil.Process.cpu_times


def _environ(process):
    raise psutil.AccessDenied(process.pid)


def _cpu_times(process):
    return _true_cpu_times(process)._replace(children_user=0.0, children_system=0.0)


psutil.Process.environ = _environ
psutil.Process.cpu_times = _cpu_times
del psutil.RLIMIT_LOCKS
