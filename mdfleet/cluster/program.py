"""Collects the program that runs a job on a node. Nodes do not have mdfleet installed, so each job brings its source.

These modules may import only each other, the standard library and psutil, which comes with Ray.
"""

from __future__ import annotations

from pathlib import Path

import mdfleet

_SOURCES = (
    "__init__.py",
    "errors.py",
    "words.py",
    "model/__init__.py",
    "model/globs.py",
    "system/__init__.py",
    "system/files.py",
    "system/process.py",
    "system/process_mark.py",
    "system/process_tree.py",
    "system/written_files.py",
    "cluster/__init__.py",
    "cluster/node/*.py",
)
_MAIN = b"""\
import sys

data_folder, psutil_folder = sys.argv[1:]
sys.path.append(psutil_folder)

from mdfleet.cluster.node.main import main

main(data_folder)
"""


def read_sources() -> dict[str, bytes]:
    """Return the files of a folder that Python can run, by their paths in that folder."""
    package = Path(mdfleet.__file__).parent
    sources = {"__main__.py": _MAIN}
    for pattern in _SOURCES:
        for path in sorted(package.glob(pattern)):
            sources[f"mdfleet/{path.relative_to(package)}"] = path.read_bytes()
    return sources
