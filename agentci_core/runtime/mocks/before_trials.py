"""Decides about the tools that are called before the worker's first trial, as during the agent's import."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection

_rule: list[tuple[Collection[str], Callable[[str], None]]] = []


def begin(real: Collection[str], refuse: Callable[[str], None]) -> None:
    """Allows only the `real` tools from now on. `refuse` gets the name of any other, and does not return."""
    _rule[:] = [(real, refuse)]


def end() -> None:
    _rule.clear()


def is_now() -> bool:
    return bool(_rule)


def check(name: str) -> None:
    """Returns only if this tool may run, or a trial has begun."""
    for real, refuse in _rule[:]:
        if name not in real:
            refuse(name)
