from __future__ import annotations

import contextlib
import os
import re
import secrets
import socket
import sys
from urllib.parse import quote

import click

from mdfleet.cli import common
from mdfleet.errors import MdfleetError


@click.command()
@common.queue_option
@click.option("--host", default="127.0.0.1", show_default=True, metavar="ADDRESS", help="The address to listen on.")
@click.option(
    "--port", default=7420, show_default=True, type=click.IntRange(0, 65535), metavar="N", help="0 takes a free one."
)
def serve(host: str, port: int) -> None:
    """Serve the dashboard, for a browser or a phone.

    Every request needs the token in the link that this prints. It is new at each start, unless MDFLEET_TOKEN is set.
    This starts no agents: `mdfleet run` does.

    \b
      mdfleet serve
      mdfleet serve --host "$(tailscale ip -4)"
    """
    import uvicorn

    from mdfleet.api.fleet import Fleet
    from mdfleet.web import app, auth

    common.refuse_inside_run()
    fixed_token = _take_token_from_environment()
    token = fixed_token or secrets.token_urlsafe(24)
    session = common.open_session()
    listener = _listen(host, port)
    host_name = host
    if host in auth.ALL_INTERFACES:
        host_name = socket.gethostname()
    elif listener.family == socket.AF_INET6:
        host_name = f"[{host}]"
    address = f"http://{host_name}:{listener.getsockname()[1]}/"

    if fixed_token and not sys.stdout.isatty():  # A token that stays valid must not end up in a service's log.
        common.say(f"Dashboard: {address} (the token is MDFLEET_TOKEN)")
    else:
        _print_link(f"{address}?token={quote(token, safe='')}")
    if host not in auth.LOOPBACK:
        common.warn(
            "Other machines can reach this, over plain HTTP. Use it only on a private network, such as Tailscale."
        )
    common.remind_to_run(Fleet.from_session(session))

    config = uvicorn.Config(
        app.create(session.board, f"{session.by} on the dashboard", token, host),
        log_level="warning",
        access_log=False,  # The access log would show the token in the link.
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=5,
    )
    with contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def _take_token_from_environment() -> str:
    """Return MDFLEET_TOKEN and unset it, so that no child process inherits it."""
    token = os.environ.pop("MDFLEET_TOKEN", "")
    if not re.fullmatch(r"[!-~]*", token):
        raise MdfleetError("MDFLEET_TOKEN must be ASCII, with no spaces", "Make one with: openssl rand -hex 24")
    return token


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        why = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise MdfleetError(f"cannot listen on {host}, port {port}: {why}", "Give another --port or --host.") from None


def _print_link(link: str) -> None:
    import segno

    common.say(f"Dashboard: {link}")
    with contextlib.suppress(segno.DataOverflowError):
        segno.make_qr(link).terminal(compact=True, border=2)
    common.say("Whoever has this link can run commands as you. Ctrl-C stops the dashboard.")
