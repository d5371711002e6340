"""A real Ray cluster on 127.0.0.1, in a network namespace that has only loopback.

Each node has a home of its own, and sees an empty folder in place of mdfleet's source and of whatever else is hidden.
"""

import contextlib
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

import mdfleet
from support.fleet import wait_for
from support.real import skip_or_fail, start_without_network

ADDRESS = "127.0.0.1:6379"
_HIDE_FOLDERS = 'while [ "$1" != -- ]; do mount -t tmpfs none "$1"; shift; done; shift; exec "$@"'


class Cluster:
    """A cluster has no node until one is started. Commands on a node find its name in $NODE."""

    def __init__(self):
        if not importlib.util.find_spec("ray"):
            skip_or_fail("Ray is not installed; `make ray` installs it")
        self._holder, self.prefix = start_without_network("-uc", "import sys; print('up'); sys.stdin.read()")
        assert self._holder.stdout.readline() == b"up\n"
        self.root = Path(tempfile.mkdtemp(prefix="ray"))  # The path is short, because sockets are created under it.
        self.nodes = {}
        self.env = {
            "RAY_TMPDIR": str(self.root),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Ray then uses only loopback.
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": os.urandom(16).hex(),
        }
        self._started = 0

    def head(self):
        self._start("head", "--head", "--port=6379", "--num-cpus=0", "--include-dashboard=false")
        return self

    def worker(self, name, cpus=1, gpus=0, hide=(), env=None, **resources):
        amounts = [f"--num-cpus={cpus}", f"--num-gpus={gpus}", f"--resources={json.dumps(resources)}"]
        env = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1", **(env or {})}  # Joining needs this.
        self._start(name, f"--address={ADDRESS}", *amounts, hide=hide, env=env)
        return self

    def serve(self, fleet, **ray):
        """Run `fleet`'s later commands in the cluster's network namespace, and its checks on the cluster."""
        fleet.prefix = self.prefix
        fleet.env |= self.env
        fleet.configure(runner="ray", ray={"env": {"OUT": "$OUT"}, **ray})

    def kill(self, name):
        """Kill a node as a power cut would. Its processes are frozen first, so that none reacts to another's death."""
        node = self.nodes.pop(name)
        frozen = set()
        while running := self._processes(name, node) - frozen:
            for process in running:
                with contextlib.suppress(psutil.Error):
                    process.suspend()
            frozen |= running
        for process in frozen:
            with contextlib.suppress(psutil.Error):
                process.kill()
        node.wait()

    def close(self):
        for name in list(self.nodes):
            self.kill(name)
        self._holder.communicate()
        shutil.rmtree(self.root, ignore_errors=True)

    def _start(self, name, *options, hide=(), env=None):
        home, log = self.root / name, self.root / f"{name}.log"
        home.mkdir(exist_ok=True)
        # Without this file a head asks the cloud's metadata service who its provider is, even with reporting off.
        (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
        self._started += 1
        ports = 10000 + 500 * self._started
        ray = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", "--disable-usage-stats", *options]
        ray += ["--node-ip-address=127.0.0.1", f"--node-name={name}", "--object-store-memory=80000000"]
        ray += [f"--min-worker-port={ports}", f"--max-worker-port={ports + 499}"]
        hidden = ["unshare", "-m", "sh", "-ec", _HIDE_FOLDERS, "sh", *mdfleet.__path__, *hide, "--"]
        node_env = {"PATH": os.environ["PATH"], "HOME": str(home), "NODE": name, "PYTHONUNBUFFERED": "1"}
        node_env |= {
            "RAY_worker_niceness": "0",
            "RAY_health_check_initial_delay_ms": "0",
            "RAY_health_check_period_ms": "500",
        }
        with log.open("w") as output:
            self.nodes[name] = node = subprocess.Popen(
                [*self.prefix, *hidden, *ray],
                cwd=home,
                env=self.env | node_env | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        wait_for(lambda: "Ray runtime started" in log.read_text() or node.poll() is not None, name, timeout=120)
        assert node.poll() is None, log.read_text()

    def _processes(self, name, node):
        found = set()
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.pid == node.pid or process.environ().get("HOME") == str(self.root / name):
                    found |= {process, *process.children(recursive=True)}
        return found
