"""What a person needs to see before they answer a blocked task: its details, its checks and its files."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from mdfleet.api import diffs
from mdfleet.errors import MdfleetError
from mdfleet.landing import evidence as landing_evidence
from mdfleet.landing.gates import accidents
from mdfleet.model import markdown
from mdfleet.model.states import Block
from mdfleet.store import questions
from mdfleet.store.board import Board
from mdfleet.store.task_file import TaskFile
from mdfleet.store.view import Json
from mdfleet.system import files
from mdfleet.web import diff_view
from mdfleet.workflows.comparison import report, standings
from mdfleet.workflows.experiment.ending.nights import CANNOT_GO_ON
from mdfleet.workflows.experiment.results import figures
from mdfleet.workflows.experiment.saved import read_state

_FACT = re.compile(r"- [A-Z][\w ]*: ")
_WORRYING_FACT = re.compile(r"^- (Warning|Old tests: failed|Review: [^:*]*? (?:still doubts|rejected|gave no verdict))")
_SAID_BY_THE_CARD = ("Without an answer by ", "Type no to cancel the task.")
_NO_REMARKS = (">", "Yes takes the draft ", "End of ")  # A spec's draft, and the lines around it that are for its file.
_EDITS_COUNT = "- A yes takes the draft with any changes that you make under Edit. Other answers are feedback."
_DRAFTS_DIFFER = "**The draft has been edited. Approve takes the edits to both copies.** The task's file has this one:"
_NOTHING_BUILT = "- No check has run yet: there is only text to approve."
_NO_RESULT = "- No check result is recorded for this work."
_NOT_YET_CHECKED = "- No check has run on this hand-in yet. The checks run before it lands."
_CHECKED_AGAIN = "- The checks run again before it lands."
_GAINS_NOT_CHECKED = "- No check has run yet on the gains as they would land. The checks run before they do."
_RAISE_A_LIMIT = "Limits count all its nights together. Its results so far are kept."


@dataclass
class Evidence:
    details: list[str] = field(default_factory=list)  # This and `facts` are pieces of markdown.
    facts: list[str] = field(default_factory=list)
    changes: Json | None = None  # see `diff_view.summary`
    entries: list[Json] = field(default_factory=list)  # of a comparison

    @property
    def is_of_work(self) -> bool:
        """Whether it is about something to approve, and not only the details of a question."""
        return bool(self.facts or self.entries)


def gather(board: Board, task_file: TaskFile, text: str) -> Evidence:
    """`text` is that of the task's file. One task whose work cannot be read must not take the board down with it."""
    try:
        return _gather(board, task_file, _details(task_file, text))
    except MdfleetError as error:
        return Evidence(facts=[f"- Its work cannot be read: {markdown.escape(str(error))}"])


def _gather(board: Board, task_file: TaskFile, details: str) -> Evidence:
    record = task_file.record
    question = record.question
    if question.kind is Block.PLAN:
        return Evidence([markdown.unquote(details)], [_NOTHING_BUILT])
    if question.kind is Block.REVIEW:
        return _of_review(board, task_file, details)
    if question.kind is Block.LANDING:
        return _of_refused_landing(board, task_file, details)
    if question.for_review:
        facts = [*record.review.results, *landing_evidence.tests_and_reviews(record)]
        return Evidence([details], _with_a_check(facts), _changes(board, task_file))
    if question.kind is Block.FAILED:
        return Evidence([details.replace("move this file back to todo/", "press Try again")])
    if question.kind is not Block.DECISION or question.held_by:
        return Evidence([details])
    if task_file.task.rivals:
        state = standings.read(board, task_file)
        return Evidence(entries=[report.describe_entry(state, entry) for entry in state.entries])
    if task_file.task.experiment:
        summary = _quoted_part(details) or details  # The rest tells how to answer in the file.
        if asks_for_higher_limit(task_file):
            summary = _RAISE_A_LIMIT
        if has_no_gains_to_land(task_file):
            return Evidence([summary])
        return Evidence([summary], [*_holdout(board, task_file), _GAINS_NOT_CHECKED], _changes(board, task_file))
    return _of_spec(board, task_file, details)


def _details(task_file: TaskFile, text: str) -> str:
    """The last question in the file, without its opening, its options and the hint on where to type."""
    question = task_file.record.question
    asked = [section.text for section in markdown.sections(text) if section.name == "Question"]
    if not asked or not question.kind:
        return ""
    without_hint, _, _ = asked[-1].rpartition("\n\n")
    details = without_hint.removesuffix(markdown.choices(question.options))
    _, *paragraphs = details.split("\n\n")
    return "\n\n".join(each for each in paragraphs if not each.startswith(_SAID_BY_THE_CARD)).strip()


def _quoted_part(details: str) -> str:
    return markdown.unquote("\n".join(line for line in details.split("\n") if line.startswith(">")))


def _changes(board: Board, task_file: TaskFile) -> Json | None:
    return diff_view.summary(diffs.of_task(board.layout, task_file))


def _holdout(board: Board, task_file: TaskFile) -> list[str]:
    """An experiment's file leaves its holdout out, because agents read that file."""
    if not task_file.task.experiment:
        return []
    state = read_state(board.layout, task_file)
    if not state or not state.holdout:
        return []
    return [f"- Holdout: {figures.format_change(state, state.holdout)}"]


def _with_a_check(facts: list[str]) -> list[str]:
    if any(fact.startswith("- Check: ") for fact in facts):
        return facts
    return [_NO_RESULT, *facts]


def _of_review(board: Board, task_file: TaskFile, details: str) -> Evidence:
    """An agent's words are quoted or fenced in the file, so none of them is taken for a fact."""
    record = task_file.record
    facts = [line for line in markdown.outside_code(details).lines if line and _FACT.match(line)]
    shown = [record.work.summary, landing_evidence.old_tests_output(record)]
    if record.review.stage == "ended" and not record.is_approved_by_reviewer:
        verdict = record.review.verdicts[-1]
        shown += ["**From the review:**", markdown.quote(verdict.text), *verdict.details]
    facts = [_WORRYING_FACT.sub(r"- **\1**", fact) for fact in _with_a_check(facts)]
    return Evidence(shown, [*facts, *_holdout(board, task_file)], _changes(board, task_file))


def _of_refused_landing(board: Board, task_file: TaskFile, details: str) -> Evidence:
    record = task_file.record
    facts = [_NOT_YET_CHECKED]
    if not asks_about_accident(task_file):
        facts = [*record.pull_request.results, *landing_evidence.tests_and_reviews(record), _CHECKED_AGAIN]
    return Evidence([details], facts, _changes(board, task_file))


def asks_about_accident(task_file: TaskFile) -> bool:
    """Whether a gate holds the work for what looks like an accident, such as a key or a file over the size limit."""
    question = task_file.record.question
    return question.kind is Block.LANDING and (question.text or "").endswith(accidents.QUESTION)


def asks_for_higher_limit(task_file: TaskFile) -> bool:
    """Whether an experiment was told to go on, and has met one of its limits already."""
    question = task_file.record.question
    return question.kind is Block.DECISION and (question.text or "").startswith(CANNOT_GO_ON)


def has_no_gains_to_land(task_file: TaskFile) -> bool:
    """An experiment at its limit offers a no only if there are gains that it could discard."""
    return asks_for_higher_limit(task_file) and "no" not in task_file.record.question.options


def _of_spec(board: Board, task_file: TaskFile, details: str) -> Evidence:
    """The document is in the notes and is quoted in the task's file, and the user may have edited either copy."""
    path = questions.document_in_question(board.layout, task_file)
    if not path:
        return Evidence([details], [_NOTHING_BUILT])
    document = files.read_text(path)
    quoted = _quoted_part(details)
    shown = [document]
    if quoted.split() != document.split():
        shown += ["---", _DRAFTS_DIFFER, markdown.quote(quoted, len(quoted))]
    remarks = "\n".join(line for line in details.split("\n") if not line.startswith(_NO_REMARKS)).strip()
    if remarks:
        shown += ["---", remarks]
    return Evidence(shown, [_NOTHING_BUILT, _EDITS_COUNT])
