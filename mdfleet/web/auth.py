"""What every request passes first: the checks of Host, Origin and token. It also puts the policy on every response."""

from __future__ import annotations

import hmac
import ipaddress
import socket
from urllib.parse import quote, urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mdfleet.web import render

LOOPBACK = ("127.0.0.1", "::1", "localhost")
EVERYWHERE = ("0.0.0.0", "::", "")
_YEAR = 365 * 86400
_HEADERS = {
    "content-security-policy": (
        f"default-src 'none'; script-src 'self'; style-src 'self' '{render.STYLE_HASH}'; img-src 'self' data:; "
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
        self._app, self._token, self._host = app, token, host.lower()
        # Browsers share cookies among ports, so each queue's has its own name, and it does not give the token away.
        self._cookie = f"mdfleet-{hmac.new(b'name', queue_key.encode(), 'sha256').hexdigest()[:8]}"
        self._pass = hmac.new(token.encode(), b"cookie", "sha256").hexdigest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        instead = self._check(Request(scope)) if scope["type"] == "http" else None
        await (instead or self._app)(scope, receive, with_policy)

    def _check(self, request: Request) -> Response | None:
        """The response for a request that goes no further."""
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        if not self._is_ours(host):
            return render.as_json({"error": "that host name is not this server's. Use the link that it printed."}, 403)
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return render.as_json({"error": "requests from other sites are refused"}, 403)
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        reading, offered = request.method in ("GET", "HEAD"), request.query_params.get("token")
        if scheme.lower() == "bearer" and _same(bearer.strip(), self._token):
            return None
        if reading and offered and _same(offered.strip(), self._token):
            return self._trade(request)
        if not _same(request.cookies.get(self._cookie, ""), self._pass):
            return _locked(request, wrong=offered is not None)
        if not reading and origin is None:
            return render.as_json({"error": "a change needs an Origin header, or the token as a bearer token"}, 403)
        return None

    def _is_ours(self, host: str) -> bool:
        """Any other name could be a stranger's that was made to resolve to this machine. Tailscale's cannot."""
        try:
            name = urlsplit(f"//{host}").hostname
            if not name or name in (*LOOPBACK, self._host) or name.endswith(".ts.net"):
                return bool(name)
            own = socket.gethostname().lower()
            return self._host in EVERYWHERE and (name in (own, f"{own}.local") or bool(ipaddress.ip_address(name)))
        except ValueError:
            return False

    def _trade(self, request: Request) -> Response:
        """Set the cookie, and take the token out of the address."""
        rest = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
        response = RedirectResponse("/" + quote(request.scope["path"].lstrip("/")) + (rest and f"?{rest}"), 303)
        secure = request.scope["scheme"] == "https"
        response.set_cookie(self._cookie, self._pass, max_age=_YEAR, httponly=True, samesite="lax", secure=secure)
        return response


def _same(offered: str, secret: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), secret.encode())


def _locked(request: Request, wrong: bool) -> Response:
    if render.wants_json(request):
        response = render.as_json({"error": "the token is missing or wrong. Send: Authorization: Bearer TOKEN"}, 401)
    else:
        response = render.page("locked", 401, wrong=wrong)
    response.headers["www-authenticate"] = "Bearer"
    return response
