"""Builds the dashboard's ASGI application, and turns errors into responses."""

from __future__ import annotations

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from mdfleet.api.errors import BadInput, MdfleetError, NoSuchTask
from mdfleet.store.board import Board
from mdfleet.web import json_api, pages, render
from mdfleet.web.auth import AuthMiddleware
from mdfleet.web.dashboard import Dashboard


def create(board: Board, by: str, token: str, host: str) -> ASGIApp:
    """`by` is the name in the audit trail, and `host` is the address that the server listens on."""
    app = Starlette(
        routes=[*pages.ROUTES, *json_api.ROUTES, Mount("/static", StaticFiles(directory=render.STATIC))],
        exception_handlers=dict.fromkeys([HTTPException, MdfleetError, OSError], _error_response),
    )
    app.state.dashboard = Dashboard(board, by)
    return AuthMiddleware(app, token, host, board.layout.key)


def _error_response(request: Request, error: Exception) -> Response:
    text = error.detail if isinstance(error, HTTPException) else str(error)
    if render.wants_json(request):
        return render.as_json({"error": text}, _status_code(error))
    return render.page("error", _status_code(error), text=text)


def _status_code(error: Exception) -> int:
    if isinstance(error, HTTPException):
        return error.status_code
    if isinstance(error, NoSuchTask):
        return 404
    if isinstance(error, BadInput):
        return 400
    if isinstance(error, MdfleetError):
        return 409
    return 500
