"""JSON over HTTP. Errors never show the address, which holds a topic or a token."""

from __future__ import annotations

import contextlib
import json
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping
from http.client import HTTPException
from typing import Any

from mdfleet import __version__, words
from mdfleet.errors import MdfleetError

TIMEOUT = 15
_MAX_LINE = 8 * 1024 * 1024
_CHECK = "Check its address under [notify]."


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would carry the token elsewhere, and turn a POST into a GET that seems to succeed."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def post(url: str, body: object, headers: Mapping[str, str], timeout: float = TIMEOUT) -> dict[str, Any]:
    data = json.dumps(body, ensure_ascii=False).encode(errors="replace")
    with _open(url, data, {"Content-Type": "application/json", **headers}, timeout) as response:
        return _object(response.read(_MAX_LINE))


def stream(url: str, headers: Mapping[str, str], timeout: float) -> Iterator[dict[str, Any]]:
    """One object a line, for as long as the server goes on."""
    with _open(url, None, headers, timeout) as response:
        while line := response.readline(_MAX_LINE):
            yield _object(line)


@contextlib.contextmanager
def _open(url: str, data: bytes | None, headers: Mapping[str, str], timeout: float) -> Iterator[Any]:
    try:
        request = urllib.request.Request(url, data, {"User-Agent": f"mdfleet/{__version__}", **headers})
        with urllib.request.build_opener(_NoRedirects).open(request, timeout=timeout) as response:
            yield response
    except urllib.error.HTTPError as error:
        fix = "Check the token under [notify]." if error.code in (401, 403, 404) else ""
        raise MdfleetError(f"the server answered {error.code}: {_reason(error)}", fix) from None
    except OSError as error:
        raise MdfleetError(f"the server cannot be reached: {getattr(error, 'reason', error)}", _CHECK) from None
    except (HTTPException, ValueError):
        raise MdfleetError("the server's answer is not understood", _CHECK) from None


def _object(data: bytes) -> dict[str, Any]:
    if not isinstance(found := json.loads(data), dict):
        raise ValueError
    return found


def _reason(error: urllib.error.HTTPError) -> str:
    with error, contextlib.suppress(OSError, HTTPException, ValueError, KeyError):
        said = _object(error.read(4096))
        return words.one_line(str(said.get("description") or said["error"]))
    return words.one_line(error.reason)
