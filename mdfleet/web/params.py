"""Reads and validates a request's query parameters and JSON body."""

from __future__ import annotations

import json
from collections.abc import Collection

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.model import task
from mdfleet.store.attachments import lookup
from mdfleet.store.view import Json

BODY_LIMIT = task.MAX_BYTES
EDIT_LIMIT = 8 * task.MAX_BYTES  # The body has two versions of the text, and JSON's escapes make each longer.
UPLOAD_LIMIT = lookup.MAX_TOTAL_BYTES * 3 // 2  # Base64 makes the files a third larger.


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


async def read_fields(request: Request, required: Collection[str], optional: Collection[str], limit: int) -> Json:
    """Return the body's fields, without control characters in their text. A null field counts as absent.

    A required field that is absent becomes empty text. The operation refuses that, but reports an unknown id first.
    `limit` is the most bytes that the body may have.
    """
    known = [*required, *optional]
    fields: Json = dict.fromkeys(required, "")
    for name, value in (await _read_body(request, limit)).items():
        if name not in known:
            raise BadInput(f"the field `{name}` is not known here", words.suggest(name, known))
        if isinstance(value, list):
            fields[name] = [_printable(item) for item in value]
        elif value is not None:
            fields[name] = _printable(value)
    return fields


async def _read_body(request: Request, limit: int) -> Json:
    data = bytearray()
    try:
        async for chunk in request.stream():
            data += chunk
            if len(data) > limit:
                raise HTTPException(413, f"the request is over the limit of {limit // 2**20} MiB")
        body = json.loads(data or b"{}")
    except (ValueError, RecursionError, ClientDisconnect):
        body = None
    has_files = isinstance(body, dict) and body.get("files")
    if limit == UPLOAD_LIMIT and len(data) > BODY_LIMIT and not has_files:
        raise HTTPException(413, "the request is over the limit of 1 MiB. Attach the bulk as a file.")
    if not isinstance(body, dict):
        raise BadInput("the body must be a JSON object", 'For example: {"text": "yes"}')
    return body


def _printable(value: object) -> object:
    if isinstance(value, str):
        return words.printable(value)
    return value
