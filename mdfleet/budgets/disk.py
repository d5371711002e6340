"""The disk space that is left, which `min_free_disk` puts a floor under."""

import shutil

from mdfleet.config.layout import Layout


def free_bytes(layout: Layout) -> int:
    """Return the free space on the queue's disk or on that of `$MDFLEET_HOME`, whichever is less."""
    return min(shutil.disk_usage(folder).free for folder in (layout.root, layout.state_dir))
