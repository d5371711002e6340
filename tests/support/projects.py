"""For tests on projects that have an environment."""

import hashlib
import os
from pathlib import Path


def contents(*folders):
    """All that is in these folders: a digest for each file, and where each link leads."""
    found = {}
    for path in (
        Path(top, name) for folder in folders for top, inner, names in os.walk(folder) for name in inner + names
    ):
        if path.is_symlink():
            found[path] = os.readlink(path)
        elif path.is_file():
            found[path] = hashlib.sha256(path.read_bytes()).hexdigest()
    return found
