from __future__ import annotations

import functools

import click

from mdfleet.api.fleet import Fleet
from mdfleet.api.session import Session
from mdfleet.api.tasks import TaskInfo, state_of
from mdfleet.cli import common
from mdfleet.model.states import State


@click.command()
@common.queue_option
@click.option("--all", "with_done", is_flag=True, help="Finished tasks too.")
@click.option("--state", type=click.Choice([state.value for state in State]), help="Only those in this folder.")
@click.option("--label", help="Only those with this label.")
@click.option("--lane", help="Only those in this lane.")
@common.limit_option
@click.option("--tree", is_flag=True, help="Children under their parents, each with what it depends on.")
@click.option("--mermaid", is_flag=True, help="The graph, as a Mermaid flowchart.")
@common.json_option
def tasks(
    with_done: bool,
    state: str | None,
    label: str | None,
    lane: str | None,
    limit: int | None,
    tree: bool,
    mermaid: bool,
    as_json: bool,
) -> None:
    """List tasks, with what each is doing or waits for.

    The table is grouped by folder, each in scheduling order. The JSON is in scheduling order throughout.

    \b
      mdfleet tasks
      mdfleet tasks --all --json
      mdfleet tasks --all --tree
    """
    if [tree, mermaid, as_json].count(True) > 1:
        raise click.UsageError("Give only one of --tree, --mermaid and --json.")
    session = common.open_session()
    fleet = Fleet.from_session(session)
    listed = fleet.tasks(with_done, state=state, label=label, lane=lane, limit=limit)
    if as_json:
        common.print_json(listed)
    elif mermaid or (tree and listed):
        _print_graph(session, listed, mermaid)
    else:
        common.print_tasks(listed, if_empty="No tasks." if with_done else "No unfinished tasks.")


def _print_graph(session: Session, listed: list[TaskInfo], mermaid: bool) -> None:
    from mdfleet.cli.render import graph

    states = {task.id: task.state for task in listed}

    @functools.cache
    def look_up_state(task_id: str) -> str:
        """A graph also names dependencies and parents that are not listed."""
        return states.get(task_id) or state_of(session, task_id)

    draw = graph.mermaid if mermaid else graph.tree
    common.say("\n".join(draw([vars(task) for task in listed], look_up_state)))
