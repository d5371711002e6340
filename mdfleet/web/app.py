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
from mdfleet.web import json_api, pages, render, stylesheet
from mdfleet.web.auth import AuthMiddleware
from mdfleet.web.dashboard import Dashboard
from mdfleet.web.idempotency import Replies

# The first class that matches an error counts.
_STATUS_CODES = {NoSuchTask: 404, BadInput: 400, MdfleetError: 409, OSError: 500}


def create(board: Board, by: str, token: str, host: str) -> ASGIApp:
    """`by` is the name in the audit trail, and `host` is the address that the server listens on."""
    static_files = Mount("/static", StaticFiles(directory=render.STATIC))
    app = Starlette(
        routes=[*pages.ROUTES, *json_api.ROUTES, stylesheet.ROUTE, static_files],
        exception_handlers=dict.fromkeys([HTTPException, *_STATUS_CODES], _error_response),
    )
    app.state.dashboard = Dashboard(board, by)
    app.state.replies = Replies(board.layout)
    return AuthMiddleware(app, token, host, board.layout.key)


def _error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status = error.status_code
        text = error.detail
    else:
        status = next(code for error_class, code in _STATUS_CODES.items() if isinstance(error, error_class))
        text = str(error)
    if render.wants_json(request):
        return render.as_json({"error": text}, status)
    return render.page("error", status, text=text)
