"""The steps of one job on a node: check out the commit, run `setup` unless its result is cached, run the commands."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

from mdfleet.cluster.node import command, outputs
from mdfleet.cluster.node.checkout import NodeCheckout
from mdfleet.cluster.node.git import NodeGitError
from mdfleet.cluster.node.slot import JobSlot
from mdfleet.system import files
from mdfleet.system.written_files import WrittenFiles


class NodeJob:
    """One job, as described by the spec that `checks/ray_runner.py` builds."""

    def __init__(self, spec: Mapping[str, Any], slot: JobSlot, first_port: int) -> None:
        self._spec = spec
        self._slot = slot
        self._checkout = NodeCheckout(slot.work, slot)
        inherited = {name: value for name, value in os.environ.items() if name not in spec["withheld"]}
        self._env = {**inherited, **spec["env"], "MDFLEET_PORT": str(first_port)}

    def run(self) -> None:
        """Run the commands in order until one fails."""
        commands = self._spec["commands"]
        wanted = self._spec["outputs"]
        changes_after_setup = None
        for check in commands:
            env = {**self._env, **check["env"]}
            # The previous command may have changed tracked files, as a formatter does.
            if changes_after_setup is None or self._checkout.changes() != changes_after_setup:
                if not self._prepare(env):
                    return
                if len(commands) > 1:
                    changes_after_setup = self._checkout.changes()
            written = None
            if wanted and check is commands[-1]:
                written = WrittenFiles(self._checkout.path, wanted["patterns"])
            if not command.run(check, self._checkout.path, env, self._slot.registry):
                return
            if written:
                outputs.send(self._checkout.path, written.select(wanted["limit"]))

    def _prepare(self, env: Mapping[str, str]) -> bool:
        """Reset the checkout and return whether `setup` passed. Only a cached setup's untracked files are kept."""
        commit = self._spec["commit"]
        if not self._checkout.reset(commit):
            raise NodeGitError(f"the supervisor did not send {commit}")
        is_cached = self._reuse_last_setup()
        if not is_cached:
            self._slot.setup_record.unlink(missing_ok=True)
            self._checkout.remove_untracked(keep=())
        self._install_copies()
        if is_cached or not self._spec["setup"]:
            return True
        return self._run_setup(env)

    def _reuse_last_setup(self) -> bool:
        """If the last `setup` had the same inputs, delete all but its files, and return whether they all exist."""
        setup = self._spec["setup"]
        record = files.read_json(self._slot.setup_record)
        if not setup or not setup["stamp"] or setup["stamp"] != record.get("stamp"):
            return False
        self._checkout.remove_untracked(keep=set(record["made"]))
        return all(os.path.lexists(self._checkout.path / name) for name in record["made"])

    def _run_setup(self, env: Mapping[str, str]) -> bool:
        setup = self._spec["setup"]
        changes_before = self._checkout.changes()
        if not command.run(setup, self._checkout.path, env, self._slot.registry):
            return False
        # A `setup` that changes tracked files cannot be cached, because the next checkout undoes those changes.
        if self._checkout.changes() == changes_before:
            record = {"stamp": setup["stamp"], "made": self._checkout.untracked()}
            self._slot.setup_record.write_text(json.dumps(record))
        return True

    def _install_copies(self) -> None:
        """Put the files that the `copy` setting names into the checkout, and download those that are not cached."""
        copies = self._spec["copies"]
        cache = self._slot.copies
        cache.mkdir(exist_ok=True)
        wanted = {digest for digest, _ in copies.values()}
        for stale in set(os.listdir(cache)) - wanted:
            files.remove(cache / stale)
        for name, (digest, mode) in copies.items():
            cached = cache / digest
            if not cached.exists():
                download = self._slot.downloader.fetch(kind="copy", id=name)
                if download.path:
                    download.path.replace(cached)
            self._checkout.install_file(name, cached, mode)
