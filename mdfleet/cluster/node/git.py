"""Runs git on a node, where the rest of mdfleet's git code is not available."""

from __future__ import annotations

import contextlib
import os
import subprocess
from pathlib import Path

from mdfleet.cluster.node import channel
from mdfleet.system.process import POLL_SECONDS
from mdfleet.system.process_tree import ProcessTree

_CONFIG = (
    f"core.hooksPath={os.devnull}",
    # A recent git also takes hooks from `hook.NAME.event`.
    *(f"hook.{event}.enabled=false" for event in ("reference-transaction", "post-index-change", "post-checkout")),
    "core.fsmonitor=false",
    "gc.autoDetach=false",
    # If the node's own config turned on either of these two, a checkout could keep the changes that a check made.
    "core.ignoreStat=false",
    "core.splitIndex=false",
)


class NodeGitError(Exception):
    """Git failed on a node, or could not be given the commit that it needs."""


class NodeGit:
    """Runs git on exactly one repository, and never on another that encloses it."""

    def __init__(self, registry: Path, git_dir: Path, work_tree: Path | None = None) -> None:
        self._registry = registry
        self._cwd = work_tree or git_dir.parent
        self._env = {**os.environ, "GIT_DIR": str(git_dir), "GIT_LFS_SKIP_SMUDGE": "1"}
        if work_tree:
            self._env["GIT_WORK_TREE"] = str(work_tree)

    def __call__(self, *args: str) -> str:
        channel.raise_if_cancelled()  # A cancelled job must not go on to cache a `setup` that was cut short.
        argv = ["git"]
        for setting in _CONFIG:
            argv += ["-c", setting]
        tree = ProcessTree(self._registry)
        try:
            child = tree.start([*argv, *args], cwd=self._cwd, env=self._env, stdin=subprocess.DEVNULL)
            stdout, stderr = _communicate(child)
        finally:
            tree.end()
        if child.returncode:
            message = stderr.decode(errors="replace").strip()[-500:]
            raise NodeGitError(f"`git {args[0]}` failed: {message}")
        return os.fsdecode(stdout)

    def fields(self, *args: str) -> list[str]:
        """Run a command that has `-z`, and split its output."""
        return self(*args).split("\0")[:-1]

    def init(self, commit: str, *options: str) -> None:
        """Create the repository, with the object format that `commit` has."""
        object_format = "sha1" if len(commit) == 40 else "sha256"
        self("init", "--quiet", "--template=", f"--object-format={object_format}", *options)


def _communicate(child: subprocess.Popen[bytes]) -> tuple[bytes, bytes]:
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return child.communicate(timeout=POLL_SECONDS)
        channel.raise_if_cancelled()
