from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mdfleet import words
from mdfleet.cli import common
from mdfleet.errors import MdfleetError
from mdfleet.model.states import State

if TYPE_CHECKING:
    from mdfleet.api.importing import ImportPlan


@click.command("import")
@common.queue_option
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Say what would be imported, and change nothing.")
@common.json_option
def import_(path: Path, dry_run: bool, as_json: bool) -> None:
    """Bring in tasks from beads, Backlog.md, sddw, Task Master, ralph or a checklist.

    Finished work goes to done/. Drafts, deferred work and questions wait in blocked/.
    Importing again adds only what is new.

    \b
      mdfleet import . --dry-run
      mdfleet import .beads/issues.jsonl
      mdfleet import TODO.md
    """
    from mdfleet.api.importing import import_tasks

    plans = import_tasks(common.open_user_session(), path, dry_run)
    if as_json:
        common.print_json({"dry_run": dry_run, "sources": [_to_json(plan) for plan in plans]})
    else:
        for plan in plans:
            _print_plan(plan, dry_run)

    has_errors = any(plan.source.errors for plan in plans)
    has_tasks = any(plan.new or plan.already_imported for plan in plans)
    if has_errors and not has_tasks:
        raise MdfleetError(f"nothing in {path} could be imported", "Correct the errors above, and import again.")


def _to_json(plan: ImportPlan) -> dict[str, Any]:
    return {
        "format": plan.source.format,
        "path": str(plan.source.path),
        "imported": [
            {
                "id": draft.id,
                "title": draft.title,
                "state": draft.state,
                "from": draft.origin,
                "question": draft.record.question.text,
            }
            for draft in plan.new
        ],
        "already_imported": plan.already_imported,
        "unmapped": [asdict(remark) for remark in plan.source.unmapped],
        "errors": [asdict(remark) for remark in plan.source.errors],
    }


def _print_plan(plan: ImportPlan, dry_run: bool) -> None:
    for draft in plan.new:
        line = f"{draft.state:<8} {draft.id}  {words.shorten(draft.title, 80)}"
        if draft.record.question.text:
            line += f"  ({words.one_line(draft.record.question.text)})"
        common.say(line)

    places_by_remark = defaultdict(list)
    for remark in plan.source.unmapped:
        places_by_remark[remark.why].append(remark.where)
    for why, places in places_by_remark.items():
        common.say(words.one_line(f"Note: {words.listing(places, 3)}: {why}", 1000))
    for error in plan.source.errors:
        common.warn(words.one_line(f"Not imported: {error.where}: {error.why}", 1000))
    common.say(_summarise(plan, dry_run))


def _summarise(plan: ImportPlan, dry_run: bool) -> str:
    source = plan.source
    verb = "Would import" if dry_run else "Imported"
    summary = f"{verb} {words.plural(len(plan.new), 'task')} from {source.path} ({source.format})"
    if plan.new:
        counts = Counter(draft.state for draft in plan.new)
        summary += ": " + ", ".join(f"{counts[state]} {state}" for state in State if counts[state])
    if plan.already_imported:
        summary += f"; {len(plan.already_imported)} imported before"
    if source.errors:
        summary += f"; {len(source.errors)} could not be read"
    return summary + "."
