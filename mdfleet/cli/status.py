"""`status`."""

from __future__ import annotations

from collections import Counter
from contextlib import closing
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from mdfleet import words
from mdfleet.budgets.accounts import Accounts
from mdfleet.cli.common import json_option, open_board, print_json, queue_option, say
from mdfleet.model.states import State
from mdfleet.model.usage import totals
from mdfleet.store import control, spend
from mdfleet.store.view import View
from mdfleet.system import files

if TYPE_CHECKING:
    from mdfleet.cluster.nodes import ClusterStatus

_PATIENCE = 15.0


def _cluster(view: View) -> ClusterStatus:
    """As the supervisor sees it. Without one, it is asked."""
    from mdfleet.cluster.link import ClusterLink
    from mdfleet.cluster.nodes import ClusterStatus

    address = view.snapshot.config.settings.ray.address
    if view.supervisor:
        return ClusterStatus.load(view.supervisor.cluster) if view.supervisor.cluster else ClusterStatus(address)
    with closing(ClusterLink(address, view.board.layout.state_dir / "ray.log")) as link:
        return link.settled(_PATIENCE)


@click.command()
@queue_option
@json_option
def status(as_json: bool) -> None:
    """Show who is supervising, the counts, and what needs you.

    \b
      mdfleet status
      mdfleet status --json
    """
    view = View(open_board())
    snapshot, supervisor = view.snapshot, view.supervisor
    states = Counter(task_file.state for task_file in view.unfinished())
    counts = {state.value: len(snapshot.scan.done) if state is State.DONE else states[state] for state in State}
    notices = [*snapshot.config.problems, *(supervisor.notices if supervisor else ())]
    notices += [
        f"{name}: {problem}"
        for name, problem in snapshot.problems.items()
        if snapshot.scan.entries[name].state is State.TODO
    ]
    empty = {
        f"{e.state}/{e.path.name}": "empty; it starts once it has text"
        for e in snapshot.scan.entries.values()
        if e.empty
    }
    ignored = snapshot.scan.ignored | empty
    blocked = [view.describe(task_file) for task_file in view.unfinished() if task_file.state is State.BLOCKED]
    settings, layout = snapshot.config.settings, view.board.layout
    paused_by = control.read(layout).paused_by
    resting = {key: rest for key, rest in Accounts(layout).cooldowns.items() if rest.until > snapshot.now}
    notices += [f"{rest.describe(key)}." for key, rest in resting.items()]
    if not supervisor and files.names_in(layout.processes):
        notices.append("A supervisor died, and its agents may still be at work. `mdfleet stop` or `run` ends them.")
    today = totals(tuple(run for _, run in spend.runs_since(view.board, spend.day_of(snapshot.now)[0])))
    cluster = _cluster(view) if settings.uses_ray else None
    if as_json:
        print_json(
            {
                "queue": str(view.board.layout.root),
                "running": supervisor is not None,
                "pid": supervisor and supervisor.pid,
                "paused": paused_by is not None,
                "resting": [
                    {"account": key, "cause": rest.cause, "until": rest.until} for key, rest in resting.items()
                ],
                "today": {"tokens": today.tokens, "cost_usd": today.cost_usd},
                "max_concurrent": settings.max_concurrent,
                "cluster": cluster and asdict(cluster),
                "counts": counts,
                "questions": [{"id": task["id"], "question": task["question"]} for task in blocked],
                "notices": list(dict.fromkeys(notices)),
                "ignored": [{"file": name, "why": why} for name, why in ignored.items()],
            }
        )
        return
    say(f"Queue       {view.board.layout.root}")
    running = (
        supervisor
        and f"process {supervisor.pid} on {supervisor.host}, up {words.duration(snapshot.now - supervisor.started)}"
    )
    say(
        f"Supervisor  {running or 'not running; start it with `mdfleet run`'}"
        + (f"; paused by {paused_by}" if paused_by else "")
    )
    tally = ", ".join(f"{count} {state}" for state, count in counts.items())
    say(f"Tasks       {tally}; {words.plural(settings.max_concurrent, 'slot')}")
    if cluster:
        jobs = f"; {words.plural(cluster.running, 'job')} running, {cluster.waiting} waiting"
        say(f"Cluster     {cluster}{jobs if supervisor and cluster.nodes else ''}")
        for node in cluster.nodes:
            say(f"            {node}: {node.offer}")
    if today.tokens or settings.daily_budget:
        cost = "cost unknown" if today.cost_usd is None else words.dollars(today.cost_usd)
        budget = f"; the budget is {settings.daily_budget}" if settings.daily_budget else ""
        say(
            f"Today       {f'{words.amount(today.tokens)} tokens, {cost}' if today.tokens else 'nothing spent'}{budget}"
        )
    for title, lines in (
        ("Waiting for you", [f"{task['id']}: {task['status']}" for task in blocked]),
        ("Notices", list(dict.fromkeys(notices))),
        ("Ignored files", [f"{name}: {why}" for name, why in ignored.items()]),
    ):
        if lines:
            say(f"\n{title}\n" + "\n".join(f"  {words.one_line(line, 600)}" for line in lines))
