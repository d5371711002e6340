"""What landed, failed and was answered. The trail says what happened and when; the tasks' files add the detail."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence

from mdfleet import words
from mdfleet.config.loader import load_config
from mdfleet.model import markdown
from mdfleet.model.events import PERSON
from mdfleet.model.states import Block, Move, State
from mdfleet.reports.trail import Happening
from mdfleet.store import actions
from mdfleet.store.board import Board
from mdfleet.store.view import Json

_LANDED = re.compile(r"landed as (\w+) on (.+)")
_GAVE_UP = re.compile(r"That was attempt \d+ of \d+\.$")
_TROUBLE = (Block.FAILED, Block.LANDING, Block.BUDGET, Block.BROKEN)


def command(name: str, task_id: str) -> str:
    return shlex.join(["mdfleet", name, *["--"] * task_id.startswith("-"), task_id])


class Outcomes:
    def __init__(self, board: Board, trail: Sequence[Happening]) -> None:
        self._board, self._trail = board, trail
        self._sections: dict[str, list[markdown.Section]] = {}

    def landed(self) -> list[Json]:
        return [self._landing(event, *found.groups()) for event, found in self._finishes() if found]

    def finished(self) -> list[Json]:
        """Done with no commit: a study, or a file that a person moved to `done/`."""
        return [
            self._about(event) | {"why": event.why, "summary": self._board.record(event.task).work.summary or None}
            for event, found in self._finishes()
            if not found
        ]

    def undone(self) -> list[Json]:
        """Also what had landed before the period. An undoing that was itself undone is left out."""
        last = {event.task: event for event in self._events("undone", "restored")}
        return [
            self._about(event) | {"undone_by": event.why.removeprefix("by ")}
            for event in last.values()
            if event.verb == "undone"
        ]

    def failed(self) -> list[Json]:
        """One item for each task, with its last failure. Those that are still not done come first."""
        failures: dict[str, Json] = {}
        for event in self._events(Move.BLOCK.verb, Move.HAND_BACK.verb, Move.RETURN.verb, "follow-up failed"):
            if (told := self._failure(event)) is not None:
                task_file, output = self._board.get(event.task), re.search(r"(?ms)^(`{3,})\w*\n(.*?)\n\1$", told)
                state = task_file.state if task_file else self._board.record(event.task).state
                failures[event.task] = self._about(event) | {
                    "why": event.why,
                    "output": words.tail(output[2], 1000) if output else None,
                    "failures": failures.get(event.task, {}).get("failures", 0) + 1,
                    "state": state.value if state else None,
                }
        # An experiment's trials are expected to fail, and are told of with it.
        failures = {task: failure for task, failure in failures.items() if not re.search(r"\.trial-\d+$", task)}
        return sorted(failures.values(), key=lambda failure: failure["state"] == State.DONE)

    def answered(self) -> list[Json]:
        found, asked = [], {}
        for event in self._events(Move.BLOCK.verb, Move.PAUSE.verb, Move.ANSWER.verb):
            if event.verb != Move.ANSWER.verb:
                asked[event.task] = event.why
            else:
                question = asked.pop(event.task, None) or self._question_before(event)
                found.append(self._about(event) | {"question": question, "answer": event.why, "by": event.by})
        return found

    def _events(self, *verbs: str) -> Iterator[Happening]:
        return (event for event in self._trail if event.task and event.text.startswith(verbs) and event.verb in verbs)

    def _finishes(self) -> Iterator[tuple[Happening, re.Match[str] | None]]:
        return ((event, _LANDED.fullmatch(event.why)) for event in self._events(Move.FINISH.verb))

    def _about(self, event: Happening) -> Json:
        task_file = self._board.get(event.task)
        return {"id": event.task, "title": task_file.task.title if task_file else event.task, "time": event.time}

    def _parts(self, task_id: str) -> list[markdown.Section]:
        if task_id not in self._sections:
            task_file = self._board.get(task_id)
            self._sections[task_id] = markdown.sections(task_file.text()) if task_file and task_file.digest else []
        return self._sections[task_id]

    def _landing(self, event: Happening, commit: str, where: str) -> Json:
        """A task that was run again has a record of its last landing only, but its file keeps all its evidence."""
        record, task_file = self._board.record(event.task), self._board.get(event.task)
        current = (record.landing.commit or "").startswith(commit)
        written = (part.text for part in self._parts(event.task) if part.name == "Evidence")
        lines = next((text for text in written if f"\n- Commit: {commit}" in f"\n{text}"), "").split("\n")
        summary = "\n".join(line[2:] for line in lines if line.startswith(">"))
        git = [
            "git",
            *(
                ["-C", record.claim.repo]
                if record.claim.repo not in ("", load_config(self._board.layout).project)
                else []
            ),
        ]
        if current and record.landing.undone_by:
            undo = None
        elif where.startswith("mdfleet/") and where != record.claim.target:
            undo = shlex.join([*git, "branch", "-D", where]) if current else None
        elif current and task_file and task_file.state is State.DONE:
            undo = command("undo", event.task)
        else:  # `undo` knows only the last landing of a task in done/
            undo = shlex.join([*git, "revert", commit])
        return self._about(event) | {
            "commit": record.landing.commit if current else commit,
            "branch": where,
            "summary": summary or (record.work.summary if current else None) or None,
            "evidence": [line[2:] for line in lines if line.startswith("- ") and not line.startswith("- Commit: ")],
            "undo": undo,
            "undone_by": record.landing.undone_by if current else None,
        }

    def _failure(self, event: Happening) -> str | None:
        """What the task's file says of this event, if it is a failure and not a question or a hand-over."""
        blocked = event.verb == Move.BLOCK.verb
        for part in reversed(self._parts(event.task)):
            if part.name == ("Question" if blocked else "Message") and _begins(part.text, event.why):
                troubled = part.text.endswith(tuple(actions.HINTS[kind] for kind in _TROUBLE))
                return part.text if troubled or not blocked else None
        return "" if event.verb == "follow-up failed" or (blocked and _GAVE_UP.search(event.why)) else None

    def _question_before(self, answer: Happening) -> str | None:
        """For one that was asked before the period."""
        question = found = None
        for part in self._parts(answer.task):
            if part.name == "Question":
                question = words.one_line(re.sub(r"(?m)^> ?", "", part.text.partition("\n\n")[0]), 300)
            elif part.name == "Answer" and _begins(part.text, answer.why):
                found = question
        return found


def answerer(by: str) -> str:
    """The trail cannot know who typed into a file."""
    return f"{by}, in its file" if by == PERSON else by


def _begins(text: str, shortened: str) -> bool:
    return bool(shortened) and words.one_line(text, 400).startswith(shortened.removesuffix("…"))
