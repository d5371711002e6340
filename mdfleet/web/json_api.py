"""The JSON API: a route for each operation of `Fleet`. The pages' buttons use these routes too."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mdfleet import words
from mdfleet.api.arguments import require_text
from mdfleet.api.errors import BadUsage
from mdfleet.api.fleet import Fleet
from mdfleet.api.keys import NEW_TASK_KEYS, RETRY_KEYS
from mdfleet.errors import BadInput
from mdfleet.model import pasted
from mdfleet.store import task_parts
from mdfleet.web import render
from mdfleet.web.dashboard import Dashboard
from mdfleet.web.idempotency import Replies
from mdfleet.web.params import BODY_LIMIT, EDIT_LIMIT, UPLOAD_LIMIT, query_number, query_text, read_fields

# `attach` is not among these fields, because it would name files on the server.
_NEW_TASK_FIELDS = ("title", "description", "frontmatter", "files", *NEW_TASK_KEYS)


def _fleet(request: Request) -> Fleet:
    return Dashboard.of(request).fleet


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
    task = fleet.task(request.path_params["id"])
    return {**vars(task), "text": fleet.read(task.id)}


def get_part(request: Request) -> object:
    fleet = _fleet(request)
    task_id = request.path_params["id"]
    part = request.path_params["part"]
    if part == "history":  # The task may have been cancelled, so it is not looked up first.
        return {"id": task_id, part: fleet.history(task_id)}
    task_id = fleet.full_id(task_id)
    if part not in task_parts.NAMES:
        raise HTTPException(404, f"a task has no {part}. {words.suggest(part, [*task_parts.NAMES, 'history'])}")
    return {"id": task_id, part: fleet.read(task_id, part) or None}


def get_files(request: Request) -> object:
    return _fleet(request).files(request.path_params["id"])


def get_comparison(request: Request) -> object:
    task_id = request.path_params["id"]
    agent = query_text(request, "agent")
    if agent:
        return _fleet(request).entry_diff(task_id, agent)
    return _fleet(request).compare(task_id)


def get_lanes(request: Request) -> object:
    return _fleet(request).lanes()


def get_recurring(request: Request) -> object:
    return _fleet(request).recurring()


def get_usage(request: Request) -> object:
    groupings = [grouping for grouping in request.query_params.getlist("by") if grouping]
    return _fleet(request).usage(query_text(request, "since"), groupings)


def get_daily(request: Request) -> object:
    days = query_number(request, "days")
    return _fleet(request).daily(14 if days is None else days)


def get_report(request: Request) -> object:
    return _fleet(request).report(query_text(request, "since") or "12h")


def get_search(request: Request) -> object:
    path = query_text(request, "show")
    if path:
        return _fleet(request).show(path)
    limit = query_number(request, "limit")
    return _fleet(request).search(query_text(request, "q") or "", 10 if limit is None else limit)


def get_cancelled(request: Request) -> object:
    return _fleet(request).cancelled(query_number(request, "limit"))


def get_cancelled_diff(request: Request) -> object:
    return _fleet(request).cancelled_diff(request.path_params["id"])


def add_task(fleet: Fleet, title: str = "", description: str = "", frontmatter: str = "", **fields: Any) -> object:
    description = pasted.with_keys(require_text("description", description), require_text("frontmatter", frontmatter))
    if len(description) >= BODY_LIMIT:  # Only the files may be larger.
        raise HTTPException(413, "the description is over the limit of 1 MiB. Attach the bulk as a file.")
    if not require_text("title", title).strip() and not pasted.split(description).title:
        raise BadInput("a task needs a title", "Give one, or begin the description with a heading.")
    try:
        return fleet.add(title, description, **fields)
    except BadUsage as error:  # It names the command's flags, and a request has fields.
        raise BadUsage(re.sub(r"--([a-z-]+)", lambda flag: f"`{flag[1].replace('-', '_')}`", str(error))) from None


def add_tasks(fleet: Fleet, tasks: Any) -> object:
    if isinstance(tasks, list) and any(isinstance(fields, dict) and "attach" in fields for fields in tasks):
        raise BadInput("the field `attach` is not known here", "It would name files on the server.")
    return fleet.add_many(tasks)


def _get(path: str, read: Callable[[Request], object]) -> Route:
    return Route(f"/api{path}", lambda request: render.as_json(read(request)))


def _post(
    path: str,
    operation: Callable[..., object],
    required: Collection[str] = (),
    optional: Collection[str] = (),
    status: int = 200,
    limit: int = BODY_LIMIT,
) -> Route:
    """Make a route that passes the path's `id` and the body's fields to `operation` as keyword arguments."""

    async def endpoint(request: Request) -> Response:
        fields = await read_fields(request, required, optional, limit)

        async def carry_out() -> Response:
            result = await run_in_threadpool(operation, _fleet(request), **request.path_params, **fields)
            return render.as_json(result, status)

        replies: Replies = request.app.state.replies
        return await replies.once(request.headers.get("idempotency-key"), (request.url.path, fields), carry_out)

    return Route(f"/api{path}", endpoint, methods=["POST"])


ROUTES = [
    _get("/status", get_status),
    _get("/tasks", get_tasks),
    _get("/ready", get_ready),
    _get("/tasks/{id}", get_task),
    _get("/tasks/{id}/compare", get_comparison),
    _get("/tasks/{id}/files", get_files),
    _get("/tasks/{id}/{part}", get_part),
    _get("/lanes", get_lanes),
    _get("/recurring", get_recurring),
    _get("/usage", get_usage),
    _get("/daily", get_daily),
    _get("/report", get_report),
    _get("/search", get_search),
    _get("/cancelled", get_cancelled),
    _get("/cancelled/{id}", get_cancelled_diff),
    _post("/cancelled/{id}/refile", Fleet.refile, status=201),
    _post("/tasks", add_task, optional=_NEW_TASK_FIELDS, status=201, limit=UPLOAD_LIMIT),
    _post("/tasks/{id}/edit", Fleet.edit, required=["text"], optional=["original"], limit=EDIT_LIMIT),
    _post("/plans", add_tasks, required=["tasks"], status=201),
    _post("/send", Fleet.send, required=["to", "text"], optional=["task", "now"]),
    _post("/tasks/{id}/answer", Fleet.answer, required=["text"], optional=["question_id", "feedback", "note"]),
    _post("/tasks/{id}/approve", Fleet.approve, optional=["question_id", "note"]),
    _post("/tasks/{id}/retry", Fleet.retry, optional=["question_id", *RETRY_KEYS]),
    _post("/tasks/{id}/cancel", Fleet.cancel),
    _post("/tasks/{id}/undo", Fleet.undo, optional=["last"]),
    _post("/tasks/{id}/pick", Fleet.pick, required=["agent"]),
    _post("/tasks/{id}/finish", Fleet.finish),
    _post("/tasks/{id}/drop", Fleet.drop, required=["trial"]),
    _post("/tasks/{id}/pause", Fleet.pause),
    _post("/dismiss", Fleet.dismiss, optional=["id"]),
    _post("/tasks/{id}/resume", Fleet.resume),
    _post("/tasks/{id}/claim", Fleet.claim),
    _post("/tasks/{id}/done", Fleet.done, optional=["summary", "subject", "amend"]),
    _post("/tasks/{id}/release", Fleet.release),
    _post("/claim", Fleet.claim),
    _post("/pause", Fleet.pause),
    _post("/resume", Fleet.resume),
    _post("/stop", Fleet.stop, optional=["now"]),
]
