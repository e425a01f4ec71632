"""Tells a model call from any other HTTP request, and fingerprints its prompt."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote
from zlib import crc32

# These paths name the model, so the body need not.
_MODEL_IN_PATH = re.compile(
    r"/models/([^:]+):(?:(?:streamG|g)enerateContent|embedContent|batchEmbedContents|(?:streamR|r)awPredict|predict)$"
    r"|/model/(.+)/(?:invoke|invoke-with-response-stream|converse|converse-stream)$"
    r"|/deployments/([^/]+)/(?:chat/completions|completions|embeddings)$"
    r"|/endpoints/([^/]+)/invocations(?:-response-stream)?$"
    r"|/agentAliases/([^/]+)/sessions/[^/]+/text$"
    r"|/ai/((?:language|embedding)-model)$"  # Vercel's AI Gateway, which has the model's name in a header
)
_COMMON_PATH = re.compile(r"/(?:completions|responses|embeddings|v1/messages)/?$")
_COUNTS_TOKENS = ("/count_tokens", "/input_tokens", "/tokenize")
_PROMPT_FIELDS = (
    *("system", "instructions", "systemInstruction", "system_instruction"),
    *("messages", "contents", "input", "prompt", "inputText", "texts", "query", "documents", "requests", "instances"),
    "values",
)
_TOOL_FIELDS = ("tools", "functions", "toolConfig")
_FORMAT_FIELDS = ("response_format", "text", "output_config", "previous_response_id")
_OPENING_BYTES = 200


class ModelRequest:
    def __init__(self, path: str, body: dict[str, Any], model: str) -> None:
        self.body, self.model = body, model
        self.offers_tools = any(body.get(name) for name in _TOOL_FIELDS)
        self.embeds = "embed" in path.lower()
        is_known_route = bool(_COMMON_PATH.search(path)) or "/converse" in path
        self.is_answered_in_json = is_known_route or "anthropic_version" in body or "contents" in body

    def fingerprint(self) -> dict[str, Any]:
        """Returns checksums by which a retry or a fallback is recognised. They hold none of the prompt's text."""
        prompt = [self.body.get(name) for name in _PROMPT_FIELDS]
        settings = [self.body.get(name) for name in (*_TOOL_FIELDS, *_FORMAT_FIELDS)]
        texts = [text.encode(errors="replace").translate(None, b" \t\r\n") for text in _texts(prompt)] or [b""]
        return {
            "exact": crc32(repr((prompt, settings)).encode(errors="replace")),
            "text": crc32(b"".join(texts)),  # the same in every provider's format
            "opening": crc32(texts[0][:_OPENING_BYTES]),
            "closing": crc32(texts[-1]),
            "parts": len(texts),
            "tools": self.offers_tools,
            "embeds": self.embeds,
        }


def read_request(method: str, path: str, content: object) -> ModelRequest | None:
    """Reads a call to a model, or returns None for any other request. `content` is the body, if it is in memory."""
    if method.upper() != "POST" or path.endswith(_COUNTS_TOKENS):
        return None
    named, common = _MODEL_IN_PATH.search(path), _COMMON_PATH.search(path)
    data = content.encode(errors="replace") if isinstance(content, str) else content
    worth_parsing = isinstance(data, (bytes, bytearray)) and (named or common or b'"model"' in data)
    body = _json_object(data) if worth_parsing else {}
    if named:
        return ModelRequest(path, body, unquote(named[named.lastindex or 0]))
    model = body.get("model")
    if isinstance(model, str):  # on any path, since gateways and local servers have their own
        is_call = common or any(name in body for name in ("messages", "prompt", "input", "texts", "documents"))
        return ModelRequest(path, body, model) if is_call else None
    return ModelRequest(path, body, "") if common and ("prompt" in body or _has_roles(body.get("messages"))) else None


def _json_object(data: Any) -> dict[str, Any]:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _has_roles(messages: object) -> bool:
    """Checks for chat messages. An SMS service also takes `messages`, but not with roles."""
    return isinstance(messages, list) and any(isinstance(each, dict) and "role" in each for each in messages)


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict):
        for name in ("content", "text", "parts", "output"):
            if name in value:
                yield from _texts(value[name])
