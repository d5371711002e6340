"""Sends one HTTP request. Its headers, which may hold a token, never follow a redirect to another server."""

from __future__ import annotations

import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any
from urllib.parse import urljoin, urlsplit

from mdfleet import __version__, words
from mdfleet.errors import MdfleetError
from mdfleet.forges.protocol import ForgeUnavailable
from mdfleet.forges.response import Response

TIMEOUT = 30.0
_MAX_REDIRECTS = 5
_REDIRECTS = (301, 302, 307, 308)
_ADDRESS_FIX = "Set `forge_url` to the address that the forge has now."


class _EveryResponse(urllib.request.HTTPErrorProcessor):
    """Hands back errors and redirects as they are. urllib would follow a redirect anywhere, with every header."""

    def http_response(self, request: Any, response: Any) -> Any:
        return response

    https_response = http_response


def send(method: str, url: str, headers: Mapping[str, str], body: bytes | None = None) -> Response:
    """Follow redirects within the server, as Gitea gives for a repository that was renamed."""
    server = urlsplit(url)
    for _ in range(_MAX_REDIRECTS):
        response = send_once(method, url, headers, body)
        if response.status not in _REDIRECTS:
            return response
        url = urljoin(url, response.headers.get("location", ""))
        moved = urlsplit(url)
        if (moved.scheme, moved.netloc) != (server.scheme, server.netloc):
            elsewhere = words.one_line(f"{moved.scheme}://{moved.netloc}")
            raise MdfleetError(f"{server.netloc} redirects to {elsewhere}, which is not given the token", _ADDRESS_FIX)
    raise MdfleetError(f"{server.netloc} redirects without end", _ADDRESS_FIX)


def send_once(method: str, url: str, headers: Mapping[str, str], body: bytes | None = None) -> Response:
    host = urlsplit(url).netloc
    deadline = time.monotonic() + TIMEOUT
    request = urllib.request.Request(url, body, {"User-Agent": f"mdfleet/{__version__}", **headers}, method=method)
    try:
        with urllib.request.build_opener(_EveryResponse).open(request, timeout=TIMEOUT) as response:
            content = bytearray()
            # The socket's timeout is for each read, so alone it would not end an answer that trickles.
            for chunk in iter(response.read1, b""):
                content += chunk
                if time.monotonic() > deadline:
                    raise TimeoutError("timed out")
            received = {name.lower(): value for name, value in response.headers.items()}
            return Response(response.status, received, bytes(content))
    except (OSError, HTTPException) as error:
        reason = getattr(error, "reason", error)
        if isinstance(reason, ssl.SSLCertVerificationError):
            fix = "If your own authority signed it, export SSL_CERT_FILE with the path of that authority's certificate."
            raise MdfleetError(f"the certificate of {host} is not trusted: {reason.verify_message}", fix) from None
        raise ForgeUnavailable(f"{host} cannot be reached: {words.one_line(str(reason))}") from None
