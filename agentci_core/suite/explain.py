"""Lists the resolved settings with their sources, and masks the secrets typed into them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from agentci_core.model.config import Policy
from agentci_core.model.suite import Suite
from agentci_core.redaction import MASK, redact_data
from agentci_core.suite.readers.source import Keys, LocatedValue
from agentci_core.suite.readers.yaml_text import read_yaml
from agentci_core.suite.validation import dotted

_SECRET_KEY = r"(?i)(key|token|secret|password|passwd|credentials?|auth|authorization)$"
_PLAIN_HEADERS = {"accept", "content-type", "user-agent"}
_ONLY_A_VARIABLE = r"((Bearer|Basic|Token) )?\$\{\w+\}"
_IN_TEXT = (
    r"(?i)(?<=://)[^/\s]+(?=@)|(?:(?<=key=)|(?<=token=)|(?<=secret=)|(?<=password=)|(?<=code=)|(?<=sig=)|(?<=Bearer ))"
    r"(?!\$\{)[^&\s]+"
)


def explain(suite: Suite, written: LocatedValue) -> Iterator[tuple[str, str, str]]:
    """Yields each key, its value as JSON, and its source: a line of the config, a flag or `default`."""
    values = suite.config.model_dump(mode="json") | {"name": suite.name}
    resolved = {key: values[key] for key in sorted(values, key=Policy.model_fields.__contains__)}
    for keys, value in _leaves(redact_data(_hide(resolved, ())), ()):
        source = str(written.locate(keys)) if _is_given(written.value, keys) else "default"
        yield dotted(keys), json.dumps(value, ensure_ascii=False), source


def without_secrets(flag: str, word: str) -> str:
    """Masks the secrets in a flag's value, so that it can be stored and shown."""
    if flag != "--set":
        return re.sub(_IN_TEXT, MASK, word)
    key, _, text = word.partition("=")
    value = next((document.value for document in read_yaml(text, flag)), None)
    hidden = _hide(value, tuple(key.split(".")))
    return word if hidden == value else f"{key}={json.dumps(hidden)}"


def _leaves(value: Any, keys: Keys) -> Iterator[tuple[Keys, Any]]:
    if isinstance(value, dict) and value and keys[:1] != ("checks",):
        for key, part in value.items():
            yield from _leaves(part, (*keys, key))
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for index, part in enumerate(value):
            yield from _leaves(part, (*keys, index))
    else:
        yield keys, value


def _is_given(value: Any, keys: Keys) -> bool:
    """Checks whether the user wrote a value at `keys`."""
    for key in keys:
        if isinstance(value, str):  # the short form of a model or a service
            return key in ("model", "url")
        if value is None or (isinstance(value, dict) and key not in value):
            return False
        value = value[key]
    return True


def _hide(value: Any, keys: Keys) -> Any:
    """Masks what was typed into the config itself, which the environment's secrets do not cover."""
    if isinstance(value, dict):
        return {key: _hide(part, (*keys, key)) for key, part in value.items()}
    if isinstance(value, list):  # in a command, the word before a value is its name
        names = ["", *(part if str(part).startswith("-") else "" for part in value)]
        return [_hide(part, (*keys, name) if name else keys) for name, part in zip(names, value, strict=False)]
    if not isinstance(value, str) or re.fullmatch(_ONLY_A_VARIABLE, value):
        return value
    name = str(keys[-1])
    if re.search(_SECRET_KEY, name) or (keys[-2:-1] == ("headers",) and name.lower() not in _PLAIN_HEADERS):
        return MASK
    return re.sub(_IN_TEXT, MASK, value)
