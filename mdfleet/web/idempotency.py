"""Carries out a request with an `Idempotency-Key` header once, so that a client can repeat it after a lost reply."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakValueDictionary

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.responses import Response

from mdfleet.config.layout import Layout
from mdfleet.store.task_file import modified_at
from mdfleet.system import files

_KEPT_SECONDS = 7 * 86400
_CHANGED = "the first version of this was accepted, though its reply was lost. Send this again only if you want both."


@dataclass(frozen=True)
class SavedReply:
    request: str  # a digest of the request's path and fields
    status: int
    body: str


class Replies:
    """The replies to requests that succeeded. They are kept in the queue's cache, so that they outlast the server."""

    def __init__(self, layout: Layout) -> None:
        self._folder = layout.cache / "replies"
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def once(self, key: str | None, request: object, carry_out: Callable[[], Awaitable[Response]]) -> Response:
        """Return the reply that this key has had, or else carry the request out. One that failed may be tried again."""
        if not key:
            return await carry_out()
        path = self._folder / files.digest(key.encode())
        digest = files.digest(ascii(request).encode())
        lock = self._locks.setdefault(key, asyncio.Lock())
        async with lock:  # The first request may still be under way.
            saved = files.read_typed_json(path, SavedReply)
            if saved and saved.request != digest:
                raise HTTPException(422, _CHANGED)
            if saved:
                return Response(saved.body, saved.status, media_type="application/json")
            response = await carry_out()
            reply = SavedReply(digest, response.status_code, bytes(response.body).decode())
            await run_in_threadpool(self._save, path, reply)
            return response

    def _save(self, path: Path, reply: SavedReply) -> None:
        with contextlib.suppress(OSError):  # The request has been carried out, so it must not seem to have failed.
            self._folder.parent.mkdir(exist_ok=True)
        files.write_cache(path, reply)
        oldest_kept = time.time() - _KEPT_SECONDS
        for name in files.list_folder(self._folder):
            signature = files.signature(self._folder / name)
            if signature and modified_at(signature) < oldest_kept:
                files.remove(self._folder / name)
