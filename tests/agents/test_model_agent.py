import pytest

from agentci_core.model.trial import ToolCall
from agentci_core.support.errors import InputError
from tests.agents.driving import ask, configure, scenario
from tests.helpers.fake_model import Reply


async def test_echo_needs_no_key(project):
    [answer] = await ask(configure(project, agent_model="echo"), "say this")

    assert answer.output == "say this"


async def test_a_bare_model_gets_the_prompt_file_and_context_but_not_the_reference(project, fake_model):
    project.write("prompt.txt", b"\xef\xbb\xbfBe brief.")
    fake_model.replies(Reply(text="done", tool_calls=[("refund", {"id": 1})], tokens=(100, 10)))
    suite = configure(project, agent_model={"model": "gpt-4o-mini", "system_prompt": "prompt.txt", "temperature": 0.7})

    [answer] = await ask(suite, scenario(context={"order": 42}, expected="the reference"))

    [request] = fake_model.requests
    assert request.messages == [
        {"role": "system", "content": 'Be brief.\n\nContext:\n{"order": 42}'},
        {"role": "user", "content": "hi"},
    ]
    assert request.temperature == 0.7
    assert (answer.output, answer.tool_calls) == ("done", [ToolCall(name="refund", arguments={"id": 1})])
    assert (answer.input_tokens, answer.output_tokens) == (100, 10)
    assert answer.cost_usd > 0


async def test_a_model_that_refuses_the_key_is_unavailable(project, fake_model):
    fake_model.replies(Reply(status=401))

    [answer] = await ask(configure(project, agent_model="gpt-4o-mini"))

    assert answer.outcome == "unavailable"


async def test_a_system_prompt_that_is_no_file_is_an_input_error(project):
    with pytest.raises(InputError, match="cannot read 'Be brief'"):
        await ask(configure(project, agent_model={"model": "echo", "system_prompt": "Be brief"}))
