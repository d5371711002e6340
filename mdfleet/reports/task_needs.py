"""The part of "Needs you" that is read from tasks' files and records.

A task that waits for another unfinished task is left out, since the list names the first cause only.
"""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterator

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.model.ownership import PathLock
from mdfleet.model.states import Phase, State
from mdfleet.reports.commands import task_command
from mdfleet.reports.need import Kind, Need
from mdfleet.store.task_file import TaskFile
from mdfleet.store.view import Json, View, pull_request_status

# A supervisor deals with a new or changed file within this many seconds after `settle`.
_GRACE = 10.0


def blocked(task: Json) -> Need:
    """`task` is one of `needs.questions`."""
    fix = "Correct its file, and it goes on."
    if task["answerable"]:
        fix = f'Answer it: `{task_command("answer", task["id"])} "..."`'
    why = task["status"]
    if why.endswith("…") and task["question"]:  # The end of an error often names its cause.
        why = words.one_line(task["question"], 1000)
    return Need.of(Kind.BLOCKED, task["id"], f"{task['id']}: {why}", fix)


def collect(view: View) -> Iterator[Need]:
    for copy in view.snapshot.scan.duplicates:
        if not _will_be_seen_to(view, copy):
            fix = "Delete one of the two, or let `mdfleet run` sort them out."
            yield Need.of(Kind.FILE, copy.id, f"{copy.place} has the name of another task's file", fix)
    stuck_elsewhere = {holder.task for holder in view.snapshot.holders if _is_stuck_elsewhere(holder)}
    for task_file in view.unfinished():
        if task_file.record.phase is Phase.BY_HAND:
            yield from _returned_work(task_file)
        elif task_file.state is State.DOING and task_file.record.phase is Phase.PULL_REQUEST:
            yield from _pull_request(task_file)
        elif task_file.state is not State.BLOCKED:
            yield from _bad_file(view, task_file)
            yield from _red_target(view, task_file)
            yield from _waits(view, task_file, stuck_elsewhere)


def _will_be_seen_to(view: View, task_file: TaskFile) -> bool:
    age = view.snapshot.now - task_file.modified
    return view.supervisor is not None and 0 <= age < view.snapshot.config.settings.settle + _GRACE


def _returned_work(task_file: TaskFile) -> Iterator[Need]:
    """Work that the user has handed in by hand, and that the merge queue has sent back."""
    record = task_file.record
    if record.work.handed_in <= record.claim.time:
        return
    cause = f"{task_file.id}, claimed by {record.claim.person}, did not land"
    messages = [section.text for section in markdown.sections(task_file.text()) if section.name == "Message"]
    if messages:
        cause += ". " + words.one_line(messages[-1].partition("\n")[0])
    yield Need.of(Kind.CLAIM, task_file.id, cause, _end_claim(task_file.id))


def _pull_request(task_file: TaskFile) -> Iterator[Need]:
    record = task_file.record
    if record.pull_request.is_sent:
        cause = f"{task_file.id}: {pull_request_status(record)}"
        yield Need.of(Kind.PULL_REQUEST, task_file.id, cause, "The task is done once that is merged.")


def _end_claim(task_id: str) -> str:
    return f"Hand it in with `mdfleet done --task {shlex.quote(task_id)}`, or run `{task_command('release', task_id)}`."


def _bad_file(view: View, task_file: TaskFile) -> Iterator[Need]:
    if task_file.id not in view.snapshot.waits or _will_be_seen_to(view, task_file):
        return
    problem = view.snapshot.problems.get(task_file.id)
    if problem:
        cause, fix = problem.cause, problem.fix or "Correct its file."
    elif task_file.writing:
        cause, fix = "its file is open for writing", "Close it in the program that writes it."
    elif view.snapshot.unclear_keys(task_file):
        cause, fix = view.snapshot.waits[task_file.id].why, "Change that in its file when it is to run."
    else:
        return
    yield Need.of(Kind.FILE, task_file.id, f"{task_file.id}: {cause}", fix)


def _red_target(view: View, task_file: TaskFile) -> Iterator[Need]:
    if view.is_behind_red_target(task_file):
        cause = f"{task_file.id} cannot land yet: the check already fails on {task_file.record.claim.target}"
        yield Need.of(Kind.LANDING, task_file.id, cause, "Fix that, or file a task that does. It then lands by itself.")


def _waits(view: View, task_file: TaskFile, stuck_elsewhere: Collection[str]) -> Iterator[Need]:
    """Waits for tasks that no supervisor will ever finish."""
    wait = view.wait(task_file)
    if wait is None:
        return
    for other_id in wait.tasks:
        other = view.snapshot.scan.task_files.get(other_id)
        start = f"{task_file.id} waits for {other_id}, which"
        if other_id in stuck_elsewhere:
            cause = f"{task_file.id} waits for the paths of {other_id}, which is claimed by hand or cannot go on"
            yield Need.of(Kind.DEPENDENCY, task_file.id, cause, "See to it in that queue.")
        elif other and other.record.phase is Phase.BY_HAND:
            cause = f"Tasks wait for {other_id}, which is claimed by {other.record.claim.person}"
            yield Need.of(Kind.CLAIM, other_id, cause, _end_claim(other_id))
        elif other and other.empty:
            yield Need.of(Kind.DEPENDENCY, task_file.id, f"{start} is empty", f"Write the task in {other.place}.")
        elif not other and not wait.for_paths:
            why, fix = _dead_end(view, other_id)
            yield Need.of(Kind.DEPENDENCY, task_file.id, f"{start} {why}", f"{fix}, or take it out of depends_on.")


def _is_stuck_elsewhere(holder: PathLock) -> bool:
    return bool(holder.queue) and (holder.is_stuck or holder.phase is Phase.BY_HAND)


def _dead_end(view: View, task_id: str) -> tuple[str, str]:
    """Why a dependency that is not among the unfinished tasks is unmet, and what would meet it."""
    landed = view.board.record(task_id).standing_landing
    if landed and landed.undone_by:
        return "was undone", f"Run `{task_command('retry', task_id)}`"
    if landed and landed.branch:
        return f"is on the branch {landed.branch}", f"Merge that into {landed.target}"
    if landed:
        return f"landed on {landed.target}, and not yet on this task's target", "Pull or push that commit"
    return "is no task", "File it"
