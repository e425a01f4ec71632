"""Finds the environment variables that a config needs, apart from those that the agent's code reads."""

import re
from collections.abc import Sequence

from agentci_core.agents.model_agent import ECHO
from agentci_core.llm.endpoint import key_needed_by
from agentci_core.model.config import Config
from agentci_core.model.judges import ModelRef


def model_keys(config: Config, panel: Sequence[ModelRef]) -> set[str]:
    """Returns the key variables of the judges and of a bare model, and the variables in `agent_http`."""
    judging = config.judges.with_helpers(panel) if panel else []
    needed = {key_needed_by(model) for model in (*judging, config.agent_model) if model and model.model != ECHO}
    return {*filter(None, needed), *re.findall(r"\$\{(\w+)\}", str(config.agent_http))}
