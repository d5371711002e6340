"""Lets a sandboxed program renew a login by renaming a new file over the old one, as Codex does.

A mounted file cannot be replaced, and by then the provider has spent the old token. So in the sandbox the login is a
link to a copy in a writable folder, which is kept in step with the account's own file. All the account's runs share
that folder, so each sees another's renewal at once, as it would without a sandbox.
"""

from __future__ import annotations

import contextlib
import fcntl
import logging
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from mdfleet.agents.parsing import json_object
from mdfleet.errors import MdfleetError
from mdfleet.sandbox import mounts
from mdfleet.sandbox.mounts import Mount
from mdfleet.sandbox.support import Support
from mdfleet.system import files
from mdfleet.system.locks import Lock

_MOUNT_POINTS = Path("/run/mdfleet/logins")
_MAX_BYTES = 1024 * 1024
_SYNC_SECONDS = 0.2

logger = logging.getLogger(__name__)


class SharedLogin:
    """The copy of one login file. It exists only while some sandbox uses it."""

    def __init__(self, home: Path, path: Path) -> None:
        self.path = path.parent.resolve() / path.name
        self._original = path.resolve()
        key = files.digest(os.fsencode(self._original))[:16]
        self._folder = home / "logins" / key
        self._copy = self._folder / "shared" / self._original.name
        self._agreed = self._folder / "agreed"  # This holds a digest of what both files held at the last sync.
        self._lock = Lock(self._folder / "sync.lock")
        self.target = _MOUNT_POINTS / key / self._original.name  # This is the copy's path in the sandbox.
        self.link_layer = self._folder / f"link-{path.name}"  # This folder holds only the link.

    def mount(self) -> Mount:
        return mounts.writable(self._copy.parent, self.target.parent)

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self._folder / "users.lock").open("w") as users:
            with self._lock:
                fcntl.flock(users, fcntl.LOCK_SH)
                self._copy.parent.mkdir(exist_ok=True)
                self.link_layer.mkdir(exist_ok=True)
                with contextlib.suppress(FileExistsError):
                    (self.link_layer / self.path.name).symlink_to(self.target)
                self.sync()
            try:
                yield
            finally:
                with self._lock, contextlib.suppress(BlockingIOError):
                    self.sync()
                    fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)  # This fails unless no other run uses the copy.
                    files.remove(self._copy.parent)
                    fcntl.flock(users, fcntl.LOCK_UN)

    def sync(self) -> None:
        """Copy whichever file has changed to the other. If both have, the account's own file wins."""
        with self._lock:
            outside = files.read_regular_file(str(self._original), _MAX_BYTES)
            inside = files.read_regular_file(str(self._copy), _MAX_BYTES)
            if outside is None or inside is None:  # The user has logged out, or the copy is missing or no plain file.
                files.remove(self._copy)
            if outside is None:
                return
            agreed = files.read_text(self._agreed)
            current = outside
            if inside is None or files.digest(outside) != agreed:
                files.atomic_write(self._copy, outside, mode=0o600, durable=False)
            elif inside != outside and json_object(inside.decode(errors="replace")):
                files.atomic_write(self._original, inside, mode=0o600)
                current = inside
            if files.digest(current) != agreed:
                files.atomic_write(self._agreed, files.digest(current), durable=False)


@contextlib.contextmanager
def sharing(paths: Sequence[Path], home: Path, support: Support) -> Iterator[list[Mount]]:
    """Keep the copies in step, and yield their mounts. These go after the mounts of the account's folder."""
    logins = [SharedLogin(home, path) for path in paths if path.is_file()]
    with contextlib.ExitStack() as stack:
        for login in logins:
            stack.enter_context(login.in_use())
        if logins:
            stop = threading.Event()
            thread = threading.Thread(target=_sync_until, args=(logins, stop), name="logins", daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(stop.set)
        yield _mounts(logins, support)


def _mounts(logins: Sequence[SharedLogin], support: Support) -> list[Mount]:
    """Bubblewrap cannot put a link in the place of a file, so in an overlay the link comes from a higher layer."""
    found = []
    for login in logins:
        folder = login.path.parent
        found.append(login.mount())
        if support.can_overlay(folder):
            layers = [other.link_layer for other in logins if other.path.parent == folder]
            found.append(mounts.temporary_overlay(folder, layers))
        else:
            found.append(mounts.symlink(login.target, login.path))
    return found


def _sync_until(logins: Sequence[SharedLogin], stop: threading.Event) -> None:
    while not stop.wait(_SYNC_SECONDS):
        for login in logins:
            try:
                login.sync()
            except (OSError, MdfleetError) as error:
                logger.debug("could not keep %s in step: %s", login.path, error)
