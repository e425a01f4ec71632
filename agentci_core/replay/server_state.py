"""Finds what a request names but does not hold. It can change while the request stays the same."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

_FIELDS = {
    "a stored prompt": "promptVariables prompt_id preset",
    "an assistant": "assistant_id agent_id agent",
    "a stored conversation": "conversation conversation_id thread_id",
    "an earlier response": "previous_response_id previous_interaction_id",
    "a vector store": "vector_store_ids data_sources retrieval fileSearch file_search collection_ids library_ids",
    "a stored file": "file_id file_ids fileUri file_uri s3Location skill_id",
    "a container": "container",
    "a file at a URL": "url image_url file_url document_url video_url",
    "cached content": "cachedContent cached_content",
    "a guardrail": "guardrailIdentifier x-amzn-bedrock-guardrailidentifier",
    "a remote MCP server": "mcp_servers mcpServers server_url connector_id",
    "a background job": "background",
}
_WHAT = {field: what for what, fields in _FIELDS.items() for field in fields.split()}
MADE_BY_REPLIES = ("an earlier response", "a container")
"""State that a trial may name if one of its own replies gave the id."""
_USERS_DATA = re.compile(
    r"(?i)parameters|properties|args|arguments|response|json|input_examples|citations|annotations|.*(?:schema|metadata)"
)
"""Fields whose keys the user chose, or that only quote a source. A tool's parameter may be called `file_id`."""
_SET_UP_IN_ACCOUNT = re.compile(
    r"arn:aws[\w-]*:\w+:[\w-]*:\d*:(?!foundation-model/|inference-profile/)|/agentAliases/|/endpoints/|tunedModels/"
    r"|/reasoningEngines/|@preset/"
)


def server_state(url: str, headers: Mapping[str, str], body: dict[str, Any]) -> Iterator[tuple[str, object]]:
    """Yields each kind of state that the request names, with the value that names it."""
    if _SET_UP_IN_ACCOUNT.search(f"{unquote(url)} {body.get('model')}"):
        yield "a model or prompt that is set up in the provider's account", None
    if isinstance(body.get("prompt"), dict):
        yield "a stored prompt", None
    yield from _in_data([dict(headers), body])


def _in_data(data: object) -> Iterator[tuple[str, object]]:
    if isinstance(data, list):
        for item in data:
            if isinstance(item, dict | list):
                yield from _in_data(item)
    elif isinstance(data, dict):
        kind = str(data.get("type"))
        if kind == "item_reference" or data.keys() == {"id"}:
            yield "an earlier response", data.get("id")
        for field, value in data.items():
            if value and field in _WHAT and not _holds_its_content(field, value, kind):
                yield _WHAT[field], value
            is_arguments = field == "input" and isinstance(value, dict)
            if isinstance(value, dict | list) and not (is_arguments or _USERS_DATA.fullmatch(field)):
                yield from _in_data(value)


def _holds_its_content(field: str, value: object, kind: str) -> bool:
    if field.endswith("url") and field != "server_url":
        is_only_quoted = field == "url" and kind not in ("url", "None")
        return is_only_quoted or not isinstance(value, str) or value.startswith("data:")
    return field == "container" and isinstance(value, dict) and "id" not in value
