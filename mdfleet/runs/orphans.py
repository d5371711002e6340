"""Ending the processes that a killed supervisor left running, from a command that finds no supervisor."""

from __future__ import annotations

from mdfleet.config.layout import Layout
from mdfleet.store.supervisor_status import InstanceLock
from mdfleet.system import files, process_tree


def end_orphans(layout: Layout) -> int:
    """Returns how many commands were still listed as running."""
    listed = files.list_folder(layout.processes)
    if not listed:
        return 0
    # The supervisor's lock is held meanwhile, so that a new supervisor's runs cannot be taken for orphans.
    instance_lock = InstanceLock(layout)
    instance_lock.acquire()
    try:
        process_tree.end_orphans(layout.processes)
    finally:
        instance_lock.release()
    return len(listed)
