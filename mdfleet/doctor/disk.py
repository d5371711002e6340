"""The disk topic: whether the queue and `$MDFLEET_HOME` are on a disk that has room, keeps files and honours locks."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import psutil

from mdfleet import words
from mdfleet.config.layout import home
from mdfleet.doctor.finding import OK, PROBLEM, WARNING, Finding, abbreviate_home
from mdfleet.doctor.inventory import Inventory


class _SyncTool(NamedTuple):
    name: str
    folder_pattern: str | None = None  # This matches the usual name of the synced folder.
    marker: str | None = None  # The tool keeps this file at the top of a synced folder of any name.


_SYNC_TOOLS = (
    _SyncTool("Dropbox", r"Dropbox( \(.+\)|-.+)?|.+ Dropbox", ".dropbox.cache"),
    _SyncTool("iCloud", r"Mobile Documents|iCloud ?Drive"),
    _SyncTool("OneDrive", r"OneDrive( - .+|-.+)?"),
    _SyncTool("Google Drive", r"Google Drive|GoogleDrive-.+|My Drive", ".tmp.driveupload"),
    _SyncTool("Syncthing", marker=".stfolder"),
)
_NETWORK_FILE_SYSTEM = re.compile(
    r"(fuse\.)?(nfs\d?|cifs|smb\w*|afpfs|afs|webdav|davfs|sshfs|rclone|s3fs|gcsfuse|9p|drvfs|vboxsf"
    r"|ceph|glusterfs|lustre|gpfs|beegfs)"
)
_LOW_SPACE = 2 * 1024**3
_HOME = "MDFLEET_HOME"


def findings(inventory: Inventory) -> Iterator[Finding]:
    folders = {}
    if inventory.board:
        folders["the queue"] = inventory.board.layout.root
    folders[_HOME] = home()
    mounts = {partition.mountpoint: partition.fstype for partition in psutil.disk_partitions(all=True)}

    names_by_device: dict[int, list[str]] = {}
    for name, path in folders.items():
        names_by_device.setdefault(_nearest_existing(path).stat().st_dev, []).append(name)
    for names in names_by_device.values():
        yield _check_free_space(" and ".join(names), folders[names[0]], inventory.config.settings.min_free_disk)

    for name, path in folders.items():
        existing = _nearest_existing(path)
        if not (existing.is_dir() and os.access(existing, os.W_OK)):
            message = f"{name} cannot be written: {abbreviate_home(path)}"
            yield Finding(PROBLEM, message, "Make it a folder that you may write.")
        yield from hazards(name, path, mounts)


def hazards(name: str, path: Path, mounts: Mapping[str, str]) -> Iterator[Finding]:
    """Warn of a network, synced or temporary folder. `mounts` gives the file system's type at each mount point."""

    def warning(message: str, fix: str) -> Finding:
        if name == _HOME:
            fix = "Set MDFLEET_HOME to a permanent folder on a local disk."
        return Finding(WARNING, f"{name} {message}", fix)

    folders = map(str, [path, *path.parents])
    file_system = next((mounts[folder] for folder in folders if folder in mounts), "")
    if _NETWORK_FILE_SYSTEM.fullmatch(file_system):
        message = f"is on a network disk ({file_system}), where locks may fail and changes are noticed late"
        yield warning(message, "Move it to a local disk.")
    sync_tool = _find_sync_tool(path)
    if sync_tool:
        message = f"is synced by {sync_tool}, which can damage git's files and does not carry locks"
        fix = "Keep its .git and .mdfleet folders out of the sync, and run mdfleet on one machine only."
        yield warning(message, fix)
    if file_system in ("tmpfs", "ramfs") or _is_in_temporary_folder(path):
        at_risk = "unfinished work" if name == _HOME else "the tasks"
        message = f"is in a temporary folder, and {at_risk} may be deleted with it: {abbreviate_home(path)}"
        yield warning(message, "Move it to a permanent folder.")


def _is_in_temporary_folder(path: Path) -> bool:
    return any(path.is_relative_to(os.path.realpath(folder)) for folder in (tempfile.gettempdir(), "/tmp", "/var/tmp"))


def _find_sync_tool(path: Path) -> str | None:
    for folder in [path, *path.parents]:
        for tool in _SYNC_TOOLS:
            if tool.folder_pattern and re.fullmatch(tool.folder_pattern, folder.name):
                return tool.name
            if tool.marker and os.path.exists(folder / tool.marker):
                return tool.name
        # With "Desktop & Documents" on, macOS leaves both folders in place, and iCloud Drive has links to them.
        if os.path.islink(folder.parent / "Library/Mobile Documents/com~apple~CloudDocs" / folder.name):
            return "iCloud"
    return None


def _check_free_space(names: str, path: Path, minimum: int) -> Finding:
    free = shutil.disk_usage(_nearest_existing(path)).free
    message = f"{words.file_size(free)} free for {names}"
    if free < minimum:
        message += f"; no run starts below {words.file_size(minimum)}"
        return Finding(PROBLEM, message, "Free space, or lower `min_free_disk`.")
    if free < _LOW_SPACE:
        return Finding(WARNING, message, "Free some space: each running task needs a checkout and its dependencies.")
    return Finding(OK, message)


def _nearest_existing(path: Path) -> Path:
    return next(folder for folder in [path, *path.parents] if os.path.exists(folder))
