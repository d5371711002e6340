"""The supervisor's notices from its start to its end, and those that no single part of it raises or clears."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping

from mdfleet import words
from mdfleet.errors import MdfleetError
from mdfleet.model import markdown
from mdfleet.model.events import Event
from mdfleet.model.schedule import Wait
from mdfleet.model.states import State
from mdfleet.model.verbs import Verb
from mdfleet.runs.denials import count_denials
from mdfleet.store.board import Board
from mdfleet.store.notices import Notices
from mdfleet.store.reconcile.debouncer import BEING_EDITED
from mdfleet.store.run_folder import RunFolder
from mdfleet.supervisor.workers import Workers


class NoticeKeeper:
    def __init__(self, board: Board, say: Callable[[str], None]) -> None:
        self._board = board
        self.notices = Notices(say, board.layout)
        self.worker_notices = Notices(say, board.layout, "workers")  # each is under the name of a worker that failed

    @contextlib.contextmanager
    def keeping(self) -> Iterator[None]:
        """The block is the supervisor's life. An error that ends it becomes a notice."""
        self.notices.load()
        self.worker_notices.load()
        # The last supervisor may have been killed just after it finished a task, whose run folder is then still there.
        known = {notice.name for notice in self.notices.all() if notice.group == "no change"}
        for task_id in {folder.task_id for folder in RunFolder.all(self._board.layout)} - known:
            self._tell_if_nothing_changed(task_id)
        self._board.listeners.append(self._on_event)
        try:
            yield
        except Exception as error:
            cause = str(error)
            if not isinstance(error, MdfleetError | OSError):
                cause = f"{error!r}. That is a bug, and its output has the traceback."
            self.notices.keep("trouble", f"The supervisor has stopped: {cause}")
            raise
        finally:
            self._board.listeners.remove(self._on_event)

    @contextlib.contextmanager
    def forgetting_unwanted(self, workers: Workers) -> Iterator[None]:
        """The block is a pass. A failed worker that the pass could have started again, and did not, is not needed."""

        def idle() -> set[str]:
            names = {notice.group for notice in self.worker_notices.all()}
            return {name for name in names if name not in workers and not workers.failures.is_backing_off(name)}

        self.notices.save()
        self.worker_notices.save()
        idle_before = idle()
        yield
        for name in idle_before & idle():
            self.worker_notices.clear(name)

    def tell_of_waits(self, holds: Mapping[str, Wait]) -> None:
        """Call this with the holds of a fleet that has nothing under way. Nothing but the user can then end them."""
        told = [notice.text for notice in self.notices.all() if notice.group != "waiting"]
        waiting: dict[str, list[str]] = {}
        for task_id, hold in holds.items():
            if hold.why != BEING_EDITED and not any(hold.why in text for text in told):
                waiting.setdefault(hold.why, []).append(task_id)
        texts = {why: f"{words.listing(task_ids)} cannot start: {why}" for why, task_ids in waiting.items()}
        self.notices.replace("waiting", texts)

    def _on_event(self, event: Event) -> None:
        if event.verb == Verb.FINISHED:
            self._tell_if_nothing_changed(event.task)

    def _tell_if_nothing_changed(self, task_id: str) -> None:
        """An agent that was denied tool calls and then changed nothing has probably given up."""
        record = self._board.record(task_id)
        handed_in_nothing = record.state is State.DONE and record.work.commit and not record.landing.commit
        self.notices.clear(("no change", task_id))
        if handed_in_nothing and record.attempts.denied:
            calls = words.listing((markdown.inline(words.one_line(call, 100)) for call in record.attempts.denied), 3)
            denials = words.plural(count_denials(record), "denied tool call")
            said = words.one_line(record.work.summary, 300)
            text = f"{task_id} is done but changed nothing, after {denials}: {calls}. Its agent said: {said}"
            self.notices.set(("no change", task_id), text)
