"""Whether the queue and `$MDFLEET_HOME` are on a disk that has room, keeps its files and honours locks."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import psutil

from mdfleet import words
from mdfleet.config.layout import home
from mdfleet.doctor.finding import OK, PROBLEM, WARNING, Finding, shown
from mdfleet.doctor.subject import Subject

_LOW = 2 * 1024**3
_NETWORK = re.compile(
    r"(fuse\.)?(nfs\d?|cifs|smb\w*|afpfs|afs|webdav|davfs|sshfs|rclone|s3fs|gcsfuse|9p|drvfs|vboxsf"
    r"|ceph|glusterfs|lustre|gpfs|beegfs)"
)
# The name of each tool's folder, and a file that it keeps at the top of one with another name.
_SYNC_TOOLS = {
    "Dropbox": (r"Dropbox( \(.+\)|-.+)?|.+ Dropbox", ".dropbox.cache"),
    "iCloud": (r"Mobile Documents|iCloud ?Drive", None),
    "OneDrive": (r"OneDrive( - .+|-.+)?", None),
    "Google Drive": (r"Google Drive|GoogleDrive-.+|My Drive", ".tmp.driveupload"),
    "Syncthing": (None, ".stfolder"),
}
_MOVE_HOME = "Set MDFLEET_HOME to a lasting folder on a local disk."


def findings(subject: Subject) -> Iterator[Finding]:
    places = {"the queue": subject.board.layout.root} if subject.board else {}
    places["MDFLEET_HOME"] = home()
    mounts = {partition.mountpoint: partition.fstype for partition in psutil.disk_partitions(all=True)}
    disks: dict[int, list[str]] = {}
    for name, path in places.items():
        disks.setdefault(_existing(path).stat().st_dev, []).append(name)
    for names in disks.values():
        yield _room(" and ".join(names), places[names[0]], subject.config.settings.min_free_disk)
    for name, path in places.items():
        if not (_existing(path).is_dir() and os.access(_existing(path), os.W_OK)):
            yield Finding(PROBLEM, f"{name} cannot be written: {shown(path)}", "Make it a folder that you may write.")
        yield from hazards(name, path, mounts)


def hazards(name: str, path: Path, mounts: Mapping[str, str]) -> Iterator[Finding]:
    """`mounts` gives the type of file system at each mount point."""
    is_home = name == "MDFLEET_HOME"
    system = next((mounts[str(top)] for top in [path, *path.parents] if str(top) in mounts), "")
    if _NETWORK.fullmatch(system):
        message = f"{name} is on a network disk ({system}), where locks may fail and changes are noticed late"
        yield Finding(WARNING, message, _MOVE_HOME if is_home else "Move it to a local disk.")
    if tool := _synced_by(path):
        message = f"{name} is synced by {tool}, which can damage git's files and does not carry locks"
        fix = "Keep its .git and .mdfleet folders out of the sync, and run mdfleet on one machine only."
        yield Finding(WARNING, message, _MOVE_HOME if is_home else fix)
    temporary = (os.path.realpath(folder) for folder in (tempfile.gettempdir(), "/tmp", "/var/tmp"))
    if system in ("tmpfs", "ramfs") or any(map(path.is_relative_to, temporary)):
        lost = "unfinished work" if is_home else "the tasks"
        message = f"{name} is in a temporary folder, and {lost} may be deleted with it: {shown(path)}"
        yield Finding(WARNING, message, _MOVE_HOME if is_home else "Move it to a folder that lasts.")


def _synced_by(path: Path) -> str | None:
    for folder in [path, *path.parents]:
        for tool, (name, marker) in _SYNC_TOOLS.items():
            if (name and re.fullmatch(name, folder.name)) or (marker and os.path.exists(folder / marker)):
                return tool
        # With "Desktop & Documents" on, those two stay where they are and iCloud Drive links to them.
        if os.path.islink(folder.parent / "Library/Mobile Documents/com~apple~CloudDocs" / folder.name):
            return "iCloud"
    return None


def _room(names: str, path: Path, least: int) -> Finding:
    free = shutil.disk_usage(_existing(path)).free
    message = f"{words.size(free)} free for {names}"
    if free < least:
        return Finding(
            PROBLEM, f"{message}; no run starts below {words.size(least)}", "Free space, or lower `min_free_disk`."
        )
    if free < _LOW:
        return Finding(WARNING, message, "Free some space: each task at work needs a checkout and its dependencies.")
    return Finding(OK, message)


def _existing(path: Path) -> Path:
    return next(folder for folder in [path, *path.parents] if os.path.exists(folder))
