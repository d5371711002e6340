"""`Fleet`, the public Python API. The CLI, the dashboard and the phone all act through it.

A method imports its topic's module when it is called, so that each command loads only the code that it needs.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

from mdfleet.api.session import Session, open_session
from mdfleet.store import supervisor_status

if TYPE_CHECKING:
    from mdfleet.api.bisect import Bisection
    from mdfleet.api.cancelled import CancelledDiff, CancelledWork
    from mdfleet.api.comparisons import Comparison, EntryDiff, PickedTask
    from mdfleet.api.daily import DailyFigures
    from mdfleet.api.diffs import ChangedFile
    from mdfleet.api.history import HistoryEntry
    from mdfleet.api.lanes import LaneMap
    from mdfleet.api.messages import SentTask
    from mdfleet.api.recurring import RecurringTask
    from mdfleet.api.report import Report
    from mdfleet.api.search import QueueFile, SearchHit
    from mdfleet.api.status import Status
    from mdfleet.api.steering import CancelledTask, Revert
    from mdfleet.api.supervision import StopRequest
    from mdfleet.api.tasks import TaskInfo
    from mdfleet.api.usage import Since, UsageReport
    from mdfleet.reports.need import Need


class Fleet:
    """A queue of tasks, and every operation on it.

    `path` is a project, a queue, or a folder inside either. Without it the queue is found as the CLI finds it.
    `by` is the name in the audit trail, by default the user's login name. `warn` is called with each warning that the
    CLI would print; by default warnings go to the `mdfleet` logger.

    Results are frozen dataclasses with the fields of the CLI's JSON. Failures raise `MdfleetError`. Any unique prefix
    of a task's id will do. A Fleet starts no agents: `mdfleet run` does.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        by: str | None = None,
        warn: Callable[[str], None] | None = None,
    ) -> None:
        self._session = open_session(path, by, warn)

    @classmethod
    def from_session(cls, session: Session) -> Self:
        """Wrap a queue that is already open. This is for the dashboard and the phone, and is not public."""
        fleet = cls.__new__(cls)
        fleet._session = session
        return fleet

    def __repr__(self) -> str:
        return f"Fleet({str(self.queue)!r})"

    @property
    def queue(self) -> Path:
        """The queue's folder."""
        return self._session.layout.root

    @property
    def running(self) -> bool:
        """Whether a supervisor is running."""
        return supervisor_status.read(self._session.layout) is not None

    # Filing

    def add(self, title: str, description: str = "", **keys: Any) -> TaskInfo:
        """File a task. `keys` are its frontmatter, such as `priority=1`, and `attach` takes a list of paths.

        `files` takes a list of dicts, each with a `name` and its `data`. `description` may open with frontmatter.
        """
        from mdfleet.api import filing, tasks

        return tasks.describe(self._session, filing.add(self._session, title, description, keys))

    def enqueue(self, title: str, description: str = "", **keys: Any) -> str:
        """File a task as `add` does, but return only its id. This is quicker, because it reads no other task."""
        from mdfleet.api import filing

        return filing.add(self._session, title, description, keys).id

    def add_many(self, tasks: Sequence[Mapping[str, Any]]) -> list[TaskInfo]:
        """File a plan: all of its tasks, or none. Each has the arguments of `add`, and may have a `name`.

        `depends_on` and `parent` take those names, and the ids of tasks that exist. A cycle is refused.
        """
        from mdfleet.api import plans

        return plans.add_many(self._session, tasks)

    def send(self, to: str, text: str, *, task: bool = False, wait: bool = False, now: bool = False) -> SentTask:
        """File `text` as a task in the lane `to`, or add it as a note to the task `to`. A done task is followed up.

        `task` chooses the task where a lane has the same name. Inside a run, `wait` parks the sender until the lane's
        task has landed. `now` interrupts a running agent, and resumes it with the note.
        """
        from mdfleet.api import messages

        return messages.send(self._session, to, text, task, wait, now)

    # Reading tasks

    def tasks(
        self,
        all: bool = False,
        *,
        state: str | None = None,
        label: str | None = None,
        lane: str | None = None,
        limit: int | None = None,
    ) -> list[TaskInfo]:
        """List the unfinished tasks in scheduling order. `all` adds the finished ones."""
        from mdfleet.api import tasks

        return tasks.list_tasks(self._session, all, state, label, lane, limit)

    def ready(self, limit: int | None = None) -> list[TaskInfo]:
        """List the tasks that could start now, in scheduling order."""
        from mdfleet.api import tasks

        return tasks.list_ready(self._session, limit)

    def task(self, id: str) -> TaskInfo:
        """Return one task. A finished trial of an experiment counts as a task that is done."""
        from mdfleet.api import tasks

        return tasks.describe_one(self._session, id)

    def full_id(self, id: str) -> str:
        """Return the whole id for a prefix or a file name."""
        from mdfleet.api import tasks

        return tasks.find_to_read(self._session, id).id

    def read(self, id: str, part: str = "text") -> str:
        """Return a task's "text", "log", "plan", "knowledge" or "diff". It is empty if the task has none yet."""
        from mdfleet.api import tasks

        return tasks.read_part(self._session, id, part)

    def files(self, id: str) -> list[ChangedFile]:
        """List every file in a task's diff, with the lines that it gains and loses."""
        from mdfleet.api import diffs

        return diffs.list_files(self._session, id)

    def follow(self, id: str) -> Iterator[str]:
        """Yield a task's log as it grows, until the task is done or blocked."""
        from mdfleet.api import tasks

        return tasks.follow_log(self._session, id)

    def history(self, id: str) -> list[HistoryEntry]:
        """List what happened to a task, oldest first. A cancelled task's whole id still works."""
        from mdfleet.api import history

        return history.of_task(self._session, id)

    # Steering. With a `question_id` from `TaskInfo`, a call is refused if the task has changed since that question.

    def answer(
        self, id: str, text: str, *, question_id: str | None = None, feedback: bool = False, note: str = ""
    ) -> TaskInfo | CancelledTask:
        """Answer a blocked task. The result is a `CancelledTask` only when "no" drops a duplicate.

        With `feedback`, the text never counts as a yes or a no. A `note` is kept, and does not change the answer.
        """
        from mdfleet.api import steering

        return steering.answer(self._session, id, text, question_id, feedback, note)

    def approve(self, id: str, *, question_id: str | None = None, note: str = "") -> TaskInfo:
        """Say yes to a plan, a review or a decision. A `note` goes to the agent of a plan, and else is only kept."""
        from mdfleet.api import steering

        return steering.approve(self._session, id, question_id, note)

    def retry(self, id: str, *, question_id: str | None = None, **keys: Any) -> TaskInfo:
        """Run a task again with fresh attempts. `keys` may set agent, model, effort, budget, timeout, attempts.

        An experiment goes on with its history, and also takes trials, until, patience, reach and measurements.
        """
        from mdfleet.api import steering

        return steering.retry(self._session, id, question_id, keys)

    def retry_many(self, ids: Iterable[str], **keys: Any) -> list[TaskInfo]:
        """Retry several tasks, or none if an id is wrong."""
        from mdfleet.api import steering

        return steering.retry_many(self._session, ids, keys)

    def edit(self, id: str, text: str, *, original: str | None = None) -> TaskInfo:
        """Replace an unfinished task's text. Invalid text is refused.

        `original` is the text as it was read. What has been appended since is then kept, and after any other change
        the edit is refused.
        """
        from mdfleet.api import editing

        return editing.edit(self._session, id, text, original)

    def cancel(self, id: str) -> CancelledTask:
        """Stop a task and delete its file. Its work stays on a git ref."""
        return self.cancel_many([id])[0]

    def cancel_many(self, ids: Iterable[str]) -> list[CancelledTask]:
        """Cancel several tasks, or none if an id is wrong or a task is done."""
        from mdfleet.api import steering

        return steering.cancel_many(self._session, ids)

    def cancelled(self, limit: int | None = None) -> list[CancelledWork]:
        """List the tasks that were cancelled or deleted, latest first, each with its last text and its work's ref."""
        from mdfleet.api import cancelled

        return cancelled.list_cancelled(self._session, limit)

    def cancelled_diff(self, id: str) -> CancelledDiff:
        """Return one cancelled task, with the diff of its work."""
        from mdfleet.api import cancelled

        return cancelled.with_diff(self._session, id)

    def refile(self, id: str) -> TaskInfo:
        """File a cancelled task again under its old id. Its agent is told where the earlier work is."""
        from mdfleet.api import cancelled

        return cancelled.refile(self._session, id)

    def undo(self, id: str, *, last: bool = False) -> Revert:
        """File the task that reverts a landed one, with its follow-ups. `last` reverts only its latest commit."""
        from mdfleet.api import steering

        return steering.undo(self._session, id, last)

    def bisect(
        self,
        command: str | Sequence[str],
        *,
        good: str | None = None,
        target: str | None = None,
        repo: str | os.PathLike[str] | None = None,
        fix: bool = False,
        undo: bool = False,
        progress: Callable[[str], None] | None = None,
    ) -> Bisection:
        """Find the commit and the task that made `command`, a shell string or a list of words, fail.

        `fix` files a follow-up task, and `undo` a revert. `progress` is called with a line for each run.
        """
        from mdfleet.api import bisect

        return bisect.bisect(self._session, command, good, target, repo, fix, undo, progress)

    @overload
    def pause(self) -> Status: ...
    @overload
    def pause(self, id: str) -> TaskInfo: ...
    def pause(self, id: str | None = None) -> Status | TaskInfo:
        """Start no new runs. With an id, stop that one task instead and keep its work."""
        from mdfleet.api import steering, supervision

        if id is not None:
            return steering.pause(self._session, id)
        supervision.pause(self._session)
        return self.status(ask_cluster=False)

    @overload
    def resume(self) -> Status: ...
    @overload
    def resume(self, id: str) -> TaskInfo: ...
    def resume(self, id: str | None = None) -> Status | TaskInfo:
        """End the fleet's pause and its accounts' cooldowns. With an id, resume that one paused task instead."""
        from mdfleet.api import steering, supervision

        if id is not None:
            return steering.resume(self._session, id)
        supervision.resume(self._session)
        return self.status(ask_cluster=False)

    def stop(self, now: bool = False) -> StopRequest:
        """Tell the supervisor to stop once its runs have ended, or `now`. This does not wait for it."""
        from mdfleet.api import supervision

        return supervision.stop(self._session, now)

    def dismiss(self, id: str | None = None) -> list[Need]:
        """Take the dismissible needs, or those of one task, off the list of what needs the user. Return them."""
        from mdfleet.api import supervision

        return supervision.dismiss(self._session, id)

    # Comparisons. `agent` is an entry's label or number, or "cheapest", "fastest" or "smallest".

    def compare(self, id: str) -> Comparison:
        """Return a comparison's entries."""
        from mdfleet.api import comparisons

        return comparisons.compare(self._session, id)

    def entry_diff(self, id: str, agent: str | int) -> EntryDiff:
        """Return one entry of a comparison, with its diff."""
        from mdfleet.api import comparisons

        return comparisons.entry_diff(self._session, id, agent)

    def pick(self, id: str, agent: str | int) -> PickedTask:
        """Choose the entry of a comparison that lands."""
        from mdfleet.api import comparisons

        return comparisons.pick(self._session, id, agent)

    # Experiments. The supervisor carries these out, so they return before the measurements are made.

    def finish(self, id: str) -> TaskInfo:
        """End an experiment now: cut its running trials short, make the final measurement and land the gains."""
        from mdfleet.api import experiments

        return experiments.finish(self._session, id)

    def drop(self, id: str, trial: int | str) -> TaskInfo:
        """Take one trial's gain out of an experiment, even after it has landed, and measure the rest again."""
        from mdfleet.api import experiments

        return experiments.drop(self._session, id, trial)

    # Doing a task by hand

    def claim(self, id: str | None = None) -> TaskInfo | None:
        """Take a task, or the first ready one, to do in its `worktree`. Returns None if no task is ready."""
        from mdfleet.api import by_hand

        return by_hand.claim(self._session, id)

    def done(self, id: str, summary: str = "", *, subject: str = "", amend: bool = False) -> TaskInfo:
        """Hand in a claimed task, for the supervisor to check and land. `summary` becomes the commit's body."""
        from mdfleet.api import by_hand

        return by_hand.hand_in(self._session, id, summary, subject, amend)

    def release(self, id: str) -> TaskInfo:
        """Give a claimed task back, and keep its work so far."""
        from mdfleet.api import by_hand

        return by_hand.release(self._session, id)

    # The whole queue. `since` is text such as "12h" or "today", a datetime, a timedelta or a Unix time.

    def status(self, *, ask_cluster: bool = True) -> Status:
        """Tell how the queue stands. With a cluster and no supervisor, `ask_cluster` connects to it for up to 15 s."""
        from mdfleet.api import status

        return status.build(self._session, ask_cluster)

    def report(self, since: Since = "12h") -> Report:
        """Tell what needs the user, and what landed, failed and was spent."""
        from mdfleet.api import report

        return report.build(self._session, since)

    def usage(self, since: Since | None = None, by: str | Iterable[str] = ()) -> UsageReport:
        """Sum the tokens and money spent by "task", "lane", "agent", "model", "account" and "day", or some of these."""
        from mdfleet.api import usage

        return usage.build(self._session, since, by)

    def daily(self, days: int = 14) -> DailyFigures:
        """Tell the landings, the cost and the time lost to limits of each of the last days, up to today."""
        from mdfleet.api import daily

        return daily.build(self._session, days)

    def lanes(self) -> LaneMap:
        """Tell who owns, holds and waits for which paths."""
        from mdfleet.api import lanes

        return lanes.build_map(self._session)

    def recurring(self) -> list[RecurringTask]:
        """List the files in `recurring/`, each with its next time, its last task and any error."""
        from mdfleet.api import recurring

        return recurring.list_recurring(self._session)

    def search(self, query: str, limit: int = 10) -> list[SearchHit]:
        """Find the tasks and notes that hold all the words of `query`, best first."""
        from mdfleet.api import search

        return search.search(self._session, query, limit)

    def show(self, path: str) -> QueueFile:
        """Return the whole text of a search result."""
        from mdfleet.api import search

        return search.show(self._session, path)
