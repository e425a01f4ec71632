"""Lists the models that AgentCI itself calls in a run of a suite."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from agentci_core.agents.model_agent import ECHO
from agentci_core.llm.budget import require_prices
from agentci_core.llm.choice import DEFAULT_JUDGES, choose_judges
from agentci_core.model.judges import ModelRef
from agentci_core.model.scenario import Scenario, Turn
from agentci_core.model.suite import Suite


async def check_prices(suite: Suite) -> None:
    """Raises InputError if `budget_usd` cannot be kept, because a model that the run may call has no known price."""
    require_prices(suite, await models_called(suite))


async def with_stored_judges(suite: Suite, stored: Sequence[str]) -> Suite:
    """Names the baseline's judges, if they were chosen by their keys and none can be chosen here, as on a fork.

    They cannot be asked. But the baseline's trials stay comparable, so a replay can reuse their judgements.
    """
    judges = suite.config.judges
    if judges.models or not stored or not set(stored) <= set(DEFAULT_JUDGES.values()) or await choose_judges(judges):
        return suite
    judges = judges.model_copy(update={"models": [ModelRef(model=name) for name in stored]})
    return replace(suite, config=suite.config.model_copy(update={"judges": judges}))


async def models_called(suite: Suite) -> list[ModelRef]:
    """Returns the judges, embedding model, simulated users and `agent_model` that the suite's scenarios need."""
    config = suite.config
    panel = await choose_judges(config.judges) if needs_panel(suite) else []
    judges = config.judges.with_helpers(panel) if _is_graded(suite) else panel[:1]  # the first plays simulated users
    agent = [config.own_model] if config.own_model and config.own_model.model != ECHO else []
    return [*judges, *other_models(suite), *agent]


def other_models(suite: Suite) -> list[ModelRef]:
    """Returns the embedding model, if it is needed, and the models that scenarios name for their simulated users."""
    judges, scenarios = suite.config.judges, [case.scenario for case in suite.cases]
    compares = any(check.type == "embedding_similarity" for owner in owners_in(scenarios) for check in owner.checks)
    embeds = compares or (judges.semantic_cache and _is_graded(suite))
    users = [each.simulated_user.model for each in scenarios if each.simulated_user and each.simulated_user.model]
    return [judges.embedding_model, *users] if embeds else users


def needs_panel(suite: Suite) -> bool:
    users = (case.scenario.simulated_user for case in suite.cases)
    return any(user and not user.model for user in users) or _is_graded(suite)


def owners_in(scenarios: Iterable[Scenario]) -> list[Scenario | Turn]:
    """Returns everything that has checks and a rubric: the scenarios and their turns."""
    owners: list[Scenario | Turn] = []
    for scenario in scenarios:
        owners += [scenario, *scenario.turns]
    return owners


def _is_graded(suite: Suite) -> bool:
    return any(
        owner.rubric or any(check.judged and check.type != "embedding_similarity" for check in owner.checks)
        for owner in owners_in(case.scenario for case in suite.cases)
    )
