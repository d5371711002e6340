"""The pages. Each is whole: the browser keeps one live by fetching it again and changing what differs."""

from __future__ import annotations

import re
from itertools import islice
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mdfleet import words
from mdfleet.git.pools import pool_of
from mdfleet.model import markdown
from mdfleet.model.states import State
from mdfleet.reports import outline
from mdfleet.store import task_parts
from mdfleet.store.audit import history
from mdfleet.store.board import Board
from mdfleet.store.reader import TaskFile
from mdfleet.system import files
from mdfleet.web import api, render
from mdfleet.web.board_cache import BoardCache
from mdfleet.web.cards import card
from mdfleet.workflows.comparison import report as comparison
from mdfleet.workflows.comparison import standings

_SHOWN = {State.BLOCKED: 12, State.DOING: 60, State.TODO: 8, State.DONE: 8}  # on the board
_PAGE = 50
_MOST_LOG = 60_000  # characters
_MOST_DIFF = 3000  # lines
# An agent can write to the notes, so a plot is shown as a picture and nothing more, even when opened by itself.
_PICTURE = "default-src 'none'; style-src 'unsafe-inline'; sandbox; frame-ancestors 'none'"


def _page(request: Request, template: str, **values: Any) -> Response:
    look = BoardCache.of(request).look()
    project = look.snapshot.config.project
    name = Path(project).name if project else "central queue"
    return render.page(template, fleet=look.status, project=name, query=request.query_params, **values)


def board(request: Request) -> Response:
    look = BoardCache.of(request).look()
    entries = look.snapshot.scan.entries
    cards = [
        card(look, entries[q["id"]]) | {"holds_up": q["holds_up"]} for q in look.questions[: _SHOWN[State.BLOCKED]]
    ]
    rows = {
        state.value: [look.describe(task_file) for task_file in islice(look.entries(state), _SHOWN[state])]
        for state in (State.DOING, State.TODO, State.DONE)
    }
    return _page(request, "board", cards=cards, rows=rows, budget=look.snapshot.config.settings.daily_budget)


def tasks(request: Request) -> Response:
    look, state, number = BoardCache.of(request).look(), api.state_of(request), api.number(request, "page") or 1
    wanted = request.query_params.get("q", "").casefold().split()
    entries = (task_file for each in ([state] if state else _SHOWN) for task_file in look.entries(each))
    found = list(islice((e for e in entries if _matches(e, wanted)), (number - 1) * _PAGE, number * _PAGE + 1))
    rows = [look.describe(task_file) for task_file in found[:_PAGE]]
    return _page(request, "tasks", rows=rows, number=number, more=len(found) > _PAGE)


def _matches(task_file: TaskFile, wanted: list[str]) -> bool:
    text = " ".join([task_file.id, task_file.task.title, task_file.task.lane or "", *task_file.task.labels]).casefold()
    return all(word in text for word in wanted)


def task(request: Request) -> Response:
    look, task_file = BoardCache.of(request).look(), api.entry_of(request)
    own = ["comparison"] if task_file.task.rivals else ["experiment"] if task_file.task.experiment else []
    tabs = ["task", *own, *task_parts.NAMES, "evidence", "history"]
    tab = request.path_params.get("tab", "task")
    if tab not in tabs:
        raise HTTPException(404, f"{task_file.id} has no {tab}")
    asked = card(look, task_file) if task_file.state is State.BLOCKED else None
    content = _content(request, look.board, task_file, tab)
    return _page(request, "task", task=look.describe(task_file), asked=asked, tabs=tabs, tab=tab, content=content)


def _content(request: Request, board: Board, task_file: TaskFile, tab: str) -> Any:
    notes = board.layout.notes / task_file.id
    match tab:
        case "task":
            header = re.match(r"(?s)---\n(.*?)\n---\n", text := task_file.text())
            body = re.sub(r"\A\s*# .*\n?|## Answer\s*\Z", "", text[header.end() if header else 0 :])
            return {"header": header and header[1], "body": body}
        case "evidence":
            return "\n\n".join(part.text for part in markdown.sections(task_file.text()) if part.name == "Evidence")
        case "history":
            return history.history(board.layout, task_file.id)[::-1]
        case "log":
            return words.tail(task_parts.read(board, task_file, tab), _MOST_LOG)
        case "diff":
            return _diff(task_parts.read(board, task_file, tab))
        case "experiment":
            text = re.sub(r"\A# .*\n|!\[Progress\]\(progress\.svg\)", "", files.read_text(notes / "report.md"))
            drawn = files.signature(notes / "progress.svg")
            return (text or drawn) and {"report": text, "drawn": drawn and drawn[2]}
        case "comparison":
            state = standings.read(board, task_file)
            chosen = next((r for r in state.rivals if r.work and r.label == request.query_params.get("agent")), None)
            diff = chosen and _diff(
                pool_of(board.layout, task_file.record.claim.repo).repo.diff(state.base, chosen.work)
            )
            return {"entries": [comparison.describe(state, rival) for rival in state.rivals], "diff": diff}
    return task_parts.read(board, task_file, tab)


def _diff(text: str) -> dict[str, Any] | None:
    lines = text.rstrip("\n").split("\n")
    shown = [words.shorten(line, 2000) for line in lines[:_MOST_DIFF]]
    return {"lines": shown, "left_out": len(lines) - len(shown)} if text else None


def plot(request: Request) -> Response:
    notes = BoardCache.of(request).board.layout.notes
    path = notes / api.entry_of(request).id / "progress.svg"
    if not path.resolve().is_relative_to(notes.resolve()) or not (drawing := files.read_text(path)):
        raise HTTPException(404, "this task has no plot")
    return Response(drawing, media_type="image/svg+xml", headers={"content-security-policy": _PICTURE})


def add(request: Request) -> Response:
    look = BoardCache.of(request).look()
    return _page(request, "add", lanes=list(look.snapshot.config.lanes), central=look.board.layout.central)


def lanes(request: Request) -> Response:
    return _page(request, "lanes", found=api.lanes(request))


def usage(request: Request) -> Response:
    return _page(request, "usage", found=api.spent(request))


def morning(request: Request) -> Response:
    found = api.morning(request)
    told = {"period": outline.title(found), "headline": outline.headline(found), "sections": outline.sections(found)}
    return _page(request, "report", **told)


ROUTES = [
    Route("/", board),
    Route("/tasks", tasks),
    Route("/tasks/{id}", task),
    Route("/tasks/{id}/progress.svg", plot),
    Route("/tasks/{id}/{tab}", task),
    Route("/add", add),
    Route("/lanes", lanes),
    Route("/usage", usage),
    Route("/report", morning),
]
