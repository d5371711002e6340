"""Carrying out what an agent asks for from inside its run."""

from __future__ import annotations

from dataclasses import replace

from mdfleet import words
from mdfleet.config.loader import load_config
from mdfleet.config.settings import Settings
from mdfleet.errors import MdfleetError
from mdfleet.model import names
from mdfleet.model.record import Record, Relations
from mdfleet.model.verbs import Verb
from mdfleet.store import actions
from mdfleet.store.attachments import filing
from mdfleet.store.board import Board
from mdfleet.store.run_folder import ENDINGS, Request, RunFolder
from mdfleet.store.task_log import TaskLog
from mdfleet.system import files


def serve(board: Board, folder: RunFolder) -> None:
    for path, request in folder.requests():
        if request.kind not in ENDINGS:
            with board.locked():
                try:
                    _carry_out(board, folder, request)
                except MdfleetError as error:
                    TaskLog(board.layout, folder.task_id).write(f"{request.kind} was refused: {error}", "mdfleet")
            path.unlink(missing_ok=True)


def check_may_file(record: Record, settings: Settings, pending: int = 0) -> None:
    fix = "Do the work yourself, or use `mdfleet ask`."
    if record.step:
        raise MdfleetError(f"a run that works for {record.step.parent} cannot file tasks", "Put it in your summary.")
    if record.relations.depth >= settings.max_depth:
        raise MdfleetError(f"agents may file tasks only {settings.max_depth} deep (max_depth)", fix)
    if len(record.relations.children) + pending >= settings.max_filed:
        raise MdfleetError(f"a task may file at most {settings.max_filed} others (max_filed)", fix)


def _carry_out(board: Board, folder: RunFolder, request: Request) -> None:
    task_id = folder.task_id
    by = f"the agent of {task_id}"
    if request.kind == "add":
        _add(board, folder, request, by)
    elif request.kind == "note":
        actions.send_note(board, actions.resolve(board, request.task), request.text, by, quoted=True)
    elif request.kind == "remember" and (lane := load_config(board.layout).lane(request.task)):
        _remember(board, task_id, lane.name, request.text, by)


def _remember(board: Board, task_id: str, lane: str, fact: str, by: str) -> None:
    """Runs are given the latest lines, so a fact that is learned again moves to the end."""
    path, line = board.layout.lane_memory(lane), f"- {words.one_line(fact, 300)}"
    memory = files.read_text(path).splitlines()
    if memory[-1:] != [line]:
        board.layout.make(path.parent)
        files.atomic_write(path, "\n".join([*(old for old in memory if old != line), line, ""]))
        board.note(task_id, Verb.REMEMBERED, by, f"for lane {lane}: {fact}")


def _add(board: Board, folder: RunFolder, request: Request, by: str) -> None:
    """Safe to repeat, should a crash come before the request is deleted."""
    task_id = folder.task_id
    record, child = board.record(task_id), request.task
    if child in record.relations.children or "/" in child or names.task_id(f"{child}.md") != child:
        return
    if not board.get(child):
        check_may_file(record, load_config(board.layout).settings)
        data = request.text.encode(errors="replace")
        title = actions.validate(load_config(board.layout), child, data).title
        sent = [folder.sent_files(child) / name for name in files.names_in(folder.sent_files(child))]
        # A symlink would have the supervisor read what the run's sandbox may not.
        filing.keep(board.layout, child, filing.read(file for file in sent if file.resolve() == file))
        board.file(
            child,
            data,
            by,
            title,
            Record(relations=Relations(depth=record.relations.depth + 1, sponsor=record.relations.sponsor)),
        )
    relations = replace(record.relations, children=(*record.relations.children, child))
    if request.wait:
        relations = replace(relations, awaits=(*relations.awaits, child))
    board.save_record(task_id, replace(record, relations=relations))
