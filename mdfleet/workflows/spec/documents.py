"""Loads a spec's documents and checks what each must hold. None is cached, since the user may edit them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mdfleet import words
from mdfleet.config.loader import load_config
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.model import markdown
from mdfleet.model.document import Document, visible_text
from mdfleet.runs.edit_guard import protected_paths
from mdfleet.system import files
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.spec import task_list
from mdfleet.workflows.spec.outline import InvalidDocument, numbered_sections
from mdfleet.workflows.spec.planned_task import PlannedTask, TaskListRules, unserved
from mdfleet.workflows.spec.state import MAX_FOLLOW_UPS_PER_ROUND, MAX_TASKS, SpecDocument, SpecState

# All five documents together must fit in one task, and in a model's context.
MAX_BYTES = 100_000
CONFLICT_START = "<<<<<<< notes/"
SECTION_LETTERS = {SpecDocument.REQUIREMENTS: "R", SpecDocument.DESIGN: "D"}
_VERDICT = re.compile(r"[\s#*_>-]*verdict[\s*_]*:[\s*_`]*(pass|fail)", re.I)


def load(path: Path) -> str:
    """Read a document. Raise InvalidDocument if it is missing, empty, too large or not text."""
    data = b""
    if path.is_file():
        data, _ = files.read_up_to(path, MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InvalidDocument([f"It is over the limit of {MAX_BYTES // 1000} kB. Shorten it."])
    try:
        text = Document.decode(data).text
    except BadInput as error:
        raise InvalidDocument([str(error)]) from None
    if not text.strip():
        raise InvalidDocument(["It is missing or empty."])
    return text


def fingerprint(text: str) -> str:
    """Hash a text. Blank lines and spaces at the ends of lines, which editors change unasked, do not count."""
    lines = [line.rstrip() for line in visible_text(words.printable(text)).strip().split("\n")]
    return files.digest("\n".join(line for line in lines if line).encode())


def read_draft(context: WorkflowContext, document: SpecDocument) -> str:
    """Read what can be read of a document, even if it is not usable."""
    path = context.notes / document.file_name
    try:
        return load(path)
    except InvalidDocument:
        return files.read_text(path)


def load_approved(context: WorkflowContext, document: SpecDocument) -> str:
    """Read an approved document. Damage to it is not the fault of a later step, so it raises no InvalidDocument."""
    try:
        text = load(context.notes / document.file_name)
        if document in SECTION_LETTERS:
            numbered_sections(text, SECTION_LETTERS[document])
    except InvalidDocument as error:
        path = path_in_queue(context, document)
        cause = f"{path} cannot be used any more. Correct it, or restore it from the queue's history."
        raise MdfleetError(f"{cause}\n{error}") from None
    return text


def load_sections(context: WorkflowContext) -> dict[str, str]:
    """Read the numbered sections of the requirements and of the design."""
    sections: dict[str, str] = {}
    for document, letter in SECTION_LETTERS.items():
        sections |= numbered_sections(load_approved(context, document), letter)
    return sections


def left_out(context: WorkflowContext, tasks: Sequence[PlannedTask]) -> list[str]:
    """Name the requirements that none of the tasks serves."""
    return unserved(tasks, _load_requirements(context))


def may_drop_tasks(context: WorkflowContext, state: SpecState) -> bool:
    """Whether the step has feedback that may ask for a requirement's only task to go, and a user to confirm that."""
    return state.document is SpecDocument.TASKS and bool(state.new_feedback) and not context.parent.task.auto


def path_in_queue(context: WorkflowContext, document: SpecDocument) -> str:
    return f"notes/{context.parent.id}/{document.file_name}"


def spec_paths(context: WorkflowContext) -> tuple[str, ...]:
    """The paths that the spec's tasks must stay within. If there are none, the tasks may change anything."""
    paths = context.parent.task.paths
    if context.resolved.lane:
        return (*context.resolved.lane.owns, *paths)
    return tuple(paths)


def validate(context: WorkflowContext, state: SpecState, text: str, *, complete: bool = False) -> list[PlannedTask]:
    """Check `text` as the current document, and return the tasks that it lists. Raise InvalidDocument if it fails.

    A `complete` task list serves every requirement, but for those that the user has left out.
    """
    if f"\n{CONFLICT_START}" in f"\n{text}":
        cause = "The same lines were edited in the notes and in the spec's file."
        raise InvalidDocument([f"{cause} Keep what is right between <<<<<<< and >>>>>>>, and delete the marks."])
    if state.document in SECTION_LETTERS:
        numbered_sections(text, SECTION_LETTERS[state.document])
    if state.document is SpecDocument.VERIFICATION:
        return parse_verification(text, _task_list_rules(context, state, MAX_FOLLOW_UPS_PER_ROUND))
    if state.document is not SpecDocument.TASKS:
        return []

    rules = _task_list_rules(context, state, MAX_TASKS)
    if complete:
        requirements = _load_requirements(context)
        to_serve = {name: section for name, section in requirements.items() if name not in state.left_out}
        rules = replace(rules, to_serve=to_serve)
    tasks = task_list.parse(text, rules)
    if not tasks:
        raise InvalidDocument(["It lists no task. Head each one like `## Task api: Its title`."])
    return tasks


def parse_verification(text: str, rules: TaskListRules) -> list[PlannedTask]:
    """Return the follow-up tasks, of which there are none if the verdict is a pass.

    The verdict must be stated as well. Otherwise a task list that was not understood would be taken for a pass.
    """
    tasks = task_list.parse(text, rules)
    problems = []

    requirements = [name for name in rules.sections if re.fullmatch(r"R\d+", name)]
    mentioned = {f"R{number}" for number in re.findall(r"\bR-?(\d+)", text, re.I)}
    skipped = [name for name in requirements if name not in mentioned]
    if skipped:
        problems.append(f"It says nothing of {words.listing(skipped, 30)}. Give a finding for each requirement.")

    matches = [_VERDICT.match(line) for line in markdown.outside_code(text).lines if line]
    verdicts = {match[1].lower() for match in matches if match}
    if len(verdicts) != 1:
        problems.append("It needs one line that reads `Verdict: pass` or `Verdict: fail`.")
    elif "fail" in verdicts and not tasks:
        problems.append("The verdict is fail, but no task follows. Head each one like `## Task fix: Its title`.")
    elif "pass" in verdicts and tasks:
        problems.append("The verdict is pass, yet it lists tasks. Change the verdict, or take them out.")

    if problems:
        raise InvalidDocument(problems)
    return tasks


def _load_requirements(context: WorkflowContext) -> dict[str, str]:
    return numbered_sections(load_approved(context, SpecDocument.REQUIREMENTS), "R")


def _task_list_rules(context: WorkflowContext, state: SpecState, max_tasks: int) -> TaskListRules:
    settings = context.resolved.settings
    allowed_paths = spec_paths(context)
    if allowed_paths:
        allowed_paths += tuple(settings.shared)
    return TaskListRules(
        max_tasks,
        sections=list(load_sections(context)),
        lane_paths={name: lane.owns for name, lane in load_config(context.board.layout).lanes.items()},
        allowed_paths=allowed_paths,
        protected=protected_paths(context.board.layout, context.parent.record.claim.repo, settings),
        earlier_ids=state.listed_ids,
    )
