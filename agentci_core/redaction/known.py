"""Keeps the secrets whose values are known, the environment's and declared ones, and finds them in a text."""

import os
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from agentci_core.redaction.shapes import Detection
from agentci_core.redaction.variables import is_weak_password, secrets_in, secrets_of_variable

_NAMED_ESCAPES = {
    "\n": r"\\{1,8}n",
    "\r": r"\\{1,8}r",
    "\t": r"\\{1,8}t",
    " ": r"\+",
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
    '"': "&quot;",
    "'": "&apos;",
}
_CALLED_A_PASSWORD = r"(?i:pass(?:word|wd|phrase)?|pwd|secret)(?:\W{0,3}[:=]| is)\W{0,4}"
_Search = tuple[str, str]
"""A text that is quick to look for, and the pattern to try where it occurs. The pattern's group is the secret."""
_declared: set[_Search] = set()
"""Kept for the whole process, as the environment is: a secret must be masked in text from anywhere."""


def declare_secret(value: str) -> None:
    """Masks `value` from now on, whatever its variable is called, unless it is an ordinary word."""
    _declare(search for secret in secrets_in(value, "secret") for search in _searches_for(secret))


def declare_variables(variables: Mapping[str, str | None]) -> None:
    """Masks the secrets among these variables from now on."""
    _declare(_searches_in(variables))


def reread_environment() -> None:
    """Takes the environment's secrets as they are now. They are otherwise read only once."""
    _searches.cache_clear()


def find_known(text: str) -> list[Detection]:
    """Finds each known secret, as it is, escaped, or inside Base64."""
    return [
        Detection("secret", match[1], *match.span(1))
        for clue, pattern in _searches()
        if clue in text
        for match in re.finditer(pattern, text)
    ]


def _declare(searches: Iterable[_Search]) -> None:
    if new := set(searches) - _declared:
        _declared.update(new)
        _searches.cache_clear()


@cache
def _searches() -> list[_Search]:
    return sorted({*_declared, *_searches_in(dict(os.environ))})


def _searches_in(variables: Mapping[str, str | None]) -> Iterator[_Search]:
    for name, value in variables.items():
        if value and name not in ("PWD", "OLDPWD"):  # the shell's folders
            for secret in secrets_of_variable(name, value):
                yield from _searches_for(secret)
            if is_weak_password(name, value):
                yield value, rf"{_CALLED_A_PASSWORD}({re.escape(value)})(?!\w)"


@cache
def _searches_for(secret: str) -> list[_Search]:
    escaped = re.sub(r"[^A-Za-z0-9]", lambda match: _any_escape(match[0]), secret)
    searches = [(_longest_run(secret), f"({escaped})")]
    data = secret.encode(errors="replace")
    # Base64 spells a text in one of three ways, depending on how many bytes come before it.
    for before in range(3):
        encoded = b64encode(bytes(before) + data).decode()
        core = encoded[(0, 2, 3)[before] : (before + len(data)) * 4 // 3]
        either_alphabet = core.replace("+", "(?:[+-]|%2[Bb])").replace("/", "(?:[/_]|%2[Ff])")
        searches.append((_longest_run(core), rf"([A-Za-z0-9+/]?{either_alphabet}[A-Za-z0-9+/]?={{0,2}})"))
    return searches


def _longest_run(text: str) -> str:
    return max(re.split(r"[^A-Za-z0-9]", text), key=len)


@cache
def _any_escape(character: str) -> str:
    """Builds a pattern for the character as it is, or as a URL, JSON, a repr or HTML writes it, also twice over."""
    code, data = ord(character), character.encode(errors="replace")
    units = character.encode("utf-16-be", errors="replace").hex(" ", 2).split()
    escapes = [
        "".join(f"%(?:25)?{byte:02x}" for byte in data),
        "".join(rf"\\{{1,8}}x{byte:02x}" for byte in data),
        "".join(rf"\\{{1,8}}u{unit}" for unit in units),
        f"&#(?:0?{code}|x{code:x});",
        *filter(None, [_NAMED_ESCAPES.get(character)]),
    ]
    plain = r"\\{1,8}" if character == "\\" else rf"\\{{0,7}}{re.escape(character)}"
    return f"(?:(?i:{'|'.join(escapes)})|{plain})"
