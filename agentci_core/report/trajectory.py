"""The baseline's tool calls beside the new ones, and the first step that differs."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from pydantic import JsonValue

from agentci_core.model.run import ScenarioResult
from agentci_core.model.trial import Misstep, Trial
from agentci_core.runtime.arguments import IGNORE
from agentci_core.scoring.checks.base import quote
from agentci_core.support.text import one_line

Arguments = dict[str, JsonValue]

_SHORTEST_QUOTE = 12
_LONGEST_ARGUMENT = 200
_AROUND = 4


class Comparison(NamedTuple):
    before: str = ""
    now: str = ""
    step: str = ""


def steady_arguments(sample: Trial, trials: Sequence[Trial], said: str) -> list[Arguments]:
    """The sample's arguments, but for those that vary among like trials, such as a query worded anew each time."""
    like = [
        _showable(trial, said)
        for trial in trials
        if (trial.tool_names, trial.passed) == (sample.tool_names, sample.passed)
    ]
    return [
        {
            key: value
            for key, value in arguments.items()
            if value != IGNORE and all(other[at].get(key) == value for other in like)
        }
        for at, arguments in enumerate(_showable(sample, said))
    ]


def _showable(trial: Trial, said: str) -> list[Arguments]:
    """Each call's arguments. IGNORE stands for one that is long, or that quotes a passage or an earlier result."""
    public = "\n".join([said, trial.output, *(each.input for each in trial.transcript)])
    sources = list(trial.retrieved or ())
    shown: list[Arguments] = []
    for call in trial.tool_calls or ():
        given = call.arguments if isinstance(call.arguments, dict) else {}
        shown.append({key: IGNORE if _is_private(value, sources, public) else value for key, value in given.items()})
        sources += _texts(call.result)
    return shown


def _is_private(value: JsonValue, sources: Sequence[str], public: str) -> bool:
    if len(str(value)) > _LONGEST_ARGUMENT:
        return True
    pieces = (
        text[at : at + _SHORTEST_QUOTE] for text in _texts(value) for at in range(len(text) - _SHORTEST_QUOTE + 1)
    )
    return any(piece not in public and any(piece in source for source in sources) for piece in pieces)


def _texts(value: JsonValue) -> list[str]:
    if isinstance(value, list | dict):
        return [text for part in (value.values() if isinstance(value, dict) else value) for text in _texts(part)]
    return [str(value)]


def compare_calls(result: ScenarioResult, before: list[str] | None, trial: Trial) -> Comparison:
    """`before` has the names of the baseline's calls."""
    if (now := trial.tool_names) is None:
        return Comparison()
    names, arguments = now if before is None else before, _arguments_before(result, before)
    parting = next((at for at, (old, new) in enumerate(zip_longest(names, now)) if old != new), None)
    # What a check found is the cause, unless it took one call of a tool for another that was skipped.
    found = [score.misstep for score in trial.scores if score.misstep]
    found = [each for each in found if now.count(now[each.step - 1]) >= names.count(now[each.step - 1])]
    misstep = min(found or _changed_arguments(arguments, trial), key=lambda each: each.step, default=None)
    if misstep and misstep.step <= (len(now) if parting is None else parting):
        at, key = misstep.step - 1, misstep.argument
        given = _showable(trial, result.input)[at]
        step = one_line(f"step {misstep.step}, {now[at]}: {key} {_wrong(misstep, given)}")
        if before is None:
            return Comparison(step=step)
        old = _only(key, arguments[at]) if arguments else ""
        return Comparison(_listed(before, at, old), _listed(now, at, _only(key, given)), step)
    if parting is None:
        return Comparison()
    step = one_line(f"step {parting + 1}: {_other_tool(names[parting:], now[parting:])}")
    return Comparison(_listed(names, parting), _listed(now, parting), step)


def _wrong(misstep: Misstep, given: Arguments) -> str:
    if misstep.argument not in given:
        return f"is missing, and should be {quote(misstep.wanted)}"
    if misstep.wanted is None:
        return "should have no value"
    value = given[misstep.argument]
    return f"is {'' if value == IGNORE else f'{quote(value)}, '}not {quote(misstep.wanted)}"


def _arguments_before(result: ScenarioResult, names: list[str] | None) -> list[Arguments]:
    """The git store keeps none. The base commit's trials have them, if it ran and made the same calls."""
    if result.baseline_arguments is not None:
        return result.baseline_arguments
    like = [trial for trial in result.base_trials if trial.tool_names == names]
    return steady_arguments(max(like, key=lambda trial: trial.score or 0), like, result.input) if like else []


def _changed_arguments(before: list[Arguments], trial: Trial) -> list[Misstep]:
    return [
        Misstep(step=step, argument=key, wanted=value)
        for step, (old, call) in enumerate(zip(before, trial.tool_calls or (), strict=False), 1)
        for key, value in old.items()
        if isinstance(call.arguments, dict) and call.arguments.get(key) != value
    ]


def _other_tool(before: list[str], now: list[str]) -> str:
    """Both lists start at the step that differs."""
    if before and (not now or (now[0] in before and now.count(before[0]) < before.count(before[0]))):
        return f"{before[0]} was skipped"
    if not before or (before[0] in now and before.count(now[0]) < now.count(now[0])):
        return f"{now[0]} is new"
    return f"{now[0]} in place of {before[0]}"


def _only(key: str, arguments: Arguments) -> str:
    return f"({key}={quote(arguments[key])})" if arguments.get(key, IGNORE) != IGNORE else ""


def _listed(names: list[str], at: int, arguments: str = "") -> str:
    """The calls around the one at `at`."""
    calls = [name + arguments * (index == at) for index, name in enumerate(names)]
    start, end = max(0, at - _AROUND), at + _AROUND + 1
    return one_line(", ".join([*["…"][:start], *calls[start:end], *["…"][: len(calls[end:])]]), 500) or "none"
