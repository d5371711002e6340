"""The routes behind the gate, and how a failure is told."""

from __future__ import annotations

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from mdfleet.errors import BadInput, MdfleetError
from mdfleet.store.actions import NoSuchTask
from mdfleet.store.board import Board
from mdfleet.web import api, pages, render
from mdfleet.web.auth import AuthMiddleware
from mdfleet.web.board_cache import BoardCache

_CODES = {NoSuchTask: 404, BadInput: 400, MdfleetError: 409, OSError: 500}


def create(board: Board, by: str, token: str, host: str) -> ASGIApp:
    """`by` is the name in the audit trail, and `host` the address that is listened on."""
    routes = [*pages.ROUTES, *api.ROUTES, Mount("/static", StaticFiles(directory=render.STATIC))]
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys([HTTPException, *_CODES], _tell))
    app.state.desk = BoardCache(board, by)
    return AuthMiddleware(app, token, host, board.layout.key)


def _tell(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        code, text = error.status_code, error.detail
    else:
        code, text = next(code for kind, code in _CODES.items() if isinstance(error, kind)), str(error)
    return (
        render.as_json({"error": text}, code) if render.wants_json(request) else render.page("error", code, text=text)
    )
