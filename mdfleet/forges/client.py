"""A forge's JSON API, however its requests are sent: paging, conditional requests, rate limits and errors."""

from __future__ import annotations

import itertools
import json
import time
from collections.abc import Iterator, Mapping
from typing import Any, Protocol, TypeVar
from urllib.parse import urlencode

import msgspec

from mdfleet import words
from mdfleet.errors import MdfleetError
from mdfleet.forges.location import Location
from mdfleet.forges.protocol import ForgeUnavailable
from mdfleet.forges.response import Response

T = TypeVar("T")

_MAX_CACHED_RESPONSES = 500


class Transport(Protocol):
    """Sends requests to one forge's API, with the user's login."""

    page_size: tuple[str, int]  # the parameter that sets the size of a page, and the largest size
    login_fix: str  # what to do about a login that the forge does not accept
    permission_fix: str  # what to do about a login that may not do enough

    def send(self, method: str, path: str, headers: Mapping[str, str], body: bytes | None) -> Response: ...


class Refused(MdfleetError):
    """The forge has understood a request, and will not carry it out."""

    def __init__(self, cause: str, fix: str = "", status: int = 0) -> None:
        super().__init__(cause, fix)
        self.status = status


class Client:
    def __init__(self, location: Location, transport: Transport) -> None:
        self._location = location
        self._transport = transport
        self._cached: dict[str, Response] = {}
        self._paused_until = 0.0
        self._refusals = 0  # how many requests in a row have met a rate limit

    def get(self, path: str, shape: type[T]) -> T:
        return self._convert(self._parse(self._get(path)), shape)

    def get_text(self, path: str) -> str:
        return self._send("GET", path, {}).body.decode(errors="replace")

    def write(self, method: str, path: str, fields: Mapping[str, str], shape: type[T]) -> T:
        body = json.dumps(fields, ensure_ascii=False).encode(errors="replace")
        response = self._send(method, path, {"Content-Type": "application/json"}, body)
        return self._convert(self._parse(response), shape)

    def list(self, path: str, shape: type[T], inside: str = "", **query: str) -> Iterator[T]:
        """Yield the items of every page. `inside` is the key of the list, where a page is an object.

        The address in a Link header is never used, because it could name another host.
        """
        size_parameter, size = self._transport.page_size
        count = 0
        previous = None
        for number in itertools.count(1):
            response = self._get(f"{path}?{urlencode({**query, size_parameter: size, 'page': number})}")
            page = self._parse(response)
            if inside:
                page = self._convert(page, dict[str, Any]).get(inside)
            if not page or page == previous:  # Some of Gitea's lists are not paged, and ignore the page's number.
                return
            previous = page
            for item in self._convert(page, tuple[Any, ...]):
                yield self._convert(item, shape)
            count += len(page)
            if not _has_next_page(response, count, is_full=len(page) == size):
                return

    def _get(self, path: str) -> Response:
        """An answer of "not modified" does not count against GitHub's rate limit."""
        headers = {}
        cached = self._cached.get(path)
        if cached:
            headers["If-None-Match"] = cached.headers["etag"]
        response = self._send("GET", path, headers)
        if cached and response.status == 304:
            return cached
        if "etag" in response.headers:
            if len(self._cached) >= _MAX_CACHED_RESPONSES:
                self._cached = {}
            self._cached[path] = response
        return response

    def _send(self, method: str, path: str, headers: Mapping[str, str], body: bytes | None = None) -> Response:
        if time.time() < self._paused_until:
            raise self._paused()
        response = self._transport.send(method, path, headers, body)
        asks_for_pause = response.is_rate_limit or (response.status == 503 and "retry-after" in response.headers)
        if asks_for_pause or response.is_last_allowed:
            self._paused_until = response.pause_end(self._refusals)
        if asks_for_pause:
            self._refusals += 1
            raise self._paused()
        self._refusals = 0
        if response.status >= 300 and response.status != 304:
            raise self._explain(response)
        return response

    def _paused(self) -> ForgeUnavailable:
        until = words.local_time(self._paused_until)
        cause = f"{self._location.host} has a rate limit, and takes no requests until {until}"
        return ForgeUnavailable(cause, retry_at=self._paused_until)

    def _explain(self, response: Response) -> MdfleetError:
        host = self._location.host
        repository = self._location.repository
        status = response.status
        answer = f"{status} {response.message}".strip()
        if status >= 500 or status == 408:
            return ForgeUnavailable(f"{host} answered {answer}")
        if status == 401:
            return MdfleetError(f"{host} does not accept the login ({answer})", self._transport.login_fix)
        if status == 403:
            cause = f"the login has no permission for this in {repository} on {host} ({answer})"
            return Refused(cause, self._transport.permission_fix, status)
        if status == 404:
            cause = f"{host} has no repository {repository} that the login may see, or no such item in it ({answer})"
            return Refused(cause, f"Check the remote's URL. {self._transport.permission_fix}", status)
        return Refused(f"{host} refused a request about {repository} ({answer})", status=status)

    def _parse(self, response: Response) -> Any:
        try:
            return json.loads(response.body)
        except ValueError:
            # A proxy answers like this during maintenance, and so does a network that wants a login first.
            cause = f"the answer of {self._location.host} is not JSON. If that lasts, check `forge_url`"
            raise ForgeUnavailable(cause) from None

    def _convert(self, value: Any, shape: type[T]) -> T:
        try:
            return msgspec.convert(value, shape)
        except msgspec.ValidationError as error:
            cause = f"the answer of {self._location.host} is not understood: {error}"
            raise MdfleetError(cause, "Check `forge` and `forge_url` in the settings.") from None


def _has_next_page(response: Response, count: int, is_full: bool) -> bool:
    if 'rel="next"' in response.headers.get("link", ""):
        return True
    # Gitea may cut pages to a smaller size than was asked for, and gives some lists a total but no Link header.
    total = response.headers.get("x-total-count", "")
    if total.isdecimal():
        return count < int(total)
    # A full page that came from the cache has the Link header of a time when it may have been the last.
    return is_full
