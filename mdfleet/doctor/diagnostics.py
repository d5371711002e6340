"""Run the doctor's topics in order. An error in one topic becomes a finding, and the other topics still run."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from mdfleet.cluster import connection
from mdfleet.config.layout import Layout
from mdfleet.config.settings import Settings
from mdfleet.doctor import agents, check, cluster, disk, forge, git, lanes, queue, recurring, sandbox
from mdfleet.doctor.check import ShowRunning
from mdfleet.doctor.context import report
from mdfleet.doctor.context.audit import ContextAudit, audit_accounts
from mdfleet.doctor.finding import PROBLEM, Finding
from mdfleet.doctor.inventory import Inventory
from mdfleet.doctor.target_branch import TargetBranch
from mdfleet.errors import MdfleetError
from mdfleet.git.pools import pool_of


class TopicFinding(NamedTuple):
    topic: str
    finding: Finding


class Diagnostics:
    """One run of `mdfleet doctor`. `audits` is filled when the context topic runs."""

    def __init__(self) -> None:
        self.audits: list[ContextAudit] = []

    def run(self, quick: bool, show_running: ShowRunning) -> Iterator[TopicFinding]:
        """Yield each finding as soon as it is known."""
        with tempfile.TemporaryDirectory(prefix="mdfleet-doctor-") as scratch, closing(connection):
            inventory = Inventory(Path(scratch))
            yield from _run_topic("queue", queue.findings(inventory))
            yield from _run_topic("git", git.findings(inventory))
            yield from _run_topic("forge", forge.findings(inventory))
            yield from _run_topic("agents", agents.findings(inventory))
            yield from _run_topic("sandbox", sandbox.findings(inventory))
            yield from _run_topic("lanes", lanes.findings(inventory))
            yield from _run_topic("recurring", recurring.findings(inventory))
            yield from _run_topic("disk", disk.findings(inventory))
            yield from _run_topic("context", self._audit_context(inventory))
            yield from _run_topic("cluster", cluster.findings(inventory))
            yield from _run_topic("check", check.findings(inventory, quick, show_running))

    def _audit_context(self, inventory: Inventory) -> Iterator[Finding]:
        self.audits = audit_accounts(inventory)
        yield from report.findings(self.audits, name_repos=len(inventory.targets) > 1)


def prove_check(layout: Layout, project: str, settings: Settings, show_running: ShowRunning) -> Iterator[TopicFinding]:
    """Run only the trial of one repository's check, as `init --auto` does."""
    pool = pool_of(layout, project)
    branch = settings.target or pool.repo.current_branch() or ""
    target = TargetBranch(branch, pool.repo.require_branch(branch), pool, settings, layout.root)
    with closing(connection):
        yield from _run_topic("check", check.run_trial(layout, target, branch, show_running))


def _run_topic(topic: str, findings: Iterator[Finding]) -> Iterator[TopicFinding]:
    try:
        for finding in findings:
            yield TopicFinding(topic, finding)
    except MdfleetError as error:
        yield TopicFinding(topic, Finding.from_error(error))
    except OSError as error:
        fix = "Make sure that the path exists, that you may write there, and that the disk has room."
        yield TopicFinding(topic, Finding(PROBLEM, str(error), fix))
