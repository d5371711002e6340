"""The JSON API. The pages' buttons use it too, so there is one way to make each change."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from itertools import chain, islice
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from mdfleet import reports, words
from mdfleet.config.loader import load_config
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.git.pools import pool_of
from mdfleet.model import task
from mdfleet.model.states import Block, State
from mdfleet.reports import lane_map, usage
from mdfleet.store import actions, control, task_parts
from mdfleet.store.audit import history
from mdfleet.store.reader import TaskFile
from mdfleet.store.view import Json
from mdfleet.web.board_cache import BoardCache, question_id
from mdfleet.web.render import as_json

MAX_BODY = task.MAX_BYTES
_APPROVABLE = (Block.PLAN, Block.REVIEW, Block.LANDING, Block.DECISION, Block.ECHO)


def status(request: Request) -> Json:
    return BoardCache.of(request).look().status


def tasks(request: Request) -> list[Json]:
    look, state, limit = BoardCache.of(request).look(), state_of(request), number(request, "limit")
    entries = look.entries(state) if state else chain(look.unfinished(), look.entries(State.DONE))
    return [look.describe(task_file) for task_file in islice(entries, limit)]


def one(request: Request) -> Json:
    task_file = entry_of(request)
    return BoardCache.of(request).look().describe(task_file) | {"text": task_file.text()}


def part(request: Request) -> Json:
    board, task_file, name = BoardCache.of(request).board, entry_of(request), request.path_params["part"]
    if name == "history":
        lines = history.history(board.layout, task_file.id)
        return {
            "id": task_file.id,
            name: [{"commit": line.commit, "time": line.time, "text": line.text} for line in lines],
        }
    if name not in task_parts.NAMES:
        raise HTTPException(404, f"a task has no {name}. {words.suggest(name, [*task_parts.NAMES, 'history'])}")
    return {"id": task_file.id, name: task_parts.read(board, task_file, name) or None}


def lanes(request: Request) -> Json:
    look = BoardCache.of(request).look()
    project = look.snapshot.config.project
    return lane_map.describe(
        look, pool_of(look.board.layout, project).repo.git.fields("ls-files", "-z") if project else []
    )


def spent(request: Request) -> Json:
    since = request.query_params.get("since")
    return usage.report(BoardCache.of(request).board, usage.start_of(since, time.time()) if since else None)


def morning(request: Request) -> Json:
    return reports.build(
        BoardCache.of(request).board, usage.start_of(request.query_params.get("since") or "12h", time.time())
    )


def add(request: Request, body: Json) -> Json:
    desk, title, description = BoardCache.of(request), _text(body, "title"), _text(body, "description")
    if "title" not in body:
        raise BadInput("a task needs a title", 'For example: {"title": "Fix the login page", "description": "..."}')
    _only(body, "title", "description", *task.SCHEMA.readers)
    keys = {key: _value(key, value) for key, value in body.items() if key not in ("title", "description")}
    with desk.acting() as board:
        if board.layout.central and not keys.get("repo") and not load_config(board.layout).project:
            raise BadInput("the central queue needs to know the repository", "Give `repo`.")
        task_id, text = actions.draft(board, title, description, keys)
        if keys.get("repo") and (repo := load_config(board.layout).resolve(task.parse(task_id, text)).repo):
            try:
                pool_of(board.layout, repo).repo.require()
            except MdfleetError as error:
                raise BadInput(error.cause, error.fix) from None
        board.file(task_id, text.encode(), desk.by, title)
    return _outcome(desk, task_id)


def answer(request: Request, body: Json) -> Json:
    _only(body, "text", "question_id")
    desk = BoardCache.of(request)
    with desk.acting() as board:
        task_file = actions.answer(board, _as_seen(request, body), _text(body, "text"), desk.by)
    return _outcome(desk, task_file.id)


def approve(request: Request, body: Json) -> Json:
    _only(body, "question_id")
    desk = BoardCache.of(request)
    with desk.acting() as board:
        task_file = _as_seen(request, body)
        if task_file.record.question.kind not in _APPROVABLE:
            raise MdfleetError(f"{task_file.id} has nothing to approve", "If it has asked something, answer it.")
        actions.answer(board, task_file, "yes", desk.by)
    return _outcome(desk, task_file.id)


def retry(request: Request, body: Json) -> Json:
    _only(body, "question_id")
    desk = BoardCache.of(request)
    with desk.acting() as board:
        task_file = actions.retry(board, _as_seen(request, body), desk.by)
    return _outcome(desk, task_file.id)


def cancel(request: Request, body: Json) -> Json:
    _only(body)
    desk = BoardCache.of(request)
    history.commit(desk.board)  # so that the text is in the history before the file goes
    with desk.acting() as board:
        actions.cancel(board, task_file := entry_of(request), desk.by)
    return {"id": task_file.id, "state": None, "ref": task_file.record.claim.ref or None}


def pause_task(request: Request, body: Json) -> Json:
    """Move its file to `blocked/`, as a person would, and then say who did."""
    _only(body)
    desk = BoardCache.of(request)
    with desk.acting() as board:
        task_file = entry_of(request)
        target = board.layout.make(board.layout.folders[State.BLOCKED]) / task_file.path.name
        if task_file.state is State.DONE or target.exists():
            raise MdfleetError(f"{task_file.id} is in {task_file.state}/, so it cannot be paused")
        task_file.path.rename(target)
        actions.pause(board, board.require(task_file.id), desk.by)
    return _outcome(desk, task_file.id)


def pause(request: Request, body: Json) -> Json:
    _only(body)
    with BoardCache.of(request).acting() as board:
        control.pause(board, BoardCache.of(request).by)
    return status(request)


def resume(request: Request, body: Json) -> Json:
    _only(body)
    with BoardCache.of(request).acting() as board:
        control.resume(board, BoardCache.of(request).by)
    return status(request)


def entry_of(request: Request) -> TaskFile:
    return BoardCache.of(request).task_file(request.path_params["id"])


def state_of(request: Request) -> State | None:
    typed = request.query_params.get("state")
    if typed and typed not in list(State):
        raise BadInput(f"there is no state {typed}", words.suggest(typed, State))
    return State(typed) if typed else None


def number(request: Request, name: str) -> int | None:
    typed = request.query_params.get(name)
    if typed and not (typed.isdecimal() and len(typed) < 10):
        raise BadInput(f"`{name}` must be a whole number")
    return int(typed) if typed else None


def _as_seen(request: Request, body: Json) -> TaskFile:
    task_file = entry_of(request)
    if body.get("question_id") is not None and body["question_id"] != question_id(task_file):
        raise MdfleetError(f"{task_file.id} has changed since that question, so nothing was sent", "Look at it again.")
    return task_file


def _outcome(desk: BoardCache, task_id: str) -> Json:
    task_file = desk.board.get(task_id) or desk.board.get(task_id)  # the first look may fall into a move
    return desk.look().describe(task_file) if task_file else {"id": task_id, "state": None}


def _only(body: Json, *known: str) -> None:
    if (stray := next((key for key in body if key not in known), None)) is not None:
        raise BadInput(f"the field `{stray}` is not known here", words.suggest(stray, known))


def _text(body: Json, key: str) -> str:
    if not isinstance(text := body.get(key) or "", str):
        raise BadInput(f"`{key}` must be a string")
    return words.printable(text)


def _value(key: str, value: Any) -> Any:
    """As frontmatter has it: text, or a list of texts."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return list(map(words.printable, value))
    if isinstance(value, list | dict):
        raise BadInput(f"`{key}` must be a string, a number or a list of strings")
    return "" if value is None else words.printable(value if isinstance(value, str) else json.dumps(value))


async def _body(request: Request) -> Json:
    data = bytearray()
    try:
        async for chunk in request.stream():
            data += chunk
            if len(data) > MAX_BODY:
                raise HTTPException(413, "the request is over the limit of 1 MiB")
        body = json.loads(data or b"{}")
    except (ValueError, RecursionError, ClientDisconnect):
        body = None
    if not isinstance(body, dict):
        raise BadInput("the body must be a JSON object", 'For example: {"text": "yes"}')
    return body


def _get(path: str, read: Callable[[Request], object]) -> Route:
    return Route(f"/api{path}", lambda request: as_json(read(request)))


def _post(path: str, act: Callable[[Request, Json], object], code: int = 200) -> Route:
    async def endpoint(request: Request) -> Response:
        return as_json(await run_in_threadpool(act, request, await _body(request)), code)

    return Route(f"/api{path}", endpoint, methods=["POST"])


ROUTES = [
    _get("/status", status),
    _get("/tasks", tasks),
    _post("/tasks", add, 201),
    _get("/tasks/{id}", one),
    _post("/tasks/{id}/answer", answer),
    _post("/tasks/{id}/approve", approve),
    _post("/tasks/{id}/retry", retry),
    _post("/tasks/{id}/cancel", cancel),
    _post("/tasks/{id}/pause", pause_task),
    _get("/tasks/{id}/{part}", part),
    _get("/lanes", lanes),
    _get("/usage", spent),
    _get("/report", morning),
    _post("/pause", pause),
    _post("/resume", resume),
]
