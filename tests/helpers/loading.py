"""Loading a suite in this process, for tables of many small cases."""

import pytest

from agentci_core.suite.load import load_suite
from agentci_core.suite.overrides import from_flags
from agentci_core.support.errors import InputError

CHECK = {"type": "contains", "value": "refund"}
SCENARIO = {"scenario_id": "a", "input": "Hello", "checks": [CHECK]}


@pytest.fixture
def loader(project, monkeypatch):
    monkeypatch.chdir(project.root)
    return Loader(project)


class Loader:
    def __init__(self, project):
        self.write = project.write

    def suite(self, scenarios=SCENARIO, *, name="s.yaml", config=None, flags=None, **keys):
        """`config` is the config's whole text. Without it, `keys` are added to a config that works."""
        self.write(name, scenarios)
        self.write(".agentci.yml", {"agent_model": "echo", "scenarios_path": name} | keys if config is None else config)
        return load_suite(None, from_flags(**flags or {}))

    def scenario(self, *arguments, **keys):
        [case] = self.suite(*arguments, **keys).cases
        return case.scenario

    def error(self, *arguments, **keys):
        with pytest.raises(InputError) as caught:
            self.suite(*arguments, **keys)
        assert caught.value.fix
        return str(caught.value)
