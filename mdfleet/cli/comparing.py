"""`compare` and `pick`."""

from __future__ import annotations

import sys

import click

from mdfleet import words
from mdfleet.cli import common
from mdfleet.cli.common import acting, id_argument, json_option, person, queue_option, say
from mdfleet.errors import MdfleetError
from mdfleet.git.pools import pool_of
from mdfleet.model.states import Block
from mdfleet.store import actions
from mdfleet.store.board import Board
from mdfleet.store.reader import TaskFile
from mdfleet.workflows.comparison import choice, report, standings
from mdfleet.workflows.comparison.state import ComparisonState, Rival


@click.command()
@queue_option
@id_argument()
@click.argument("agent", required=False)
@json_option
def compare(task_id: str, agent: str | None, as_json: bool) -> None:
    """Show a comparison's entries side by side, or one entry's diff.

    A task is a comparison if it lists several agents: `agent: [claude:opus, codex]`.

    \b
      mdfleet compare list-orders
      mdfleet compare list-orders codex
    """
    board = common.open_board()
    lead = actions.resolve(board, task_id)
    state = standings.read(board, lead)
    if agent is not None:
        _show_diff(board, lead, state, choice.by_answer(state.rivals, agent), as_json)
    elif as_json:
        entries = [report.describe(state, rival) for rival in state.rivals]
        about = {"id": lead.id, "state": lead.state, "base": state.base or None, "picked": state.winner}
        common.print_json({**about, "entries": entries})
    else:
        _show_table(lead, state)


def _show_table(lead: TaskFile, state: ComparisonState) -> None:
    from mdfleet.cli import tables

    tables.show(tables.table([heading.upper() for heading in report.HEADINGS], report.rows(state), wrap=["AGENT"]))
    for rival in state.rivals:
        lines = [rival.ref, words.one_line(rival.summary, 300), words.one_line(rival.note, 500)]
        say("\n  ".join([f"\n{rival.label}", *filter(None, lines)]))
    if lead.record.question.kind is Block.DECISION and not lead.record.question.held_by:
        say(f"\nLand one with: mdfleet pick {lead.id} AGENT")


def _show_diff(board: Board, lead: TaskFile, state: ComparisonState, rival: Rival, as_json: bool) -> None:
    diff = pool_of(board.layout, lead.record.claim.repo).repo.diff(state.base, rival.work) if rival.work else ""
    if as_json:
        common.print_json({**report.describe(state, rival), "diff": diff})
    elif not diff:
        common.warn(f"{rival.label} has changed nothing{'' if rival.result else ' yet'}.")
    elif sys.stdout.isatty():
        say(diff.rstrip("\n"))
    else:  # exact, so that it can be applied
        click.echo(diff.encode(errors="surrogateescape"))


@click.command()
@queue_option
@id_argument()
@click.argument("agent")
@json_option
def pick(task_id: str, agent: str, as_json: bool) -> None:
    """Land one entry of a comparison. The others stay on refs.

    AGENT is an entry's label or number, or one of cheapest, fastest and smallest.

    \b
      mdfleet pick list-orders claude:opus
      mdfleet pick list-orders smallest
    """
    with acting() as board, board.locked():
        lead = actions.resolve(board, task_id)
        state = standings.read(board, lead)
        _require_undecided(lead, state)
        winner = choice.by_answer(state.rivals, agent)
        actions.answer(board, lead, winner.label, person())
    caveat = "" if winner.passes else f" Its result was: {winner.result}."
    common.report(board, lead.id, as_json, f"Picked {winner.label} for {lead.id}.{caveat}")
    common.remind_to_run(board)


def _require_undecided(lead: TaskFile, state: ComparisonState) -> None:
    if state.winner:
        raise MdfleetError(f"{state.winner} was picked already", f"`mdfleet compare {lead.id}` names the others' refs.")
    if lead.record.question.kind is Block.DECISION and not lead.record.question.held_by:
        return
    if waiting := [rival for rival in state.rivals if not rival.result]:
        hired = [rival for rival in waiting if rival.hired]
        fix = f"To go on without one, run: mdfleet cancel {lead.id}.{hired[0].name}" if hired else ""
        raise MdfleetError(f"{lead.id} still waits for {words.listing(rival.label for rival in waiting)}", fix)
    raise MdfleetError(f"{lead.id} is not asking for a pick", f"See how it stands: mdfleet task {lead.id}")
