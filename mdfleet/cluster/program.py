"""Packs the program that runs a job on a node. Nodes do not have mdfleet installed, so each job brings its source.

The packed modules may import only each other, the standard library and psutil, which comes with Ray.
"""

from __future__ import annotations

import io
import zipfile
from pathlib import Path

import mdfleet

_SOURCES = (
    "__init__.py",
    "words.py",
    "system/__init__.py",
    "system/files.py",
    "system/process.py",
    "system/process_tree.py",
    "cluster/__init__.py",
    "cluster/node/*.py",
)
_MAIN = """\
import sys

data_folder, psutil_folder = sys.argv[1:]
sys.path.append(psutil_folder)

from mdfleet.cluster.node.main import main

main(data_folder)
"""


def build_zip() -> bytes:
    """Return a zip file that Python can run. Its bytes depend only on the source, so nodes can cache it by digest."""
    package = Path(mdfleet.__file__).parent
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("__main__.py"), _MAIN)
        for pattern in _SOURCES:
            for path in sorted(package.glob(pattern)):
                name = f"mdfleet/{path.relative_to(package)}"
                archive.writestr(zipfile.ZipInfo(name), path.read_bytes())
    return buffer.getvalue()
