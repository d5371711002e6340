"""The entry point on a node. It reads one job's spec from standard input, and cancels the job if that input closes."""

from __future__ import annotations

import json
import os
import signal
import socket
import sys
import threading
from pathlib import Path

from mdfleet.cluster.node import channel
from mdfleet.cluster.node.git import NodeGitError
from mdfleet.cluster.node.job import NodeJob
from mdfleet.cluster.node.slot import acquire_slot

# Each block has one port that serves as its lock, and ten for the job. The blocks are above the ports that a supervisor
# reserves, and below the ports of outgoing connections.
_PORT_BLOCKS = range(31000, 32750, 11)


def main(data_folder: str) -> None:
    # Ray kills the direct children of a worker that ends. The job runs in a grandchild, which survives to clean up.
    if os.fork():
        os.wait()
        os._exit(0)
    # Commands must not inherit the signal handling of Ray's worker.
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    signal.signal(signal.SIGINT, signal.SIG_DFL)

    spec = json.loads(sys.stdin.readline())
    threading.Thread(target=_cancel_when_input_closes, name="input", daemon=True).start()
    signal.signal(signal.SIGTERM, lambda *_: channel.cancel())
    try:
        with acquire_slot(Path(data_folder, spec["repository"])) as slot, _reserve_ports() as port_lock:
            first_port = port_lock.getsockname()[1] + 1
            NodeJob(spec, slot, first_port).run()
        channel.emit("finished")
    except (channel.JobCancelled, BrokenPipeError):
        channel.cancel()
        sys.exit("mdfleet: the job was cancelled")
    except (OSError, NodeGitError) as error:
        channel.emit("node_error", why=str(error))


def _cancel_when_input_closes() -> None:
    os.read(sys.stdin.fileno(), 1)
    channel.cancel()


def _reserve_ports() -> socket.socket:
    """Return a bound socket. While it is open, other jobs on this machine leave the next ten ports alone."""
    for first in _PORT_BLOCKS:
        port_lock = socket.socket()
        try:
            port_lock.bind(("127.0.0.1", first))
            for port in range(first + 1, first + _PORT_BLOCKS.step):
                with socket.socket() as probe:
                    probe.bind(("127.0.0.1", port))
        except OSError:
            port_lock.close()
        else:
            return port_lock
    raise OSError(f"no ten free ports between {_PORT_BLOCKS.start} and {_PORT_BLOCKS.stop}")
