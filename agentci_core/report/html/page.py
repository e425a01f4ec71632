"""One HTML document with every script and style inside it, and a policy that lets it load nothing else."""

import base64
import html
import json
import secrets
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic_core import to_json

_STATIC = Path(__file__).with_name("static")
_END = "</script>\n</body>\n</html>\n"


class Page(NamedTuple):
    html: str
    policy: str


def render_page(title: str, *, entry: str, folders: Sequence[Path] = (), data: Iterable[object] | None = None) -> Page:
    """Runs the module `entry`. `data` goes in as JSON Lines; a page without it may ask its own server."""
    nonce = secrets.token_urlsafe(18)
    policy = (
        f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:; base-uri 'none'; "
        "form-action 'none'; require-trusted-types-for 'script'" + ("; connect-src 'self'" if data is None else "")
    )
    folders = [_STATIC, *folders]
    # A file that is opened from disk cannot import its neighbours, so each module is named in an import map.
    modules = {file.stem: _data_url("text/javascript", file) for file in _files(folders, "*.mjs")}
    parts = [
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{html.escape(title)}</title>",
        f'<link rel="icon" href="{_data_url("image/svg+xml", _STATIC / "icon.svg")}">',
        *(f'<style nonce="{nonce}">{file.read_text("utf-8")}</style>' for file in _files(folders, "*.css")),
        *(f'<script nonce="{nonce}">{file.read_text("utf-8")}</script>' for file in _files(folders, "*.js")),
        f'<script nonce="{nonce}" type="importmap">{json.dumps({"imports": modules})}</script>',
        f'<script nonce="{nonce}" type="module">import "{entry}";</script>',
        '</head>\n<body>\n<div id="page"></div>',
        f"<noscript>{html.escape(title)}. The rest of this page needs JavaScript.</noscript>",
        '<script id="data" type="application/jsonl">',
        *map(_json_line, data or ()),
        _END,
    ]
    return Page("\n".join(parts), policy)


def page_pieces(title: str, *, entry: str, data: Iterable[object]) -> Iterator[str]:
    """The same HTML, for data that may be larger than memory."""
    yield render_page(title, entry=entry, data=()).html.removesuffix(_END)
    yield from (f"{_json_line(line)}\n" for line in data)
    yield _END


def _json_line(value: object) -> str:
    """With no `<` left in it, no text can end the element."""
    return to_json(value, inf_nan_mode="null").decode().replace("<", "\\u003c")


def _files(folders: Sequence[Path], pattern: str) -> Iterator[Path]:
    for folder in folders:
        yield from sorted(folder.glob(f"vendor/{pattern}"))
        yield from sorted(folder.glob(pattern))


def _data_url(media_type: str, file: Path) -> str:
    return f"data:{media_type};charset=utf-8;base64,{base64.b64encode(file.read_bytes()).decode()}"
