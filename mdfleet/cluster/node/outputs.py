"""Sends the supervisor the files that a job's last command wrote."""

from __future__ import annotations

import base64
import os
from dataclasses import asdict
from pathlib import Path

from mdfleet.cluster.node import channel
from mdfleet.system.written_files import Manifest

_CHUNK_BYTES = 4 * 1024 * 1024


def send(checkout: Path, manifest: Manifest) -> None:
    """Send the files in chunks, and then the manifest. An event has many small files, or a part of a large one."""
    chunks: list[tuple[str, int, str]] = []
    size = 0
    for name in manifest.sizes:
        with (checkout / name).open("rb") as file:
            mode = os.fstat(file.fileno()).st_mode & 0o777
            is_at_end = False
            while not is_at_end:
                data = file.read(_CHUNK_BYTES)
                is_at_end = len(data) < _CHUNK_BYTES
                chunks.append((name, mode, base64.b64encode(data).decode()))
                size += len(name) + len(data)
                if size >= _CHUNK_BYTES:
                    channel.raise_if_cancelled()
                    channel.emit("files", chunks=chunks)
                    chunks = []
                    size = 0
    channel.emit("files", chunks=chunks)
    channel.emit("manifest", manifest=asdict(manifest))
