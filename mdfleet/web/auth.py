"""Checks the Host, the Origin and the token of every request, and adds security headers to every response."""

from __future__ import annotations

import hmac
import ipaddress
import socket
from urllib.parse import quote, urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mdfleet.web import render, stylesheet

LOOPBACK = ("127.0.0.1", "::1", "localhost")
ALL_INTERFACES = ("0.0.0.0", "::", "")
_COOKIE_SECONDS = 365 * 86400
_SECURITY_HEADERS = {
    "content-security-policy": (
        f"default-src 'none'; script-src 'self'; style-src 'self' '{stylesheet.HASH}'; img-src 'self' data:; "
        "connect-src 'self'; manifest-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


class AuthMiddleware:
    def __init__(self, app: ASGIApp, token: str, host: str, queue_key: str) -> None:
        self._app = app
        self._token = token
        self._host = host.lower()
        # Browsers share cookies among a host's ports. So each queue's cookie has its own name, and the cookie's value
        # does not reveal the token.
        self._cookie_name = f"mdfleet-{hmac.new(b'name', queue_key.encode(), 'sha256').hexdigest()[:8]}"
        self._cookie_value = hmac.new(token.encode(), b"cookie", "sha256").hexdigest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_security_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        handler = self._app
        if scope["type"] == "http":
            handler = self._intercept(Request(scope)) or self._app
        await handler(scope, receive, send_with_security_headers)

    def _intercept(self, request: Request) -> Response | None:
        """Return the refusal or the redirect for a request that must not reach the application."""
        host = request.headers.get("host", "").lower()
        if not self._is_own_host(host):
            return _forbidden("that host name is not this server's. Use the link that it printed.")
        origin = request.headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return _forbidden("requests from other sites are refused")

        scheme, _, bearer_token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and _equals_secret(bearer_token.strip(), self._token):
            return None

        is_read = request.method in ("GET", "HEAD")
        link_token = request.query_params.get("token")
        if is_read and link_token and _equals_secret(link_token.strip(), self._token):
            return self._sign_in(request)
        if not _equals_secret(request.cookies.get(self._cookie_name, ""), self._cookie_value):
            return _unauthorized(request, wrong_token=link_token is not None)
        if not is_read and origin is None:
            return _forbidden("a change needs an Origin header, or the token as a bearer token")
        return None

    def _is_own_host(self, host: str) -> bool:
        """Guard against DNS rebinding, in which someone else's name is made to resolve to this machine.

        Tailscale's names are allowed, because nobody else can point one here.
        """
        try:
            name = urlsplit(f"//{host}").hostname
        except ValueError:
            return False
        if not name:
            return False
        if name in (*LOOPBACK, self._host) or name.endswith(".ts.net"):
            return True
        if self._host not in ALL_INTERFACES:
            return False
        machine = socket.gethostname().lower()
        return name in (machine, f"{machine}.local") or _is_ip_address(name)

    def _sign_in(self, request: Request) -> Response:
        """Set the cookie, and redirect to the same address without the token."""
        url = "/" + quote(request.scope["path"].lstrip("/"))
        other_params = [(name, value) for name, value in request.query_params.multi_items() if name != "token"]
        if other_params:
            url += f"?{urlencode(other_params)}"
        response = RedirectResponse(url, 303)
        response.set_cookie(
            self._cookie_name,
            self._cookie_value,
            max_age=_COOKIE_SECONDS,
            httponly=True,
            samesite="lax",
            secure=request.scope["scheme"] == "https",
        )
        return response


def _is_ip_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def _equals_secret(offered: str, secret: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), secret.encode())


def _forbidden(why: str) -> Response:
    return render.as_json({"error": why}, 403)


def _unauthorized(request: Request, wrong_token: bool) -> Response:
    if render.wants_json(request):
        response = render.as_json({"error": "the token is missing or wrong. Send: Authorization: Bearer TOKEN"}, 401)
    else:
        response = render.page("locked", 401, wrong=wrong_token)
    response.headers["www-authenticate"] = "Bearer"
    return response
