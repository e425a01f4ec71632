"""Prices the model calls that an agent was seen to make."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from agentci_core.agents.provider_errors import Unavailable
from agentci_core.agents.traffic import Traffic
from agentci_core.llm.ledger import Ledger
from agentci_core.llm.model_table import listing
from agentci_core.llm.prices import Rates, choose_rates, cost_of, price_example
from agentci_core.model.trial import Answer
from agentci_core.redaction import excerpt
from agentci_core.runtime.replies.usage import Tokens

ModelStep = Mapping[str, Any]
"""A trace's `model` step."""


def cost_of_calls(calls: Sequence[ModelStep], ledger: Ledger, *, was_stopped: bool = False) -> float | None:
    """Returns the total in dollars, or None if a part is unknown. The known part is then charged to the ledger here.

    If the agent `was_stopped` by a mock in mid-reply, missing tokens are not the agent's fault, and get no note.
    """
    costs = [_cost(call, ledger, was_stopped) for call in calls]
    known = sum(filter(None, costs))
    if None not in costs:
        return known
    ledger.add_agent_cost(known)
    return None


def with_traffic_cost(result: Answer | Unavailable, traffic: Traffic, ledger: Ledger) -> Answer | Unavailable:
    """Prices the model calls of a command or a service, unless it has stated its own cost."""
    served = (request for request in traffic.own if request.prompt and request.status and request.status < 300)
    calls = [{"requested": request.model, **request.tokens} for request in served]
    record_models(calls, ledger)
    if not calls or (isinstance(result, Answer) and result.cost_usd is not None):
        return result
    cost = cost_of_calls(calls, ledger)
    if isinstance(result, Answer) and traffic.model_calls is not None:
        return result.model_copy(update={"cost_usd": cost})
    ledger.add_agent_cost(cost or 0)  # it was paid, though the trial was refused or may have made other calls
    return result


def record_models(calls: Sequence[ModelStep], ledger: Ledger) -> None:
    """Keeps the models' names with the run, so that `agentci status` can warn when one is to be retired."""
    for call in calls:
        if names := _names(call):
            ledger.add_agent_model(names[-1])


def _cost(call: ModelStep, ledger: Ledger, was_stopped: bool) -> float | None:
    """Prices one model call. If that is impossible, it adds a note, or stops a run that has a budget."""
    names, tokens = _names(call), Tokens.from_step(call)
    model = excerpt(names[-1]) if names else "a model with no name"
    if tokens.reported_usd is None and None in (tokens.input_tokens, tokens.output_tokens):
        if not was_stopped:
            ledger.note(
                f"A call to {model} did not report its tokens, so the agent's cost is unknown. Have the agent return "
                "`usage.cost_usd`, or read each stream to its end. OpenAI's chat streams also need "
                '`stream_options={"include_usage": True}`.'
            )
        return None
    tier = call.get("service_tier")
    cost = cost_of(tokens, choose_rates(names, ledger.prices, _listed(names)), tier and str(tier))
    if cost is None:
        fix = price_example(model) if names else "Have the agent return `usage.cost_usd`."
        if ledger.budget_usd is None:
            ledger.note(f"The price of {model} is unknown, so the agent's cost is unknown. {fix}")
        else:
            ledger.stop(f"The price of {model} is unknown, so `budget_usd` cannot be kept. {fix}")
    return cost


def _names(call: ModelStep) -> tuple[str, ...]:
    """Returns the model's name in the reply, which is the more exact, and then its name in the request."""
    return tuple(str(name).removeprefix("models/") for key in ("model", "requested") if (name := call.get(key)))


@lru_cache(maxsize=256)
def _listed(names: tuple[str, ...]) -> Rates | None:
    return next(filter(None, (Rates.listed(listing(name)) for name in names)), None)
