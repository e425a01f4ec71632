"""The two kinds of model: what users write, and what AgentCI stores."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field

Fraction = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """Written by users, so an unknown key is a mistake."""

    # Deferred, so that a command pays only for the validators that it uses.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)


class Record(BaseModel):
    """Written by AgentCI and kept for ever: add fields with defaults, and never rename one."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def to_json(self, **options: Any) -> bytes:
        """As `model_dump_json`, without a copy as text."""
        return self.__pydantic_serializer__.to_json(self, **options)


class CommentRecord(Record):
    """A record that is hidden in a GitHub comment or issue, and is found there again by its tag."""

    tag: ClassVar[str]
    """Comments that were written by earlier releases hold this, so it must never change."""


class Numerous(Record):
    """A record of which a run has one or more for each scenario. All its fields count as given."""

    def model_post_init(self, _: object) -> None:
        # A set of its own would be more than half of a record's memory.
        object.__setattr__(self, "__pydantic_fields_set__", _fields_of(type(self)))

    def __copy__(self) -> Self:
        copied = super().__copy__()
        object.__setattr__(copied, "__pydantic_fields_set__", self.__pydantic_fields_set__)
        return copied


@cache
def _fields_of(model: type[Record]) -> set[str]:
    return set(model.model_fields)


@contextmanager
def uncollected() -> Iterator[None]:
    """For loading. All that is loaded is kept, and searching it for garbage again and again would double the time."""
    if was_enabled := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
