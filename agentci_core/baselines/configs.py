"""Keeps apart the baselines of several configs in one folder that set no `name`, and so have the same suite name.

The first to record keeps the plain name. Each other config gets a name that includes its file's.
"""

from agentci_core.model.baseline import Baseline
from agentci_core.model.config import CONFIG_NAMES
from agentci_core.model.suite import Suite


def config_name(suite: Suite) -> str:
    return suite.config_file.name if suite.config_file else CONFIG_NAMES[0]


def is_default_config(suite: Suite) -> bool:
    return config_name(suite) in CONFIG_NAMES


def is_beside_default_config(suite: Suite) -> bool:
    return not is_default_config(suite) and any((suite.root / name).exists() for name in CONFIG_NAMES)


def qualified_name(suite: Suite) -> str:
    return f"{suite.name} ({config_name(suite)})"


def is_from_another_config(baseline: Baseline, suite: Suite) -> bool:
    """Whether another config in the suite's folder recorded it. If that file is gone, it was renamed to this one."""
    if baseline.config is None:  # an older baseline, which only its scenarios can identify
        return not is_default_config(suite) and bool(suite.cases) and not shares_scenarios(baseline, suite)
    return baseline.config != config_name(suite) and (suite.root / baseline.config).exists()


def shares_scenarios(baseline: Baseline, suite: Suite) -> bool:
    return any(case.scenario.scenario_id in baseline.scenarios for case in suite.cases)
