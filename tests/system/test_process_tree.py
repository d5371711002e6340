"""Ending all the processes of a command."""

import os
import subprocess

from mdfleet.system.process_tree import ProcessTree
from support.fleet import wait_for

SHELLS = 30


def test_a_shell_runs_nothing_more_while_its_tree_is_being_ended(tmp_path):
    script = f"for _ in $(seq {SHELLS}); do sh -c 'sleep 600; echo > went-on' & done; wait"
    tree = ProcessTree(tmp_path / "processes")
    with tree.start(["sh", "-c", script], cwd=tmp_path, env=os.environ, stdin=subprocess.DEVNULL):
        try:
            wait_for(lambda: len(tree.find_processes()) > 2 * SHELLS, "every shell to start its child")
        finally:
            tree.end()
    assert not (tmp_path / "went-on").exists()
