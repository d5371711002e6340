"""Lets the user download what an experiment's best measurement wrote."""

from __future__ import annotations

import re

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response

from mdfleet.config.layout import Layout
from mdfleet.store.artifacts import ArtifactStore
from mdfleet.web.dashboard import Dashboard

_MOST_OFFERED = 20


def offered(layout: Layout, task_id: str) -> list[str]:
    """List the files that an experiment's page links. A name that is not text cannot be part of an address."""
    names = _best_names(ArtifactStore(layout, task_id))
    return [name for name in names if name.isprintable()][:_MOST_OFFERED]


def without_file_links(report: str) -> str:
    """Leave only the text of each link to an absolute path, which a browser would take for a page's address."""
    return re.sub(r"(?<!\\)\[((?:\\.|[^\]\\])*)\]\(/\S*?\)", r"\1", report)


def download(request: Request) -> Response:
    dashboard = Dashboard.of(request)
    store = ArtifactStore(dashboard.layout, dashboard.find(request.path_params["id"]).id)
    name = request.path_params["name"]
    if name not in _best_names(store):
        raise HTTPException(404, "this task has no such artifact")
    # An agent's code wrote the file, so the browser must save it and never show it.
    path = store.best / name
    return FileResponse(path, media_type="application/octet-stream", filename=path.name)


def _best_names(store: ArtifactStore) -> list[str]:
    manifest = store.manifest(store.best_commit())
    if not manifest:
        return []
    return [name for name in manifest.names() if (store.best / name).is_file()]
