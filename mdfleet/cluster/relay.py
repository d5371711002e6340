"""The functions that Ray calls on a node. They are pickled by value, so they must import nothing from mdfleet."""

from __future__ import annotations

import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

JobEvent = dict[str, Any]

# Ray's own variables would tie a command that uses Ray to this worker, and one of them may hold the cluster's token.
_RAY_VARIABLE_PREFIXES = ("RAY_", "PYTHONBREAKPOINT", "SPT_NOENV")


def run(sources: Mapping[str, bytes], spec: Mapping[str, Any]) -> Iterator[JobEvent]:
    """Start the node program and pass on its events. However this worker ends, the program's input closes."""
    import psutil  # Ray comes with this package, and has put it on the worker's import path.
    import ray

    yield {"event": "placed", "node": ray.get_runtime_context().get_node_id()}
    env = {name: value for name, value in os.environ.items() if not name.startswith(_RAY_VARIABLE_PREFIXES)}
    if spec["gpu"]:
        env["MDFLEET_RESOURCE_GPU"] = ",".join(map(str, ray.get_gpu_ids()))
    try:
        data_folder = _data_folder()
        program = install(sources, data_folder)
    except OSError as error:
        yield {"event": "node_error", "why": str(error)}
        return
    psutil_folder = Path(psutil.__file__).parents[1]
    argv = [sys.executable, "-I", "-S", str(program), str(data_folder), str(psutil_folder)]
    with subprocess.Popen(argv, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as job:
        assert job.stdin and job.stdout
        job.stdin.write(json.dumps(spec).encode() + b"\n")
        job.stdin.flush()
        for line in job.stdout:
            event = json.loads(line)
            if "payload_size" in event:
                event["payload"] = job.stdout.read(event["payload_size"])
            yield event


def install(sources: Mapping[str, bytes], data_folder: Path) -> Path:
    """Write the program's missing files, and return its folder. Unlike a zip, a folder lets Python cache bytecode."""
    digest = hashlib.sha256(repr(sources).encode()).hexdigest()
    program = data_folder / f"program-{digest[:12]}"
    for name, source in sources.items():
        path = program / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            _atomic_write(path, source)
    return program


def receive(path: str, chunk: bytes | None, metadata: Mapping[str, Any] | None) -> None:
    """Append to a file that a job is waiting for. The metadata comes with the last chunk, and ends the wait."""
    if chunk is not None:
        with open(path, "ab") as file:
            file.write(chunk)
    if metadata is not None:
        _atomic_write(Path(path).with_suffix(".json"), json.dumps(metadata).encode())


def inspect() -> str:
    """Return what would keep this node from running jobs, or an empty string."""
    try:
        subprocess.run(["git", "--version"], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return "git is not on its PATH"
    try:
        probe = _data_folder() / f"probe-{os.getpid()}"
        _atomic_write(probe, b"probe")
        probe.unlink()
    except OSError as error:
        return str(error)
    return ""


def _data_folder() -> Path:
    home = Path(os.environ.get("MDFLEET_HOME") or "~/.mdfleet")
    folder = home.expanduser().resolve() / "node"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def _atomic_write(path: Path, data: bytes) -> None:
    temporary = path.with_name(f".{os.urandom(6).hex()}")
    temporary.write_bytes(data)
    temporary.replace(path)
