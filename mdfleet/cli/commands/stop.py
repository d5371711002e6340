from __future__ import annotations

import click

from mdfleet import words
from mdfleet.api.supervision import StopRequest
from mdfleet.cli import common
from mdfleet.config.layout import Layout
from mdfleet.store import supervisor_status


@click.command()
@common.queue_option
@click.option("--now", is_flag=True, help="Stop the agents too, keeping their work.")
@click.option("--drain", is_flag=True, help="Let running agents finish and land first. This is the default.")
@click.option("--no-wait", is_flag=True, help="Return at once, not when it has stopped.")
@common.json_option
def stop(now: bool, drain: bool, no_wait: bool, as_json: bool) -> None:
    """Stop the supervisor, once its running agents have finished.

    \b
      mdfleet stop
      mdfleet stop --now
    """
    if now and drain:
        raise click.UsageError("Give --now or --drain, not both.")
    fleet = common.open_user_fleet()
    request = fleet.stop(now)
    common.print_result(request, as_json, _message(request, now))
    if request.started is None or no_wait:
        return
    _wait_for_exit(Layout(fleet.queue), request.started)
    if not as_json:
        common.say("Stopped.")


def _message(request: StopRequest, now: bool) -> str:
    if request.ended_runs:
        return f"No supervisor is running. Ended {words.plural(request.ended_runs, 'run')} that one left."
    if request.pid is None:
        return "No supervisor is running."
    if now:
        return "Stopping."
    return "Stopping once the running agents have finished; `mdfleet stop --now` does not wait."


def _wait_for_exit(layout: Layout, started: float) -> None:
    """Wait for the supervisor that `started` at this time. Another may have taken its place since."""
    for supervisor in supervisor_status.follow(layout):
        if supervisor.started != started:
            return
