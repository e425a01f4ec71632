"""Reads an answer as a person would, whatever its typography, Unicode form or JSON escapes."""

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from agentci_core.agents.answers import decoded, storable

# The em dash is left alone: it is no hyphen, and "wait—5" does not hold "-5".
_PLAIN_FORMS = {
    "'": "‘’‚‛ʼ′‹›",
    '"': "“”„‟″«»",
    "-": "\u2010\u2011\u2012\u2013\u2212\ufe63",
    " ": "\xa0\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000",
    "...": "…",
    "": "\xad\u200b\u200e\u200f\u2060\ufeff",  # invisible
}
_LIGATURES_AND_FULL_WIDTH = (*range(0xFB00, 0xFB07), *range(0xFF01, 0xFF5F))
_TO_PLAIN = {code: unicodedata.normalize("NFKC", chr(code)) for code in _LIGATURES_AND_FULL_WIDTH} | {
    ord(form): plain for plain, forms in _PLAIN_FORMS.items() for form in forms
}
_ESCAPE = re.compile(r"\\(?:u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|u\w{4}|.)")


def plain(text: str) -> str:
    """Replaces typographic quotes, hyphens and spaces with ASCII ones, and composes accents."""
    text = text.replace("\r\n", "\n")
    return text if text.isascii() else unicodedata.normalize("NFC", text.translate(_TO_PLAIN))


def plain_data(value: Any) -> Any:
    """Applies `plain` to every text in JSON-like data. A `$regex` stays, since a hyphen means something there."""
    if isinstance(value, dict):
        return {key: part if key == "$regex" else plain_data(part) for key, part in value.items()}
    if isinstance(value, list):
        return [plain_data(item) for item in value]
    return plain(value) if isinstance(value, str) else value


def fold_case(text: str) -> str:
    """Removes case distinctions. The Turkish dotted and dotless I both become `i`, whatever the language."""
    return text.casefold().replace("i\u0307", "i").replace("\u0131", "i")


def has_typography(text: str) -> bool:
    """Tells whether `plain` would replace one of its characters."""
    return not text.isascii() and text.translate(_TO_PLAIN) != text


def unescaped(output: str) -> str:
    """Writes out the characters that a JSON answer escapes needlessly, such as `\\u00e9`. It is still the same JSON."""
    if "\\" not in output or json_document(output) is None:
        return output
    return _ESCAPE.sub(lambda escape: json.dumps(decoded(f'"{escape[0]}"'), ensure_ascii=False)[1:-1], output)


def with_escapes_decoded(output: str) -> str:
    """Decodes every escape of a JSON answer in place, so that the `n` of a `\\n` does not join the next word."""
    if "\\" not in output or json_document(output) is None:
        return output
    return _ESCAPE.sub(lambda escape: decoded(f'"{escape[0]}"'), output)


def prose(output: str) -> str:
    """Gives the texts of a JSON answer, one to a line, and any other answer as it is."""
    if (document := json_document(output)) is None:
        return output
    return "\n".join(storable(leaf) for leaf in leaves(document) if isinstance(leaf, str))


def json_document(output: str, **options: Any) -> Any:
    """Gives the object or array that the whole answer spells, or None."""
    if not output.lstrip().startswith(("{", "[")):
        return None
    try:
        return json.loads(output, **options)
    except (ValueError, RecursionError):
        return None


def leaves(document: Any) -> Iterator[Any]:
    """Yields the values in a JSON document that hold no others, in order."""
    waiting = [document]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list):
            waiting += reversed(value.values() if isinstance(value, dict) else value)
        else:
            yield value
