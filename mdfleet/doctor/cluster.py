"""The cluster topic, if the settings use Ray: whether the cluster answers, and whether its nodes can run jobs."""

from __future__ import annotations

import queue
from collections.abc import Iterator
from dataclasses import replace

from mdfleet import words
from mdfleet.checks.ray_runner import RayRunner
from mdfleet.checks.runner import Job, JobCommand, JobResult
from mdfleet.cluster import connection
from mdfleet.cluster.link import RAY_NOT_INSTALLED, ClusterLink
from mdfleet.cluster.status import Node
from mdfleet.config.layout import Layout
from mdfleet.doctor.finding import OK, PROBLEM, WARNING, Finding
from mdfleet.doctor.inventory import Inventory
from mdfleet.doctor.target_branch import TargetBranch
from mdfleet.executors import environment
from mdfleet.model.states import State

_TIMEOUT = 30.0


def findings(inventory: Inventory) -> Iterator[Finding]:
    settings = inventory.config.settings
    if inventory.board is None or not settings.uses_ray:
        return

    link = connection.get_link(inventory.board.layout, settings.ray.address)
    status = link.wait_for_status(_TIMEOUT)
    if status.trouble:
        yield Finding(PROBLEM, str(status), f"{_connection_fix(status.trouble)} Until then nothing lands.")
        return
    yield Finding(OK, str(status))
    for node in status.nodes:
        yield _inspect_node(link, node)

    shortage = status.explain_unmet(settings.ray.reserved({}))
    if shortage:
        yield Finding(PROBLEM, f"{shortage}, which every job needs", "Add such a node, or change ray.needs.")
    for task_file in inventory.scan.task_files.values():
        if task_file.state is State.DONE or task_file.error:
            continue
        experiment = task_file.task.experiment
        if not (experiment and experiment.needs):
            continue
        shortage = status.explain_unmet(settings.ray.reserved(experiment.needs))
        if shortage:
            yield Finding(WARNING, f"{shortage}, which {task_file.id} needs", "Add such a node, or change its `needs`.")

    if not settings.ray.copy:
        yield from _files_kept_local(inventory)
    environment.expand_variables(settings.ray.env)  # This raises an error if a variable is not set.


def run_check(layout: Layout, target: TargetBranch, command: str, commit: str) -> JobResult | None:
    """Run the check on a node. Return None if no node can run it, which the cluster topic reports."""
    settings = replace(target.settings, ray=replace(target.settings.ray, wait=0))
    status = connection.get_link(layout, settings.ray.address).status
    if not status.capacity(settings.ray.reserved({})):
        return None
    job = Job(commit, (JobCommand("check", command, ("doctor",)),))
    return RayRunner(layout, settings, target.repo).run(job, lambda: False)


def quarantined_nodes(layout: Layout, target: TargetBranch) -> Iterator[Finding]:
    """Report the nodes that failed to run the job of `run_check`, which was then sent to another node."""
    for node in connection.get_link(layout, target.settings.ray.address).status.nodes:
        if node.trouble:
            yield _unusable_node(node, node.trouble)


def _connection_fix(error: str) -> str:
    if error == RAY_NOT_INSTALLED:
        return "Install it where mdfleet is."
    if "token" in error.lower():
        return "Give this shell the head's RAY_AUTH_MODE, and its token in ~/.ray/auth_token or RAY_AUTH_TOKEN."
    return "Start a head on this machine, or join it to one, with `ray start`."


def _inspect_node(link: ClusterLink, node: Node) -> Finding:
    if "cpu" in node.has:
        with link.request("inspect", node=node.id) as ticket:
            try:
                error = ticket.events.get(timeout=_TIMEOUT).get("why", "the cluster went out of reach")
            except queue.Empty:
                error = "it does not answer"
        if error:
            return _unusable_node(node, error)
    return Finding(OK, f"node {node}: {node.resources_text}")


def _unusable_node(node: Node, reason: str) -> Finding:
    fix = "Correct this on the node. Until then, other nodes take its jobs."
    return Finding(WARNING, f"node {node} cannot run jobs: {reason}", fix)


def _files_kept_local(inventory: Inventory) -> Iterator[Finding]:
    patterns: set[str] = set()
    for target in inventory.targets:
        if target.settings.runner == "ray":
            patterns.update(target.settings.copy)
    if patterns:
        message = f"the files of `copy` stay on this machine: {words.listing(sorted(patterns))}"
        fix = "If checks need them, and you trust the nodes: mdfleet config set ray.copy=true"
        yield Finding(WARNING, message, fix)
