"""Reads and validates a request's query parameters and JSON body."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.model import task
from mdfleet.store.view import Json

_MAX_BODY_BYTES = task.MAX_BYTES


def query_text(request: Request, name: str) -> str | None:
    """Return a query parameter. An empty one counts as absent, because forms send their empty fields."""
    return request.query_params.get(name) or None


def query_number(request: Request, name: str) -> int | None:
    text = query_text(request, name)
    if text is None:
        return None
    if not text.isdecimal() or len(text) >= 10:
        raise BadInput(f"`{name}` must be a whole number")
    return int(text)


async def read_body(request: Request) -> Json:
    data = bytearray()
    try:
        async for chunk in request.stream():
            data += chunk
            if len(data) > _MAX_BODY_BYTES:
                raise HTTPException(413, "the request is over the limit of 1 MiB")
        body = json.loads(data or b"{}")
    except (ValueError, RecursionError, ClientDisconnect):
        body = None
    if not isinstance(body, dict):
        raise BadInput("the body must be a JSON object", 'For example: {"text": "yes"}')
    return body


def allow_only(body: Json, *known: str) -> None:
    for field in body:
        if field not in known:
            raise BadInput(f"the field `{field}` is not known here", words.suggest(field, known))


def text_field(body: Json, name: str) -> str:
    text = body.get(name) or ""
    if not isinstance(text, str):
        raise BadInput(f"`{name}` must be a string")
    return words.printable(text)


def flag_field(body: Json, name: str) -> bool:
    flag = body.get(name, False)
    if not isinstance(flag, bool):
        raise BadInput(f"`{name}` must be true or false")
    return flag


def key_fields(body: Json, keys: Collection[str]) -> Json:
    """Return the fields that set a task's frontmatter `keys`, with control characters taken out of their text."""
    fields = {}
    for name, value in body.items():
        if name not in keys:
            continue
        if isinstance(value, list):
            fields[name] = [_printable(item) for item in value]
        else:
            fields[name] = _printable(value)
    return fields


def _printable(value: Any) -> Any:
    if isinstance(value, str):
        return words.printable(value)
    return value
