"""Turns the recorded calls into new scenarios, and says which calls were left out and what needs attention."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from agentci_core.authoring.drafts import ANSWERS_AT_ALL, draft_scenario
from agentci_core.authoring.record.command import RawCall
from agentci_core.authoring.record.episodes import episodes_of, unreplayable_tools
from agentci_core.authoring.scenario_file import Draft
from agentci_core.model.suite import Suite
from agentci_core.redaction.known import declare_variables
from agentci_core.support.units import count


@dataclass
class RecordedScenarios:
    drafts: list[Draft] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    """The number of calls that made no scenario, by the reason. Each reason completes "a call that ..."."""
    has_repeats: bool = False
    """Whether a call repeated a scenario that exists already."""


def scenarios_of(
    suite: Suite, calls: list[RawCall], *, wanted: re.Pattern[str], known: set[str], most: int | None, redact: bool
) -> RecordedScenarios:
    """Drafts a scenario for each of the first `most` calls that match `wanted` and whose id is not `known`."""
    for name, value in {setting for call in calls for setting in call["environ"].items()}:
        declare_variables({name: value})
    episodes, reasons = episodes_of(calls)
    result = RecordedScenarios(left_out=Counter(reasons))
    drafts: dict[str, Draft] = {}
    for episode in episodes:
        if not any(wanted.search(str(text)) for text in (episode.origin, *episode.said)):
            result.left_out["did not match --filter"] += 1
            continue
        draft = draft_scenario(episode, judged=bool(suite.config.judges.models), redact=redact)
        if draft["scenario_id"] in known or draft["scenario_id"] in drafts:
            result.left_out["repeated a scenario"] += 1
            result.has_repeats = True
        else:
            drafts[draft["scenario_id"]] = draft
    if most and len(drafts) > most:
        result.left_out["went past --max"] = len(drafts) - most
    result.drafts = list(drafts.values())[:most]
    return result


def input_style(calls: list[RawCall]) -> str | None:
    """Returns the `agent_input` that the calls needed, if the agent's signature does not show it."""
    return next(filter(None, (call.get("request", {}).get("agent_input") for call in calls)), None)


def warnings_for(drafts: list[Draft], calls: list[RawCall]) -> Iterator[str]:
    """Yields what the user should correct or know before running the new scenarios."""
    if missing := sorted({path for call in calls for path in call.get("missing", ())}):
        yield f"`tools` names what is no function: {', '.join(missing)}. Correct that, and record again."
    if real := sorted({mock["name"] for draft in drafts for mock in draft["tool_mocks"] if mock.get("real")}):
        yield f"These are handoffs, and will run for real: {', '.join(real)}."
    if opaque := unreplayable_tools(calls):
        yield (
            f"No mock can give what these returned: {', '.join(opaque)}. "
            "Their scenarios fail until you write one, or `real: true`."
        )
    if weak := sum(ANSWERS_AT_ALL in draft.get("checks", ()) for draft in drafts):
        yield f"In {count(weak, 'scenario')}, the wording is not checked. Add checks, or set `judges.models`."
