import pytest

from agentci_core.engine.evaluate import Evaluate
from agentci_core.engine.job import Job, run_job
from agentci_core.suite.load import load_suite
from tests.agents.conftest import short_back_off  # noqa: F401
from tests.helpers.loading import loader  # noqa: F401


@pytest.fixture
def play(project):
    """Evaluates a suite in this process, and returns the run. Without a failure, a scenario has `num_runs` trials."""

    async def play(agent, scenarios, **config):
        named = [{"scenario_id": f"s{at}"} | scenario for at, scenario in enumerate(scenarios)]
        other_kind = config.keys() & {"agent_command", "agent_http", "agent_model"}
        project.suite(agent, named, **config | ({"agent_entry": None} if other_kind else {}))
        suite = load_suite(project.root / ".agentci.yml")
        return (await run_job(Job(suite=suite, mode=Evaluate(), cache_folder=project.root / "cache"))).run

    return play
