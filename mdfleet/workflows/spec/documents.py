"""The steps' files: what each must hold. They are read afresh each time, since a person may edit them."""

from __future__ import annotations

import re
from pathlib import Path

from mdfleet import words
from mdfleet.config.loader import load_config
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.model.document import Document
from mdfleet.runs.edit_guard import protected_paths
from mdfleet.system import files
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.spec import task_list
from mdfleet.workflows.spec.outline import Flawed, Outline, numbered
from mdfleet.workflows.spec.state import MOST_FOLLOW_UPS, MOST_TASKS, SpecState, Step
from mdfleet.workflows.spec.task_list import Bounds, Planned

MAX_BYTES = 100_000  # all five must fit in one task, and in a model's context
_LETTERS = {Step.REQUIREMENTS: "R", Step.DESIGN: "D"}
_VERDICT = re.compile(r"[\s#*_>-]*verdict[\s*_]*:[\s*_`]*(pass|fail)", re.I)


def load(path: Path) -> str:
    data = files.read_whole(path, MAX_BYTES + 1)[0] if path.is_file() else b""
    if len(data) > MAX_BYTES:
        raise Flawed([f"It is over the limit of {MAX_BYTES // 1000} kB. Shorten it."])
    try:
        text = Document.decode(data).text
    except BadInput as error:
        raise Flawed([str(error)]) from None
    if not text.strip():
        raise Flawed(["It is missing or empty."])
    return text


def place(context: WorkflowContext, step: Step) -> str:
    return f"notes/{context.lead.id}/{step.file}"


def accepted(context: WorkflowContext, step: Step) -> str:
    """The file of a step that is over. If it has been spoilt since, no later step is to blame."""
    try:
        text = load(context.notes / step.file)
        if step in _LETTERS:
            numbered(text, _LETTERS[step])
    except Flawed as flawed:
        raise MdfleetError(f"{place(context, step)} needs mending. The queue's history has it.\n{flawed}") from None
    return text


def sections(context: WorkflowContext) -> dict[str, str]:
    """Those of the requirements and of the design, by number."""
    found = (numbered(accepted(context, step), letter) for step, letter in _LETTERS.items())
    return {name: text for paper in found for name, text in paper.items()}


def scope(context: WorkflowContext) -> tuple[str, ...]:
    """What the spec's tasks must stay within. Nothing means anywhere."""
    return (*(context.resolved.lane.owns if context.resolved.lane else ()), *context.lead.task.paths)


def examine(context: WorkflowContext, state: SpecState, text: str) -> list[Planned]:
    """Raise Flawed unless `text` will do for the present step. Returns the tasks that it lists."""
    if state.step in _LETTERS:
        numbered(text, _LETTERS[state.step])
    if state.step not in (Step.TASKS, Step.VERIFICATION):
        return []
    settings, within = context.resolved.settings, scope(context)
    bounds = Bounds(
        most=MOST_TASKS if state.step is Step.TASKS else MOST_FOLLOW_UPS,
        sections=list(sections(context)),
        lanes={name: lane.owns for name, lane in load_config(context.board.layout).lanes.items()},
        within=within and (*within, *settings.shared),
        protected=protected_paths(context.board.layout, context.lead.record.claim.repo, settings),
        earlier=state.listed,
    )
    if state.step is Step.VERIFICATION:
        return follow_ups(text, bounds)
    if tasks := task_list.read(text, bounds):
        return tasks
    raise Flawed(["It lists no task. Head each one like `## Task api: Its title`."])


def follow_ups(text: str, bounds: Bounds) -> list[Planned]:
    """The verdict is asked for besides the list, or a list that was not understood would pass for success."""
    tasks = task_list.read(text, bounds)
    verdicts = {found[1].lower() for line in Outline(text).prose if (found := _VERDICT.match(line or ""))}
    named = {f"R{number}" for number in re.findall(r"\bR-?(\d+)", text, re.I)}
    problems = []
    if skipped := [name for name in bounds.sections if re.fullmatch(r"R\d+", name) and name not in named]:
        problems.append(f"It says nothing of {words.listing(skipped, 30)}. Give a finding for each requirement.")
    if len(verdicts) != 1:
        problems.append("It needs one line that reads `Verdict: pass` or `Verdict: fail`.")
    elif "fail" in verdicts and not tasks:
        problems.append("The verdict is fail, but no task follows. Head each one like `## Task fix: Its title`.")
    elif "pass" in verdicts and tasks:
        problems.append("The verdict is pass, yet it lists tasks. Change the verdict, or take them out.")
    if problems:
        raise Flawed(problems)
    return tasks
