"""JSON requests over HTTP. No error shows the URL, because the URL holds a topic or a token."""

from __future__ import annotations

import contextlib
import json
import time
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping
from email.utils import parsedate_to_datetime
from http.client import HTTPException, HTTPResponse
from typing import Any

from mdfleet import __version__, words
from mdfleet.errors import MdfleetError

TIMEOUT = 15
_MAX_OBJECT_BYTES = 8 * 1024 * 1024
_MAX_ERROR_BYTES = 4096
_LONGEST_RETRY_AFTER = 86400.0
_CHECK_ADDRESS = "Check its address under [notify]."


class SlowDown(MdfleetError):
    """The service has asked for no request to be made for `seconds`."""

    def __init__(self, cause: str, seconds: float) -> None:
        super().__init__(cause)
        self.seconds = seconds


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would carry the token to another server, and turn a POST into a GET that seems to succeed."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def post(url: str, body: object, headers: Mapping[str, str], timeout: float = TIMEOUT) -> dict[str, Any]:
    data = json.dumps(body, ensure_ascii=False).encode(errors="replace")
    with _open(url, data, {"Content-Type": "application/json", **headers}, timeout) as response:
        return _parse_object(response.read(_MAX_OBJECT_BYTES))


def stream(url: str, headers: Mapping[str, str], timeout: float) -> Iterator[dict[str, Any]]:
    """Yield the object on each line of the response, until the server closes it."""
    with _open(url, None, headers, timeout) as response:
        while line := response.readline(_MAX_OBJECT_BYTES):
            yield _parse_object(line)


@contextlib.contextmanager
def _open(url: str, data: bytes | None, headers: Mapping[str, str], timeout: float) -> Iterator[HTTPResponse]:
    """Make a request. A failure, whether in opening the response or in reading it, becomes an MdfleetError."""
    try:
        request = urllib.request.Request(url, data, {"User-Agent": f"mdfleet/{__version__}", **headers})
        with urllib.request.build_opener(_NoRedirects).open(request, timeout=timeout) as response:
            yield response
    except urllib.error.HTTPError as error:
        raise _explain(error) from None
    except OSError as error:
        reason = getattr(error, "reason", error)
        raise MdfleetError(f"the server cannot be reached: {reason}", _CHECK_ADDRESS) from None
    except (HTTPException, ValueError):
        raise MdfleetError("the server's answer is not understood", _CHECK_ADDRESS) from None


def _parse_object(data: bytes) -> dict[str, Any]:
    parsed = json.loads(data)
    if not isinstance(parsed, dict):
        raise ValueError("not a JSON object")
    return parsed


def _explain(error: urllib.error.HTTPError) -> MdfleetError:
    """Telegram explains an error under `description` and ntfy under `error`. Failing that, use the status line."""
    body: dict[str, Any] = {}
    with error, contextlib.suppress(OSError, HTTPException, ValueError):
        body = _parse_object(error.read(_MAX_ERROR_BYTES))
    reason = body.get("description") or body.get("error") or error.reason
    cause = f"the server answered {error.code}: {words.one_line(str(reason))}"

    seconds = _retry_after(body, error.headers.get("Retry-After", ""))
    if seconds > 0:
        return SlowDown(cause, min(seconds, _LONGEST_RETRY_AFTER))
    if error.code in (401, 403, 404):
        return MdfleetError(cause, "Check the token under [notify].")
    return MdfleetError(cause)


def _retry_after(body: Mapping[str, Any], header: str) -> float:
    """The seconds that the service asks to wait: Telegram in the body, others in a header that may also be a date."""
    with contextlib.suppress(KeyError, TypeError, ValueError):
        return float(body["parameters"]["retry_after"])
    with contextlib.suppress(ValueError):
        return float(header)
    with contextlib.suppress(ValueError):
        return parsedate_to_datetime(header).timestamp() - time.time()
    return 0
