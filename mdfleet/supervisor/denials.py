"""What a person is told about the tool calls that an agent was denied."""

from __future__ import annotations

from mdfleet.tasks import markdown
from mdfleet.tasks.record import Record


def denials(record: Record) -> str:
    if not record.denied:
        return ""
    calls = "\n".join(f"- {markdown.inline(call)}" for call in record.denied)
    table = f"[agents.{record.agent}]"
    fix = f'To allow them, add to `allow` under `{table}`, or set `permissions = "full"` there.'
    return f"These tool calls were denied. {fix}\n\n{calls}"
