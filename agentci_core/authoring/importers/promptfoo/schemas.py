"""Rewrites a JSON Schema so that it means here what it means to Ajv, the validator that promptfoo uses."""

from typing import Any

from agentci_core.authoring.importers.common import map_schemas
from agentci_core.authoring.importers.conversion import UnconvertibleError
from agentci_core.authoring.importers.promptfoo.patterns import from_javascript

_DRAFT_7 = "http://json-schema.org/draft-07/schema#"
_ATOM = r"[A-Za-z0-9_!#$%&'*+/=?^`{|}~-]+"
_HOST_LABEL = r"[A-Za-z0-9](?:[A-Za-z0-9-]*[A-Za-z0-9])?"
_URI_TEXT = r"(?:[A-Za-z0-9_.~!$&'()*+,;=:@/?-]|%[0-9A-Fa-f]{2})"
_HOUR, _MINUTE = "(?:[01][0-9]|2[0-3])", "[0-5][0-9]"
_FORMAT_PATTERNS = {
    "email": rf"{_ATOM}(?:\.{_ATOM})*@(?:{_HOST_LABEL}\.)+{_HOST_LABEL}",
    "time": rf"{_HOUR}:{_MINUTE}:{_MINUTE}(?:\.[0-9]+)?(?:[Zz]|[+-]{_HOUR}(?::?{_MINUTE})?)|23:59:60Z",
    "uri": rf"[A-Za-z][A-Za-z0-9+.-]*:(?![?#]|\Z)(?://\[[0-9A-Fa-f:.]+\])?{_URI_TEXT}*+(?:#{_URI_TEXT}*+)?",
}
_SAME_FORMATS = ("date", "date-time", "ipv4", "ipv6", "uuid", "password", "binary", "float", "double")
"""The formats that `json_schema` checks too, and those that allow any value."""
_AJV_ONLY = ("formatMinimum", "formatMaximum", "formatExclusiveMinimum", "formatExclusiveMaximum")


def from_ajv(schema: Any) -> tuple[Any, list[str]]:
    """Returns the rewritten schema, and a sentence for each part whose meaning could not be kept."""
    losses: list[str] = []
    needs_draft_7 = False

    def translate(node: dict[str, Any]) -> dict[str, Any]:
        nonlocal needs_draft_7
        needs_draft_7 |= isinstance(node.get("items"), list) or "dependencies" in node
        return _translated(node, losses)

    schema = map_schemas(schema, translate)
    return {"$schema": _DRAFT_7} | schema if needs_draft_7 else schema, list(dict.fromkeys(losses))


def _translated(node: dict[str, Any], losses: list[str]) -> dict[str, Any]:
    also: list[dict[str, Any]] = []
    if node.pop("nullable", None) is True and "type" in node:
        types = node["type"] if isinstance(node["type"], list) else [node["type"]]
        node["type"] = types if "null" in types else [*types, "null"]
    if isinstance(node.get("pattern"), str):
        node["pattern"] = _pattern(node["pattern"], losses)
    if isinstance(node.get("patternProperties"), dict):
        node["patternProperties"] = {_pattern(key, losses): part for key, part in node["patternProperties"].items()}
    if isinstance(name := node.get("format"), str) and name not in _SAME_FORMATS:
        if name in _FORMAT_PATTERNS:
            also.append({"pattern": rf"\A(?:{_FORMAT_PATTERNS[name]})\Z"})
        else:
            losses.append(f"`format: {name[:40]}` is not checked here. Add a `pattern` in its place.")
    losses += [f"`{key}` is not checked here." for key in _AJV_ONLY if key in node]
    if "$ref" in node and len(node) > 1:  # Ajv heeds the keywords beside it, and draft 7 does not
        also.append({"$ref": node.pop("$ref")})
    if also and isinstance(node.setdefault("allOf", []), list):
        node["allOf"] = [*node["allOf"], *also]
    return node


def _pattern(pattern: str, losses: list[str]) -> str:
    try:
        return from_javascript(pattern)
    except UnconvertibleError:
        losses.append(f"The pattern `{pattern[:60]}` is kept as it is, and may match otherwise than in JavaScript.")
        return pattern
