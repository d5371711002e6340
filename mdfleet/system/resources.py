"""Reserves units of named resources, such as GPUs, for the measurements of every queue on this machine."""

from __future__ import annotations

import contextlib
import math
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from mdfleet.system import files
from mdfleet.system.locks import Lock


def variables(name: str, units: str) -> dict[str, str]:
    """Return the environment variables that tell a command which units of a resource it has."""
    suffix = re.sub("[^A-Z0-9]", "_", name.upper())
    env = {f"MDFLEET_RESOURCE_{suffix}": units}
    if name.lower() == "gpu":
        env["CUDA_VISIBLE_DEVICES"] = units
    return env


@contextlib.contextmanager
def reserve(
    folder: Path, wanted: Mapping[str, tuple[float, Sequence[str]]], should_stop: Callable[[], bool]
) -> Iterator[dict[str, str] | None]:
    """Wait for the wanted resources, and yield the variables that name the reserved units, or None if stopped.

    `wanted` maps each resource to the amount that is needed and the names of all its units.
    """
    env: dict[str, str] = {}
    with contextlib.ExitStack() as stack:
        # Every caller locks resources in the same order, so no two callers deadlock.
        for name, (amount, units) in sorted(wanted.items()):
            locks = {unit: _unit_lock(folder, name, unit) for unit in units}
            count = min(math.ceil(amount), len(locks))
            reserved = _wait_for_units(locks, count, should_stop)
            if reserved is None:
                yield None
                return
            for unit in reserved:
                stack.callback(locks[unit].release)
            env |= variables(name, ",".join(reserved))
        yield env


def _unit_lock(folder: Path, resource: str, unit: str) -> Lock:
    return Lock(folder / files.digest(f"{resource}\0{unit}".encode())[:16])


def _wait_for_units(locks: Mapping[str, Lock], count: int, should_stop: Callable[[], bool]) -> list[str] | None:
    while True:
        units = _try_lock_units(locks, count)
        if units:
            return units
        if should_stop():
            return None
        time.sleep(0.05)


def _try_lock_units(locks: Mapping[str, Lock], count: int) -> list[str]:
    """Lock `count` units or none at all, so that two waiting callers never hold half each."""
    locked = []
    for unit, lock in locks.items():
        if lock.try_acquire():
            locked.append(unit)
        if len(locked) == count:
            return locked
    for unit in locked:
        locks[unit].release()
    return []
