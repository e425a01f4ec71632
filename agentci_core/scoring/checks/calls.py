"""Finds the tool calls that fit a check, and describes the ones that do not."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from agentci_core.model.scenario import ExpectedCall, Scenario
from agentci_core.model.trial import Misstep, ToolCall
from agentci_core.runtime.arguments import fits, misfits
from agentci_core.runtime.mocks.choice import choose, mocks_for
from agentci_core.scoring.checks.base import Evidence, MatchingCheck, Observation, UnscoredError, quote
from agentci_core.scoring.checks.reading import plain_data
from agentci_core.scoring.checks.tool_names import is_named, may_be_named, may_have_prefix
from agentci_core.support.patterns import search

_LISTED = 8


class NamedToolCheck(MatchingCheck):
    """A check that names tools. A ban that passes only because a call's name has an unknown prefix is unscored."""

    whole_name: bool = False
    """Whether a longer name is surely another tool. Otherwise a ban on `refund` is unscored if `crm_refund` ran."""

    def banned(self) -> list[str]:
        """Lists the names of the tools whose calls can make this check fail."""
        return []

    async def observe(self, evidence: Evidence) -> Observation:
        seen = await super().observe(evidence)
        if self.whole_name or not (doubtful := self._doubtful_names(evidence)):
            return seen
        calls = [call.model_copy(update={"name": doubtful.get(call.name, call.name)}) for call in observed(evidence)]
        unprefixed = replace(evidence, answer=evidence.answer.model_copy(update={"tool_calls": calls}))
        if (await super().observe(unprefixed)).value == seen.value:
            return seen
        longer, name = next(iter(doubtful.items()))
        raise UnscoredError(
            f"The agent called {longer}, which may be {name} under a prefix. "
            f"If so, write `{longer}` in the check. If it is another tool, add `whole_name: true`."
        )

    def _doubtful_names(self, evidence: Evidence) -> dict[str, str]:
        """Maps each called name that may be a banned one with a prefix to that one. An expected tool is not banned."""
        expected = [call.name for call in evidence.scenario.expected_tool_calls or ()]
        return {
            call.name: name
            for name in self.banned()
            for call in observed(evidence)
            if may_have_prefix(call.name, name) and call.name not in expected
        }


def observed(evidence: Evidence) -> list[ToolCall]:
    """Returns the agent's tool calls. Raises UnscoredError if they could not be seen."""
    if evidence.answer.tool_calls is None:
        raise UnscoredError("Tool calls could not be observed. Return `tool_calls` from the agent, [] for none.")
    return evidence.answer.tool_calls


def need_arguments(calls: Iterable[ToolCall]) -> None:
    """Raises UnscoredError if the arguments of one of the calls could not be seen."""
    for call in calls:
        if call.arguments is None:
            why = f"The arguments of {call.name} could not be observed."
            raise UnscoredError(f"{why} Give each of the agent's `tool_calls` its `arguments`, {{}} for none.")


def calls_of(name: str, calls: Sequence[ToolCall], *, is_ban: bool) -> list[int]:
    """Returns the positions of a tool's calls. In doubt, a ban counts a call and a demand does not."""
    means = may_be_named if is_ban else is_named
    names = {called for called in {call.name for call in calls} if means(called, name)}
    return [at for at, call in enumerate(calls) if call.name in names]


def positions(wanted: ExpectedCall, evidence: Evidence, *, is_ban: bool) -> list[int]:
    """Returns the positions of the calls that fit. A ban counts every attempt, and a demand only calls that worked."""
    calls = observed(evidence)
    named = calls_of(wanted.name, calls, is_ban=is_ban)
    if wanted.arguments:
        need_arguments(calls[at] for at in named)
        for at in named:
            _refuse_bare_operators(wanted.arguments, calls[at].arguments)
    fitting = [at for at in named if _has_arguments(wanted, calls[at])]
    return fitting if is_ban else [at for at in fitting if not _went_wrong(calls[at], evidence.scenario)]


def _has_arguments(wanted: ExpectedCall, call: ToolCall) -> bool:
    """Tells whether the call's arguments fit the pattern, as they are or with plain quotes, hyphens and spaces."""
    if fits(wanted.arguments, call.arguments, search):
        return True
    return fits(plain_data(wanted.arguments), plain_data(call.arguments), search)


def _wrong_arguments(wanted: ExpectedCall, call: ToolCall) -> dict[str, Any]:
    still_wrong = misfits(plain_data(wanted.arguments), plain_data(call.arguments), search)
    wrong = misfits(wanted.arguments, call.arguments, search)
    return {argument: value for argument, value in wrong.items() if argument in still_wrong}


def failure(call: ToolCall) -> str | None:
    """Says how a call went wrong, as the end of a sentence that starts with the tool's name."""
    if call.raised:
        return f"failed with {quote(call.result['error'], 120)}"  # type: ignore[index,call-overload]
    if _is_flagged_as_error(call):
        return f"returned the error {quote(call.result, 120)}"
    return "was asked for by the model, and never ran" if call.status == "not_run" else None


def _went_wrong(call: ToolCall, scenario: Scenario) -> bool:
    has_failed = call.raised or _is_flagged_as_error(call)
    return call.status == "not_run" or (has_failed and not _is_mocked_error(call, scenario))


def _is_flagged_as_error(call: ToolCall) -> bool:
    """Tells whether the result says that the tool failed, as MCP's `isError` and Anthropic's `is_error` do."""
    return isinstance(call.result, dict) and any(call.result.get(flag) for flag in ("isError", "is_error"))


def _is_mocked_error(call: ToolCall, scenario: Scenario) -> bool:
    mocks = [mock.as_sent() for mock in scenario.tool_mocks or ()]
    chosen = choose(mocks, call.name, call.arguments)  # None if the mock fitted a default of the function's
    for index in mocks_for(mocks, call.name) if chosen is None else [chosen]:
        for response in mocks[index].get("responses", ()):
            if "error" in response or response["result"] == call.result:
                return True
    return False


def why_missing(wanted: ExpectedCall, evidence: Evidence, misstep: Misstep | None) -> str:
    """Says what the agent did in place of an expected call."""
    calls = observed(evidence)
    for at in calls_of(wanted.name, calls, is_ban=False):
        if _has_arguments(wanted, calls[at]) and _went_wrong(calls[at], evidence.scenario):
            return f"step {at + 1}, {calls[at].name}, {failure(calls[at])}"
    return called(calls, misstep)


def _refuse_bare_operators(pattern: Any, given: Any) -> None:
    """Raises UnscoredError for an operator written without its `$`, which fits nothing, so that a ban would pass.

    Only a call shows that it is not meant as data.
    """
    if not (isinstance(pattern, dict) and isinstance(given, dict)):
        return
    for key, part in pattern.items():
        words = list(part) if isinstance(part, dict) else []
        if words in (["regex"], ["exact"], ["ignore"]) and not isinstance(given.get(key, {}), dict):
            raise UnscoredError(f"The pattern for {quote(key)} has `{words[0]}`. Write `${words[0]}`.")
        _refuse_bare_operators(part, given.get(key))


def near_miss(wanted: ExpectedCall, calls: Sequence[ToolCall], taken: Iterable[int] = ()) -> Misstep | None:
    """Finds the call of that tool with the fewest wrong arguments, among those not `taken`. Gives None if one fits."""
    free = sorted(set(calls_of(wanted.name, calls, is_ban=False)).difference(taken))
    wrong = {at: _wrong_arguments(wanted, calls[at]) for at in free}
    if not wrong or not all(wrong.values()):
        return None
    at = min(wrong, key=lambda at: len(wrong[at]))
    argument, value = next(iter(wrong[at].items()))
    return Misstep(step=at + 1, argument=argument, wanted=value)


def show(call: ExpectedCall | ToolCall) -> str:
    return f"{call.name} with {quote(call.arguments, 120)}" if call.arguments else call.name


def called(calls: Sequence[ToolCall], misstep: Misstep | None = None) -> str:
    """Describes the calls that were made, as the end of a reason."""
    if misstep:
        return f"it called {show(calls[misstep.step - 1])}"
    names = ", ".join(call.name for call in calls[:_LISTED])
    return f"it called {names or 'no tool'}{', ...' if calls[_LISTED:] else ''}"
