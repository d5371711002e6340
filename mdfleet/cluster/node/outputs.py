"""Sends the supervisor the files that a job's last command wrote."""

from __future__ import annotations

import os
from dataclasses import asdict
from pathlib import Path

from mdfleet.cluster.node import channel
from mdfleet.system.written_files import Manifest

_CHUNK_BYTES = 8 * 1024 * 1024


def send(checkout: Path, manifest: Manifest) -> None:
    """Send the files, and then the manifest. An event holds many small files, or a part of a large one."""
    parts: list[tuple[str, int, int]] = []  # Each part of the payload has its file's name and mode, and its own size.
    payload = bytearray()
    for name in manifest.sizes:
        with (checkout / name).open("rb") as file:
            mode = os.fstat(file.fileno()).st_mode & 0o777
            is_at_end = False
            while not is_at_end:
                data = file.read(_CHUNK_BYTES)
                is_at_end = len(data) < _CHUNK_BYTES
                parts.append((name, mode, len(data)))
                payload += data
                if len(payload) >= _CHUNK_BYTES:
                    channel.raise_if_cancelled()
                    channel.emit_with_payload("files", payload, parts=parts)
                    parts.clear()
                    payload.clear()
    channel.emit_with_payload("files", payload, parts=parts)
    channel.emit("manifest", manifest=asdict(manifest))
