"""The cluster, where the settings name one: whether it answers, and whether its nodes can run jobs."""

from __future__ import annotations

import queue
from collections.abc import Iterator
from dataclasses import replace

from mdfleet import words
from mdfleet.checks.ray_runner import RayRunner
from mdfleet.checks.runner import Job, JobCommand, JobResult
from mdfleet.cluster import connection
from mdfleet.cluster.link import INSTALL, ClusterLink
from mdfleet.cluster.nodes import Node
from mdfleet.config.loader import load_config
from mdfleet.doctor.finding import OK, PROBLEM, WARNING, Finding
from mdfleet.doctor.subject import Site, Subject
from mdfleet.executors import environment
from mdfleet.model.states import State
from mdfleet.store.board import Board

_PATIENCE = 30.0


def findings(subject: Subject) -> Iterator[Finding]:
    board = subject.board
    if board is None or subject.trouble or not (settings := load_config(board.layout).settings).uses_ray:
        return
    link = connection.link(board.layout, settings.ray.address)
    sight = link.settled(_PATIENCE)
    if sight.trouble:
        yield Finding(PROBLEM, str(sight), f"{_remedy(sight.trouble)} Until then nothing lands.")
        return
    yield Finding(OK, str(sight))
    yield from (_inspected(link, node) for node in sight.nodes)
    if lack := sight.lack(settings.ray.reserved({})):
        yield Finding(PROBLEM, f"{lack}, which every job needs", "Add such a node, or change ray.needs.")
    for task_file in subject.scan.entries.values():
        experiment = task_file.state is not State.DONE and not task_file.error and task_file.task.experiment
        if experiment and experiment.needs and (lack := sight.lack(settings.ray.reserved(experiment.needs))):
            yield Finding(WARNING, f"{lack}, which {task_file.id} needs", "Add such a node, or change its `needs`.")
    staying = {name for site in subject.sites if site.settings.runner == "ray" for name in site.settings.copy}
    if staying and not settings.ray.copy:
        message = f"the files of `copy` stay on this machine: {words.listing(sorted(staying))}"
        yield Finding(
            WARNING, message, "If checks need them, and you trust the nodes: mdfleet config set ray.copy=true"
        )
    environment.expand(settings.ray.env)  # raises if a variable is not set


def check(board: Board, site: Site, command: str, commit: str) -> JobResult | None:
    """How the check goes on a node. None if none can run it, which `findings` tells."""
    settings = replace(site.settings, ray=replace(site.settings.ray, wait=0))
    if not connection.link(board.layout, settings.ray.address).sight.capacity(settings.ray.reserved({})):
        return None
    job = Job(commit, (JobCommand("check", command, ("doctor",)),))
    return RayRunner(board, settings, site.pool.repo).run(job, lambda: False)


def shunned(board: Board, site: Site) -> Iterator[Finding]:
    """The nodes that `check` had to leave for another."""
    nodes = connection.link(board.layout, site.settings.ray.address).sight.nodes
    yield from (_unfit(node, node.trouble) for node in nodes if node.trouble)


def _unfit(node: Node, why: str) -> Finding:
    return Finding(WARNING, f"node {node} cannot run jobs: {why}", "Mend that there. Other nodes take its jobs.")


def _remedy(trouble: str) -> str:
    if trouble == INSTALL:
        return "Install it where mdfleet is."
    if "token" in trouble.lower():
        return "Give this shell the head's RAY_AUTH_MODE, and its token in ~/.ray/auth_token or RAY_AUTH_TOKEN."
    return "Start a head on this machine, or join it to one, with `ray start`."


def _inspected(link: ClusterLink, node: Node) -> Finding:
    trouble = ""
    if "cpu" in node.has:
        with link.order("inspect", node=node.id) as ticket:
            try:
                trouble = ticket.events.get(timeout=_PATIENCE).get("why", "the cluster went out of reach")
            except queue.Empty:
                trouble = "it does not answer"
    return _unfit(node, trouble) if trouble else Finding(OK, f"node {node}: {node.offer}")
