"""Translates JavaScript regexes, and provides the pattern for promptfoo's `contains-json`."""

import re

from agentci_core.authoring.importers.conversion import UnconvertibleError

JSON_OBJECT = (
    r'(?&object)(?(DEFINE)(?<text>"(?:[^"\\]|\\.)*+")(?<member>\s*(?&text)\s*:(?&value))'
    r"(?<object>\{(?:(?&member)(?:,(?&member))*+|\s*)\})"
    r"(?<value>\s*(?:(?&object)|(?&text)|\[(?:(?&value)(?:,(?&value))*+|\s*)\]"
    r"|-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|null)\s*))"
)
_TOKEN = re.compile(r"\\k<\w+>|\\.|\[(?:\\.|[^]\\])*]|\(\?[^:=!<]|\{[0-9]+(?:,[0-9]*)?}\+?|[*+?]\+|.", re.DOTALL)
_RANGES = {r"\d": "0-9", r"\w": "A-Za-z0-9_"}
_OUTSIDE_A_SET = {
    "$": r"\Z",
    "{": r"\{",
    "[^]": r"[\s\S]",
    "[]": "(?!)",
    r"\b": r"(?a:\b)",
    r"\B": r"(?a:\B)",
    **{escape: f"[{characters}]" for escape, characters in _RANGES.items()},
    **{escape.upper(): f"[^{characters}]" for escape, characters in _RANGES.items()},
}
_IN_A_SET = _RANGES | {"[": r"\["}
_NO_RANGE = re.compile(r"(?<=[^\\]\\[dws])-|(?<=^\\[dws])-|(?<!\\)-(?=\\[dws])")
_SHARED_ESCAPES = "bsSfnrtvxu"


def from_javascript(pattern: str) -> str:
    """Rewrites a JavaScript regex to match the same here.

    There, `$` is the very end, and digits and words are ASCII.
    """
    return "".join(map(_translate, _TOKEN.findall(pattern)))


def _translate(token: str) -> str:
    if token in _OUTSIDE_A_SET:
        return _OUTSIDE_A_SET[token]
    if token.startswith(r"\k<"):
        return f"(?P={token[3:-1]})"
    if token.startswith("[") and token[1:]:
        if token in (r"[\d\D]", r"[\w\W]"):
            return token
        members = re.findall(r"(?s)\\.|.", _NO_RANGE.sub(r"\\-", token[1:]))
        return "[" + "".join(_IN_A_SET.get(member) or _shared(member) for member in members)
    return _shared(token)


def _shared(token: str) -> str:
    """Returns a token that means the same in both dialects, and refuses any other."""
    is_foreign = re.fullmatch(r"\\[A-Za-z]", token) and token[1] not in _SHARED_ESCAPES
    if is_foreign or re.fullmatch(r"\(\?.|[^\\].*\+", token):
        raise UnconvertibleError(f"In JavaScript's patterns, `{token}` does not mean what it means here.")
    return token
