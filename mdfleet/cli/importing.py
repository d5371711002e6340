"""`import`: bringing in work from other tools."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from mdfleet import words
from mdfleet.cli import common
from mdfleet.cli.common import json_option, queue_option
from mdfleet.errors import MdfleetError
from mdfleet.importers import formats, writer
from mdfleet.importers.writer import Plan
from mdfleet.model.states import State


@click.command("import")
@queue_option
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Say what would be imported, and change nothing.")
@json_option
def import_tasks(path: Path, dry_run: bool, as_json: bool) -> None:
    """Bring in tasks from beads, Backlog.md, sddw or a checklist.

    Finished work goes to done/. Drafts, deferred work and questions wait in blocked/.
    Importing again adds only what is new.

    \b
      mdfleet import . --dry-run
      mdfleet import .beads/issues.jsonl
      mdfleet import TODO.md
    """
    with common.acting() as board:
        sources = formats.read(path)
        with board.locked():
            plans = writer.plan(board, sources)
            if not dry_run:
                writer.carry_out(board, plans, common.person())
    if as_json:
        common.print_json({"dry_run": dry_run, "sources": [_describe(plan) for plan in plans]})
    else:
        for plan in plans:
            _tell(plan, dry_run)
    if any(plan.source.errors for plan in plans) and not any(plan.new or plan.known for plan in plans):
        raise MdfleetError(f"nothing in {path} could be imported", "Mend what is named above.")


globals()["import"] = import_tasks  # commands are looked up by name, and this one's is a keyword


def _describe(plan: Plan) -> dict[str, Any]:
    return {
        "format": plan.source.format,
        "path": str(plan.source.path),
        "imported": [
            {
                "id": new.id,
                "title": new.title,
                "state": new.state,
                "from": new.origin,
                "question": new.record.question.text,
            }
            for new in plan.new
        ],
        "already_imported": plan.known,
        "unmapped": [asdict(remark) for remark in plan.source.unmapped],
        "errors": [asdict(remark) for remark in plan.source.errors],
    }


def _tell(plan: Plan, dry_run: bool) -> None:
    source, counts = plan.source, Counter(new.state for new in plan.new)
    for new in plan.new:
        why = f"  ({words.one_line(new.record.question.text)})" if new.record.question.text else ""
        common.say(f"{new.state:<8} {new.id}  {words.shorten(new.title, 80)}{why}")
    places: dict[str, list[str]] = {}
    for remark in source.unmapped:
        places.setdefault(remark.why, []).append(remark.where)
    for why, found in places.items():
        common.say(words.one_line(f"Note: {words.listing(found, 3)}: {why}", 1000))
    for error in source.errors:
        common.warn(words.one_line(f"Not imported: {error.where}: {error.why}", 1000))
    folders = ", ".join(f"{counts[state]} {state}" for state in State if counts[state])
    parts = [
        f"{'Would import' if dry_run else 'Imported'} {words.plural(len(plan.new), 'task')}",
        f" from {source.path} ({source.format})",
        f": {folders}" if folders else "",
        f"; {len(plan.known)} imported before" if plan.known else "",
        f"; {len(source.errors)} could not be read" if source.errors else "",
    ]
    common.say("".join(parts) + ".")
