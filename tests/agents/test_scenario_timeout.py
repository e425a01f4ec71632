"""A scenario's own `timeout` overrides the config's, for every kind of agent."""

import sys

import pytest

from tests.agents.driving import SERVICE, ask, configure, scenario
from tests.helpers.fake_model import Reply

pytestmark = pytest.mark.heavy

SLOW = {
    "function": ("import time\ndef run(text): return time.sleep(0.8) or 'good'", {}),
    "async function": ("import asyncio\nasync def run(text): return await asyncio.sleep(0.8, 'good')", {}),
    "command": ("import time; time.sleep(0.8); print('good')", {"agent_command": [sys.executable, "agent.py"]}),
    "service": (
        SERVICE.replace("ANSWER", "__import__('time').sleep(0.8) or 'good'"),
        {"agent_http": {"url": "http://127.0.0.1:{{port}}/", "start": [sys.executable, "agent.py", "{{port}}"]}},
    ),
}


@pytest.mark.parametrize("kind", SLOW)
async def test_a_scenario_may_have_more_time_or_less(project, kind):
    source, config = SLOW[kind]

    [patient] = await ask(configure(project, source, timeout=0.2, **config), scenario(timeout=60))
    [hurried] = await ask(configure(project, source, timeout=60, **config), scenario(timeout=0.2))

    assert (patient.error, patient.output) == (None, "good")
    assert hurried.outcome == "crashed"
    assert "0.2 s" in hurried.error


async def test_a_bare_model_waits_as_long_as_the_scenario_says(project, fake_model):
    fake_model.replies(Reply(text="good", delay=0.8))

    [answer] = await ask(configure(project, agent_model="gpt-4o-mini", timeout=0.2), scenario(timeout=60))

    assert (answer.output, len(fake_model.requests)) == ("good", 1)
