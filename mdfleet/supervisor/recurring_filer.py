"""Takes the recurring tasks' turns. Only `when` runs in a worker thread; the loop's thread files and records."""

from __future__ import annotations

import time
from collections.abc import Callable, Container
from dataclasses import replace
from functools import partial

from mdfleet.config.resolved import ResolvedSettings
from mdfleet.recurring import condition, history, instance, misplaced, survey
from mdfleet.recurring.condition import Outcome
from mdfleet.recurring.history import Skip
from mdfleet.recurring.survey import Recurrence, Survey
from mdfleet.recurring.template import Template
from mdfleet.store.board import Board
from mdfleet.store.board_snapshot import BoardSnapshot
from mdfleet.store.notices import Notices
from mdfleet.store.reconcile.debouncer import SAVE_GRACE
from mdfleet.supervisor.timers import Timer
from mdfleet.supervisor.workers import Workers

_POLL = 0.5  # how soon a file that is being saved is looked at again


class RecurringFiler:
    def __init__(
        self,
        board: Board,
        workers: Workers,
        notices: Notices,
        say: Callable[[str], None],
        should_stop: Callable[[], bool],
    ) -> None:
        self._board = board
        self._workers = workers
        self._notices = notices
        self._say = say
        self._should_stop = should_stop
        self._first_digests: dict[str, str] = {}  # by name, each file as it was first seen
        self._gone_since: dict[str, float] = {}  # by name; this and `_missing_since` are on the monotonic clock
        self._holders: dict[str, str] = {}  # by name, the instance that last held a turn back
        self._missing_since: dict[str, float] = {}  # by id, for such instances
        self._outcomes: dict[str, tuple[str, Outcome]] = {}  # by name, the file's digest and how its `when` ended
        self._have_had_a_turn: set[str] = set()
        self._hinted: set[str] = set()
        # A supervisor that stops when it is idle sets this, or a short interval would keep it busy for ever.
        self.one_turn_each = False

    def take_turns(self, snapshot: BoardSnapshot, busy: Container[str], paused: bool) -> list[Timer]:
        """`busy` are the tasks whose runs have not ended. Returns the times at which there is more to do."""
        now = snapshot.now
        time.tzset()  # A laptop may have travelled to another time zone.
        found = survey.take(self._board, snapshot)
        self._stop_schedules_of_deleted_files(found)
        if found.histories != history.load(self._board.layout):
            history.save(self._board, found.histories)
        self._clear_mended_notices(found)

        timers = []
        errors = {}
        for recurrence in found.recurrences:
            template = recurrence.template
            quiet_at = self._quiet_at(template, snapshot)
            if quiet_at:
                timers.append(Timer(quiet_at, worth_waiting_for=recurrence.is_due(now) and not template.writing))
            elif template.error:
                errors[template.name] = f"{template.place} files nothing: {template.error}"
            elif recurrence.due and recurrence.due > now:
                timers.append(Timer(recurrence.due, worth_waiting_for=False))
            elif recurrence.held_by:
                self._holders[template.name] = recurrence.held_by
                self._missing_since.pop(recurrence.held_by, None)
            elif self._awaits_last_instance(recurrence, busy):
                timers.append(Timer(now + _POLL, worth_waiting_for=True))
            elif recurrence.due and not paused:
                step = partial(self._take_turn, recurrence, snapshot)
                self._workers.failures.attempt_in_loop(f"filing {template.place}", step, task_id="")
                continue
            self._outcomes.pop(template.name, None)
        self._notices.replace("recurring", errors)
        self._hint_at_misplaced(snapshot)
        return timers

    def _quiet_at(self, template: Template, snapshot: BoardSnapshot) -> float | None:
        """When to look again at a file that may be half typed. As in `todo/`, one that arrives whole does not wait."""
        if template.writing:
            return snapshot.now + _POLL
        settle = snapshot.config.settings.settle
        first_digest = self._first_digests.setdefault(template.name, template.digest)
        if template.digest != first_digest and template.is_being_edited(settle, snapshot.now):
            return template.changed + settle
        return None

    def _awaits_last_instance(self, recurrence: Recurrence, busy: Container[str]) -> bool:
        """An instance whose file is gone may still have an agent that is stopping, or an editor that is saving it."""
        if any(task_id in busy for task_id in recurrence.history.instances):
            return True
        name = recurrence.template.name
        task_id = self._holders.get(name)
        if task_id is None:
            return False
        since = self._missing_since.setdefault(task_id, time.monotonic())
        if self._board.is_missing(task_id) and time.monotonic() - since < SAVE_GRACE:
            return True
        del self._holders[name], self._missing_since[task_id]
        return False

    def _stop_schedules_of_deleted_files(self, found: Survey) -> None:
        """A file that comes back later has missed no turns. One that an editor is saving comes back at once."""
        now = time.monotonic()
        present = {recurrence.template.name for recurrence in found.recurrences}
        self._gone_since = {name: self._gone_since.get(name, now) for name in found.histories.keys() - present}
        for name, since in self._gone_since.items():
            if now - since >= SAVE_GRACE:
                found.histories[name] = replace(found.histories[name], schedule="")
                self._first_digests.pop(name, None)

    def _take_turn(self, recurrence: Recurrence, snapshot: BoardSnapshot) -> None:
        template = recurrence.template
        assert template.task
        if self.one_turn_each and template.name in self._have_had_a_turn:
            return
        if not template.when:
            self._end_turn(recurrence, Outcome(skip=None), snapshot.now)
            return
        worker = f"the `when` of {template.place}"
        if worker in self._workers:
            return
        digest, outcome = self._outcomes.pop(template.name, ("", None))
        if outcome and digest == template.digest:
            self._end_turn(recurrence, outcome, snapshot.now)
        else:
            self._workers.start(worker, partial(self._evaluate, recurrence, snapshot.config.resolve(template.task)))

    def _evaluate(self, recurrence: Recurrence, resolved: ResolvedSettings) -> None:
        template = recurrence.template
        assert template.when
        baseline = recurrence.history.baseline
        outcome = condition.evaluate(self._board, template.name, template.when, resolved, baseline, self._should_stop)
        self._outcomes[template.name] = (template.digest, outcome)

    def _end_turn(self, recurrence: Recurrence, outcome: Outcome, now: float) -> None:
        template = recurrence.template
        assert template.schedule and recurrence.due
        last_turn = template.schedule.count_as(recurrence.due, now)
        past = replace(recurrence.history, last_turn=last_turn, skip=outcome.skip, baseline=outcome.baseline)
        histories = history.load(self._board.layout) | {template.name: past}

        if outcome.skip:
            history.save(self._board, histories)
        else:
            instance.file(self._board, template, histories, outcome.output, now)
        self._have_had_a_turn.add(template.name)
        self._tell_of_skip(template, outcome.skip)

    def _tell_of_skip(self, template: Template, skip: Skip | None) -> None:
        if skip and skip.is_trouble:
            self._notices.set(("when", template.name), f"{template.place} filed nothing: {skip.why}")
            return
        self._notices.clear(("when", template.name))
        if skip:
            self._say(f"{template.place} has nothing to do: {skip.why}")

    def _clear_mended_notices(self, found: Survey) -> None:
        by_name = {recurrence.template.name: recurrence for recurrence in found.recurrences}
        for notice in self._notices.all():
            recurrence = by_name.get(notice.name)
            if notice.group == "every" and (recurrence or notice.name not in self._hinted):
                self._notices.clear((notice.group, notice.name))
            if notice.group == "when" and not (recurrence and recurrence.trouble):
                self._notices.clear((notice.group, notice.name))

    def _hint_at_misplaced(self, snapshot: BoardSnapshot) -> None:
        tasks = [task_file.task for task_file in snapshot.order if task_file.id not in self._hinted]
        for task_id, hint in misplaced.hints(tasks).items():
            self._hinted.add(task_id)
            self._notices.set(("every", task_id), str(hint))
