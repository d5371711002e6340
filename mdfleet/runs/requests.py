"""Carrying out what an agent asks for from inside its run: `mdfleet add`, `send`, `remember` and a trial's `ask`.

An agent can write a request by hand, so every rule that those commands apply is applied here again.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from mdfleet import words
from mdfleet.config import locate
from mdfleet.config.loader import load_config
from mdfleet.config.settings import Settings
from mdfleet.errors import MdfleetError
from mdfleet.model import names
from mdfleet.model.record import Record, Relations
from mdfleet.model.task import Task
from mdfleet.model.verbs import Verb
from mdfleet.store import actions, drafting, task_ids, trial_questions
from mdfleet.store.attachments import filing
from mdfleet.store.board import Board, Stale
from mdfleet.store.notes import ideas
from mdfleet.store.run_folder import ENDINGS, AgentRequest, RunFolder
from mdfleet.store.task_log import TaskLog
from mdfleet.system import files

# A task filed from a run takes these keys from its parent, so that an agent cannot avoid a review or reach another
# repository by filing a task.
INHERITED_KEYS = ("repo", "target", "land", "plan", "reviewer", "test_changes")
# These only add a review, so an agent may set them.
_STRICTER_VALUES = {"land": "review", "plan": "approve", "test_changes": "hold"}


def serve(board: Board, folder: RunFolder) -> None:
    """Carry out the requests in the run's outbox. Those that end the run stay there until it is over."""
    for path, request in folder.requests():
        if request.kind in ENDINGS and not _is_question_of_trial(folder, request):
            continue
        is_being_edited = False
        try:
            _carry_out(board, folder, request)
        except Stale:
            is_being_edited = True
        except MdfleetError as error:
            TaskLog(board.layout, folder.task_id).write(f"{request.kind} was refused: {error}", "mdfleet")
        if not board.layout.present:  # The request is kept, and is carried out once the queue is back.
            raise locate.vanished_error(board.layout)
        if is_being_edited:
            return  # The requests wait, in their order, for the next call.
        path.unlink(missing_ok=True)


def filer_of(board: Board, task_id: str) -> str:
    """The parent of the tasks that this task's agent files. A trial is soon gone, so it files for its experiment."""
    record = board.record(task_id)
    if record.step and record.is_trial:
        return record.step.parent
    return task_id


def may_file(board: Board, task_id: str, settings: Settings) -> bool:
    try:
        check_may_file(board.record(filer_of(board, task_id)), settings)
    except MdfleetError:
        return False
    return True


def check_may_wait(folder: RunFolder) -> None:
    if folder.info().is_trial:
        raise MdfleetError("a trial does not wait for a task, whose change would not reach it", "Leave out --wait.")


def check_may_file(record: Record, settings: Settings, pending: int = 0) -> None:
    """Raise unless this filer may file one more task. `pending` counts those still in the run's outbox."""
    fix = "Do the work yourself, or use `mdfleet ask`."
    if record.step:
        raise MdfleetError(f"a run that works for {record.step.parent} cannot file tasks", "Put it in your summary.")
    if record.relations.depth >= settings.max_depth:
        raise MdfleetError(f"agents may file tasks only {settings.max_depth} deep (max_depth)", fix)
    if len(record.relations.children) + pending >= settings.max_filed:
        raise MdfleetError(f"a task may file at most {settings.max_filed} others (max_filed)", fix)


def check_may_send(folder: RunFolder) -> None:
    """A reviewer's note would send the work back to its author, in a round that `review_rounds` does not count."""
    if folder.info().reviewing:
        raise MdfleetError("a reviewer sends no notes", 'Say what must change with `mdfleet reject "..."`.')


def check_inherited_keys(parent: Task, keys: Mapping[str, object]) -> None:
    """Raise unless a task that the parent's agent files may have these values for the `INHERITED_KEYS`."""
    for key in INHERITED_KEYS:
        inherited = getattr(parent, key)
        if keys.get(key) not in (inherited, _STRICTER_VALUES.get(key, inherited)):
            fix = f"Leave out --{key.replace('_', '-')}."
            raise MdfleetError(f"a task filed from a run takes `{key}` from its parent", fix)


def _is_question_of_trial(folder: RunFolder, request: AgentRequest) -> bool:
    return request.kind == "ask" and folder.info().is_trial


def _carry_out(board: Board, folder: RunFolder, request: AgentRequest) -> None:
    by = f"the agent of {folder.task_id}"
    step = board.record(folder.task_id).step
    if request.kind == "add":
        _add(board, folder, request, by)
    elif request.kind == "ask" and step:
        trial_questions.file(board, step.parent, step.trial, request, by)
    elif request.kind == "note" and step and step.trial and request.task == step.parent:
        ideas.add(board.layout, step.parent, step.trial, [request.text])
    elif request.kind == "note":
        check_may_send(folder)
        with board.locked():
            actions.send_note(board, task_ids.find_task(board, request.task), request.text, by, quoted=True)
    elif request.kind == "remember":
        config = load_config(board.layout)
        lane = config.lane(request.task)
        if lane:
            if lane != config.lane(_task_of(board, folder.task_id).lane or ""):
                raise MdfleetError(f"this task is not in lane {lane.name}")
            with board.locked():
                _remember(board, folder.task_id, lane.name, request.text, by)


def _task_of(board: Board, task_id: str) -> Task:
    """Raises Stale while the task's file is missing, half written or invalid."""
    task_file = board.require(task_id)
    if task_file.error or task_file.empty or task_file.writing:
        raise Stale(task_id)
    return task_file.task


def _remember(board: Board, task_id: str, lane: str, fact: str, by: str) -> None:
    """Runs are given only the last lines of a lane's memory, so a fact that is learned again moves to the end."""
    path = board.layout.lane_memory(lane)
    line = f"- {words.one_line(fact, 300)}"
    memory = files.read_text(path).splitlines()
    if memory and memory[-1] == line:
        return
    others = [old for old in memory if old != line]
    board.layout.make(path.parent)
    files.atomic_write(path, "\n".join([*others, line]) + "\n")
    board.note(task_id, Verb.REMEMBERED, by, f"for lane {lane}: {fact}")


def _add(board: Board, folder: RunFolder, request: AgentRequest, by: str) -> None:
    """File a task for the agent. This is safe to repeat, in case a crash comes before the request is deleted."""
    if request.wait:
        check_may_wait(folder)
    filer = filer_of(board, folder.task_id)
    record = board.record(filer)
    child_id = request.task
    is_valid_id = "/" not in child_id and names.task_id(f"{child_id}.md") == child_id
    if not is_valid_id or child_id in record.relations.children:
        return
    existing = board.get(child_id)
    if not existing:
        _file_child(board, folder, filer, request, by)  # Attachments may be large, so this is done without the lock.
    elif existing.record.relations.depth != record.relations.depth + 1:  # A crash did not leave it here.
        raise MdfleetError(f"there is already a task {child_id}")

    with board.locked():
        record = board.record(filer)
        relations = replace(record.relations, children=(*record.relations.children, child_id))
        if request.wait:
            relations = replace(relations, awaits=(*relations.awaits, child_id))
        board.save_record(filer, replace(record, relations=relations))


def _file_child(board: Board, folder: RunFolder, filer: str, request: AgentRequest, by: str) -> None:
    parent = board.record(filer)
    config = load_config(board.layout)
    check_may_file(parent, config.settings)
    child_id = request.task
    if names.is_readme(f"{child_id}.md") or board.record(child_id).state or board.lookalike(child_id):
        raise MdfleetError(f"the id {child_id} is taken")
    data = request.text.encode(errors="replace")
    task = drafting.validate(config, child_id, data)
    if task.reverts:
        raise MdfleetError("only a person may undo a task")
    if task.parent not in (None, filer):
        raise MdfleetError(f"the `parent` of a task filed from this run is {filer}")
    check_inherited_keys(_task_of(board, filer), vars(task))

    sent = folder.sent_files(child_id)
    attachments = [sent / name for name in files.list_folder(sent)]
    # Following a symlink would let the agent have the supervisor read what its own sandbox may not.
    attachments = [path for path in attachments if path.resolve() == path]
    filing.save(board.layout, child_id, filing.read(attachments))

    relations = Relations(depth=parent.relations.depth + 1, sponsor=parent.relations.sponsor)
    board.file(child_id, data, by, task.title, Record(relations=relations))
