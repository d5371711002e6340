"""The report's lists of what landed, finished, failed, was undone and was answered.

The audit trail says what happened and when. The tasks' files and records add the details.
"""

from __future__ import annotations

import functools
import shlex
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from mdfleet import words
from mdfleet.config.loader import load_config
from mdfleet.model import markdown, names
from mdfleet.model.events import REVIEWER, SUPERVISOR, Event
from mdfleet.model.record import LandedCommit
from mdfleet.model.states import Block, State
from mdfleet.model.verbs import Verb
from mdfleet.reports import evidence_section
from mdfleet.reports.commands import task_command
from mdfleet.reports.evidence_section import EvidenceSection
from mdfleet.reports.landings import revert_ids
from mdfleet.store import reverts
from mdfleet.store.audit import legacy_events
from mdfleet.store.audit.reader import AuditEntry
from mdfleet.store.board import Board
from mdfleet.store.view import Json

_FAILURE_KINDS = (Block.FAILED, Block.LANDING, Block.BUDGET, Block.BROKEN)


class Landing(NamedTuple):
    """An item of the report's `landed`, with what is needed to tell whether it is worth reading."""

    item: Json
    landed: LandedCommit
    failures: int  # as the record counts them, which it does only for the task's latest landing


class Outcomes:
    """Each public method returns the items of the report's key of the same name."""

    def __init__(self, board: Board, trail: Sequence[AuditEntry]) -> None:
        self._board = board
        self._trail = trail
        self._revert_ids = revert_ids(trail)
        self._project = load_config(board.layout).project
        self._sections_of = functools.cache(self._read_sections)

    def landed(self) -> list[Landing]:
        landings = []
        for entry in self._entries(Verb.FINISHED):
            event = entry.event
            if event.commit and event.branch:
                landings.append(self._landing(entry, event.commit[:10], event.branch))
        return landings

    def finished(self) -> list[Json]:
        """The tasks that are done with no commit: they changed no file, or a user moved them to `done/`."""
        items = []
        later: Counter[str] = Counter()  # A task's follow-ups may each have ended with no commit.
        for entry in reversed(self._entries(Verb.FINISHED)):
            event = entry.event
            if event.commit:
                continue
            evidence = self._evidence(event.task, "none", later[event.task])
            later[event.task] += 1
            summary = self._board.record(event.task).work.summary
            if event.by == SUPERVISOR:
                summary = evidence.summary or summary
            items.append(self._item(entry) | {"why": event.why, "summary": summary or None} | _denials(evidence))
        return items[::-1]

    def cancelled(self) -> list[Json]:
        """The tasks that were cancelled or deleted before they were done, and have not been filed again."""
        latest = {entry.event.task: entry for entry in self._entries(Verb.CANCELLED, Verb.DELETED)}
        gone = [entry for task_id, entry in latest.items() if self._board.is_missing(task_id)]
        return [self._item(entry) | {"why": _why_cancelled(entry)} for entry in gone]

    def undone(self) -> list[Json]:
        """This includes work that landed before the period, but not work whose revert was itself reverted."""
        latest = {entry.event.task: entry for entry in self._entries(Verb.UNDONE, Verb.RESTORED)}
        items = []
        for entry in latest.values():
            if entry.event.verb == Verb.UNDONE:
                record = self._board.record(entry.event.task)
                reverted = [landed for landed in record.landings if landed.undone_by == entry.event.undone_by]
                follow_up = None
                if reverted and reverts.is_only_follow_up(record, reverted):
                    follow_up = reverted[0].follow_up
                items.append(self._item(entry) | {"undone_by": entry.event.undone_by, "follow_up": follow_up})
        return items

    def failed(self) -> list[Json]:
        """One item for each task, with its last failure. Tasks that are still not done come first."""
        items: dict[str, Json] = {}
        counts: Counter[str] = Counter()
        for entry in self._entries(Verb.BLOCKED, Verb.HANDED_BACK, Verb.RETURNED, Verb.AFTER_LAND_FAILED):
            event = entry.event
            if names.split_trial_id(event.task):
                continue  # An experiment's trials are expected to fail, and are reported with the experiment.
            explanation = self._explanation(event)
            if not _is_failure(event, explanation):
                continue
            counts[event.task] += 1
            items[event.task] = self._item(entry) | {
                "why": event.why,
                "output": evidence_section.output_in(explanation),
                "failures": counts[event.task],
                "state": self._state(event.task),
            }
        return sorted(items.values(), key=lambda item: item["state"] == State.DONE)

    def answered(self) -> list[Json]:
        items = []
        open_questions: dict[str, str] = {}
        for entry in self._entries(Verb.BLOCKED, Verb.PAUSED, Verb.ANSWERED):
            event = entry.event
            if event.verb == Verb.ANSWERED:
                question = open_questions.pop(event.task, None) or self._question_in_file(event)
                items.append(self._item(entry) | {"question": question, "answer": event.why, "by": event.by})
            else:
                open_questions[event.task] = event.why
        return items

    def _entries(self, *verbs: Verb) -> list[AuditEntry]:
        return [entry for entry in self._trail if entry.event.task and entry.event.verb in verbs]

    def _item(self, entry: AuditEntry) -> Json:
        """The keys that every item has."""
        task_id = entry.event.task
        task_file = self._board.get(task_id)
        title = task_file.task.title if task_file else task_id
        return {"id": task_id, "title": title, "time": entry.time}

    def _state(self, task_id: str) -> str | None:
        state = (self._board.get(task_id) or self._board.record(task_id)).state
        return state.value if state else None

    def _read_sections(self, task_id: str) -> list[markdown.Section]:
        task_file = self._board.get(task_id)
        if task_file and task_file.digest:
            return markdown.sections(task_file.text())
        return []

    def _landing(self, entry: AuditEntry, commit: str, branch: str) -> Landing:
        """The record knows each landing, unless the task's file was deleted in a retry or it is from an old queue."""
        task_id = entry.event.task
        record = self._board.record(task_id)
        known = next((each for each in record.landings if each.commit.startswith(commit)), None)
        landed = known or LandedCommit(commit, record.claim.repo or self._project or "", record.claim.target)
        evidence = self._evidence(task_id, commit)
        summary = evidence.summary
        failures = 0
        if landed.commit == record.landing.commit:
            summary = summary or record.work.summary
            failures = record.attempts.failures

        show = ["show", commit]
        if landed.base:  # A pull request may have landed as a merge commit, or as several commits.
            show = ["diff", landed.base[:10], commit]
        item = self._item(entry) | {
            "commit": landed.commit,
            "branch": branch,
            "summary": summary or None,
            "evidence": evidence.facts,
            "output": evidence.output,
            "diff": shlex.join([*self._git_in(landed.repo), *show]),
            "undo": self._undo_command(task_id, commit, branch, known),
            "undone_by": landed.undone_by,
            "approved": landed.approved,
            "is_revert": task_id in self._revert_ids,
            "follow_up": landed.follow_up,
            **_denials(evidence),
        }
        return Landing(item, landed, failures)

    def _evidence(self, task_id: str, commit: str, skip: int = 0) -> EvidenceSection:
        """The latest evidence for this commit, after the latest `skip` of those."""
        sections = [section for section in reversed(self._sections_of(task_id)) if section.name == "Evidence"]
        parsed = [evidence_section.parse(section.text) for section in sections]
        matching = [evidence for evidence in parsed if evidence.commit.startswith(commit)]
        return next(iter(matching[skip:]), EvidenceSection())

    def _git_in(self, repo: str) -> list[str]:
        if repo in ("", self._project):
            return ["git"]
        return ["git", "-C", repo]

    def _undo_command(self, task_id: str, commit: str, branch: str, landed: LandedCommit | None) -> str | None:
        if landed and landed.undone_by:
            return None

        record = self._board.record(task_id)
        place = landed or record.claim
        git = self._git_in(place.repo)
        is_on_own_branch = branch.startswith("mdfleet/") and branch != place.target
        if is_on_own_branch:
            is_latest = landed and landed == record.last_landing
            return shlex.join([*git, "branch", "-D", branch]) if is_latest else None

        # A landing gets the `mdfleet undo` that takes it back with what came after it, and nothing from before it.
        if landed and self._board.get(task_id):
            if landed == reverts.to_undo(record)[-1]:
                return task_command("undo", task_id)
            if [landed] == reverts.to_undo(record, last=True):
                return f"{task_command('undo', task_id)} --last"
        return shlex.join([*git, "revert", commit])

    def _explanation(self, event: Event) -> str:
        """The section that the event added to the task's file. Empty if it added none, or the file is gone."""
        name = "Question" if event.verb == Verb.BLOCKED else "Message"
        for section in reversed(self._sections_of(event.task)):
            if section.name == name and _starts_with_reason(section.text, event):
                return section.text
        return ""

    def _question_in_file(self, answer: Event) -> str | None:
        """Find the question that an answer replies to. The trail lacks it if it was asked before the period."""
        last_asked = None
        answered = None
        for section in self._sections_of(answer.task):
            if section.name == "Question":
                first_paragraph = section.text.partition("\n\n")[0]
                last_asked = words.one_line(markdown.unquote(first_paragraph), 300)
            elif section.name == "Answer" and _starts_with_reason(section.text, answer):
                answered = last_asked
        return answered


def _denials(evidence: EvidenceSection) -> Json:
    return {"denials": evidence.denials, "denied": evidence.denied}


def _is_failure(event: Event, explanation: str) -> bool:
    """Tell a failure from a question, a reviewer's rejection, or a hand-over to a fresh conversation."""
    if event.verb == Verb.AFTER_LAND_FAILED:
        return True
    if event.by.startswith(REVIEWER):
        return False  # A rejection costs no attempt. It is told as a reason to read the landing.
    if event.verb != Verb.BLOCKED:
        return bool(explanation)
    if not explanation:
        return event.attempt > 0  # The task used up its attempts.
    kind = event.block or legacy_events.failure_kind(explanation)
    return kind in _FAILURE_KINDS


def _starts_with_reason(text: str, event: Event) -> bool:
    """An event's reason is on one line, and may have been shortened."""
    return bool(event.why) and words.one_line(text, 400).startswith(event.why.removesuffix("…"))


def _why_cancelled(entry: AuditEntry) -> str:
    if entry.event.verb == Verb.DELETED:
        return f"its file was deleted {entry.event.why}".strip()
    return entry.event.why or "its file was deleted"
