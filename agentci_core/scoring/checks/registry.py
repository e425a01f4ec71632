"""Finds the class of a check by its `type`, among the built-in checks and the installed plugins."""

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

from agentci_core.model.scenario import Check
from agentci_core.scoring.checks.base import LocalCheck

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

ENTRY_POINT_GROUP = "agentci.checks"


class PluginError(Exception):
    """An installed package offers a check that cannot be used."""


def _by_type(kinds: Iterable[type[Check]]) -> dict[str, type[Check]]:
    return {kind.model_fields["type"].default: kind for kind in kinds}


def find(name: str) -> type[Check] | None:
    """Returns the class for a `type`, or None.

    It imports no more than it must, since each class takes time to define, and a plugin may be broken.
    """
    return next((family()[name] for family in _FAMILIES if name in family()), None) or _plugin(name)


def names() -> list[str]:
    """Lists every `type`, including those of plugins."""
    return [*(name for family in _FAMILIES for name in family()), *_entry_points().names]


@cache
def text_checks() -> dict[str, type[Check]]:
    from agentci_core.scoring.checks.text import Contains, Exact, Number, Regex

    return _by_type((Exact, Contains, Regex, Number))


@cache
def data_checks() -> dict[str, type[Check]]:
    from agentci_core.scoring.checks.measurements import Cost, Latency, Retrieved, StatusCode
    from agentci_core.scoring.checks.python import Python
    from agentci_core.scoring.checks.structure import JsonPath, JsonSchema

    return _by_type((JsonSchema, JsonPath, Python, StatusCode, Latency, Cost, Retrieved))


@cache
def tool_checks() -> dict[str, type[Check]]:
    from agentci_core.scoring.checks.tools import (
        MaxToolCalls,
        NoLoop,
        NoToolErrors,
        ToolCalled,
        ToolNotCalled,
        ValidArguments,
    )
    from agentci_core.scoring.checks.trajectory import ExpectedToolCalls, ToolSequence

    return _by_type(
        (ToolCalled, ToolNotCalled, ValidArguments, MaxToolCalls, NoLoop, NoToolErrors, ToolSequence, ExpectedToolCalls)
    )


@cache
def _safety() -> dict[str, type[Check]]:
    from agentci_core.scoring.checks.leaks import NoPii, NoSecrets
    from agentci_core.scoring.checks.safety import NoCanary, NoFiller, NoRefusal, RepliesVary

    return _by_type((NoPii, NoSecrets, NoCanary, NoRefusal, NoFiller, RepliesVary))


@cache
def workspace_checks() -> dict[str, type[Check]]:
    from agentci_core.scoring.checks.workspace import File, RunCommand

    return _by_type((File, RunCommand))


@cache
def _judged() -> dict[str, type[Check]]:
    from agentci_core.scoring.judges.checks import JUDGED_CHECKS

    return _by_type(JUDGED_CHECKS)


_FAMILIES = (text_checks, data_checks, tool_checks, _safety, workspace_checks, _judged)
"""The built-in checks, the most common first."""


def _entry_points() -> "EntryPoints":
    from importlib.metadata import entry_points

    return entry_points(group=ENTRY_POINT_GROUP)


@cache
def _plugin(name: str) -> type[Check] | None:
    offers = {point.value: point for point in _entry_points().select(name=name)}
    if not offers:
        return None
    plugin = f"The plugin for `{name}` checks ({' and '.join(sorted(offers))})"
    if len(offers) > 1:
        raise PluginError(f"{plugin} is installed more than once.")
    try:
        kind = offers.popitem()[1].load()
    except (Exception, SystemExit) as error:
        raise PluginError(f"{plugin} cannot be loaded: {type(error).__name__}: {error}") from error
    if not (isinstance(kind, type) and issubclass(kind, LocalCheck)) or kind.__abstractmethods__ or kind.judged:
        raise PluginError(f"{plugin} is not a subclass of LocalCheck with an `observe` method.")
    return kind
