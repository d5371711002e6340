from __future__ import annotations

import time
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from mdfleet import words
from mdfleet.cli import common

if TYPE_CHECKING:
    from mdfleet.api.cluster import ClusterInfo
    from mdfleet.api.status import Status
    from mdfleet.reports.merge_queues import MergeQueueInfo


@click.command()
@common.queue_option
@common.json_option
def status(as_json: bool) -> None:
    """Show who is supervising, the counts, and what needs you.

    \b
      mdfleet status
      mdfleet status --json
    """
    result = common.open_fleet().status()
    if as_json:
        common.print_json(result)
        return
    _print_row("Queue", result.queue)
    _print_row("Supervisor", _supervisor_line(result))
    _print_row("Tasks", _counts_line(result))
    for queue in result.merge_queues:
        _print_row("Merge queue", _merge_queue_line(queue, with_repo=len(result.merge_queues) > 1))
    if result.cluster:
        _print_cluster(result.cluster, result.running)
    if result.today.tokens or result.daily_budget:
        _print_row("Today", _spending_line(result))
    _print_list("Needs you", [need.text for need in result.needs])
    _print_list("Notices", result.other_notices)
    _print_list("Ignored files", [f"{ignored.file}: {ignored.why}" for ignored in result.ignored])


def _print_row(label: str, text: str) -> None:
    common.say(f"{label:<12}{text}")


def _print_list(title: str, lines: list[str]) -> None:
    common.print_section(title, [words.one_line(line, 5000) for line in lines])


def _supervisor_line(result: Status) -> str:
    if result.started is None:
        line = "not running; start it with `mdfleet run`"
    else:
        line = f"process {result.pid} on {result.host}, up {words.duration(time.time() - result.started)}"
    if result.running and any(need.kind == "supervisor" for need in result.needs):
        line += "; not working"
    if result.condition.state in ("stopping", "breaker", "trouble", "budget", "accounts"):
        line += f"; {result.condition.label.lower()}"
    if result.paused_by:
        line += f"; paused by {result.paused_by}"
    return line


def _counts_line(result: Status) -> str:
    counts = ", ".join(f"{count} {state}" for state, count in asdict(result.counts).items())
    return f"{counts}; {words.plural(result.max_concurrent, 'slot')}"


def _merge_queue_line(queue: MergeQueueInfo, with_repo: bool) -> str:
    line = f"{words.plural(len(queue.tasks), 'task')} for {queue.target}"
    if with_repo:
        line += f" in {queue.repo}"
    if queue.checking:
        line += f"; checking {words.listing(queue.checking, 3)}"
    if queue.suspects:
        line += f"; a batch failed, suspects: {words.listing(queue.suspects, 3)}"
    return words.one_line(line, 1000)


def _print_cluster(info: ClusterInfo, supervised: bool) -> None:
    from mdfleet.cluster.status import ClusterStatus

    cluster = ClusterStatus.load(asdict(info))
    line = str(cluster)
    if supervised and cluster.nodes:
        line += f"; {words.plural(cluster.running, 'job')} running, {cluster.waiting} waiting"
    _print_row("Cluster", line)
    for node in cluster.nodes:
        _print_row("", f"{node}: {node.resources_text}")


def _spending_line(result: Status) -> str:
    today = result.today
    if not today.tokens:
        line = "nothing spent"
    elif today.cost_usd is None:
        line = f"{words.short_count(today.tokens)} tokens, cost unknown"
    else:
        cost = words.money(today.cost_usd, result.today_cost_is_estimate, result.today_unpriced_runs > 0)
        line = f"{words.short_count(today.tokens)} tokens, {cost}"
    if result.daily_budget:
        line += f"; the budget is {result.daily_budget}"
    return line
