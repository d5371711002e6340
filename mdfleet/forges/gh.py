"""Sends requests to GitHub through `gh api`, so that mdfleet needs no login of its own."""

from __future__ import annotations

import os
import re
import subprocess
import threading
import time
from collections.abc import Mapping
from functools import cached_property

from mdfleet import words
from mdfleet.errors import MdfleetError
from mdfleet.forges.protocol import ForgeUnavailable
from mdfleet.forges.response import Response

TIMEOUT = 60.0
SECONDS_BETWEEN_WRITES = 1.0  # GitHub asks for this, and for one request at a time.
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_RAW_OUTPUT = "--allow-escape-sequences"
# With any of these, gh would colour its output or add to it.
_DROPPED_VARIABLES = ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG")
_FIXED_VARIABLES = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1"}
_RESPONSE = re.compile(rb"HTTP/\S+ (?P<status>\d{3})[^\n]*\n(?P<headers>(?:[^\r\n]+\r?\n)*)\r?\n")


class GhTransport:
    """`token_variable` names a variable whose token is used in place of gh's own login."""

    page_size = ("per_page", 100)

    def __init__(self, host: str, token_variable: str | None) -> None:
        self._host = host
        self._login_host = re.sub(r":\d+$", "", host)  # gh keeps a login under the name alone.
        self._token_variable = token_variable
        self._has_login = False
        self._lock = threading.Lock()
        self._next_write = 0.0
        self.login_fix = f"Run `gh auth login --hostname {self._login_host}`. An exported token comes before that."
        if token_variable:
            self.login_fix = f"Export a token for {host} as {token_variable} before `mdfleet run`."
        self.permission_fix = (
            f"The login must be able to write to the repository, and its token needs the scope `repo`. {self.login_fix}"
        )

    def send(self, method: str, path: str, headers: Mapping[str, str], body: bytes | None) -> Response:
        self._require_login()
        args = ["api", "--include", "--method", method, *self._output_options]
        for name, value in {**_HEADERS, **headers}.items():
            args += ["--header", f"{name}: {value}"]
        with self._lock:
            if body is None:
                return self._parse(self._run(*args, path))
            time.sleep(max(self._next_write - time.monotonic(), 0))
            # The body goes in as JSON. In a field, gh would read `@name` as a file and `{branch}` as a placeholder.
            done = self._run(*args, "--input", "-", path, stdin=body)
            self._next_write = time.monotonic() + SECONDS_BETWEEN_WRITES
            return self._parse(done)

    def _require_login(self) -> None:
        """Without a login gh would ask as a visitor, and be told that a private repository does not exist."""
        if not self._has_login and self._run("auth", "token", "--hostname", self._login_host).returncode:
            raise MdfleetError(f"gh is not logged in to {self._login_host}", self.login_fix)
        self._has_login = True

    @cached_property
    def _output_options(self) -> list[str]:
        """A recent gh prints a job's coloured log only with this option, which an older one does not know."""
        if _RAW_OUTPUT.encode() in self._run("api", "--help").stdout:
            return [_RAW_OUTPUT]
        return []

    def _run(self, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(
                ["gh", *args], input=stdin, env=self._environment(), cwd="/", capture_output=True, timeout=TIMEOUT
            )
        except FileNotFoundError:
            fix = f"Install it from https://cli.github.com, and run `gh auth login --hostname {self._login_host}`."
            raise MdfleetError("pull requests on GitHub need the program `gh`, which is not on PATH", fix) from None
        except subprocess.TimeoutExpired:
            raise ForgeUnavailable(f"{self._host} cannot be reached: gh timed out") from None

    def _environment(self) -> dict[str, str]:
        env = {name: value for name, value in os.environ.items() if name not in _DROPPED_VARIABLES}
        env |= {**_FIXED_VARIABLES, "GH_HOST": self._host}  # Unlike `--hostname`, the variable may have a port.
        if self._token_variable:
            token = env.get(self._token_variable, "").strip()
            if not token:
                cause = f"there is no token for {self._host}: ${self._token_variable} is not set"
                raise MdfleetError(cause, self.login_fix)
            env |= {"GH_TOKEN": token, "GH_ENTERPRISE_TOKEN": token}
        return env

    def _parse(self, done: subprocess.CompletedProcess[bytes]) -> Response:
        match = _RESPONSE.match(done.stdout)
        complaint = words.one_line(done.stderr.decode(errors="replace"), 300) or f"gh exited with {done.returncode}"
        # If gh fails after a good status, the body was cut short.
        if not match or (done.returncode and int(match["status"]) < 300):
            raise ForgeUnavailable(f"{self._host} cannot be reached: {complaint}")
        headers = {}
        for line in match["headers"].decode(errors="replace").splitlines():
            name, _, value = line.partition(":")
            headers[name.lower()] = value.strip()
        return Response(int(match["status"]), headers, done.stdout[match.end() :])
