"""The supervisor keeps to one core, and nothing that it starts does."""

import os
import sys

import pytest

from support.fleet import wait_for

CORES = os.sched_getaffinity(0) if sys.platform == "linux" else set()

pytestmark = pytest.mark.skipif(len(CORES) < 2, reason="needs Linux and two cores")


def count_cores(name):
    return f'nproc >> "$OUT/{name}"'


def test_agents_checks_and_hooks_may_use_every_core(fleet):
    hook = fleet.repo / ".git/hooks/post-merge"
    hook.write_text(f"#!/bin/sh\n{count_cores('hook')}\n")
    hook.chmod(0o755)
    fleet.configure(setup=count_cores("setup"), check=count_cores("check"), after_land=count_cores("after_land"))
    for name in ("a", "b", "c"):
        fleet.drop(name, f"{count_cores('agent')}; touch {name}")
    everything = fleet.call("nproc").stdout.strip()

    supervisor = fleet.start()
    for name in ("a", "b", "c"):
        fleet.until(name, "done")
    wait_for(lambda: (fleet.out / "after_land").exists() and (fleet.out / "after_land").read_text())

    wait_for(lambda: len(os.sched_getaffinity(supervisor.process.pid)) == 1)
    for name in ("setup", "agent", "check", "hook", "after_land"):
        assert set((fleet.out / name).read_text().split()) == {everything}, name
