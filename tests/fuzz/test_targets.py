import json
import random

import pytest

from tests.authoring.traces.exports import model, span, tool
from tests.fuzz.mutating import mutated
from tests.fuzz.targets import TARGETS

FINDINGS = [
    ("traces", json.dumps(span(1, model("Hi", "Hello"), start_time=["1" * 300, 0]))),
    (
        "traces",
        json.dumps([span(1, model("Hi", "Hello")), span(2, tool("a", {}, json.loads("[" * 99 + "]" * 99)), parent=1)]),
    ),
    ("config", "scenarios_path: '" + "!" * 5000 + "'"),
    ("overrides", b"name=\x8a"),
    ("overrides", "name=a\tb"),
    ("overrides", "name=2024-13-45"),
    ("overrides", "tools." + "1" * 5000 + "=a"),
    (
        "streams",
        '[{"item": {"type": "function_call", "call_id": 1, "name": 1.5}, "type": "response.output_item.done"}]',
    ),
]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("name", "data"), FINDINGS, ids=range(len(FINDINGS)))
def test_what_fuzzing_found_is_read_or_refused(name, data):
    TARGETS[name][0](data.encode() if isinstance(data, str) else data)


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.parametrize("rounds", [20, pytest.param(300, marks=pytest.mark.heavy)])
def test_a_changed_or_cut_input_is_read_or_refused(name, rounds):
    function, starts = TARGETS[name]
    dice = random.Random(rounds)
    for _ in range(rounds):
        data = dice.choice(starts)
        function((dice.random() < 0.8 and mutated(data, dice)) or data[: dice.randrange(len(data))])
