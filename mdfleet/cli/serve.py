"""`serve`."""

from __future__ import annotations

import contextlib
import os
import re
import secrets
import socket
import sys
from urllib.parse import quote

import click

from mdfleet.cli.common import only_people, open_board, person, queue_option, remind_to_run, say, warn
from mdfleet.errors import MdfleetError


@click.command()
@queue_option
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
    only_people()
    import segno
    import uvicorn

    from mdfleet.web import app, auth

    given = os.environ.pop("MDFLEET_TOKEN", "")  # so that nothing started from here inherits it
    if not re.fullmatch(r"[!-~]*", given):
        raise MdfleetError("MDFLEET_TOKEN must be ASCII, with no spaces", "Make one with: openssl rand -hex 24")
    token, board = given or secrets.token_urlsafe(24), open_board()
    listener = _listen(host, port)
    name = socket.gethostname() if host in auth.EVERYWHERE else f"[{host}]" if ":" in host else host
    address = f"http://{name}:{listener.getsockname()[1]}/"
    if given and not sys.stdout.isatty():  # a service's log is no place for a lasting token
        say(f"Dashboard: {address} (the token is MDFLEET_TOKEN)")
    else:
        link = f"{address}?token={quote(token, safe='')}"
        say(f"Dashboard: {link}")
        with contextlib.suppress(segno.DataOverflowError):
            segno.make_qr(link).terminal(compact=True, border=2)
        say("Whoever has this link can run commands as you. Ctrl-C stops the dashboard.")
    if host not in auth.LOOPBACK:
        warn("Other machines can reach this, over plain HTTP. Use it only on a private network, such as Tailscale.")
    remind_to_run(board)
    site = app.create(board, f"{person()} on the dashboard", token, host)
    # The access log would show the token in the link.
    config = uvicorn.Config(
        site, log_level="warning", access_log=False, server_header=False, ws="none", timeout_graceful_shutdown=5
    )
    with contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        why = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise MdfleetError(f"cannot listen on {host}, port {port}: {why}", "Give another --port or --host.") from None
