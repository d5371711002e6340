"""Builds HTML and JSON responses. Templates escape everything; only `prose` and `wording` turn text into HTML."""

from __future__ import annotations

import json
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
from markdown_it import MarkdownIt
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import Response

from mdfleet import words
from mdfleet.api.convert import json_default
from mdfleet.web import rows, stylesheet, wording

STATIC = Path(__file__).with_name("static")
_MAX_MARKDOWN_CHARACTERS = 100_000


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Allow only links to the web, so that a task's text cannot link to a script or to the dashboard's API."""
        return url.lower().startswith(("http://", "https://", "mailto:"))


_markdown = _Markdown("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("image")


@lru_cache(maxsize=128)
def prose(text: str) -> Markup:
    """Render markdown, without its HTML and its images. Very long text is shown as it is."""
    if len(text) > _MAX_MARKDOWN_CHARACTERS:
        return Markup("<pre>{}</pre>").format(words.printable(text))
    return Markup(_markdown.render(words.printable(text)))


def _amount(count: int | None) -> str:
    if count is None:
        return "–"
    return words.short_count(count)


def _task_url(task_id: str) -> str:
    return f"/tasks/{quote(task_id, safe='')}"


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals["stylesheet"] = Markup(stylesheet.TEXT)
_templates.globals["state_names"] = {"blocked": "Needs you", "doing": "At work", "todo": "Up next", "done": "Done"}
_templates.filters |= {
    "advice": wording.advice,
    "amount": _amount,
    "buttons": wording.buttons_named,
    "cost": wording.cost,
    "duration": words.duration,
    "flag": rows.flag,
    "listing": words.listing,
    "moment": wording.moment,
    "plural": words.plural,
    "prose": prose,
    "spans": wording.code_spans,
    "status": rows.status,
    "thousands": "{:,}".format,
    "url": _task_url,
}


def page(template: str, status: int = 200, **values: Any) -> Response:
    html = _templates.get_template(f"{template}.html").render(values).encode(errors="replace")
    return Response(html, status, media_type="text/html")


def as_json(data: object, status: int = 200) -> Response:
    return Response(json.dumps(data, default=json_default), status, media_type="application/json")


def wants_json(request: Request) -> bool:
    return bool(request.scope["path"].startswith("/api/"))
