"""Prepares a task's text for its page."""

from __future__ import annotations

import re

from mdfleet.model import frontmatter_block
from mdfleet.model.hints import HINTS
from mdfleet.store.task_file import TaskFile
from mdfleet.store.view import Json
from mdfleet.web import attachments
from mdfleet.web.dashboard import Dashboard


def split(dashboard: Dashboard, task_file: TaskFile, text: str) -> Json:
    """Split off the frontmatter and the attachments. The title and an empty Answer heading are shown elsewhere."""
    shown = attachments.listed(dashboard, task_file, text)
    header, body = frontmatter_block.split(text)
    body = re.sub(r"\A\s*# .*\n?|## Answer\s*\Z", "", attachments.without_links(body, shown))
    # A hint such as "Type yes below" is about the file. On a page, a typed yes is feedback.
    body = "\n".join(line for line in body.split("\n") if line not in HINTS.values())
    return {"header": header or None, "body": body, "attachments": shown}
