"""Defines indexes, the only objects in a bucket that change. Each is replaced whole by a conditional write."""

from typing import Literal, Self

from pydantic import ConfigDict

from agentci_core.model.base import Record
from agentci_core.storage.documents import Unreadable, check_version, decode, validate
from agentci_core.support.errors import EvaluationError

RESTORE = "Restore an earlier version of it, or start afresh: delete the suite's folder, or this month's list of runs."


class Indexed(Record):
    # An older AgentCI that rewrites an index must not drop what a newer one added.
    model_config = ConfigDict(extra="allow", defer_build=False)


class Index(Indexed):
    schema_version: Literal[1] = 1

    @classmethod
    def read(cls, content: bytes, where: str) -> Self:
        try:
            data = decode(content)
            check_version(data)
            return validate(cls, data)
        except Unreadable as error:
            raise EvaluationError(
                f"This index cannot be read: {error}.", file=where, fix=error.fix or RESTORE
            ) from None

    def encode(self) -> bytes:
        return self.model_dump_json().encode()
