"""What `approve` and `reject` do inside a run."""

from __future__ import annotations

from mdfleet.cli import common
from mdfleet.store.run_folder import AgentRequest


def post(kind: str, text_parts: tuple[str, ...], as_json: bool, doubt: str = "") -> None:
    run = common.require_run()
    if not run.info().reviewing:
        common.refuse_inside_run()
    run.post(AgentRequest(kind, common.required_text(text_parts), doubt=doubt))
    common.print_result({"id": run.task_id, "verdict": kind}, as_json, "Your verdict is recorded. Stop now.")
