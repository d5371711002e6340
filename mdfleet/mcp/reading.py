"""The tools that read. Each docstring is what a model is told of its tool."""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta

from mdfleet.api.fleet import Fleet
from mdfleet.api.tasks import TaskInfo
from mdfleet.mcp import results
from mdfleet.mcp.results import Json
from mdfleet.mcp.tool import Effect, Tool

Id = Annotated[str, Meta(description="A task's id, or a unique prefix of it.")]
Offset = Annotated[int, Meta(ge=0, description="Where to begin. A result that has more gives `next_offset`.")]
Limit = Annotated[int, Meta(ge=1, le=200, description="The most entries to return.")]

_ROW_FIELDS = ("id", "title", "state", "status", "depends_on", "lane", "paths", "labels", "cost_usd", "commit")
_QUESTION_FIELDS = ("id", "title", "status", "question", "options", "question_id")
_TODO_ON_BOARD = 15


def row_of(task: TaskInfo) -> Json:
    return {name: getattr(task, name) for name in _ROW_FIELDS}


def board(fleet: Fleet) -> Json:
    """See how the queue stands now: whether a supervisor is running, what needs the user, the blocked tasks with their
    questions, what is under way, and what is next. Start here.
    """
    status = fleet.status(ask_cluster=False)
    tasks = fleet.tasks()
    todo = [task for task in tasks if task.state == "todo"]
    blocked = [task for task in tasks if task.state == "blocked"]
    result: Json = {
        "queue": status.queue,
        "supervisor_running": status.running,
        "paused_by": status.paused_by,
        "counts": status.counts,
        "spent_today": status.today,
        "daily_budget": status.daily_budget,
        "needs_you": [need.text for need in status.needs],
        "notices": status.other_notices,
        "ignored_files": status.ignored,
        "blocked": [{name: getattr(task, name) for name in _QUESTION_FIELDS} for task in blocked],
        "doing": [row_of(task) for task in tasks if task.state == "doing"],
        "todo": [row_of(task) for task in todo[:_TODO_ON_BOARD]],
    }
    if len(todo) > _TODO_ON_BOARD:
        result["left_out"] = [f"todo: all after the first {_TODO_ON_BOARD} of {len(todo)}; `list_tasks` has them"]
    return result


def list_tasks(
    fleet: Fleet,
    state: Literal["unfinished", "todo", "doing", "blocked", "done", "all"] = "unfinished",
    lane: Annotated[str, Meta(description="Only the tasks in this lane.")] = "",
    label: Annotated[str, Meta(description="Only the tasks with this label.")] = "",
    offset: Offset = 0,
    limit: Limit = 50,
) -> Json:
    """List tasks a page at a time: the unfinished ones in the order in which they would start, then the done ones,
    latest first. `status` says what each is doing or waiting for.
    """
    folder = None if state in ("unfinished", "all") else state
    tasks = fleet.tasks(all=state == "all", state=folder, lane=lane or None, label=label or None)
    unfinished = [task for task in tasks if task.state != "done"]
    done = [task for task in reversed(tasks) if task.state == "done"]
    return results.page_of_rows("tasks", [row_of(task) for task in unfinished + done], offset, limit)


def read_task(
    fleet: Fleet,
    id: Id,
    part: Annotated[
        Literal["text", "diff", "log", "plan", "knowledge", "history"],
        Meta(
            description="text: its file, with its questions, answers and failed checks, and the evidence of what was "
            "checked. diff: its changes so far, or as they landed. log: what its agent and checks did; the end is "
            "shown first. plan, knowledge: its agent's notes. history: who did what to it, even if it was cancelled."
        ),
    ] = "text",
    offset: Annotated[
        int | None, Meta(description="The character, or entry of the history, at which to begin. See `next_offset`.")
    ] = None,
) -> Json:
    """Read one task: its state, cost and commit, any open question with its `question_id`, and one part of it. A long
    part comes a page at a time.
    """
    if part == "history":
        return results.page_of_rows("history", fleet.history(id), max(offset or 0, 0), limit=200)

    # The task is read first. If it then changes, its `question_id` is too old and is refused, and is never too new.
    task = fleet.task(id)
    text = fleet.read(task.id, part)
    if part == "log" and offset is None:
        page = results.last_page_of_text(text)
    else:
        page = results.page_of_text(text, offset or 0)
    if not text:
        page["note"] = f"{task.id} has no {part} yet."
    if part == "text":
        return {**vars(task), **page}
    return {**row_of(task), "question_id": task.question_id, **page}


def report(
    fleet: Fleet,
    since: Annotated[str, Meta(description="Like 12h, 7d, today, yesterday, 23:00 or 2027-01-31.")] = "12h",
) -> Json:
    """Tell what happened in a period, such as last night: what landed and with what evidence, which landings are most
    worth reading, what failed, what was spent, and what needs the user now.
    """
    whole = fleet.report(since)
    lists = {name: value for name, value in vars(whole).items() if isinstance(value, list)}
    result = {"counts": {name: len(value) for name, value in lists.items()}, **vars(whole)}
    result["questions"] = [{name: getattr(task, name) for name in _QUESTION_FIELDS} for task in whole.questions]
    result["needs"] = [need.text for need in whole.needs]
    result["read_first"] = [{"id": task.id, "reasons": task.reasons} for task in whole.read_first]
    return result


def search(
    fleet: Fleet,
    query: Annotated[str, Meta(description="Words that must all be there.")],
    limit: Limit = 10,
) -> Json:
    """Search all tasks, done ones too, and the notes that their agents left. Use it to see whether something was
    filed or tried before. `read_note` opens a hit's `path`.
    """
    hits = fleet.search(query, limit + 1)
    result: Json = {"hits": hits[:limit]}
    if len(hits) > limit:
        result["left_out"] = [f"hits: all after the best {limit}; add words, or raise `limit`"]
    return result


def read_note(
    fleet: Fleet,
    path: Annotated[str, Meta(description="Within the queue, like notes/ID/design.md.")],
    offset: Offset = 0,
) -> Json:
    """Read a file that `search` has found, or a note that a task or its question names."""
    return {"path": path, **results.page_of_text(fleet.show(path).text, offset)}


def lanes(fleet: Fleet) -> Json:
    """List the lanes, which are named sets of paths, and which tasks hold or wait for which paths. Look before you
    plan, so that tasks get a fitting `lane` or `paths` and can run side by side.
    """
    return vars(fleet.lanes())


def recurring(fleet: Fleet) -> Json:
    """List the recurring tasks, each with its next time, its last task and any error. To make one, write a markdown
    file in `folder`, with a title, a text, and frontmatter such as `every: weekdays 02:00` or `every: 6h`. With
    `when: COMMAND`, a turn files a task only if that command exits with 0.
    """
    return {"folder": str(fleet.queue / "recurring"), "recurring": fleet.recurring()}


TOOLS = [
    Tool(board, Effect.READS, for_runs=True),
    Tool(list_tasks, Effect.READS, for_runs=True),
    Tool(read_task, Effect.READS, for_runs=True),
    Tool(report, Effect.READS),
    Tool(search, Effect.READS, for_runs=True),
    Tool(read_note, Effect.READS, for_runs=True),
    Tool(lanes, Effect.READS, for_runs=True),
    Tool(recurring, Effect.READS),
]
