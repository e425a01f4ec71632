import json

import pytest

from agentci_core.runtime.recorder.requests import request_of
from agentci_core.runtime.signature_binding import signature_of
from agentci_core.support.errors import InputError
from tests.agents.driving import ask, configure, opened, scenario
from tests.runtime.capture.playing import play

MESSAGES = [{"role": role, "content": text} for role, text in [("user", "Hi"), ("assistant", "Yes?"), ("user", "Why?")]]
CONTEXT = {"order_id": 7, "city": "Oslo"}
REQUEST = {"messages": MESSAGES, "context": CONTEXT, "conversation_id": "c1"}
SIGNATURES = [
    *((name, "auto", {name: REQUEST}) for name in ("request", "r", "input", "payload", "state", "order_id", "context")),
    ("request, city=None", "auto", {"request": REQUEST, "city": "Oslo"}),
    ("query: dict", "auto", {"query": REQUEST}),
    ("*args, **kwargs", "auto", {"args": (REQUEST,), "kwargs": {}}),
    ("question", "auto", {"question": "Why?"}),
    ("request: str", "auto", {"request": "Why?"}),
    ("q: 'Optional[str]'", "auto", {"q": "Why?"}),
    ("messages", "auto", {"messages": MESSAGES}),
    ("turns: list[dict]", "auto", {"turns": MESSAGES}),
    ("message, history", "auto", {"message": "Why?", "history": MESSAGES[:2]}),
    ("city, order_id", "auto", {"city": "Oslo", "order_id": 7}),
    ("order_id: int, ask: str", "auto", {"order_id": 7, "ask": "Why?"}),
    ("*, prompt, context, thread_id", "auto", {"prompt": "Why?", "context": CONTEXT, "thread_id": "c1"}),
    ("query, **rest", "auto", {"query": "Why?", "rest": CONTEXT}),
    ("**rest", "auto", {"rest": CONTEXT | {"messages": MESSAGES}}),
    ("query", "request", {"query": REQUEST}),
    ("x", "text", {"x": "Why?"}),
    ("x", "messages", {"x": MESSAGES}),
    ("city", "keywords", {"city": "Oslo"}),
]
BOT = """
class Bot:
    def __init__(self):
        self.heard = []

    async def reply(self, x):
        self.heard.append(x)
        for text in self.heard:
            yield text
"""


def defined(parameters):
    exec(f"def run({parameters}): return locals()", names := {})
    return names["run"]


@pytest.mark.parametrize(("parameters", "style", "expected"), SIGNATURES)
def test_a_function_gets_what_its_signature_asks_for_and_the_call_can_be_read_back(parameters, style, expected):
    function = defined(parameters)
    signature = signature_of(function, style)

    args, kwargs = signature.bind(REQUEST)
    assert function(*args, **kwargs) == expected

    recorded = request_of(function, args, kwargs, style) | {"conversation_id": "c1"}
    if not any(value is REQUEST for value in (*args, *kwargs.values())):
        assert signature.bind(recorded) == (args, kwargs)
    else:
        assert recorded == REQUEST


async def test_each_trial_has_an_instance_of_its_own_for_all_its_turns(project):
    async def talk(say):
        await say(scenario("a"))
        return await say(scenario("b"))

    async with opened(configure(project, BOT, agent_function="Bot.reply", agent_input="text")) as agent:
        answers = [await agent.converse(talk), await agent.call(scenario("c")), await agent.converse(talk)]

    assert [answer.output for answer in answers] == ["ab", "c", "ab"]


@pytest.mark.parametrize(
    ("code", "name", "message"),
    [
        ("def run(): pass", "run", "run takes no argument"),
        ("class A:\n def __init__(self, db): pass\n def b(self, text): pass", "A.b", "`agent = A(...)`"),
    ],
)
async def test_a_function_that_cannot_be_called_is_one_error(project, code, name, message):
    with pytest.raises(InputError) as error:
        await ask(configure(project, code, agent_function=name))

    assert message in str(error.value)


def test_an_argument_that_no_scenario_gives_stops_the_run(project):
    scenarios = [{"scenario_id": f"s{n}", "input": "hi", "checks": [{"type": "contains", "value": "a"}]} for n in "123"]
    project.suite("def run(question, user_id): return 'a'", scenarios)

    result = project.run("eval")

    assert result.returncode == 2
    assert result.stderr.count("needs an argument 'user_id'") == 1


async def test_generators_are_read_to_their_end_or_to_the_limit(project):
    code = """
        import itertools
        words = lambda messages: iter(["a", "b"])
        numbers = lambda messages: iter([1])
        endless = lambda messages: itertools.repeat("x" * 100_000)
        not_a_state = lambda messages: {"messages": messages, "answer": 1}
    """

    answers = await play(project, code, "words", "numbers", "endless", "not_a_state", text="hi")

    assert answers["words"].output == "ab"
    assert "a generator of int is not a generator of text" in answers["numbers"].error
    assert "more than 10 MB" in answers["endless"].error
    assert json.loads(answers["not_a_state"].output)["answer"] == 1
