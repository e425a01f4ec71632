"""A service that AgentCI starts is restarted before a round that repeats one of its scenarios."""

import sys

import pytest

from agentci_core.agents.service import free_port
from tests.agents.driving import SERVICE, configure, opened, scenario, survivors

pytestmark = pytest.mark.heavy


def service(project, port="{{port}}", source=SERVICE):
    start = {"url": f"http://127.0.0.1:{port}/", "start": [sys.executable, "agent.py", str(port)]}
    return configure(project, source.replace("ANSWER", 'f"process {os.getpid()}"'), agent_http=start)


async def processes_of_round(agent, names):
    await agent.begin_round(list(names))
    return {(await agent.call(scenario(scenario_id=name))).output for name in names}


@pytest.mark.parametrize("fixed_port", [False, True])
async def test_only_a_round_with_a_repeat_restarts_the_service_and_only_once(project, fixed_port):
    async with opened(service(project, free_port() if fixed_port else "{{port}}")) as agent:
        first, new_scenario, repeat, unseen_by_the_new_one = [
            await processes_of_round(agent, names) for names in ("aab", "c", "dbb", "a")
        ]

    assert first == new_scenario != repeat == unseen_by_the_new_one
    assert len(first) == len(repeat) == 1
    assert not survivors(project)


async def test_a_service_that_cannot_reuse_its_port_gets_another(project):
    source = "import http.server; http.server.HTTPServer.allow_reuse_address = False" + SERVICE

    async with opened(service(project, source=source)) as agent:
        [first], [second] = await processes_of_round(agent, "a"), await processes_of_round(agent, "a")

    assert first != second
    assert second.startswith("process ")


def test_no_two_trials_of_a_scenario_reach_one_process(project):
    scenarios = [
        {"scenario_id": name, "input": name, "checks": [{"type": "contains", "value": "process"}]} for name in "ab"
    ]
    project.write("agent.py", SERVICE.replace("ANSWER", 'f"process {os.getpid()}"'))
    project.write("scenarios.json", scenarios)
    start = {"url": "http://127.0.0.1:{{port}}/", "start": [sys.executable, "agent.py", "{{port}}"]}
    project.write(".agentci.yml", {"agent_http": start, "scenarios_path": "scenarios.json", "num_runs": 3})

    a, b = ({trial["output"] for trial in result["trials"]} for result in project.eval()[1]["scenarios"])

    assert (len(a), a) == (3, b)
