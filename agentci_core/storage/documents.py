"""Reads what AgentCI stored, and gives a plain reason when that cannot be done."""

import hashlib
import re
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import from_json

from agentci_core.model.base import Record

SCHEMA_VERSION = 1
R = TypeVar("R", bound=Record)


class Unreadable(Exception):
    """Says what is wrong with stored data. The caller knows where it came from."""

    def __init__(self, why: str, *, fix: str = "", line: int | None = None) -> None:
        super().__init__(why)
        self.fix = fix
        self.line = line


def suite_key(suite: str) -> str:
    """Turns a suite's name into one that is safe in a path, a ref and a URL, and distinct where case is ignored."""
    readable = re.sub(r"[^a-z0-9]+", "-", suite.lower())[:40].strip("-") or "suite"
    return f"{readable}-{hashlib.sha256(suite.encode(errors='surrogatepass')).hexdigest()[:12]}"


def parse_document(model: type[R], content: str | bytes) -> R:
    """Reads a stored document that has a `schema_version`. Raises Unreadable."""
    with suppress(ValidationError):
        document = model.model_validate_json(content)  # this takes half the memory of the steps below
        if "schema_version" in document.model_fields_set:
            return document
    data = decode(content)
    check_version(data)
    return validate(model, data)


def decode(text: str | bytes, line: int | None = None) -> Any:
    try:
        return from_json(text)
    except (ValueError, TypeError) as error:
        raise Unreadable(f"it is not valid JSON ({error})", line=line) from None


def check_version(data: Any) -> None:
    version = data.get("schema_version") if isinstance(data, dict) else None
    if not isinstance(version, int):
        raise Unreadable("it has no schema_version, so AgentCI did not write it")
    if version > SCHEMA_VERSION:
        why = f"its schema_version is {version}, and this AgentCI reads up to {SCHEMA_VERSION}"
        raise Unreadable(why, fix="Upgrade AgentCI: a newer version wrote it.")


def validate(model: type[R], data: Any, line: int | None = None) -> R:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "its content"
        raise Unreadable(f"{where}: {first['msg']}", line=line) from None
