"""The JSON API: a route for each operation of `Fleet`. The pages' buttons use these routes too."""

from __future__ import annotations

from collections.abc import Callable

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mdfleet import words
from mdfleet.api.fleet import Fleet
from mdfleet.api.keys import NEW_TASK_KEYS, RETRY_KEYS
from mdfleet.errors import BadInput
from mdfleet.store import task_parts
from mdfleet.store.view import Json
from mdfleet.web import render
from mdfleet.web.dashboard import Dashboard
from mdfleet.web.params import allow_only, flag_field, key_fields, query_number, query_text, read_body, text_field


def _fleet(request: Request) -> Fleet:
    return Dashboard.of(request).fleet


def _task_id(request: Request) -> str:
    task_id: str = request.path_params["id"]
    return task_id


# Reading


def get_status(request: Request) -> object:
    return Dashboard.of(request).status()


def get_tasks(request: Request) -> object:
    return _fleet(request).tasks(
        all=True,
        state=query_text(request, "state"),
        label=query_text(request, "label"),
        lane=query_text(request, "lane"),
        limit=query_number(request, "limit"),
    )


def get_ready(request: Request) -> object:
    return _fleet(request).ready(query_number(request, "limit"))


def get_task(request: Request) -> object:
    fleet = _fleet(request)
    task = fleet.task(_task_id(request))
    return {**vars(task), "text": fleet.read(task.id)}


def get_part(request: Request) -> object:
    fleet = _fleet(request)
    task_id = fleet.full_id(_task_id(request))
    part = request.path_params["part"]
    if part == "history":
        return {"id": task_id, part: fleet.history(task_id)}
    if part not in task_parts.NAMES:
        raise HTTPException(404, f"a task has no {part}. {words.suggest(part, [*task_parts.NAMES, 'history'])}")
    return {"id": task_id, part: fleet.read(task_id, part) or None}


def get_comparison(request: Request) -> object:
    agent = query_text(request, "agent")
    if agent:
        return _fleet(request).entry_diff(_task_id(request), agent)
    return _fleet(request).compare(_task_id(request))


def get_lanes(request: Request) -> object:
    return _fleet(request).lanes()


def get_usage(request: Request) -> object:
    return _fleet(request).usage(query_text(request, "since"), request.query_params.getlist("by"))


def get_report(request: Request) -> object:
    return _fleet(request).report(query_text(request, "since") or "12h")


def get_search(request: Request) -> object:
    path = query_text(request, "show")
    if path:
        return _fleet(request).show(path)
    limit = query_number(request, "limit")
    return _fleet(request).search(query_text(request, "q") or "", 10 if limit is None else limit)


# Changing


def add(request: Request, body: Json) -> object:
    if "title" not in body:
        raise BadInput("a task needs a title", 'For example: {"title": "Fix the login page", "description": "..."}')
    # `attach` is not among these fields, because it would name files on the server.
    allow_only(body, "title", "description", *NEW_TASK_KEYS)
    keys = key_fields(body, NEW_TASK_KEYS)
    return _fleet(request).add(text_field(body, "title"), text_field(body, "description"), **keys)


def send(request: Request, body: Json) -> object:
    allow_only(body, "to", "text", "task")
    to = text_field(body, "to")
    if not to:
        raise BadInput("a message needs a lane or a task", 'For example: {"to": "api", "text": "..."}')
    return _fleet(request).send(to, text_field(body, "text"), task=flag_field(body, "task"))


def answer(request: Request, body: Json) -> object:
    allow_only(body, "text", "question_id")
    return _fleet(request).answer(_task_id(request), text_field(body, "text"), question_id=body.get("question_id"))


def approve(request: Request, body: Json) -> object:
    allow_only(body, "question_id")
    return _fleet(request).approve(_task_id(request), question_id=body.get("question_id"))


def retry(request: Request, body: Json) -> object:
    allow_only(body, "question_id", *RETRY_KEYS)
    keys = key_fields(body, RETRY_KEYS)
    return _fleet(request).retry(_task_id(request), question_id=body.get("question_id"), **keys)


def cancel(request: Request, body: Json) -> object:
    allow_only(body)
    return _fleet(request).cancel(_task_id(request))


def undo(request: Request, body: Json) -> object:
    allow_only(body)
    return _fleet(request).undo(_task_id(request))


def pick(request: Request, body: Json) -> object:
    allow_only(body, "agent")
    return _fleet(request).pick(_task_id(request), body.get("agent", ""))


def pause(request: Request, body: Json) -> object:
    allow_only(body)
    if "id" in request.path_params:
        return _fleet(request).pause(_task_id(request))
    return _fleet(request).pause()


def resume(request: Request, body: Json) -> object:
    allow_only(body)
    if "id" in request.path_params:
        return _fleet(request).resume(_task_id(request))
    return _fleet(request).resume()


def stop(request: Request, body: Json) -> object:
    allow_only(body, "now")
    return _fleet(request).stop(flag_field(body, "now"))


def claim(request: Request, body: Json) -> object:
    allow_only(body)
    return _fleet(request).claim(request.path_params.get("id"))


def done(request: Request, body: Json) -> object:
    allow_only(body, "summary", "subject", "amend")
    summary = text_field(body, "summary")
    subject = text_field(body, "subject")
    return _fleet(request).done(_task_id(request), summary, subject=subject, amend=flag_field(body, "amend"))


def release(request: Request, body: Json) -> object:
    allow_only(body)
    return _fleet(request).release(_task_id(request))


def _get(path: str, read: Callable[[Request], object]) -> Route:
    return Route(f"/api{path}", lambda request: render.as_json(read(request)))


def _post(path: str, act: Callable[[Request, Json], object], status: int = 200) -> Route:
    async def endpoint(request: Request) -> Response:
        body = await read_body(request)
        return render.as_json(await run_in_threadpool(act, request, body), status)

    return Route(f"/api{path}", endpoint, methods=["POST"])


ROUTES = [
    _get("/status", get_status),
    _get("/tasks", get_tasks),
    _get("/ready", get_ready),
    _get("/tasks/{id}", get_task),
    _get("/tasks/{id}/compare", get_comparison),
    _get("/tasks/{id}/{part}", get_part),
    _get("/lanes", get_lanes),
    _get("/usage", get_usage),
    _get("/report", get_report),
    _get("/search", get_search),
    _post("/tasks", add, status=201),
    _post("/send", send),
    _post("/tasks/{id}/answer", answer),
    _post("/tasks/{id}/approve", approve),
    _post("/tasks/{id}/retry", retry),
    _post("/tasks/{id}/cancel", cancel),
    _post("/tasks/{id}/undo", undo),
    _post("/tasks/{id}/pick", pick),
    _post("/tasks/{id}/pause", pause),
    _post("/tasks/{id}/resume", resume),
    _post("/tasks/{id}/claim", claim),
    _post("/tasks/{id}/done", done),
    _post("/tasks/{id}/release", release),
    _post("/claim", claim),
    _post("/pause", pause),
    _post("/resume", resume),
    _post("/stop", stop),
]
