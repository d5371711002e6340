"""The Ray driver, which runs as a separate process: `python -m mdfleet.cluster.driver ADDRESS`.

Ray blocks while it connects, takes over signals, and ends its process when the head is gone. None of that may happen to
a supervisor. Requests come in on stdin and events go out on stdout, as lines of JSON. However the supervisor ends,
stdin closes. The driver then exits, and Ray ends the driver's jobs. Its stderr is the queue's `ray.log`.
"""

from __future__ import annotations

import json
import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import ray
from ray import cloudpickle, exceptions

from mdfleet.cluster import program, relay
from mdfleet.system import logs

_HEARTBEAT_SECONDS = 1.0
_CHUNK_BYTES = 16 * 1024 * 1024
# Each stage buffers only this many events of a job, so a flood of output slows the command and does not fill memory.
_MAX_BUFFERED_EVENTS = 4
_NODE_ID_LABEL = "ray.io/node-id"

Request = Mapping[str, Any]

logger = logging.getLogger("mdfleet.cluster.driver")  # In this process, `__name__` is "__main__".


@dataclass
class _RemoteJob:
    events: Any  # Ray's generator of the events from `relay.run`.
    scratch: Path  # An event's payload reaches the supervisor as a file in this folder.
    # Forwarding an event takes one credit, and the supervisor's "ack" gives it back.
    credits: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(_MAX_BUFFERED_EVENTS))


class RayDriver:
    """Turns the supervisor's requests into Ray tasks, and their results into events."""

    def __init__(self) -> None:
        self._output = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)  # Whatever Ray prints must not be mixed with the events.
        self._output_lock = threading.Lock()
        self._sources = program.read_sources()
        self._jobs: dict[int, _RemoteJob] = {}
        cloudpickle.register_pickle_by_value(relay)
        self._remote_run: Any = ray.remote(relay.run)
        self._remote_receive: Any = ray.remote(relay.receive)
        self._remote_inspect: Any = ray.remote(relay.inspect)

    def report_nodes(self, address: str) -> None:
        """Connect, and send the list of nodes as a heartbeat until the connection fails."""
        try:
            ray.init(address, log_to_driver=False, logging_level="error")
            head = ray.get_runtime_context().gcs_address
            while True:
                nodes = [_describe_node(node) for node in ray.nodes() if node["Alive"]]
                self._emit(event="nodes", head=head, nodes=nodes)
                time.sleep(_HEARTBEAT_SECONDS)
        except Exception as error:
            logger.exception("the connection to %s failed", address)
            self._emit(event="connection_error", why=_summarize(error))

    def serve_requests(self) -> None:
        """Handle requests until stdin closes, and then end the process."""
        try:
            for line in sys.stdin:
                self._handle(json.loads(line))
        except Exception:
            logger.exception("a request failed")
        finally:
            os._exit(0)

    def _handle(self, request: Request) -> None:
        job_id = request["job"]
        job = self._jobs.get(job_id)
        match request["action"]:
            case "start":
                self._start(request)
            case "inspect":
                self._in_background(job_id, partial(self._inspect, request))
            case "upload" if job:
                self._in_background(job_id, partial(self._upload, request))
            case "ack" if job:
                job.credits.release()
            case "cancel" if job:
                self._jobs.pop(job_id, None)
                ray.cancel(job.events, force=True)
                job.credits.release()

    def _start(self, request: Request) -> None:
        job_id = request["job"]
        try:
            task = self._remote_run.options(**_task_options(request))
            job = _RemoteJob(task.remote(self._sources, request["spec"]), Path(request["scratch"]))
        except ValueError as error:
            self._emit(job=job_id, event="refused", why=_summarize(error))
            return
        self._jobs[job_id] = job
        self._in_background(job_id, partial(self._forward_events, job_id, job))

    def _forward_events(self, job_id: int, job: _RemoteJob) -> None:
        try:
            for reference in job.events:
                event = ray.get(reference)
                if event["event"] in ("finished", "node_error"):
                    # The task is about to end by itself, and cancelling it would cost the node a worker.
                    self._jobs.pop(job_id, None)
                else:
                    job.credits.acquire()
                    if job_id not in self._jobs:  # The job was cancelled.
                        return
                if "payload" in event:
                    payload_file = job.scratch / os.urandom(8).hex()
                    payload_file.write_bytes(event.pop("payload"))
                    event["payload_file"] = str(payload_file)
                self._emit(job=job_id, **event)
            if job_id in self._jobs:
                self._emit(job=job_id, event="lost", why="the job's own process was ended", out_of_memory=False)
        finally:
            self._jobs.pop(job_id, None)

    def _upload(self, request: Request) -> None:
        """Send a file to a node in chunks. The metadata goes with the last chunk, or alone if there is no file."""
        receive = _pin_to_node(self._remote_receive, request["node"])
        destination = request["destination"]
        chunk = None
        try:
            if request["source"]:
                with open(request["source"], "rb") as file:
                    chunk = file.read(_CHUNK_BYTES)
                    while len(chunk) == _CHUNK_BYTES:
                        ray.get(receive.remote(destination, chunk, None))
                        chunk = file.read(_CHUNK_BYTES)
            ray.get(receive.remote(destination, chunk, request["metadata"]))
        except exceptions.RayTaskError as error:
            self._emit(job=request["job"], event="node_error", why=_summarize(error))

    def _inspect(self, request: Request) -> None:
        inspect = _pin_to_node(self._remote_inspect, request["node"])
        self._emit(job=request["job"], event="inspected", why=ray.get(inspect.remote()))

    def _in_background(self, job_id: int, work: Callable[[], None]) -> None:
        """Run `work` in a thread. If it raises, report the job as lost."""

        def run() -> None:
            try:
                work()
            except Exception as error:
                logger.debug("job %d was lost or cancelled", job_id, exc_info=True)
                out_of_memory = isinstance(error, exceptions.OutOfMemoryError)
                self._emit(job=job_id, event="lost", why=_summarize(error), out_of_memory=out_of_memory)

        threading.Thread(target=run, name=f"job-{job_id}", daemon=True).start()

    def _emit(self, **event: object) -> None:
        with self._output_lock:
            self._output.write(json.dumps(event) + "\n")
            self._output.flush()


def _task_options(request: Request) -> dict[str, Any]:
    needs = dict(request["needs"])
    options = {
        "num_cpus": needs.pop("cpu"),
        "num_gpus": needs.pop("gpu", 0),
        "memory": needs.pop("memory", None),
        "resources": needs,
        "max_retries": 0,  # Ray's own retry would run a lost job again and join the two outputs.
        "_generator_backpressure_num_objects": _MAX_BUFFERED_EVENTS,
    }
    if request["avoid"]:
        options["label_selector"] = {_NODE_ID_LABEL: f"!in({','.join(request['avoid'])})"}
    return options


def _pin_to_node(function: Any, node_id: str) -> Any:
    """Make a remote function run on one node. It reserves no CPU, so it never waits behind a job."""
    return function.options(num_cpus=0, max_retries=0, label_selector={_NODE_ID_LABEL: node_id})


def _describe_node(node: Mapping[str, Any]) -> dict[str, Any]:
    """Convert an entry of `ray.nodes()` to the fields of a `Node`."""
    resources = {}
    for name, amount in node["Resources"].items():
        if name in ("CPU", "GPU"):
            resources[name.lower()] = amount
        elif name != "object_store_memory" and not name.startswith("node:"):
            resources[name] = amount
    return {"id": node["NodeID"], "name": node["NodeName"], "has": resources}


def _summarize(error: Exception) -> str:
    """Return the first sentence of an error's message. Ray's messages run to many lines."""
    if isinstance(error, exceptions.RayTaskError):
        error = error.cause
    first_line = str(error).strip().partition("\n")[0]
    first_sentence = first_line.partition(". ")[0].rstrip(".")
    return first_sentence or type(error).__name__


def main() -> None:
    logs.configure(verbose=True)
    driver = RayDriver()
    threading.Thread(target=driver.serve_requests, name="requests", daemon=True).start()
    driver.report_nodes(sys.argv[1])
    os._exit(1)


if __name__ == "__main__":
    main()
