import json
import sys
import venv
from unittest.mock import ANY

import pytest

from agentci_core.support.errors import InputError
from tests.agents.driving import ask, configure, scenario, survivors

# Runs the last message as a shell script.
SHELL = [sys.executable, "-ISc", "import json, os; os.execlp('sh', 'sh', '-c', json.loads(input())['context']['do'])"]
CASES = {
    "echo text": ("answered", "text"),
    "echo 1.50": ("answered", "1.50"),
    """echo '{"response": "from json"}'; echo noise >&2""": ("answered", "from json"),
    r"""printf '\357\273\277{"response": "bom"}\r\n'""": ("answered", "bom"),
    r"printf 'caf\377'": ("answered", "caf\ufffd"),
    r"""printf '%s' '{"response": "\ud800", "usage": {"cost_usd": NaN}}'""": ("answered", "\ufffd"),
    "echo '{broken'": ("answered", "{broken"),
    "sleep 60 & echo left a child": ("answered", "left a child"),
    "yes": ("crashed", "more than 10 MB"),
    "yes | head -c 1000000 >&2; echo the end >&2; exit 3": ("crashed", "the end"),
    "exit 75": ("unavailable", "code 75"),
    "exit 77": ("unavailable", "code 77"),
    "echo 'openai.RateLimitError: Error code: 429' >&2; exit 1": ("unavailable", "429"),
    "echo 'RateLimitError: retried\nKeyError: plan' >&2; exit 1": ("crashed", "KeyError"),
    "test -e tried || { touch tried; exit 75; }; echo second try": ("answered", "second try"),
}


async def test_whatever_a_command_does_gives_a_right_answer(project):
    answers = await ask(configure(project, agent_command=SHELL), *(scenario(context={"do": do}) for do in CASES))

    for answer, (script, (outcome, words)) in zip(answers, CASES.items(), strict=True):
        assert answer.outcome == outcome, (script, answer)
        assert answer.output == words if outcome == "answered" else words in answer.error, script
    assert survivors(project) == []


async def test_a_command_gets_the_request_and_need_not_read_it(project):
    [echoed] = await ask(configure(project, agent_command=["cat"]), scenario(expected="secret"))
    [deaf] = await ask(configure(project, agent_command=["echo", "ok"]), "x" * 1_000_000)

    assert json.loads(echoed.output) == {
        "messages": [{"role": "user", "content": "hi"}],
        "context": {},
        "conversation_id": ANY,
    }
    assert deaf.output == "ok"


async def test_python_in_a_command_is_the_projects(project):
    venv.create(project.root / ".venv", symlinks=True)
    command = ["python", "-c", "import sys; print(sys.prefix)"]

    [answer] = await ask(configure(project, agent_command=command, agent_python=None))

    assert answer.output == str(project.root / ".venv")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["./absent"], "No such file"),
        (["./agent.py"], "Permission denied"),
        (["sh", "-c", "./absent"], "code 127"),
        ([sys.executable, "absent.py"], "can't open file"),
        ([sys.executable, "agent.py"], "No module named"),
    ],
)
async def test_a_command_that_cannot_start_is_an_input_error(project, command, words):
    with pytest.raises(InputError, match=words):
        await ask(configure(project, "import absent_library", agent_command=command))
