"""What the checks on tool calls share: finding the calls that fit, and wording the ones that do not."""

from collections.abc import Iterable, Sequence
from typing import Any

from agentci_core.agents.worker.arguments import fits, misfits
from agentci_core.agents.worker.mocks.choice import tool_name
from agentci_core.matching import search
from agentci_core.model.scenario import ExpectedCall
from agentci_core.model.trial import Misstep, ToolCall
from agentci_core.scoring.checks.base import Evidence, UnscoredError, quote

_LISTED = 8


def observed(evidence: Evidence) -> list[ToolCall]:
    if evidence.answer.tool_calls is None:
        raise UnscoredError("Tool calls could not be observed. Return `tool_calls` from the agent, [] for none.")
    return evidence.answer.tool_calls


def need_arguments(calls: Iterable[ToolCall]) -> None:
    for call in calls:
        if call.arguments is None:
            why = f"The arguments of {call.name} could not be observed."
            raise UnscoredError(f"{why} Give each of the agent's `tool_calls` its `arguments`, {{}} for none.")


def is_named(call: ToolCall, name: str) -> bool:
    """As in a mock, a function's import path stands for its name."""
    return call.name in (name, tool_name(name))


def positions(wanted: ExpectedCall, calls: Sequence[ToolCall]) -> list[int]:
    """Where the calls are that fit."""
    named = [at for at, call in enumerate(calls) if is_named(call, wanted.name)]
    if wanted.arguments:
        need_arguments(calls[at] for at in named)
        for at in named:
            _refuse_bare_operators(wanted.arguments, calls[at].arguments)
    return [at for at in named if fits(wanted.arguments, calls[at].arguments, search)]


def _refuse_bare_operators(pattern: Any, given: Any) -> None:
    """Without its `$`, an operator is data and fits nothing, so a ban would pass. Only a call tells the two apart."""
    if not (isinstance(pattern, dict) and isinstance(given, dict)):
        return
    for key, part in pattern.items():
        words = list(part) if isinstance(part, dict) else []
        if words in (["regex"], ["exact"], ["ignore"]) and not isinstance(given.get(key, {}), dict):
            raise UnscoredError(f"The pattern for {quote(key)} has `{words[0]}`. Write `${words[0]}`.")
        _refuse_bare_operators(part, given.get(key))


def near_miss(wanted: ExpectedCall, calls: Sequence[ToolCall], taken: Iterable[int] = ()) -> Misstep | None:
    """Of the calls of that tool that are not `taken`, the one with the fewest wrong arguments, if all have some."""
    free = sorted({at for at, call in enumerate(calls) if is_named(call, wanted.name)}.difference(taken))
    wrong = {at: misfits(wanted.arguments, calls[at].arguments, search) for at in free}
    if not wrong or not all(wrong.values()):
        return None
    at = min(wrong, key=lambda at: len(wrong[at]))
    argument, value = next(iter(wrong[at].items()))
    return Misstep(step=at + 1, argument=argument, wanted=value)


def show(call: ExpectedCall | ToolCall) -> str:
    return f"{call.name} with {quote(call.arguments, 120)}" if call.arguments else call.name


def called(calls: Sequence[ToolCall], misstep: Misstep | None = None) -> str:
    if misstep:
        return f"it called {show(calls[misstep.step - 1])}"
    names = ", ".join(call.name for call in calls[:_LISTED])
    return f"it called {names or 'no tool'}{', ...' if calls[_LISTED:] else ''}"
