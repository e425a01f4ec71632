"""One function for each parser of ours. It takes any bytes, works in the current folder, and raises on a fault."""

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from agentci_core.acceptance.commands import commands_in, read_request, read_suite
from agentci_core.agents.answers import answer_from_text
from agentci_core.agents.templates import fill
from agentci_core.authoring.generate.rules import read_policy
from agentci_core.authoring.importers.conversion import UnconvertibleError
from agentci_core.authoring.importers.formats import convert
from agentci_core.authoring.importers.promptfoo.templates import render as render_template
from agentci_core.authoring.init.yaml_edits import appended, extended, without
from agentci_core.authoring.scenario_file import ScenarioFile
from agentci_core.authoring.traces.exports import read_exports
from agentci_core.authoring.traces.omissions import Omissions
from agentci_core.authoring.traces.scenarios import scenario_of
from agentci_core.baselines.keys import parse_baseline
from agentci_core.llm.extraction import extract_json
from agentci_core.model.config import Config
from agentci_core.model.suite import Suite
from agentci_core.model.trial import Answer
from agentci_core.report.formats import FORMATS, render
from agentci_core.runs.reader import parse_run
from agentci_core.runtime.summary import summarize
from agentci_core.runtime.tracing import Trace
from agentci_core.runtime.traffic.exchange import begin
from agentci_core.storage.documents import Unreadable
from agentci_core.suite.cases import CaseBuilder
from agentci_core.suite.config import read_config
from agentci_core.suite.discovery import read_scenarios
from agentci_core.suite.explain import explain, without_secrets
from agentci_core.suite.overrides import from_flags
from agentci_core.suite.readers.source import SourceLocation, read_text
from agentci_core.suite.readers.yaml_text import read_yaml
from agentci_core.support.errors import InputError
from tests.fuzz import seeds

TARGETS = {}
"""Each name's function and seeds."""


def target(starts):
    def register(function):
        TARGETS[function.__name__] = function, [each.encode() if isinstance(each, str) else each for each in starts]
        return function

    return register


def _saved(data):
    """In a file with the ending that its first lines suggest."""
    is_table = data.count(b",", 0, 60) > data.count(b":", 0, 60)
    path = Path("input.jsonl" if data.startswith((b"[", b"{")) else "input.csv" if is_table else "input.yml")
    path.write_bytes(data)
    return path


def _items(data):
    """Each item of a JSON list as JSON, so that a format of lines can be mutated as one document."""
    with suppress(ValueError, RecursionError):
        if isinstance(items := json.loads(data), list):
            return [json.dumps(item).encode() for item in items]
    return []


def _cases(path):
    config = Config(agent_http="unused")
    suite = Suite(name="", config=config, root=Path.cwd(), config_file=None, cases=[], files=[])
    builder = CaseBuilder(suite, SourceLocation("").holding({}))
    return [builder.build(written, "") for written in read_scenarios(path)]


def _must_load(drafts):
    ScenarioFile(path := Path("output.json"), "replace").write(drafts)
    assert len(_cases(path)) == len(drafts)


@target(seeds.SCENARIOS)
def scenarios(data):
    with suppress(InputError):
        for case in _cases(_saved(data)):
            case.scenario.model_dump_json()


@target(seeds.CONFIGS)
def config(data):
    with suppress(InputError):
        list(explain(*read_config(_saved(data), {})))


@target(seeds.SETTINGS)
def overrides(data):
    settings = data.decode(errors="surrogateescape").replace("\0", "").split("\n")
    with suppress(InputError):
        list(explain(*read_config(None, from_flags(settings=settings))))
        for setting in settings:
            without_secrets("--set", setting)


@target(seeds.CONFIGS)
def yaml_edits(data):
    """What init does to a config that loads changes those keys and no other."""
    try:
        read_config(path := _saved(data), {})
        [document] = read_yaml(text := read_text(path), "")
    except (InputError, ValueError):
        return
    with suppress(InputError):
        text = appended(without(text, ["agent_entry", "scenarios_path"]), "scenarios_path: new\n")
        text = extended(extended(text, ("tools",), ["new.tool"]), ("judges", "models"), ["new"])
        [after] = (each.value for each in read_yaml(text, ""))
        assert after["scenarios_path"] == "new"
        assert "new.tool" in after["tools"] and "new" in after["judges"]["models"]
        kept = document.value.keys() - {"agent_entry", "scenarios_path", "tools", "judges"}
        assert {key: after.get(key) for key in kept} == {key: document.value[key] for key in kept}


@target(seeds.SUITES)
def importers(data):
    if any(mark in data for mark in (b"///", b"../", b"**")):  # which would search folders outside this one
        return
    try:
        _, conversion = convert(_saved(data))
    except InputError:
        return
    _must_load(list(conversion.drafts.values()))


@target(seeds.TRACES)
def traces(data):
    omitted, drafts = Omissions(), []
    with suppress(InputError), read_exports([_saved(data)], omitted, most=9) as found:
        drafts = [scenario_of(invocation, Config(), omitted) for invocation in found.invocations]
    _must_load(drafts)


@target(seeds.TEMPLATES)
def templates(data):
    text, values = data.decode(errors="replace"), {"b": ["x", 1], "c": {"d": None}, "context": {"a": "{{b}}"}}
    with suppress(UnconvertibleError):
        render_template(text, values).encode()
    fill(text, values, defaultdict(str))


@target(seeds.PROMPTS)
def prompts(data):
    with suppress(InputError):
        policy = read_policy(_saved(data))
        assert all(1 <= rule.line <= policy.text.count("\n") + 1 for rule in policy.rules)


@target(seeds.REPLIES)
def replies(data):
    try:
        value = extract_json(data.decode(errors="replace"), '{"shown": 1}')
    except ValueError:
        return
    assert isinstance(value, dict)
    assert json.dumps(value, allow_nan=False, ensure_ascii=False).encode() != b'{"shown": 1}'


@target(seeds.COMMENTS)
def comments(data):
    text = data.decode(errors="replace")
    for command in commands_in(text):
        read_request(read_suite(command.rest, ["a", "a b"])[1], ["a", "a b"])
    assert not commands_in("".join(f"> {line}\n" for line in text.replace("\r", "\n").split("\n")))


@target(seeds.ANSWERS)
def answers(data):
    answer = answer_from_text(data.decode(errors="replace"), 1)
    assert Answer.model_validate_json(answer.model_dump_json()).model_dump() == answer.model_dump()


@target(seeds.STREAMS)
def streams(data):
    """However the network cuts a stream, it reads the same. What the reader raises, its hook turns into a doubt."""
    data = b"".join(b"data: %s\n\n" % event for event in _items(data)) or data

    def read(size):
        with Trace({}) as trace:
            exchange = begin("POST", "http://127.0.0.1/v1/chat/completions", b'{"model": "m"}')
            exchange.responded(200, {"content-type": "text/event-stream"})
            for start in range(0, len(data), size):
                exchange.feed(data[start : start + size])
            exchange.finish()
        return repr([(call["name"], call["arguments"]) for call in summarize(trace.steps).tool_calls or ()])

    assert read(7) == read(len(data) + 1)


@target(seeds.RUNS)
def runs(data):
    try:
        run = parse_run(b"".join(line + b"\n" for line in _items(data)) or data)
    except Unreadable:
        return
    for format in FORMATS:
        render(run, format)


@target(seeds.BASELINES)
def baselines(data):
    try:
        baseline = parse_baseline(data)
    except Unreadable:
        return
    assert parse_baseline(baseline.model_dump_json()) == baseline
