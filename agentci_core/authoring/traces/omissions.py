"""Counts what did not make it into a scenario, by reason."""

from collections import Counter

from agentci_core.support.units import count

MALFORMED = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, RecursionError)
"""What reading raises where a field is not what its format says. That costs one record or trace, and is counted."""


class Omissions:
    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        self._first: dict[tuple[str, str], str] = {}

    def add(self, noun: str, why: str, where: object = "", number: int = 1) -> None:
        """Counts something that was left out. `why` must fit after the noun in both singular and plural."""
        if number:
            self._counts[noun, why] += number
            self._first.setdefault((noun, why), str(where))

    def lines(self) -> list[str]:
        return [
            f"{count(number, noun)} {why}" + (f" (first: {where})" if (where := self._first[noun, why]) else "")
            for (noun, why), number in self._counts.items()
        ]
