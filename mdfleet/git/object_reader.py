"""Resolving refs and reading objects with GitPython, which keeps `git cat-file` running between requests.

A request costs a twentieth of starting git. Importing GitPython is slow, so import this module late.
"""

from __future__ import annotations

import io
import os
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import git

from mdfleet.errors import MdfleetError, ProcessKilled
from mdfleet.git.command import FIXED_VARIABLES, NO_HOOKS, READER_MARK, REPOSITORY_VARIABLES, Git, GitError
from mdfleet.git.watchdog import Watchdog, WatchedOutput

T = TypeVar("T")

_NAME = "`git cat-file`"
_HEADER = re.compile(rb"([0-9a-f]{40,}) (\w+) (\d+)\n")
# Each `cat-file` is ended soon, so that it holds no deleted pack open and does not linger in an idle supervisor.
_MAX_SECONDS = 2.0
# A process's stderr is read only at its end, so the process must end before its warnings can fill the pipe.
_MAX_REQUESTS = 400


class MissingObject(GitError):
    """A name stands for no object in the repository."""

    def __init__(self, name: str) -> None:
        super().__init__(["cat-file", name], f"The repository has no {name}.")


class ObjectReader:
    """Looks up any name that `git rev-parse` accepts. Unlike GitPython itself, it is safe to share between threads."""

    def __init__(self, root: Path) -> None:
        # Git runs in the checkout, because a partial clone's remote may be a path relative to the checkout.
        self._git = Git(root, (*NO_HOOKS, "-c", READER_MARK, f"--git-dir={root.absolute() / '.git'}"))
        self._lock = threading.RLock()
        self._session: _Session | None = None

    def header(self, name: str) -> tuple[str, str, int]:
        """Return an object's id, its type, and its size in bytes."""
        return self._request(_Session.get_object_header, name)

    def read(self, name: str) -> bytes:
        return self._request(_Session.read_object, name)

    def _request(self, method: Callable[[_Session, str], T], name: str) -> T:
        if not name or "\n" in name:
            raise MissingObject(name)
        with self._lock:
            try:
                return self._request_once(method, name)
            except ProcessKilled:  # The process may have been killed long before this request.
                return self._request_once(method, name)

    def _request_once(self, method: Callable[[_Session, str], T], name: str) -> T:
        session = self._open_session()
        session.requests += 1
        try:
            return method(session, name)
        except LookupError:
            raise MissingObject(name) from None
        except (BrokenPipeError, EOFError):
            raise self._close(session) or MissingObject(name) from None
        except BaseException:
            self._close(session)  # The unread part of this answer would be mistaken for the next answer.
            raise

    def _open_session(self) -> _Session:
        if self._session and self._session.requests >= _MAX_REQUESTS:
            self._close(self._session)
        if not self._session:
            self._session = _Session(self._git)
            timer = threading.Timer(_MAX_SECONDS, self._close, [self._session])
            timer.daemon = True
            timer.start()
        return self._session

    def _close(self, session: _Session) -> MdfleetError | None:
        """End the session's processes. Return the error of a process that had failed."""
        with self._lock:
            if session is not self._session:
                return None
            self._session = None
            error = None
            for process in filter(None, [session.cat_file_header, session.cat_file_all]):
                try:
                    _, stderr = Watchdog(process.proc, _NAME).communicate()
                except MdfleetError as hang:
                    error = hang
                    continue
                if process.returncode:
                    error = self._git.error_for(["cat-file"], process.returncode, os.fsdecode(stderr))
            return error


class _Session(git.Git):
    """GitPython's pair of `cat-file` processes, extended to SHA-256 ids and to file names that are not UTF-8."""

    def __init__(self, runner: Git) -> None:
        super().__init__()
        self._runner = runner
        self.requests = 0

    def read_object(self, name: str) -> bytes:
        _, _, size, contents = self.get_object_data(name)
        if len(contents) < size:
            raise EOFError
        return contents

    def execute(self, command: Any, *args: Any, **options: Any) -> Any:
        # GitPython passes the whole environment to git, and has no way to leave a variable out.
        for name in REPOSITORY_VARIABLES:
            os.environ.pop(name, None)
        options.update(env=FIXED_VARIABLES, start_new_session=True)
        process = super().execute(self._runner.command_line(command[1:]), *args, **options)
        # A request may hang, as when a partial clone fetches an object.
        process.proc.stdout = io.BufferedReader(WatchedOutput(process.proc, _NAME))
        return process

    def _prepare_ref(self, ref: Any) -> bytes:
        return os.fsencode(f"{ref}\n")

    def _parse_object_header(self, header_line: Any) -> tuple[str, str, int]:
        if not header_line.endswith(b"\n"):
            raise EOFError
        header = _HEADER.fullmatch(header_line)
        if not header:
            raise LookupError(header_line)
        return header[1].decode(), header[2].decode(), int(header[3])
