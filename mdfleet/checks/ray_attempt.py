"""One attempt to run a job on a cluster: handles the events from the node, and collects the job's result."""

from __future__ import annotations

import contextlib
import itertools
import queue
import signal
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from mdfleet import words
from mdfleet.checks.runner import Job, JobCommand, JobResult
from mdfleet.cluster.job_inputs import JobInputs
from mdfleet.cluster.link import ClusterLink, Ticket
from mdfleet.cluster.placement import Placement
from mdfleet.cluster.relay import JobEvent
from mdfleet.cluster.status import Node
from mdfleet.config.layout import Layout
from mdfleet.errors import NeedsUnmet
from mdfleet.executors.shell import CommandLog, Stopped
from mdfleet.store.task_log import TaskLog
from mdfleet.system import files
from mdfleet.system.process import POLL_SECONDS, TAIL_LENGTH, ProcessResult
from mdfleet.system.written_files import Manifest

_UPLOAD_NAMES = {"commit": "a bundle", "lfs": "an LFS file"}
_attempt_numbers = itertools.count(1)


class RetryJob(Exception):
    """An attempt gave no result, so the job must run again. The message goes to the task's log."""


class JobLost(RetryJob):
    """The job's node or process went away before the job ended."""

    def __init__(self, message: str, out_of_memory: bool) -> None:
        super().__init__(message)
        self.out_of_memory = out_of_memory


class RayAttempt:
    """One run of a job, on whichever node Ray picks."""

    def __init__(
        self, layout: Layout, link: ClusterLink, job: Job, setup: str | None, inputs: JobInputs, placement: Placement
    ) -> None:
        self.node: Node | None = None
        self._layout = layout
        self._link = link
        self._job = job
        self._setup = setup
        self._inputs = inputs
        self._placement = placement
        self._tag = f"job {next(_attempt_numbers)}"
        self._results: list[ProcessResult] = []
        self._manifest: Manifest | None = None
        # These three describe the command that is running, or that ran last.
        self._command_log: CommandLog | None = None
        self._in_setup = False
        self._tail = ""

    def run(self, spec: Mapping[str, Any], should_stop: Callable[[], bool]) -> JobResult:
        """Submit the job and follow it to its end. Raise RetryJob if the attempt gives no result."""
        scratch = self._inputs.scratch
        if self._job.outputs:
            scratch.mkdir(parents=True, exist_ok=True)
            files.remove(self._job.outputs.destination)  # An earlier attempt may have been lost in sending its files.
        avoided = sorted(self._placement.nodes_to_avoid(self._link.status))
        with self._link.request(
            "start", spec=spec, needs=self._job.needs, avoid=avoided, scratch=str(scratch)
        ) as ticket:
            for event in self._events(ticket, avoided, should_stop):
                if event["event"] == "finished":
                    break
                self._handle(ticket, event)
                self._link.send(ticket, "ack")
        return JobResult(tuple(self._results), self._in_setup, manifest=self._manifest)

    def result_as_killed(self, reason: str) -> JobResult:
        """Return the result that the job would have had on this machine, had the system killed it for its memory."""
        killed = ProcessResult(-signal.SIGKILL, 0.0, f"{self._tail}\n{reason}")
        if self._in_setup:
            return JobResult((killed,), in_setup=True)
        passed = self._results[: len(self._job.commands) - 1]
        return JobResult((*passed, killed))

    def log(self, text: str) -> None:
        task_id = self._job.commands[0].tasks[0]
        TaskLog(self._layout, task_id).write(f"{self._tag}: {text}", "cluster")

    def _events(self, ticket: Ticket, avoided: Sequence[str], should_stop: Callable[[], bool]) -> Iterator[JobEvent]:
        while not should_stop():
            with contextlib.suppress(queue.Empty):
                yield ticket.events.get(timeout=POLL_SECONDS)
            if not self.node:
                self._review_placement(avoided)
        raise Stopped

    def _review_placement(self, avoided: Sequence[str]) -> None:
        """While the job waits in Ray's queue, check that some node can run it and that no node is avoided in vain."""
        status = self._link.status
        if not status.nodes:
            return
        self._placement.check_needs(status)
        still_avoided = self._placement.nodes_to_avoid(status)
        for node in status.nodes:
            if node.id in avoided and node.id not in still_avoided:
                raise RetryJob("a node that was avoided is worth another try")

    def _handle(self, ticket: Ticket, event: JobEvent) -> None:
        match event["event"]:
            case "placed":
                self._on_placed(ticket, event["node"])
            case "request":
                self._on_request(ticket, event)
            case "began":
                self._on_command_began(event["is_setup"])
            case "output":
                self._on_output(event["lines"])
            case "ended":
                self._on_command_ended(ProcessResult(event["code"], event["seconds"], self._tail, event["timed_out"]))
            case "files":
                self._on_files(event["parts"], Path(event["payload_file"]))
            case "manifest":
                self._manifest = Manifest(**event["manifest"])
            case "node_error" if self.node:
                self._placement.failed_on.add(self.node.id)
                self._link.quarantine(self.node, words.one_line(event["why"], 300))
                raise RetryJob(f"node {self.node} could not run it: {event['why']}")
            case "refused":
                raise NeedsUnmet(f"Ray refuses these needs: {event['why']}", "Change `needs`.")
            case "lost":
                self._on_lost(event)
            case _:
                raise RetryJob("the cluster went out of reach")

    def _on_placed(self, ticket: Ticket, node_id: str) -> None:
        nodes = {node.id: node for node in self._link.status.nodes}
        self.node = nodes.get(node_id, Node(node_id, "new", {}))  # The node may have joined since the last heartbeat.
        ticket.node = self.node
        self._placement.clear_wait_reason()
        self.log(f"{self._job.commit[:10]} on node {self.node}")
        if self._job.listener:
            self._job.listener.begin()

    def _on_request(self, ticket: Ticket, request: JobEvent) -> None:
        assert self.node
        upload = self._inputs.find(request)
        source = None
        if upload.path:
            source = str(upload.path)
            name = _UPLOAD_NAMES.get(request["kind"], request["id"])
            self.log(f"sending {name} of {upload.path.stat().st_size:,} bytes")
        destination = request["destination"]
        self._link.send(
            ticket, "upload", node=self.node.id, source=source, destination=destination, metadata=upload.metadata
        )

    def _on_command_began(self, is_setup: bool) -> None:
        self._placement.restart_wait()
        command = self._job.commands[len(self._results)]
        if is_setup:
            command = JobCommand("setup", self._setup or "", command.tasks)
        self._command_log = CommandLog(self._layout, command.tasks, command.label, command.text, self._tag)
        self._in_setup = is_setup
        self._tail = ""

    def _on_output(self, lines: Sequence[tuple[str, bool]]) -> None:
        assert self._command_log
        text = "".join(f"{line}\n" for line, _ in lines)
        self._tail = (self._tail + text)[-TAIL_LENGTH:]
        for line, is_stderr in lines:
            self._command_log.line(line)
            if self._job.listener and not self._in_setup:
                self._job.listener.on_line(line, is_stderr)

    def _on_command_ended(self, result: ProcessResult) -> None:
        assert self._command_log
        self._command_log.end(result)
        if not self._in_setup:
            self._results.append(result)
        elif not result.ok:
            self._results = [result]

    def _on_files(self, parts: Sequence[tuple[str, int, int]], payload_file: Path) -> None:
        """Append each part of the payload to its file; see `cluster/node/outputs.py`."""
        assert self._job.outputs
        with payload_file.open("rb") as payload:
            for name, mode, size in parts:
                path = self._job.outputs.destination / name
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("ab") as file:
                    file.write(payload.read(size))
                path.chmod(mode | stat.S_IRUSR | stat.S_IWUSR)
        payload_file.unlink()

    def _on_lost(self, event: JobEvent) -> NoReturn:
        where = "its node"
        if self.node:
            where = f"node {self.node}"
            self._placement.lost_on.add(self.node.id)
        # Before any command has begun, a lack of memory is not the job's fault.
        out_of_memory = event["out_of_memory"] and self._command_log is not None
        raise JobLost(f"{where} lost it: {event['why']}", out_of_memory)
