"""Reads the images and documents in a message, which are content blocks of OpenAI's chat format."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Attachment:
    def __init__(self, block: dict[str, Any], url: str, name: str = "") -> None:
        self.block, self.url, self.name = block, url, name
        self.media_type = url[len("data:") : url.index(";")]

    @property
    def data(self) -> bytes:
        from base64 import b64decode

        return b64decode(self.url.partition(",")[2])


def attachments_in(content: Any) -> list[Attachment]:
    """Lists the blocks that hold their own data, as those from a scenario's `files` do."""
    found = []
    for block in content if isinstance(content, list) else ():
        inner = block.get("image_url") or block.get("file")
        url = (inner.get("url") or inner.get("file_data")) if isinstance(inner, dict) else None
        if isinstance(url, str) and url.startswith("data:") and ";base64," in url[:100]:
            found.append(Attachment(block, url, inner.get("filename", "")))
    return found
