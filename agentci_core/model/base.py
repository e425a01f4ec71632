"""The two kinds of model: what users write, and what AgentCI stores."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

Fraction = Annotated[float, Field(ge=0, le=1)]


def empty_list() -> list[Any]:
    """The default factory for lists. Pydantic parses the signature of `list` itself anew for each field, slowly."""
    return []


class Settings(BaseModel):
    """Written by users, so an unknown key is a mistake."""

    # Deferred, so that a command pays only for the validators that it uses.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)


class Record(BaseModel):
    """Written by AgentCI and kept for ever: add fields with defaults, and never rename one."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def to_json(self, **options: Any) -> bytes:
        """Serializes it like `model_dump_json`, but straight to UTF-8, which spares a large record two copies."""
        return _adapter(type(self)).dump_json(self, **options)


@cache
def _adapter(kind: type[Record]) -> TypeAdapter[Record]:
    return TypeAdapter(kind)


class CommentRecord(Record):
    """A record that is hidden in a GitHub comment or issue, and is found there again by its tag."""

    tag: ClassVar[str]
    """Comments that were written by earlier releases hold this, so it must never change."""


@contextmanager
def uncollected() -> Iterator[None]:
    """Pauses the garbage collector while much is loaded. It is all kept, and the searches would double the time."""
    if was_enabled := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
