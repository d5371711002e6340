"""Runs jobs on a Ray cluster. A failure of a node or of the link is retried, and never counts as the job's result."""

from __future__ import annotations

import socket
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from mdfleet.checks.ray_attempt import JobLost, RayAttempt, RetryJob
from mdfleet.checks.runner import Job, JobResult
from mdfleet.cluster import connection, job_inputs
from mdfleet.cluster.job_inputs import JobInputs
from mdfleet.cluster.link import ClusterLink
from mdfleet.cluster.placement import Placement
from mdfleet.cluster.status import Node
from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.config.settings import Settings
from mdfleet.errors import MdfleetError, NeedsUnmet, Unavailable
from mdfleet.executors import environment, shell
from mdfleet.executors.shell import Stopped
from mdfleet.git.repository import Repository
from mdfleet.model.needs import Needs
from mdfleet.system import files
from mdfleet.system.process import NOT_FOUND, POLL_SECONDS

_MAX_LOSSES = 5  # After this many losses, the job itself is the likely cause.
_MAX_MEMORY_KILLS = 3  # One kill proves nothing, because Ray may pick a job that is not the one using the memory.
_MAX_NODES_TO_TRY = 3  # A failed `setup` or a missing program is believed once this many nodes agree.


@dataclass(frozen=True)
class RayRunner:
    """The `Runner` for `runner = "ray"`."""

    layout: Layout
    settings: Settings
    repo: Repository

    def spare_capacity(self, needs: Needs) -> int:
        status = self._link().status
        return status.capacity(self.settings.ray.reserved(needs)) - status.running - status.waiting

    def run(self, job: Job, should_stop: Callable[[], bool]) -> JobResult:
        job = replace(job, needs=self.settings.ray.reserved(job.needs))
        scratch = job_inputs.new_scratch_folder(self.layout)
        placement = Placement(job.needs, self.settings.ray.wait)
        suspects = _SuspectNodes(placement)
        losses: list[JobLost] = []
        try:
            while True:
                link = self._wait_for_link(should_stop)
                inputs = JobInputs(self.repo, job.commit, self.settings, scratch)
                attempt = RayAttempt(self.layout, link, job, self.settings.setup, inputs, placement)
                try:
                    result = attempt.run(self._build_spec(job, inputs), should_stop)
                    suspects.review(result, attempt.node, link)
                    return result
                except RetryJob as retry:
                    placement.clear_wait_reason()
                    attempt.log(str(retry))
                    if isinstance(retry, JobLost):
                        losses.append(retry)
                memory_kills = [loss for loss in losses if loss.out_of_memory]
                if len(memory_kills) >= _MAX_MEMORY_KILLS:
                    return attempt.result_as_killed(str(losses[-1]))
                if len(losses) >= _MAX_LOSSES:
                    cause = f"one job was lost {len(losses)} times; at last, {losses[-1]}"
                    raise NeedsUnmet(cause, "See whether its command brings nodes down.")
                attempt.log("it is run again")
                _sleep(len(losses), should_stop)
        finally:
            placement.clear_wait_reason()
            files.remove(scratch)

    def _link(self) -> ClusterLink:
        address = load_config(self.layout).settings.ray.address
        return connection.get_link(self.layout, address)

    def _wait_for_link(self, should_stop: Callable[[], bool]) -> ClusterLink:
        """Wait until the link is up. The settings are read each time, since the user may fix them during the wait."""
        while True:
            link = self._link()
            down_since = link.down_since
            if down_since is None:
                return link
            settings = load_config(self.layout).settings.for_repo(str(self.repo.root))
            if settings.runner != "ray":
                raise Unavailable("the runner was changed")
            status = link.status
            if status.trouble and time.monotonic() - down_since >= settings.ray.wait:
                raise Unavailable(str(status), "It goes on once the cluster is back.")
            _sleep(0.02, should_stop)

    def _build_spec(self, job: Job, inputs: JobInputs) -> dict[str, Any]:
        """Describe the job for `cluster/node/job.py`."""
        try:
            env = environment.expand_variables(self.settings.ray.env)
        except MdfleetError as error:
            raise Unavailable(error.cause, error.fix) from None
        setup = None
        if self.settings.setup:
            setup = {
                "is_setup": True,
                "argv": shell.argv(self.settings.setup),
                "timeout": self.settings.check_timeout,
                "stamp": inputs.setup_stamp(),
            }
        commands = [
            {
                "is_setup": False,
                "argv": shell.argv(command.text),
                "timeout": command.timeout or self.settings.check_timeout,
                "env": {"MDFLEET_TASK": command.tasks[0]},
            }
            for command in job.commands
        ]
        outputs = None
        if job.outputs:
            outputs = {"patterns": job.outputs.patterns, "limit": job.outputs.limit}
        host_key = files.digest(socket.gethostname().encode())[:4]
        return {
            "repository": f"{files.short_key(self.repo.root)}-{host_key}",
            "commit": job.commit,
            "copies": inputs.copies,
            "env": {**env, **job.env},
            "withheld": environment.forge_token_variables(self.layout),
            "gpu": "gpu" in job.needs,
            "setup": setup,
            "commands": commands,
            "outputs": outputs,
        }


class _SuspectNodes:
    """The nodes on which `setup` failed or a program was missing. Such a node may simply lack the project's tools."""

    def __init__(self, placement: Placement) -> None:
        self._placement = placement
        self._failures: list[tuple[Node, str]] = []

    def review(self, result: JobResult, node: Node | None, link: ClusterLink) -> None:
        """Raise RetryJob if another node should be tried. Once another node does better, quarantine the suspects."""
        failure = _describe_missing_tools(result)
        if not failure or not node:
            for suspect, earlier_failure in self._failures:
                link.quarantine(suspect, f"{earlier_failure} there, but not on another node")
            return
        self._failures.append((node, failure))
        self._placement.lost_on.add(node.id)
        if len(self._failures) < _MAX_NODES_TO_TRY and self._placement.has_untried_node(link.status):
            raise RetryJob(f"{failure}, which may be the fault of node {node}")


def _describe_missing_tools(result: JobResult) -> str:
    """Describe a failure that missing tools could explain. Return an empty string for any other result."""
    if result.last.timed_out:
        return ""
    if result.in_setup:
        return "`setup` failed"
    if result.last.code == NOT_FOUND:
        return "a command exited with 127 (not found)"
    return ""


def _sleep(seconds: float, should_stop: Callable[[], bool]) -> None:
    deadline = time.monotonic() + seconds
    while not should_stop():
        remaining = deadline - time.monotonic()
        if remaining <= 0:
            return
        time.sleep(min(remaining, POLL_SECONDS))
    raise Stopped
