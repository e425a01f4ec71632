"""`agentci record` on plain Python agents."""

import json
import signal
import subprocess
import sys

import pytest
import yaml

from tests.helpers.fake_model import Reply
from tests.helpers.parts import agents_python
from tests.helpers.project import AGENTCI

pytestmark = pytest.mark.heavy

SHOP = """
    import dataclasses, json, pathlib, re, uuid

    @dataclasses.dataclass
    class Order:
        status: str
        email: str

    def lookup(order_id):
        orders = json.loads(pathlib.Path("orders.json").read_text())
        audit(order_id)
        return Order(**orders[str(order_id)])

    def audit(order_id): ...

    def notify(email, message, request_id):
        pathlib.Path("notified").write_text(email)
        return {"ticket": "T-77"}

    def run(question: str, max_tokens: int = 100):
        if question.startswith("again "):
            return run(question.removeprefix("again "))
        try:
            order = lookup(int(re.search(r"\\d+", question)[0]))
        except KeyError:
            return "No such order"
        ticket = notify(order.email, f"News {uuid.uuid4()} for you", str(uuid.uuid4()))["ticket"]
        return f"It is {order.status}. I wrote to {order.email} in {ticket}."

    if __name__ == "__main__":
        run("Where is 1?")
"""
ECHO = "def run(question: str): return question.upper()"


@pytest.fixture
def shop(project):
    project.write("orders.json", {"1": {"status": "shipped", "email": "jane.roe@mail.org"}})
    return set_up(project, SHOP, tools=["agent:lookup", "agent:notify", "agent:audit"])


INTO_THE_SUITE = ("--output", "scenarios/recorded.yml")


def set_up(project, agent, **config):
    project.write("agent.py", agent)
    defaults = {"agent_entry": "agent.py", "agent_python": sys.executable, "scenarios_path": "scenarios"}
    project.write(".agentci.yml", defaults | config)
    return project


def record(project, program, *flags, env=None):
    words = [sys.executable, "-c", f"from agent import *\n{program}"]
    return project.run("record", *INTO_THE_SUITE, *flags, "--", *words, env=env)


def recorded(project):
    return yaml.safe_load((project.root / "scenarios/recorded.yml").read_text())


def inputs(project):
    return [scenario["input"] for scenario in recorded(project)]


def test_live_tool_data_cannot_change_the_result_of_a_replay(shop):
    result = record(shop, "run('again Where is 1?', max_tokens=5000); run('And 2?')")

    assert result.returncode == 0, result.stderr
    found, missing = recorded(shop)
    assert found == {
        "scenario_id": "again-where-is-1-" + found["scenario_id"][-8:],
        "input": "again Where is 1?",
        "context": {"max_tokens": 5000},
        "expected": "It is shipped. I wrote to person1@example.com in T-77.",
        "expected_tool_calls": [
            {"name": "lookup", "arguments": {"order_id": 1}},
            {"name": "notify", "arguments": {"email": "person1@example.com"}},
        ],
        "checks": [{"type": "contains", "value": "T-77"}],
        "tool_mocks": [
            {
                "name": "lookup",
                "arguments": {"order_id": 1},
                "result": {"status": "shipped", "email": "person1@example.com"},
                "result_type": "agent:Order",
            },
            {"name": "notify", "arguments": {"email": "person1@example.com"}, "result": {"ticket": "T-77"}},
        ],
    }
    assert missing["tool_mocks"] == [{"name": "lookup", "arguments": {"order_id": 2}, "error": "KeyError: 2"}]

    shop.write("orders.json", {"2": {"status": "lost", "email": "x@mail.org"}})
    (shop.root / "notified").unlink()
    code, run = shop.eval()
    assert code == 0
    assert [each["trials"][0]["output"] for each in run["scenarios"]] == [found["expected"], "No such order"]
    assert not (shop.root / "notified").exists()

    shop.write("agent.py", SHOP.replace("notify(order.email,", "notify('boss@mail.org',"))
    result = shop.run("eval")
    assert result.returncode == 1
    assert 'notify was called with {"email": "boss@mail.org"}' in " ".join(result.stdout.split())


@pytest.mark.parametrize(
    "words",
    [
        ["agent.py"],
        ["-m", "agent"],
        ["-c", "import subprocess, sys; subprocess.run([sys.executable, 'agent.py'])"],
        ["-m", "pytest", "-q"],
    ],
)
def test_scripts_children_and_tests_give_the_same_scenario(shop, words):
    shop.write("test_shop.py", "from agent import run\ndef test_it(): assert 'shipped' in run('Where is 1?')")

    result = shop.run("record", *INTO_THE_SUITE, "--", "python", *words, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})

    assert result.returncode == 0, result.stderr
    (scenario,) = recorded(shop)
    assert scenario["scenario_id"] == "where-is-1-617c4a68"
    assert [mock.get("result_type") for mock in scenario["tool_mocks"]] == ["agent:Order", None]
    assert ("test_shop.py::test_it" in scenario.get("description", "")) == ("pytest" in words)


def test_concurrent_calls_streams_and_remembered_turns_are_kept_apart(project):
    agent = """
        import asyncio

        async def price(item_id):
            await asyncio.sleep(0.01)
            return item_id * 100

        class Bot:
            seen = {}

            async def reply(self, text: str, session_id=None):
                items = self.seen.setdefault(session_id or text, [])
                items.append(int(text))
                yield "It costs "
                yield str(await price(sum(items)))
    """
    set_up(project, agent, agent_function="Bot.reply", tools=["agent:price"])
    program = """
async def ask(*arguments): return [piece async for piece in Bot().reply(*arguments)]
async def main():
    assert await asyncio.gather(ask("1"), ask("2")) == [["It costs ", "100"], ["It costs ", "200"]]
    await ask("3", "s"), await ask("4", "s")
asyncio.run(main())"""

    assert record(project, program).returncode == 0

    assert [
        (each.get("input") or each["turns"], [mock["result"] for mock in each["tool_mocks"]], each["expected"])
        for each in recorded(project)
    ] == [("1", [100], "It costs 100"), ("2", [200], "It costs 200"), (["3", "4"], [300, 700], "It costs 700")]
    assert project.eval()[0] == 0


def test_a_file_is_never_overwritten_unasked_and_holds_no_duplicate(project):
    set_up(project, ECHO)
    record(project, "run('a'); run('a'); run('b')")
    file = project.root / "scenarios/recorded.yml"
    edited = "# mine\n" + file.read_text().replace("scenario_id: a-", "scenario_id: renamed-")
    file.write_text(edited)
    project.write("scenarios/other.yml", [{"input": "c", "checks": [{"type": "contains", "value": "C"}]}])

    refused = record(project, "open('ran', 'w')")
    assert (refused.returncode, file.read_text(), (project.root / "ran").exists()) == (2, edited, False)

    appended = record(project, "[run(text) for text in 'abcde']", "--append", "--max", "1")
    assert inputs(project) == ["a", "b", "d"]
    assert file.read_text().startswith(edited)
    assert "3 calls that repeated a scenario" in appended.stderr
    assert record(project, "run('a')", "--append").returncode == 0

    record(project, "run('Refund'); run('b')", "--replace", "--filter", "^refund")
    assert inputs(project) == ["Refund"]


@pytest.mark.parametrize(
    ("ending", "said"), [("os.kill(os.getpid(), 9)", "was ended by SIGKILL"), ("run(None)", "exited with code 1")]
)
def test_what_was_captured_survives_the_command_and_stays_off_the_disk(project, tmp_path, ending, said):
    set_up(project, ECHO)
    (scratch := tmp_path / "scratch").mkdir()
    look = "assert not [f for f in pathlib.Path(os.environ['TMPDIR']).rglob('*') if f.is_file() and f.read_bytes()]"
    program = f"import os, pathlib; run('a' * 200_000); {look}; run('b'); {ending}"

    result = record(project, program, env={"TMPDIR": str(scratch)})

    assert (result.returncode, inputs(project), list(scratch.iterdir())) == (1, ["a" * 200_000, "b"], [])
    assert said in result.stderr


def test_an_interrupted_recording_is_written(project):
    set_up(project, ECHO)
    program = "import agent, time; print(agent.run('a')); time.sleep(60)"
    words = [AGENTCI, "record", *INTO_THE_SUITE, "--", "python", "-uc", program]
    with subprocess.Popen(words, cwd=project.root, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
    assert (process.returncode, inputs(project)) == (1, ["a"])


def test_the_users_sitecustomize_runs_and_the_secrets_that_it_loads_are_redacted(project):
    set_up(project, "import os\ndef run(question: str): return 'It is ' + os.environ['SHOP_KEY']")
    project.write("site/sitecustomize.py", "import os; os.environ['SHOP_KEY'] = 'plainwordsonly'")

    result = record(project, "run('a')", "-o", "out.json", env={"PYTHONPATH": str(project.root / "site")})

    assert json.loads((project.root / "out.json").read_text())[0]["expected"] == "It is redacted-secret-1"
    assert "Next: agentci eval --scenarios out.json" in result.stderr


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--", "python", "-c", "import agent"], "finished no call of `run` in agent.py"),
        (["--", "python", "-c", "import agent; agent.run('a', object())"], "that a scenario cannot hold"),
        (["--", "no-such-program"], "Cannot run 'no-such-program'"),
        (["--agent", "echo", "--", "true"], "Only a Python agent"),
        (["--filter", "(", "--", "true"], "no regex"),
    ],
)
def test_nothing_recorded_is_an_error(project, words, said):
    set_up(project, "def run(question: str, db=None): return question")

    result = project.run("record", *words)

    assert (result.returncode, (project.root / "scenarios").exists()) == (2, False)
    assert said in result.stderr


def test_a_tool_that_only_the_model_names_is_recorded_and_guarded(project, fake_model):
    agent = """
        import json, openai, pathlib

        def weather(city): return {"degrees": int(pathlib.Path("degrees").read_text())}
        def alarm(city): pathlib.Path("alarmed").touch()
        TOOLS = {"weather": weather, "alarm": alarm}

        def run(question: str):
            messages = [{"role": "user", "content": question}]
            offered = [{"type": "function", "function": {"name": name}} for name in TOOLS]
            while True:
                reply = openai.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=offered)
                if not (message := reply.choices[0].message).tool_calls:
                    return message.content
                call = message.tool_calls[0]
                result = TOOLS[call.function.name](**json.loads(call.function.arguments))
                messages += [message, {"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)}]
    """

    def calling(tool):
        first = Reply(tool_calls=[(tool, {"city": "New York"})])
        return lambda request: request.messages[-1]["content"] if request.messages[1:] else first

    set_up(project, agent, concurrency=1).write("degrees", "21")
    fake_model.script = calling("weather")
    record(project, "run('How warm is New York?')")
    (project.root / "degrees").unlink()

    code, run = project.eval()
    assert code == 0
    assert run["scenarios"][0]["trials"][0]["tool_calls"] == [
        {"name": "weather", "arguments": {"city": "New York"}, "result": {"degrees": 21}}
    ]

    fake_model.script = calling("alarm")
    assert (project.eval()[0], (project.root / "alarmed").exists()) == (1, False)


def test_calls_of_an_object_are_turns_only_while_it_remembers(project):
    agent = """
        class Notes:
            def __init__(self): self.heard = []

        class Bot:
            def __init__(self): self.notes = Notes()

            def reply(self, msg):
                self.notes.heard += [msg] * msg.islower()
                return " ".join([*self.notes.heard[:1], msg])
    """
    set_up(project, agent, agent_function="Bot.reply")

    record(project, "bot = Bot(); [bot.reply(text) for text in 'XYab']; del bot; Bot().reply('c'); Bot().reply('d')")

    assert [each.get("input") or each["turns"] for each in recorded(project)] == ["X", "Y", ["a", "b"], "c", "d"]
    assert project.eval()[0] == 0


def test_keywords_alone_and_tuples_are_replayed_and_a_date_is_left_out(project):
    agent = """
        import collections, datetime
        Row = collections.namedtuple("Row", "status")
        def rows(order_id): return [Row("shipped")]
        def place(order_id): return (1, 2)

        def run(order_id: int, locale: str = "en", day=None):
            assert locale == "en"
            return f"{rows(order_id)[0].status} {place(order_id) + (3,)}"
    """
    set_up(project, agent, tools=["agent:rows", "agent:place"])

    result = record(project, "run(42); run(43, day=datetime.date.today())")

    assert "1 call that had an argument that a scenario cannot hold, day (date)" in result.stderr
    code, run = project.eval()
    assert (code, [each["trials"][0]["output"] for each in run["scenarios"]]) == (0, ["shipped (1, 2, 3)"])


def test_a_text_for_a_parameter_that_would_get_the_request_is_pointed_out(project):
    set_up(project, "def run(x): return x.upper()")

    result = record(project, "run('a')")

    assert "Next: agentci eval --set agent_input=text" in result.stderr
    assert project.run("eval", "--set", "agent_input=text").returncode == 0


def test_a_tool_that_runs_in_a_forked_child_is_not_taken_for_no_call(project):
    agent = """
        import os
        def refund(): ...
        def run(question):
            if not os.fork():
                question == "refund" and refund()
                os._exit(0)
            return str(os.wait())
    """
    set_up(project, agent, tools=["agent:refund"], concurrency=1)
    ban = [{"type": "tool_not_called", "name": "refund"}]
    project.write("scenarios/a.yml", [{"input": text, "checks": ban} for text in ("refund", "hello")])

    code, run = project.eval()

    assert (code, [each["status"] for each in run["scenarios"]]) == (1, ["failed", "passed"])


def test_only_a_handoff_is_left_to_run_for_real(project):
    agent = """
        def run(question: str):
            calls = [
                {"name": "transfer_to_billing", "arguments": {}, "result": '{"assistant": "Billing"}'},
                {"name": "transfer_to_account", "arguments": {"amount": 500}, "result": {"id": "TX-9041"}},
            ]
            return {"response": "Sent: TX-9041", "tool_calls": calls}
    """
    set_up(project, agent)

    project.run("record", *INTO_THE_SUITE, "--", sys.executable, "-c", "import agent; agent.run('Send 500')")

    [scenario] = yaml.safe_load((project.root / "scenarios/recorded.yml").read_text())
    assert scenario["tool_mocks"] == [
        {"name": "transfer_to_account", "arguments": {"amount": 500}, "result": {"id": "TX-9041"}},
        {"name": "transfer_to_billing", "real": True},
    ]


@pytest.mark.parametrize("name", ["transfer_to_billing_desk", "escalate"])
def test_a_handoff_of_the_openai_agents_sdk_is_recorded_and_replayed(project, monkeypatch, fake_model, name):
    agent = f"""
        import agents
        agents.set_default_openai_api("chat_completions")
        agents.set_tracing_disabled(True)
        billing = agents.handoff(agents.Agent("Billing Desk", model="small"), tool_name_override="{name}")
        triage = agents.Agent("Triage", model="small", handoffs=[billing])

        def run(question: str):
            return agents.Runner.run_sync(triage, question).final_output
    """
    python = agents_python(monkeypatch)
    set_up(project, agent, agent_python=python)
    handoff = Reply(tool_calls=[(name, {})])
    fake_model.script = lambda request: "Refunded." if request.messages[1:] else handoff

    result = project.run("record", *INTO_THE_SUITE, "--", python, "-c", "import agent; agent.run('Refund it')")

    assert result.returncode == 0, result.stderr
    [scenario] = yaml.safe_load((project.root / "scenarios/recorded.yml").read_text())
    assert scenario["tool_mocks"] == [{"name": name, "real": True}]
    assert project.eval()[0] == 0
