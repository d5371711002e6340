"""Shows a task's pictures on its page, and lets the user download its other files."""

from __future__ import annotations

import re
from typing import NamedTuple
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response

from mdfleet import words
from mdfleet.api import filing
from mdfleet.api.errors import NoSuchTask
from mdfleet.model import links
from mdfleet.store.attachments import lookup
from mdfleet.store.task_file import TaskFile
from mdfleet.web.dashboard import Dashboard

# A user or an agent wrote the file, so it must run no script, even when it is opened by itself.
IMAGE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; sandbox; frame-ancestors 'none'"
_IMAGE_TYPES = {
    ".gif": "image/gif",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".webp": "image/webp",
}
_ONLY_A_LINK = re.compile(r"!?\[(?:\\.|[^\]\\])*\]\(\S+\)|!?\[\[[^\]]*\]\]")


class Shown(NamedTuple):
    name: str
    link: str  # the path in the task's link to it
    url: str
    size: str
    is_image: bool


def listed(dashboard: Dashboard, task_file: TaskFile, text: str) -> list[Shown]:
    shown = []
    for attachment in lookup.find_attachments(dashboard.board, task_file, text):
        file = attachment.file
        link = attachment.link.path
        url = f"/tasks/{quote(task_file.id, safe='')}/attachment?link={quote(link, errors='replace')}"
        size = words.small_file_size(lookup.size_of(file) or 0)
        shown.append(Shown(file.name, link, url, size, file.suffix.lower() in _IMAGE_TYPES))
    return shown


def without_links(text: str, shown: list[Shown]) -> str:
    """Leave out each line that is only a link to one of these files, since the page shows the file instead."""
    paths = {attachment.link for attachment in shown}
    kept = []
    for line in text.split("\n"):
        if not _ONLY_A_LINK.fullmatch(line) or not any(link.path in paths for link in links.find(line)):
            kept.append(line)
    return "\n".join(kept)


def download(request: Request) -> Response:
    """Only a file that the task links to is served. The browser shows a picture, and saves anything else."""
    dashboard = Dashboard.of(request)
    task_id = request.path_params["id"]
    try:
        task_file = dashboard.find(task_id)
        text = task_file.text()
    except NoSuchTask:
        text = dashboard.fleet.cancelled_diff(task_id).text
        task_file = without_file(dashboard, task_id)
    for attachment in lookup.find_attachments(dashboard.board, task_file, text):
        if attachment.link.path != request.query_params.get("link"):
            continue
        file = attachment.file
        headers = {"content-security-policy": IMAGE_POLICY}
        image_type = _IMAGE_TYPES.get(file.suffix.lower())
        if image_type:
            return FileResponse(file, headers=headers, media_type=image_type)
        return FileResponse(file, headers=headers, media_type="application/octet-stream", filename=file.name)
    raise HTTPException(404, "this task has no such attachment")


def without_file(dashboard: Dashboard, task_id: str) -> TaskFile:
    """Stands in for a cancelled task, whose links are followed as if its file were in `todo/`."""
    return filing.pending(dashboard, task_id, "")
