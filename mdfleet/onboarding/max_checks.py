"""Suggest a `max_checks`, from the machine's size and the kind of check.

It is never written for the user. Checks that share a port or a database fail each other when they run side by side, and
good work would be blamed. No trial can rule that out, since they may collide only now and then.
"""

from __future__ import annotations

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import psutil

from mdfleet import words
from mdfleet.config.settings import Settings
from mdfleet.doctor.finding import OK, Finding
from mdfleet.system import files

_MOST = 4
_GB = 2**30
# Python's test runners use one core, unless pytest-xdist or Django's `--parallel` spreads them out.
_PYTHON_RUNNER = re.compile(r"\b(?:pytest|unittest|manage\.py test)\b")
_PARALLEL_OPTION = re.compile(r"""(?<![\w-])(?:-n["',= ]*(?:auto|logical|\d)|--numprocesses|--parallel)""")
_PARALLEL_PROGRAM = re.compile(r"\b(?:cargo|go|npm|pnpm|yarn|make|mvnw?|gradlew?)\b")
_PYTEST_CONFIGS = ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini")
# A project with one of these files often tests against a server on a fixed port, or a database with a fixed name.
_SIGNS_OF_A_SERVER = (
    "compose.y*ml",
    "docker-compose*.y*ml",
    "manage.py",
    "config/database.yml",
    "prisma/schema.prisma",
    "playwright.config.*",
    "cypress.config.*",
)
_SERVER_IN_COMMAND = re.compile(r"\b(?:docker|podman)\b|\b(?:localhost|127\.0\.0\.1):\d+")


@dataclass(frozen=True)
class Machine:
    cores: int
    memory: int  # in bytes

    @classmethod
    def this_one(cls) -> Machine:
        cores = os.cpu_count() or 1
        if hasattr(os, "sched_getaffinity"):  # A process may be confined to some of the cores.
            cores = len(os.sched_getaffinity(0))
        return cls(cores, psutil.virtual_memory().total)


def suggest(root: Path, settings: Settings, machine: Machine, key: str = "max_checks") -> Finding | None:
    """Return None if there is nothing to choose. On Ray, this machine's size says nothing about the number."""
    if not settings.check or settings.max_checks is not None or settings.runner == "ray":
        return None
    kind = "uses one core"
    cores_for_each = 1
    if not _uses_one_core(root, settings.check):
        kind = "may use several cores"
        cores_for_each = 2

    # Half of the machine is left to the agents, and a check is given 1 GB for each of its cores.
    room = min(machine.cores, round(machine.memory / _GB)) // 2
    count = max(min(room // cores_for_each, _MOST), 1)
    grounds = f"{words.plural(machine.cores, 'core')}, {machine.memory / _GB:.0f} GB and a check that {kind}"
    if count == 1:
        return Finding(OK, f"max_checks = 1, the default, suits {grounds}")

    message = (
        f"max_checks = {count} suits {grounds}, and finds bad work sooner. It is not set for you: checks that share "
        "a fixed port or a database fail each other, and good work is blamed"
    )
    sign = _sign_of_a_server(root, settings.check)
    if sign:
        message += f". That is likely here, because of {sign}"
    condition = "If yours share nothing, or take their ports and names from $MDFLEET_PORT"
    return Finding(OK, message, f"{condition}: mdfleet config set {shlex.quote(key)}={count}")


def _uses_one_core(root: Path, check: str) -> bool:
    if not _PYTHON_RUNNER.search(check) or _PARALLEL_PROGRAM.search(check):
        return False
    configs = [files.read_text(root / name) for name in _PYTEST_CONFIGS]
    return not any(_PARALLEL_OPTION.search(text) for text in [check, *configs])


def _sign_of_a_server(root: Path, check: str) -> str | None:
    in_command = _SERVER_IN_COMMAND.search(check)
    if in_command:
        return f"`{in_command[0]}` in the check"
    for pattern in _SIGNS_OF_A_SERVER:
        for path in root.glob(pattern):
            return str(path.relative_to(root))
    return None
