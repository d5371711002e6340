"""Running jobs on a Ray cluster. Whatever goes wrong with a node or the link is tried again, and is never a result."""

from __future__ import annotations

import contextlib
import itertools
import queue
import signal
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mdfleet import words
from mdfleet.checks.runner import Job, JobCommand, JobResult
from mdfleet.cluster import connection
from mdfleet.cluster.connection import Placement
from mdfleet.cluster.job_inputs import JobInputs
from mdfleet.cluster.link import ClusterLink, Ticket
from mdfleet.cluster.nodes import Node
from mdfleet.cluster.relay import Event
from mdfleet.config.loader import load_config
from mdfleet.config.settings import Settings
from mdfleet.errors import MdfleetError, Unavailable, Unmet
from mdfleet.executors import environment, shell
from mdfleet.executors.shell import CommandLog, Stopped
from mdfleet.git.repository import Repository
from mdfleet.model.needs import Needs
from mdfleet.store.board import Board
from mdfleet.store.task_log import TaskLog
from mdfleet.system import files
from mdfleet.system.process import TAIL, TICK, Ended

_MOST_LOSSES = 5  # by then the job itself is the likely cause
_MOST_KILLS = 3  # for want of memory. Ray may pick a job that is not the glutton
_MOST_OPINIONS = 3  # nodes to ask before a failed `setup` or a missing program is believed
_NOT_FOUND = 127
_numbers = itertools.count(1)


class _Again(Exception):
    """An attempt came to nothing. The message is for the log."""


class _Lost(_Again):
    def __init__(self, why: str, for_memory: bool) -> None:
        super().__init__(why)
        self.for_memory = for_memory


@dataclass(frozen=True)
class RayRunner:
    board: Board
    settings: Settings
    repo: Repository

    def room(self, needs: Needs) -> int:
        sight = self._link().sight
        return sight.capacity(self.settings.ray.reserved(needs)) - sight.running - sight.waiting

    def run(self, job: Job, should_stop: Callable[[], bool]) -> JobResult:
        job = replace(job, needs=self.settings.ray.reserved(job.needs))
        scratch, prospects = connection.parcels(self.board.layout), Placement(job.needs, self.settings.ray.wait)
        losses: list[_Lost] = []
        doubts = _Doubts(prospects)
        try:
            while True:
                link, cargo = self._await_link(should_stop), JobInputs(self.repo, job.commit, self.settings, scratch)
                attempt = _Attempt(self, link, job, cargo, prospects, should_stop)
                try:
                    outcome = attempt.run()
                    doubts.weigh(outcome, attempt.node, link)
                    return outcome
                except _Again as again:
                    prospects.withdraw()
                    attempt.log(str(again))
                    losses += [again] if isinstance(again, _Lost) else []
                if sum(loss.for_memory for loss in losses) >= _MOST_KILLS:
                    return attempt.killed(str(losses[-1]))
                if len(losses) >= _MOST_LOSSES:
                    cause = f"one job was lost {len(losses)} times; at last, {losses[-1]}"
                    raise Unmet(cause, "See whether its command brings nodes down.")
                attempt.log("it is run again")
                _pause(len(losses), should_stop)
        finally:
            prospects.withdraw()
            files.remove(scratch)

    def _link(self) -> ClusterLink:
        return connection.link(self.board.layout, load_config(self.board.layout).settings.ray.address)

    def _await_link(self, should_stop: Callable[[], bool]) -> ClusterLink:
        while (since := (link := self._link()).down_since) is not None:
            settings = load_config(self.board.layout).settings.for_repo(str(self.repo.root))
            if settings.runner != "ray":
                raise Unavailable("the runner was changed")
            if link.sight.trouble and time.monotonic() - since >= settings.ray.wait:
                raise Unavailable(str(link.sight), "It goes on once the cluster is back.")
            _pause(0.02, should_stop)
        return link


class _Doubts:
    """A failed `setup` or a missing program may be the fault of one node, which lacks the project's tools."""

    def __init__(self, prospects: Placement) -> None:
        self._prospects = prospects
        self._seen: list[tuple[Node, str]] = []

    def weigh(self, outcome: JobResult, node: Node | None, link: ClusterLink) -> None:
        """Raises _Again if another node is to be asked first."""
        suspect = not outcome.last.timed_out and (outcome.in_setup or outcome.last.code == _NOT_FOUND)
        if not (suspect and node):
            for lacking, what in self._seen:
                link.shun(lacking, f"{what} there, but not on another node")
            return
        what = "`setup` failed" if outcome.in_setup else "a command exited with 127 (not found)"
        self._seen.append((node, what))
        self._prospects.lost_on.add(node.id)
        if len(self._seen) < _MOST_OPINIONS and self._prospects.untried(link.sight):
            raise _Again(f"{what}, which may be the fault of node {node}")


class _Attempt:
    """One job, on whichever node Ray gives it."""

    def __init__(
        self,
        runner: RayRunner,
        link: ClusterLink,
        job: Job,
        cargo: JobInputs,
        prospects: Placement,
        should_stop: Callable[[], bool],
    ) -> None:
        self._layout, self._settings, self._repo = runner.board.layout, runner.settings, runner.repo
        self._link, self._job, self._cargo, self._should_stop = link, job, cargo, should_stop
        self._prospects = prospects
        self._tag = f"job {next(_numbers)}"
        self.node: Node | None = None
        self._ends: list[Ended] = []
        self._transcript: CommandLog | None = None
        self._in_setup = False
        self._tail = ""

    def run(self) -> JobResult:
        link, job = self._link, self._job
        avoid = sorted(self._prospects.avoided(link.sight))
        with link.order("start", spec=self._spec(), needs=job.needs, avoid=avoid) as ticket:
            for event in self._events(ticket, avoid):
                if event["event"] == "finished":
                    break
                self._take(ticket, event)
                link.send(ticket, "more")
        return JobResult(tuple(self._ends), self._in_setup)

    def killed(self, why: str) -> JobResult:
        """As the system's own killer would have ended it on this machine."""
        ended = Ended(-signal.SIGKILL, 0.0, f"{self._tail}\n{why}")
        passed = [] if self._in_setup else self._ends[: len(self._job.commands) - 1]
        return JobResult((*passed, ended), self._in_setup)

    def log(self, text: str) -> None:
        TaskLog(self._layout, self._job.commands[0].tasks[0]).write(f"{self._tag}: {text}", "cluster")

    def _spec(self) -> dict[str, Any]:
        """What `cluster/node/job.py` reads."""
        job, settings = self._job, self._settings
        try:
            env = environment.expand(settings.ray.env)
        except MdfleetError as error:
            raise Unavailable(error.cause, error.fix) from None
        setup = settings.setup and self._command(None, settings.setup, None) | {"stamp": self._cargo.stamp}
        return {
            "repository": f"{files.short_key(self._repo.root)}-{files.digest(socket.gethostname().encode())[:4]}",
            "commit": job.commit,
            "copies": self._cargo.copies,
            "env": {**env, **job.env},
            "gpu": "gpu" in job.needs,
            "setup": setup,
            "commands": [
                self._command(number, command.text, command.timeout) | {"env": {"MDFLEET_TASK": command.tasks[0]}}
                for number, command in enumerate(job.commands)
            ],
        }

    def _command(self, number: int | None, text: str, timeout: float | None) -> dict[str, Any]:
        return {"id": number, "argv": shell.argv(text), "timeout": timeout or self._settings.check_timeout}

    def _events(self, ticket: Ticket, avoided: Sequence[str]) -> Iterator[Event]:
        while not self._should_stop():
            with contextlib.suppress(queue.Empty):
                yield ticket.events.get(timeout=TICK)
            if not ticket.node and (sight := self._link.sight).nodes:
                self._prospects.review(sight)
                if {node.id for node in sight.nodes}.intersection(avoided) - self._prospects.avoided(sight):
                    raise _Again("a node that was avoided is worth another try")
        raise Stopped

    def _take(self, ticket: Ticket, event: Event) -> None:
        where = f"node {ticket.node}" if ticket.node else "its node"
        match event["event"]:
            case "placed":
                known = (node for node in self._link.sight.nodes if node.id == event["node"])
                self.node = ticket.node = next(known, Node(event["node"], "new", {}))
                self._prospects.withdraw()
                self.log(f"{self._job.commit[:10]} on node {ticket.node}")
                if self._job.listener:
                    self._job.listener.begin()
            case "lacks":
                self._deliver(ticket, event)
            case "began":
                self._began(event["command"])
            case "output":
                for text, stderr in event["texts"]:
                    self._heard(text, stderr)
            case "ended":
                self._ended(Ended(event["code"], event["seconds"], self._tail, event["timed_out"]))
            case "unfit" if ticket.node:
                self._prospects.failed_on.add(ticket.node.id)
                self._link.shun(ticket.node, words.one_line(event["why"], 300))
                raise _Again(f"{where} could not run it: {event['why']}")
            case "refused":
                raise Unmet(f"Ray refuses these needs: {event['why']}", "Change `needs`.")
            case "lost":  # before any command has begun, a lack of memory is not the job's doing
                self._prospects.lost_on.update([ticket.node.id] if ticket.node else [])
                raise _Lost(f"{where} lost it: {event['why']}", event["memory"] and self._transcript is not None)
            case _:
                raise _Again("the cluster went out of reach")

    def _deliver(self, ticket: Ticket, wish: Event) -> None:
        assert ticket.node
        parcel, note = self._cargo.parcel(wish)
        if parcel:
            what = {"commit": "a bundle", "lfs": "an LFS file"}.get(wish["what"], wish["id"])
            self.log(f"sending {what} of {parcel.stat().st_size:,} bytes")
        self._link.send(ticket, "deliver", node=ticket.node.id, to=wish["to"], parcel=parcel and str(parcel), note=note)

    def _began(self, number: int | None) -> None:
        self._prospects.renew()
        command = self._job.commands[len(self._ends)]
        if number is None:
            command = JobCommand("setup", self._settings.setup or "", command.tasks)
        self._in_setup, self._tail = number is None, ""
        self._transcript = CommandLog(self._layout, command.tasks, command.label, command.text, self._tag)

    def _heard(self, text: str, stderr: bool) -> None:
        assert self._transcript
        self._tail = f"{self._tail}{text}\n"[-TAIL:]
        for line in text.split("\n"):
            self._transcript.line(line)
            if self._job.listener and not self._in_setup:
                self._job.listener.hear(line, stderr)

    def _ended(self, ended: Ended) -> None:
        assert self._transcript
        self._transcript.end(ended)
        if not self._in_setup:
            self._ends.append(ended)
        elif not ended.ok:
            self._ends = [ended]


def _pause(seconds: float, should_stop: Callable[[], bool]) -> None:
    deadline = time.monotonic() + seconds
    while not should_stop():
        if (left := deadline - time.monotonic()) <= 0:
            return
        time.sleep(min(left, TICK))
    raise Stopped
