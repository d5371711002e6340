"""The operation that files a new task, for a user or for an agent inside a run."""

from __future__ import annotations

import base64
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from mdfleet import words
from mdfleet.api import keys as task_keys
from mdfleet.api.arguments import one_or_many, require_flag, require_path, require_text
from mdfleet.api.errors import BadInput, MdfleetError, NoSuchTask
from mdfleet.api.keys import Keys
from mdfleet.api.session import Session, refused_inside_a_run
from mdfleet.config import locate
from mdfleet.config.loader import load_config
from mdfleet.config.settings import real_path
from mdfleet.model import pasted, task, values
from mdfleet.model.lenient_keys import NOBODY
from mdfleet.model.states import State
from mdfleet.store import drafting
from mdfleet.store.run_folder import AgentRequest, RunFolder
from mdfleet.store.task_file import TaskFile
from mdfleet.system import files


class NewTask(NamedTuple):
    title: str
    description: str
    keys: Keys
    attachments: Mapping[str, bytes]  # The files' contents, by name.


def add(session: Session, title: str, description: str, given: Mapping[str, object]) -> TaskFile:
    """File a task. Besides the task's keys, `given` may hold `attach`, `files` and, inside a run, `wait`."""
    given = dict(given)
    wait = require_flag("wait", given.pop("wait", False))
    new = read_new_task(session, title, description, given)
    if session.run:
        return _add_from_run(session, session.run, new, wait)
    if wait:
        raise MdfleetError("--wait parks the task that is running, so it works only inside a run", "Use --depends-on.")
    return _add_from_user(session, new)


def read_new_task(session: Session, title: object, description: object, given: Mapping[str, object]) -> NewTask:
    given = dict(given)
    attach = given.pop("attach", None)
    uploads = given.pop("files", None)
    title = require_text("title", title)
    description = require_text("description", description)
    own = pasted.split(description)
    new = NewTask(
        title=title.strip() or own.title,
        description=description,
        keys=task_keys.for_new_task(given, own.values),
        attachments=_with_uploads(_read_attachments(session, attach), uploads),
    )
    _require_known_agents(session, new.keys)
    return new


def _read_attachments(session: Session, attach: object) -> dict[str, bytes]:
    if not attach:
        return {}
    from mdfleet.store.attachments import filing as attachments

    folder = session.folder or Path()
    return attachments.read(folder / require_path("attach", name) for name in one_or_many(attach))


def _with_uploads(contents: dict[str, bytes], uploads: object) -> dict[str, bytes]:
    """Add the files that are given by their name and their data, which is bytes or base64 text."""
    if not uploads:
        return contents
    from mdfleet.store.attachments import filing as attachments

    fix = 'For example: [{"name": "shot.png", "data": "iVBORw0KGgo="}]'
    if not isinstance(uploads, list | tuple):
        raise BadInput("`files` must be a list", fix)
    for upload in uploads:
        if not isinstance(upload, Mapping) or upload.keys() != {"name", "data"}:
            raise BadInput("each of `files` must have a `name` and `data`, and nothing else", fix)
        name = require_text("name", upload["name"])
        data = upload["data"]
        if not isinstance(data, bytes):
            try:
                data = base64.b64decode("".join(require_text("data", data).split()), validate=True)
            except ValueError:
                raise BadInput(f"the `data` of {words.one_line(name)} is not base64", fix) from None
        attachments.add_upload(contents, name, data)
    return contents


def save_attachments(session: Session, task_id: str, contents: Mapping[str, bytes]) -> str:
    """Write the files into the queue or, inside a run, into its outbox. Returns the links for the task's text."""
    if not contents:
        return ""
    from mdfleet.store.attachments import filing as attachments

    if session.run:
        folder = session.run.sent_files(task_id)
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in contents.items():
            files.atomic_write(folder / name, data)
    else:
        attachments.save(session.layout, task_id, contents)
    return attachments.listing(session.layout, task_id, contents)


def _require_known_agents(session: Session, keys: Keys) -> None:
    """In a file, `reviewer: Ada` is the user's own note. As a flag or an argument it can only be a mistake."""
    for key in ("escalate", "reviewer"):
        for entry in task_keys.items(keys.get(key, [])):
            name = entry.partition(":")[0]
            settings = load_config(session.layout).settings
            if name.lower() != NOBODY and not settings.find_agent(name):
                raise BadInput(f"{key}: unknown agent {name}", words.suggest(name, settings.agents))


def _add_from_user(session: Session, new: NewTask) -> TaskFile:
    with session.changing("add") as board:
        keys = new.keys | _full_ids(session, new.keys) | location(session, new.keys)
        task_id, text = drafting.draft(board.layout, new.title, new.description, keys)
        text += save_attachments(session, task_id, new.attachments)
        board.file(task_id, text.encode(), session.by, new.title)
    return board.get(task_id) or pending(session, task_id, text)


def _full_ids(session: Session, keys: Keys) -> Keys:
    """Return the keys that name other tasks, with each prefix replaced by the whole id."""
    expanded: Keys = {}
    if "depends_on" in keys:
        expanded["depends_on"] = [_full_id(session, typed) for typed in keys["depends_on"]]
    parent = keys.get("parent")
    if isinstance(parent, str):
        expanded["parent"] = _full_id(session, parent)
    return expanded


def _full_id(session: Session, typed: str) -> str:
    if session.board.record(values.parse_task_id(typed)).state:
        return typed
    try:
        return session.find(typed).id
    except NoSuchTask:
        session.warn(f"Note: there is no task {typed} yet.")
        return typed


def location(session: Session, keys: Keys) -> Keys:
    """Return the keys for the repository and the subfolder, where the queue does not imply them."""
    if "repo" in keys:
        return {"repo": named_repository(session, require_text("repo", keys["repo"]))}
    if not session.layout.central:
        return {}

    folder = session.folder
    checkout = None
    if folder and not folder.is_relative_to(session.layout.root):
        checkout = locate.checkout_of(folder)
    if folder is None or checkout is None:
        if load_config(session.layout).project or not session.can_name_a_repository:
            return {}
        raise BadInput(
            "the central queue needs to know the repository", "Give `repo` (--repo), or add from inside one."
        )

    found: Keys = {"repo": str(locate.project_of(folder))}
    if folder != checkout:
        subfolder = folder.relative_to(checkout).as_posix()
        found["dir"] = keys.get("dir") or subfolder
        if keys.keys() & {"paths", "check", "metric"}:
            session.warn(
                f"Note: the agent starts in {subfolder}/, but paths and commands count from the repository's root."
            )
    return found


def named_repository(session: Session, typed: str) -> str:
    base = session.folder or load_config(session.layout).project or ""
    folder = Path(real_path(typed, str(base)))
    project = locate.project_of(folder)
    if project is None or not folder.is_dir():
        raise BadInput(f"{typed} is not a git repository", "Correct --repo.")
    return str(project)


def _add_from_run(session: Session, run: RunFolder, new: NewTask, wait: bool) -> TaskFile:
    """Leave the task in the run's outbox. The supervisor files it, because a sandboxed agent may not."""
    from mdfleet.runs import requests

    if wait:
        requests.check_may_wait(run)
    keys = keys_from_run(session, run, new.keys)
    task_id, text = drafting.draft(session.layout, new.title, new.description, keys)
    if wait and keys["parent"] in new.keys.get("depends_on", []):
        raise MdfleetError("with --wait, the two tasks would wait for each other", "Leave out one of the flags.")

    text += save_attachments(session, task_id, new.attachments)
    run.post(AgentRequest("add", text, task_id, wait))
    if wait:
        session.warn(f"Stop now. You are resumed, with your work, once {task_id} has landed.")
    return pending(session, task_id, text)


def keys_from_run(session: Session, run: RunFolder, keys: Keys, earlier: int = 0) -> Keys:
    """Return the keys of a task that a run files, or raise if it may not. `earlier` tasks are filed along with it."""
    from mdfleet.runs import requests

    if "reverts" in keys:
        raise refused_inside_a_run("mdfleet undo")
    parent = session.board.require(requests.filer_of(session.board, run.task_id))
    keys = _inherited_keys(parent, keys) | keys | {"parent": parent.id}
    requested = requested_ids(run)  # This is read first, since the supervisor moves ids from here to the record.
    record = session.board.record(parent.id)
    not_yet_filed = requested - set(record.relations.children)
    requests.check_may_file(record, load_config(session.layout).settings, len(not_yet_filed) + earlier)
    return keys


def _inherited_keys(parent: TaskFile, keys: Keys) -> Keys:
    from mdfleet.runs import requests

    inherited = {key: getattr(parent.task, key) for key in requests.INHERITED_KEYS}
    requests.check_inherited_keys(parent.task, inherited | keys)
    return inherited


def requested_ids(run: RunFolder) -> set[str]:
    """The ids of the new tasks in the run's outbox."""
    return {request.task for _, request in run.requests() if request.kind == "add"}


def pending(session: Session, task_id: str, text: str) -> TaskFile:
    """Describe a new task whose file cannot be read, because a supervisor has yet to file it or is moving it."""
    path = session.layout.folders[State.TODO] / f"{task_id}.md"
    return TaskFile(task_id, State.TODO, path, digest="", modified=time.time(), task=task.parse(task_id, text))
