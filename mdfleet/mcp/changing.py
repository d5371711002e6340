"""The tools that change the queue. Each docstring is what a model is told of its tool."""

from __future__ import annotations

from typing import Annotated, Any

from msgspec import Meta

from mdfleet import words
from mdfleet.api.fleet import Fleet
from mdfleet.api.tasks import TaskInfo
from mdfleet.errors import BadInput
from mdfleet.mcp import results, task_schema
from mdfleet.mcp.reading import Id, row_of
from mdfleet.mcp.results import Json
from mdfleet.mcp.tool import Effect, Tool
from mdfleet.store.run_folder import RunFolder

NewTask = Annotated[dict[str, Any], Meta(extra_json_schema=task_schema.of_new_task())]
QuestionId = Annotated[
    str,
    Meta(
        description="The `question_id` that came with the question, from `board` or `read_task`. If the task has "
        "changed since, nothing is sent."
    ),
]

_MOST_TASKS = 200  # The ids of this many fit in one result.


def add_tasks(fleet: Fleet, tasks: Annotated[list[NewTask], Meta(min_length=1, max_length=_MOST_TASKS)]) -> Json:
    """File one task, or a whole plan in one call. All are filed, or none: a bad key, an unknown dependency or a cycle
    refuses the call. Give a task a `name`, and others in the call can list that in `depends_on`. Each task is done by
    a fresh agent in its own worktree, and lands as one commit. Make each small enough for one sitting, and add only
    real dependencies, since the others run side by side. Only `title` is required; leave out the keys that you have no
    reason to set. Returns the ids, in the order given.
    """
    filed = fleet.add_many(tasks)
    rows = []
    for fields, task in zip(tasks, filed, strict=True):
        row = {"name": fields.get("name"), "id": task.id, "depends_on": task.depends_on}
        if RunFolder.current() is None:  # A run's tasks have no status until the supervisor has filed them.
            row["status"] = task.status
        rows.append(row)
    return {"ids": results.Page([task.id for task in filed]), "filed": rows}


def send(
    fleet: Fleet,
    to: Annotated[str, Meta(description="A task's id, or a lane's name.")],
    text: str,
    now: Annotated[bool, Meta(description="Interrupt its running agent, which then goes on with the text.")] = False,
    task: Annotated[bool, Meta(description="Choose the task, where a lane has the same name.")] = False,
) -> Json:
    """Tell a task something more. An unfinished task gets it as a note, which its agent reads before its work lands,
    or within seconds with `now`. For a done task it is a follow-up: the task runs again, knowing what it did, and
    lands a further commit. For a lane it is a new task there. To reply to a question, use `answer`.
    """
    sent = fleet.send(to, text, task=task, now=now)
    return {"sent_as": sent.sent_as, "effect": sent.effect, **row_of(sent)}


def edit_task(
    fleet: Fleet,
    id: Id,
    old_text: Annotated[str, Meta(min_length=1, description="A passage that occurs once in the task's text.")],
    new_text: Annotated[str, Meta(description="What to put in its place.")],
) -> Json:
    """Replace a passage in an unfinished task's text, as `read_task` shows it. Its keys, such as `priority` and
    `depends_on`, are YAML frontmatter between two `---` lines at the top. An edit that makes it invalid is refused.
    """
    text = fleet.read(id)
    if text.count(old_text) != 1:
        cause = f"`old_text` occurs {words.plural(text.count(old_text), 'time')} in the task, so nothing was changed"
        raise BadInput(cause, "Read the task, and quote a passage that occurs once.")
    return row_of(fleet.edit(id, text.replace(old_text, new_text), original=text))


def answer(
    fleet: Fleet,
    id: Id,
    question_id: QuestionId,
    text: Annotated[str, Meta(description="One of its `options`, or any text.")],
) -> Json:
    """Answer a blocked task's question, so that it goes on. For a plan or work that waits for approval, any text but a
    bare yes sends it back with that text. The answer is recorded as the user's, so ask them unless they have told you.
    """
    result = fleet.answer(id, text, question_id=question_id)
    if isinstance(result, TaskInfo):
        return row_of(result)
    return {"cancelled": result}


def approve(fleet: Fleet, id: Id, question_id: QuestionId) -> Json:
    """Say yes, for the user, to a task's plan or finished work that waits for approval. Approved work lands on the
    target branch, so read its text and its diff with `read_task` first.
    """
    return row_of(fleet.approve(id, question_id=question_id))


def retry(
    fleet: Fleet,
    id: Id,
    agent: str = "",
    model: str = "",
    effort: str = "",
    budget: Annotated[str, Meta(description="For all its runs, like $2 or 500k.")] = "",
    timeout: Annotated[str, Meta(description="For each run, like 30m.")] = "",
    attempts: int | None = None,
    trials: Annotated[int | None, Meta(description="An experiment's limit, over all its nights.")] = None,
    until: Annotated[str, Meta(description="An experiment's deadline, like 07:00 or 8h.")] = "",
) -> Json:
    """Run a task again with fresh attempts, as after it has failed or was paused. The other arguments replace its
    keys first. To say what it should do differently, use `answer` or `send` instead.
    """
    keys: Json = {"agent": agent, "model": model, "effort": effort, "budget": budget, "timeout": timeout}
    return row_of(fleet.retry(id, **keys, attempts=attempts, trials=trials, until=until))


def cancel(fleet: Fleet, ids: Annotated[list[str], Meta(min_length=1, description="The tasks' ids.")]) -> Json:
    """Stop unfinished tasks and delete their files: all of them, or none. Any work so far stays on the git `ref` that
    is returned. For a task that has landed, use `undo`.
    """
    return {"cancelled": fleet.cancel_many(ids)}


def undo(
    fleet: Fleet,
    id: Id,
    last: Annotated[bool, Meta(description="Revert only its latest follow-up, and keep the work before that.")] = False,
) -> Json:
    """Take back a task that has landed, with its follow-ups. This files a new task that reverts its `commits`, which
    is checked and lands like any other. `dependents` are the tasks that were built on it.
    """
    return vars(fleet.undo(id, last=last))


TOOLS = [
    Tool(add_tasks, Effect.ADDS, for_runs=True),
    Tool(send, Effect.ADDS, for_runs=True),
    Tool(answer, Effect.ADDS),
    Tool(approve, Effect.ADDS),
    Tool(retry, Effect.ADDS),
    Tool(edit_task, Effect.DESTROYS),
    Tool(cancel, Effect.DESTROYS),
    Tool(undo, Effect.DESTROYS),
]
