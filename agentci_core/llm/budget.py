"""Checks, before anything is spent, that each model has the price that `budget_usd` needs."""

from collections.abc import Iterable
from contextlib import suppress

from agentci_core.llm.endpoint import locate
from agentci_core.llm.errors import ModelError
from agentci_core.llm.prices import price_example
from agentci_core.model.judges import ModelRef
from agentci_core.model.suite import Suite
from agentci_core.support.errors import InputError


def require_prices(suite: Suite, models: Iterable[ModelRef]) -> None:
    """Raises InputError if there is a budget, and one of the models has no known price."""
    if suite.config.budget_usd is None:
        return
    unpriced: dict[str, None] = {}
    for model in dict.fromkeys(models):
        with suppress(ModelError):  # a model that cannot be called costs nothing, and is reported where it is needed
            if locate(model, suite.config.prices).rates is None:
                unpriced[model.model] = None
    if unpriced:
        why = f"The price of {' and of '.join(unpriced)} is unknown, so `budget_usd` cannot be kept."
        raise InputError(why, fix=price_example(next(iter(unpriced))), file=suite.config_file)
