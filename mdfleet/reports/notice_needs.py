"""The part of "Needs you" that comes from the supervisor's notices.

A notice of a group that is not named here is a need of the kind "other", until it is cleared or dismissed.
For some groups the queue shows whether the cause is gone, so their notices end even while no supervisor runs.
"""

from __future__ import annotations

import os
from collections.abc import Sequence

from mdfleet import words
from mdfleet.config.notify_settings import NotifySettings
from mdfleet.model.states import Phase, State
from mdfleet.reports.commands import task_command
from mdfleet.reports.need import Kind, Need
from mdfleet.store import control, follow_ups, notices
from mdfleet.store.audit.recovery import marker_path
from mdfleet.store.notices import Notice
from mdfleet.store.view import View
from mdfleet.system import files

# The supervisor prints these. `needs.collect` reads the same facts from the queue, where they are never out of date.
_READ_FROM_THE_QUEUE = ("config", "control", "cooldown", "daily budget", "disk", "recurring")
# These hold up nothing. They are shown while their supervisor runs.
WARNINGS = ("open files", "unpriced", "agent set-up", "every")

_KINDS_AND_FIXES = {
    "agent": (Kind.ACCOUNT, "`mdfleet doctor` tests every agent."),
    "audit": (Kind.AUDIT, "Correct that, and run `mdfleet audit` if no supervisor runs."),
    "breaker": (Kind.PAUSE, "`mdfleet task ID log` shows a run's output."),
    "cluster": (Kind.PAUSE, "`mdfleet doctor` tests the cluster."),
    "held": (Kind.LANDING, "A running supervisor keeps trying."),
    "notify": (Kind.NOTIFY, "`mdfleet notify test` tries every channel."),
    "races": (Kind.LANDING, "A running supervisor keeps trying."),
    "pull requests": (Kind.LANDING, "Nothing is lost, and a running supervisor keeps trying."),
    "red": (Kind.LANDING, "`mdfleet doctor` runs the check and shows its output."),
    "trouble": (Kind.PAUSE, "Once that is corrected, a supervisor goes on by itself."),
    "undeletable": (Kind.OTHER, "Work goes on meanwhile."),
    "waiting": (Kind.OTHER, "`mdfleet tasks` shows what each task waits for."),
}
_DEFAULT = (Kind.OTHER, "If this stays once you have seen to it, run `mdfleet dismiss`.")


def collect(view: View, known: Sequence[Need] = ()) -> dict[Notice, Need]:
    """`known` is the rest of the list, which is not repeated."""
    found = {}
    for notice in notices.read(view.board.layout):
        is_repeat = notice.group == "waiting" and any(notice.name in need.text for need in known)
        if notice.group not in (*_READ_FROM_THE_QUEUE, *WARNINGS) and not is_repeat and _still_holds(view, notice):
            found[notice] = _as_need(view, notice)
    return found | _shared_holds([notice for notice in found if notice.group == "held"])


def warnings(view: View, groups: Sequence[str] = WARNINGS) -> list[str]:
    """The running supervisor's own notices of these groups."""
    if not view.supervisor:
        return []
    stored = notices.read(view.board.layout)
    return [each.text for each in stored if each.group in groups and each.since >= view.supervisor.started]


def _shared_holds(held: Sequence[Notice]) -> dict[Notice, Need]:
    """Give one need to all the tasks that cannot land for the same reason, if they are many."""
    by_reason: dict[str, list[Notice]] = {}
    for notice in held:
        by_reason.setdefault(notice.text.removeprefix(notice.name), []).append(notice)
    kind, fix = _KINDS_AND_FIXES["held"]
    shared: dict[Notice, Need] = {}
    for reason, alike in by_reason.items():
        if len(alike) > notices.MOST_TOLD_APART:
            cause = words.listing(sorted(notice.name for notice in alike)) + reason
            shared |= dict.fromkeys(alike, Need.of(kind, None, cause, fix))
    return shared


def _still_holds(view: View, notice: Notice) -> bool:
    layout = view.board.layout
    if notice.group == "held":
        return view.board.record(notice.name).phase is Phase.LANDING
    if notice.group == "pull requests":
        return any(task_file.record.lands_by_pull_request for task_file in view.unfinished())
    if notice.group == "red":
        return any(view.is_behind_red_target(task_file) for task_file in view.unfinished())
    if notice.group == "no change":
        task_file = view.board.get(notice.name)
        return task_file is not None and task_file.state is State.DONE and not task_file.record.landing.commit
    if notice.group == "dropped":
        task_file = view.board.get(notice.name)
        return task_file is not None and task_file.state is State.DONE
    if notice.group == "edited":
        return follow_ups.edited_in_done(view.board, notice.name) is not None
    if notice.group == "after_land":
        landed = view.board.record(notice.name).last_landing
        return bool(landed and view.snapshot.config.settings.for_repo(landed.repo).after_land)
    if notice.group == "audit":
        return bool(files.list_folder(layout.journal)) or marker_path(layout).exists()
    if notice.group == "undeletable":
        return os.path.isdir(notice.name)
    if notice.group == "notify":
        return view.snapshot.config.settings.notify != NotifySettings()
    if notice.group == "breaker":
        return bool(view.unfinished()) and notice.since >= control.read(layout).resumed
    if notice.group in ("agent", "waiting", "cluster", "races"):
        return bool(view.unfinished())
    return True


def _as_need(view: View, notice: Notice) -> Need:
    task_id = notice.name
    if notice.group == "no change":
        retry, dismiss = task_command("retry", task_id), task_command("dismiss", task_id)
        fix = f"The task's file says how to allow those calls. Then run `{retry}`, or `{dismiss}` if all is well."
        return Need.of(Kind.NO_CHANGE, task_id, notice.text, fix, dismissible=True)
    if notice.group == "dropped":
        retry, dismiss = task_command("retry", task_id), task_command("dismiss", task_id)
        fix = f"Run `{retry}` to have it done again, or `{dismiss}` if that was meant."
        return Need.of(Kind.OTHER, task_id, notice.text, fix, dismissible=True)
    if notice.group == "when":
        fix = "It is tried again at the next turn, or `mdfleet dismiss` takes this off the list."
        return Need.of(Kind.FILE, None, notice.text, fix, dismissible=True)
    if notice.group == "edited":
        return _edited(view, notice)
    if notice.group == "after_land":
        return _after_land(view, notice)

    kind, fix = _KINDS_AND_FIXES.get(notice.group, _DEFAULT)
    if notice.group == "held":
        return Need.of(kind, task_id, notice.text, fix)
    # What a supervisor will find again is not dismissed while one runs, since it would stay hidden while it lasts.
    dismissible = notice.group not in _KINDS_AND_FIXES or kind is Kind.NOTIFY or not view.supervisor
    is_about_a_task = task_id in view.snapshot.scan.task_files
    return Need.of(kind, task_id if is_about_a_task else None, notice.text, fix, dismissible)


def _edited(view: View, notice: Notice) -> Need:
    task_file = view.board.get(notice.name)
    purpose = "It has no new text. To have the whole task done again"
    if task_file and follow_ups.typed_request(view.board, task_file):
        purpose = "To have its agent follow up"
    retry, dismiss = task_command("retry", notice.name), task_command("dismiss", notice.name)
    fix = f"{purpose}, move it to todo/ or run `{retry}`. Otherwise run `{dismiss}`."
    return Need.of(Kind.EDITED, notice.name, notice.text, fix, dismissible=True)


def _after_land(view: View, notice: Notice) -> Need:
    record = view.board.record(notice.name)
    due = record.landing.after_land_due
    if due and record.state is not State.DONE:
        fix = "Correct that. It is tried again once the task is back in done/."
    elif due:
        fix = f"Correct that. A supervisor tries it again at {words.local_time(due)}, or when it starts."
    else:
        fix = f"It is not tried again. Run it yourself, and then `{task_command('dismiss', notice.name)}`."
    return Need.of(Kind.AFTER_LAND, notice.name, notice.text, fix, dismissible=not due)
