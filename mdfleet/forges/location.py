"""Where a repository is on its forge, worked out from the URL of a git remote."""

from __future__ import annotations

import re
import subprocess
from dataclasses import dataclass
from urllib.parse import urlsplit

from mdfleet import words
from mdfleet.errors import MdfleetError

_SCP_LIKE = re.compile(r"(?:[^@/]+@)?(?P<host>\[[^\]/]+\]|[^:/]+):(?!//)(?P<path>.+)")
_HOST = re.compile(r"(\w[\w.-]*|\[[0-9a-f:]+\])(:\d+)?", re.ASCII)
_PATH_PART = re.compile(r"(?!\.\.?$)[\w.~%-]+", re.ASCII)
_SSH_SCHEMES = ("ssh", "git+ssh", "ssh+git")
_SAME_AS_GITHUB = ("ssh.github.com", "www.github.com")
_SSH_TIMEOUT = 10


@dataclass(frozen=True)
class Location:
    site: str  # the forge's web address, with any port and sub-path, such as https://example.com:3000/git
    repository: str  # OWNER/NAME

    @property
    def host(self) -> str:
        return urlsplit(self.site).netloc

    def __str__(self) -> str:
        return f"{self.repository} on {self.host}"


def locate(remote_url: str, forge_url: str | None = None) -> Location:
    """`forge_url` is the setting: the web address of the forge, or of the repository on it."""
    remote = _parse(remote_url)
    if forge_url:
        repository_page = _parse(forge_url)
        if repository_page:
            return repository_page
        if remote:
            return Location(forge_url.rstrip("/"), remote.repository)
    if remote:
        return remote
    shown = words.one_line(re.sub(r"//.*@", "//", remote_url))  # A URL may hold a password.
    fix = 'Set `forge_url` to the repository\'s web address, like "https://example.com/team/project".'
    raise MdfleetError(f"the remote {shown} does not name a repository on a forge", fix)


def _parse(url: str) -> Location | None:
    scp_like = _SCP_LIKE.fullmatch(url)
    if scp_like:
        url = f"ssh://{scp_like['host']}/{scp_like['path']}"
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    host = parts.netloc.rpartition("@")[2]
    path = [part for part in parts.path.rstrip("/").removesuffix(".git").split("/") if part]
    if len(path) < 2 or not _HOST.fullmatch(host.lower()) or not all(map(_PATH_PART.fullmatch, path)):
        return None
    repository = "/".join(path[-2:])

    if parts.scheme in ("http", "https"):
        default_port = {"http": ":80", "https": ":443"}[parts.scheme]
        return Location(_site(parts.scheme, host.removesuffix(default_port), *path[:-2]), repository)
    # The port of ssh or git says nothing about that of the web server.
    host = re.sub(r":\d+$", "", host)
    if parts.scheme in _SSH_SCHEMES:
        return Location(_site("https", _resolve_ssh_alias(host)), repository)
    if parts.scheme == "git":
        return Location(_site("https", host), repository)
    return None


def _site(scheme: str, host: str, *sub_path: str) -> str:
    host = host.lower()
    if host in _SAME_AS_GITHUB:
        host = "github.com"
    return "/".join([f"{scheme}://{host}", *sub_path])


def _resolve_ssh_alias(host: str) -> str:
    """Return the HostName that ssh's configuration gives the host. `ssh -G` prints it, and does not connect."""
    try:
        argv = ["ssh", "-G", "--", host]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SSH_TIMEOUT)
    except (OSError, subprocess.TimeoutExpired):
        return host
    match = re.search(rb"(?m)^hostname (\w[\w.-]*)$", done.stdout)
    if not match:
        return host
    resolved = match[1].decode()
    # A tunnel or a bare address is only ssh's way to a host that has a proper name, which its certificate is for.
    if "." in host and re.fullmatch(r"localhost|[\d.]+", resolved):
        return host
    return resolved
