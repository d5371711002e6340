"""The stylesheet: all the files in `styles/`, joined so that a page needs one request for them."""

from __future__ import annotations

import base64
import hashlib
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

_FOLDER = Path(__file__).with_name("styles")
# The shared files come first, so that a page's own file can override them.
_SHARED = [_FOLDER / f"{name}.css" for name in ("base", "frame", "controls", "layout")]
_OTHERS = sorted(set(_FOLDER.glob("*.css")) - set(_SHARED))
TEXT = "\n".join(path.read_text(encoding="utf-8") for path in [*_SHARED, *_OTHERS])
# The page that asks for the token may load no file, so it embeds the stylesheet. The content security policy allows
# that by its hash.
HASH = f"sha256-{base64.b64encode(hashlib.sha256(TEXT.encode()).digest()).decode()}"


def _serve(request: Request) -> Response:
    return Response(TEXT, media_type="text/css")


ROUTE = Route("/static/style.css", _serve)
