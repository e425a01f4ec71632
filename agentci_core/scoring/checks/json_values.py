"""Reads an answer as JSON, and compares JSON values."""

import json
import re
from typing import Any, NoReturn

from agentci_core.scoring.checks.reading import plain

_FENCE = r"(?m)^[ \t]*+(?:```|~~~)[`~]*+[ \t]*+(\w*+)[ \t\r]*+$"
_JSON_START = r'\{\s*+["}]|\[\s*+["{]'


def refuse_constant(constant: str) -> NoReturn:
    """Raises ValueError for NaN and Infinity, which Python's parser would accept."""
    raise ValueError(f"{constant} is not a JSON value")


def parse_answer(output: str, code_fence: bool = False) -> Any:
    """Decodes the answer, or with `code_fence` its one fenced block. Raises ValueError with a fact about the answer."""
    blocks = _fenced_blocks(output)
    if code_fence and len(blocks) > 1:
        raise ValueError(f"The answer has {len(blocks)} code fences that may hold its JSON, not one")
    try:
        return json.loads(blocks[0] if code_fence and blocks else output, parse_constant=refuse_constant)
    except ValueError as error:
        is_fenced = blocks and not code_fence
        cause = "it is in a Markdown code fence, which needs `code_fence: true`" if is_fenced else error
        raise ValueError(f"The answer is not JSON: {cause}") from None


def holds_json(output: str) -> bool:
    """Tells whether a JSON object or array starts somewhere in the answer."""
    return re.search(_JSON_START, output) is not None


def _fenced_blocks(output: str) -> list[str]:
    """Lists the closed code blocks whose language is JSON or is not given."""
    fences = list(re.finditer(_FENCE, output))
    pairs = zip(fences[::2], fences[1::2], strict=False)
    return [output[start.end() : end.start()] for start, end in pairs if start[1].lower() in ("", "json")]


def equal(wanted: Any, actual: Any) -> bool:
    """Compares two JSON values. `true` is not 1, and typographic quotes, hyphens and spaces equal plain ones."""
    if isinstance(wanted, dict) and isinstance(actual, dict):
        return wanted.keys() == actual.keys() and all(equal(part, actual[key]) for key, part in wanted.items())
    if isinstance(wanted, list) and isinstance(actual, list):
        return len(wanted) == len(actual) and all(map(equal, wanted, actual))
    if isinstance(wanted, str) and isinstance(actual, str):
        return plain(wanted) == plain(actual)
    return bool(wanted == actual) and isinstance(wanted, bool) == isinstance(actual, bool)
