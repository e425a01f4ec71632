"""Picks the secrets out of environment variables, by a variable's name and by what its value holds."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any, Literal
from urllib.parse import unquote

from agentci_core.redaction.shapes import find_keys, from_base64, is_password, is_placeholder, reads_as_words

Secrecy = Literal["secret", "maybe", "no"]
"""What a name says of its value. `PARTITION_KEY` and `MAPS_KEY` both say `maybe`, and the value decides."""

_SECRET_ENDINGS = ("PASSWORD", "PASSWD", "PASSPHRASE", "SECRET", "SECRETS", "TOKEN", "CREDENTIAL", "CREDENTIALS")
_SECRET_WORDS = {"AUTHORIZATION", "PASS", "PAT", "PW", "COOKIE"}
_SECRET_KEYS = ("API", "ACCESS", "PRIVATE", "SIGNING", "ENCRYPTION", "MASTER", "ACCOUNT", "LICENSE", "SUBSCRIPTION")
_MAYBE_WORDS = {"AUTH", "DSN", "WEBHOOK", "TOKENS", "SALT", "SIG"}
_ABOUT_A_SECRET = re.compile(
    "PATH|FILE|DIR|SOCK|NAME|TYPE|MODE|METHOD|PROVIDER|HEADER|PREFIX|HOST|DOMAIN|USER|USERNAME|EMAIL|REGION"
    "|TTL|LIMIT|LENGTH|BUDGET|EXPIRY|SECONDS|SUBJECT|MESSAGE|TEXT|PROMPT|MODEL|HINT|POLICY|ENCODING|ALGORITHM|VERSION"
    "|SCOPES?|ISSUER|AUDIENCE|COUNT|SIZE|MINUTES|HOURS|DAYS|LABEL|TITLE|SYMBOL"
)
_QUANTITIES = {"MAX", "MIN", "NUM", "PER"}
# What these name looks random but is public, and may well be the right answer.
_IDENTIFIES = re.compile("IDS?|SHA|HASH|DIGEST|CHECKSUM|COMMIT|REF|BRANCH|TAG|VERSION|MODEL|NAME|HOSTNAME|PATH|DIR")
_PLACEHOLDER = r"(?i)<[\w -]+>|\$\{\w+\}|(?:[a-z]+[-_ ])*your[-_ ][a-z_ -]+|(?:change|replace|not)[-_ ]?[a-z]+"
_UNLIKE_AN_IDENTIFIER = r"[^\w ./:-]|[a-z][0-9]{2}|[a-z]{14}"
_URL = r"(?i)(?:jdbc:)?[a-z][a-z0-9+.-]{1,30}://"
_SHORTEST = 8
"""Masking a shorter value would shred ordinary words and numbers."""
_LONGEST_WORD = 13
_DEEPEST = 6


def secrecy_of(name: str) -> Secrecy:
    """Tells what a variable's or a setting's name says of its value."""
    words = _words_of(name)
    if not words or _ABOUT_A_SECRET.fullmatch(words[-1]) or name.startswith("GIT_CONFIG_KEY_"):
        return "no"
    if "TOKENS" in words and not _QUANTITIES.isdisjoint(words):
        return "no"
    keys = [before + word for before, word in zip(["", *words], words, strict=False) if word.endswith(("KEY", "KEYS"))]
    if any(word.endswith((*_SECRET_ENDINGS, "PWD")) or word in _SECRET_WORDS for word in words) or any(
        key.removesuffix("S").removesuffix("KEY").endswith(_SECRET_KEYS) for key in keys
    ):
        return "secret"
    return "maybe" if keys or not _MAYBE_WORDS.isdisjoint(words) else "no"


def secrets_of_variable(name: str, value: str) -> Iterator[str]:
    """Yields the secrets in a variable. A value that looks random is one, unless the name calls it an identifier."""
    secrecy, words = secrecy_of(name), _words_of(name)
    if secrecy == "no" and _looks_random(value.strip()) and not (words and _IDENTIFIES.fullmatch(words[-1])):
        secrecy = "maybe"
    return secrets_in(value, secrecy)


def secrets_in(value: str, secrecy: Secrecy, depth: int = 0) -> Iterator[str]:
    """Yields the value if it is a secret, and each secret inside it: in JSON, a URL, a header or a list of settings."""
    value = value.strip()
    if len(value) < _SHORTEST or depth > _DEEPEST:
        return
    if (data := parse_json(value)) is not None:
        yield from _in_data(data, secrecy, depth + 1)
        return
    yield from (found.text for found in find_keys(value) if not _is_ordinary(found.text, "secret"))
    if re.match(_URL, value):
        parts = _url_parts(value, secrecy)
    elif secrecy == "no" or _is_ordinary(value, secrecy):
        parts = _settings(value)
    else:
        yield value
        parts = _secret_parts(value)
    for part, its_secrecy in parts:
        if part != value:
            yield from secrets_in(part, its_secrecy, depth + 1)


def is_weak_password(name: str, value: str) -> bool:
    """Tells whether a variable holds a password that is too short or too plain to be masked wherever it occurs."""
    is_named_so = name.upper().endswith(("PASSWORD", "PASSWD", "PASSPHRASE", "_PASS", "_PWD", "SECRET"))
    is_switch = value.lower() in ("true", "false", "none", "null", "required")
    return is_named_so and len(value) >= 4 and _is_ordinary(value, "secret") and is_password(value) and not is_switch


def parse_json(text: str) -> dict[str, Any] | list[Any] | None:
    """Gives the object or the list that `text` spells, or else None."""
    try:
        return json.loads(text) if text[:1] in ("{", "[") else None
    except (ValueError, RecursionError):
        return None


def _words_of(name: str) -> list[str]:
    spaced = name if name.isupper() else re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).upper()
    return re.findall("[A-Z]+", spaced)


def _looks_random(value: str) -> bool:
    """Tells whether a value is one token with a long run that mixes letters and digits, and is no commit hash."""
    if not re.fullmatch(r"\w[\w+/=.-]{15,}", value) or re.fullmatch(r"[0-9a-f]{40}", value):
        return False
    runs = re.findall(r"[A-Za-z0-9]{12,}", value)
    return any(len(re.findall(r"[0-9]+[A-Za-z]", run)) >= 2 and not reads_as_words(run) for run in runs)


def _is_ordinary(value: str, secrecy: Secrecy) -> bool:
    """Tells whether an answer may hold this text without having seen the variable."""
    if len(value) < _SHORTEST or (re.fullmatch(_PLACEHOLDER, value[:100]) and reads_as_words(value)):
        return True
    if value.isalpha() and len(value) <= _LONGEST_WORD and reads_as_words(value):
        return True
    if value.startswith(("/", "./", "../", "~/")) and (reads_as_words(value) or os.path.exists(value)):  # noqa: PTH110
        return True
    words = re.findall(r"[^\W_]+", value)
    is_identifier = len(words) <= 4 and reads_as_words(value) and not re.search(_UNLIKE_AN_IDENTIFIER, value)
    return secrecy == "maybe" and is_identifier and secrecy_of(value) == "no"


def _in_data(data: Any, secrecy: Secrecy, depth: int) -> Iterator[str]:
    if isinstance(data, str):
        yield from secrets_in(data, secrecy, depth)
    elif isinstance(data, list) and depth <= _DEEPEST:
        for item in data:
            yield from _in_data(item, secrecy, depth + 1)
    elif isinstance(data, dict) and depth <= _DEEPEST:
        for key, item in data.items():
            own = secrecy_of(key)
            yield from _in_data(item, "maybe" if own == "no" and secrecy != "no" else own, depth + 1)


def _url_parts(url: str, secrecy: Secrecy) -> Iterator[tuple[str, Secrecy]]:
    """Yields the parts of a URL that may be secrets: its login, path segments and query values."""
    address = url.partition("://")[2]
    # By hand, since people leave a slash or an @ in a password unescaped, and urlsplit then reads another host.
    login, _, rest = address.partition("?")[0].rpartition("@")
    user, _, password = login.partition(":")
    if not re.match(r"[0-9]+/", password):  # a port, and an @ in the path
        yield from ((spelling, "secret") for spelling in (password, unquote(password)))
    if not password and "/" not in user:
        yield user, "maybe"
    for segment in rest.split("/")[1:]:
        is_suspect = secrecy != "no" and len(segment) > _LONGEST_WORD and not reads_as_words(segment)  # a webhook's
        if is_suspect or _looks_random(segment):
            yield segment, "maybe"
    query_values = re.findall(r"=([^&#]+)", address.partition("?")[2])
    yield from ((value, "maybe") for value in map(unquote, query_values) if _looks_random(value))
    yield from _settings(address)


def _settings(value: str) -> Iterator[tuple[str, Secrecy]]:
    """Splits a connection string, a query, a list of headers or a command line into its named secrets."""
    if "=" not in value and ": " not in value:
        return
    for setting in re.split(r"[;,&?\n]|\s(?=[\w-]{1,64}=)", value):
        # A value of several words is a sentence, as in a commit's message or a prompt.
        match = re.fullmatch(r"\s*([\w .-]{1,64})(?:=|: )((?:Bearer |Basic )?\S+)\s*(?:--.*)?", setting)
        if match and (secrecy := secrecy_of(match[1])) != "no" and not is_placeholder(match[2]):
            yield from ((spelling.strip("'\""), secrecy) for spelling in (match[2], unquote(match[2])))


def _secret_parts(value: str) -> Iterator[tuple[str, Secrecy]]:
    """Yields the pieces of a secret that may be shown without the rest."""
    yield from _settings(value)
    if match := re.fullmatch(r"(?i)(?:bearer|basic|token|api-?key) +(\S+)", value):
        yield match[1], "secret"
    elif "\n" in value or "\\n" in value:
        yield from ((line, "maybe") for line in re.split(r"\n|\\n", value) if not line.startswith("-----"))
    elif re.fullmatch(r"[\w+/-]+=*", value):
        yield from_base64(value), "secret"
    else:
        yield from ((piece, "maybe") for piece in re.split(r"[,;: ]", value))
