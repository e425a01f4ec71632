"""One HTML document with every script and style inside it, and a policy that lets it load nothing else."""

import base64
import html
import json
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

STATIC = Path(__file__).with_name("static")
_TYPES = {".css": "text/css", ".js": "text/javascript", ".mjs": "text/javascript", ".svg": "image/svg+xml"}


class Page(NamedTuple):
    html: str
    """Its body is left open, as HTML allows, so that data can follow."""
    policy: str


def render_page(title: str, *, entry: str, folders: Sequence[Path] = (), served: bool = False) -> Page:
    """Runs the module `entry`. A page that is `served` may ask its own server."""
    nonce = secrets.token_urlsafe(18)
    policy = (
        f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:; base-uri 'none'; "
        "form-action 'none'; require-trusted-types-for 'script'" + ("; connect-src 'self'" if served else "")
    )
    folders = [STATIC, *folders]
    # A file that is opened from disk cannot import its neighbours, so each module is named in an import map.
    modules = {file.stem: data_url(file) for file in _files(folders, "*.mjs")}
    lines = [
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{html.escape(title)}</title>",
        f'<link rel="icon" href="{data_url(STATIC / "icon.svg")}">',
        *(f'<link nonce="{nonce}" rel="stylesheet" href="{data_url(file)}">' for file in _files(folders, "*.css")),
        *(f'<script nonce="{nonce}" src="{data_url(file)}"></script>' for file in _files(folders, "*.js")),
        f'<script nonce="{nonce}" type="importmap">{json.dumps({"imports": modules})}</script>',
        f'<script nonce="{nonce}" type="module">import "{entry}";</script>',
        '</head>\n<body>\n<div id="page"></div>',
        f"<noscript>{html.escape(title)}. The rest of this page needs JavaScript.</noscript>\n",
    ]
    return Page("\n".join(lines), policy)


def _files(folders: Sequence[Path], pattern: str) -> Iterator[Path]:
    for folder in folders:
        yield from sorted(folder.glob(f"vendor/{pattern}"))
        yield from sorted(folder.glob(pattern))


def data_url(file: Path) -> str:
    return f"data:{_TYPES[file.suffix]};charset=utf-8;base64,{base64.b64encode(file.read_bytes()).decode()}"
