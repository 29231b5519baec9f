"""The visual report: one page that holds a trace, and the scripts that draw it."""

import base64
import functools
import hashlib
import html
import string
import zipfile
import zlib
from io import BytesIO
from pathlib import Path

from tilesan._trace import format

# They share one scope, so each comes after those that it needs while it loads.
_SCRIPTS = (
    *("dom", "trace", "tile", "runs", "plane", "words", "selection", "regions", "pictures"),
    *("schedule", "paint", "surface", "framing", "cells", "legend", "grid"),
    *("timeline", "gallery", "highlight", "source", "picker", "findings", "controls", "main"),
)
_STYLES = ("theme", "page", "source", "pictures")
# Higher levels take several times as long, to save a quarter.
_COMPRESSION = 1

# With no `allow-same-origin`, the page and the notebook cannot reach each other.
_FRAME = (
    '<div style="height: 860px; min-height: 200px; resize: vertical; overflow: hidden">'
    '<iframe title="tilesan report" sandbox="allow-scripts" '
    'style="width: 100%; height: calc(100% - 12px); border: 0" srcdoc="{}"></iframe></div>'
)


def page(trace: bytes) -> str:
    """Of a trace's file, which must be whole. The user's text is all inside it, in base 64."""
    with zipfile.ZipFile(BytesIO(trace)) as archive:
        names = (format.HEAD, format.EVENTS, format.LANES)
        members = "\n".join(_member(name, archive.read(name)) for name in names)
    template, parts = _fixed_parts()
    return template.substitute(parts, members=members)


def framed(trace: bytes) -> str:
    """The page as a notebook's output."""
    return _FRAME.format(html.escape(page(trace)))


def _member(name: str, data: bytes) -> str:
    text = base64.encodebytes(zlib.compress(data, _COMPRESSION)).decode()
    return f'<script type="application/octet-stream" id="{name}">{text}</script>'


@functools.cache
def _fixed_parts() -> tuple[string.Template, dict[str, str]]:
    style = "\n".join(_text(f"{name}.css") for name in _STYLES)
    script = "\n".join(['"use strict";', *(_text(f"scripts/{name}.js") for name in _SCRIPTS)])
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    return string.Template(_text("page.html")), {"policy": policy, "style": style, "script": script}


def _text(name: str) -> str:
    # Ends of lines are translated, as a browser does before it takes a digest.
    return (Path(__file__).parent / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
