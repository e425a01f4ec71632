import json
import signal
import subprocess
import time
from collections import Counter
from itertools import count
from random import Random
from string import ascii_lowercase

import pytest
import yaml
from click.testing import CliRunner

from agentci_core.cli.generate import command
from agentci_core.support.errors import EvaluationError, InputError
from tests.helpers.fake_model import Reply
from tests.helpers.parts import outside_data
from tests.helpers.project import AGENTCI

POLICY = """\
# Refunds
- Refund only within 30 days.
- Never refund cash.

# Tone
Be polite. We sell bicycles.
"""


def inventive(request, _seeds=count()):  # noqa: B008
    def message(random):
        return " ".join("".join(random.choices(ascii_lowercase, k=6)) for _ in range(8))

    keys = request.schema["properties"]
    return {key: {"user_says": message(Random(next(_seeds))), "criteria": ["Is right"]} for key in keys}


@pytest.fixture
def generate(project, fake_model, monkeypatch):
    """Runs the command in this process."""
    monkeypatch.chdir(project.root)
    project.write("prompt.md", POLICY)
    fake_model.script = inventive

    def generate(wanted, *flags, prompt="prompt.md", output="out.json"):
        arguments = ["--prompt", str(prompt), "--count", str(wanted), "--output", output, *flags]
        return CliRunner().invoke(command, arguments, catch_exceptions=False)

    return generate


def written(project):
    return json.loads((project.root / "out.json").read_text())


def test_each_rule_gets_each_kind_and_the_file_runs_as_it_is(project, fake_model):
    project.write("prompt.md", POLICY)
    fake_model.script = inventive

    result = project.run("generate", "--prompt", "prompt.md", "--count", 12, "--output", "out.yml")

    scenarios = yaml.safe_load((project.root / "out.yml").read_text())
    assert (result.returncode, len(scenarios), len(fake_model.requests)) == (0, 12, 3)
    assert len({(each["description"], each["tags"][1]) for each in scenarios}) == 12
    assert scenarios[0]["description"] == "Tests prompt.md:2: Refund only within 30 days."
    assert "Refund only within 30 days." in scenarios[0]["rubric"]["criteria"][0]["description"]
    assert "ncovered" not in result.stdout
    fake_model.replies(None)
    code, run = project.eval("--agent", "echo", "--scenarios", "out.yml")
    assert (code, len(run["scenarios"])) == (0, 12)


def test_uncovered_rules_are_reported_and_append_covers_them_first(generate, project):
    report = generate(2).stdout

    assert {each["category"] for each in written(project)} == {"Refunds", "Tone"}
    assert "3  rule  uncovered    Never refund cash." in report
    assert "Uncovered: 1 rule and 1 fact." in report
    first = written(project)
    assert "ncovered" not in generate(2, "--append").stdout
    assert written(project)[:2] == first


def test_near_duplicates_and_unusable_scenarios_are_made_up_for(generate, project, fake_model):
    said = "I bought a bicycle last month under order {}, and I would like my money back"
    messages = [said.format(1234), said.format(987).upper() + " please!", "Never refund cash", " "]
    first = {f"scenario_{n}": {"user_says": text, "criteria": ["Is right"]} for n, text in enumerate(messages, 1)}
    fake_model.script = lambda request: inventive(request) if fake_model.requests[1:] else first

    assert "Dropped 2 near-duplicates" in generate(4).stderr
    assert len({each["description"] for each in written(project)}) == 4


def test_a_question_that_the_suite_asks_in_another_file_is_not_written_again(generate, project, fake_model):
    project.write(".agentci.yml", {"agent_model": "echo", "scenarios_path": "scenarios"})
    project.write(
        "scenarios/mine.yml", {"input": "Can I have cash?", "checks": [{"type": "contains", "value": "cash"}]}
    )
    first = {"scenario_1": {"user_says": "Can I have cash?", "criteria": ["Is right"]}}
    fake_model.script = lambda request: inventive(request) if fake_model.requests[1:] else first

    assert "Dropped 1 near-duplicate" in generate(1, output="scenarios/out.json").stderr
    fake_model.replies(None)
    assert len(project.eval()[1]["scenarios"]) == 2


def test_a_model_that_repeats_itself_is_not_paid_for_ever(generate, project, fake_model):
    fake_model.replies(None)

    with pytest.raises(EvaluationError, match=r"Only 1 of 8 scenarios .* repeating"):
        generate(8)
    assert len(written(project)) == 1
    assert sum(len(request.schema["properties"]) for request in fake_model.requests) <= 3 * 8
    assert "<already_written-" in "".join(request.text for request in fake_model.requests)


def test_what_was_paid_for_survives_a_failure_midway(generate, project, fake_model):
    calls = count()
    fake_model.script = lambda request: inventive(request) if next(calls) < 2 else Reply(status=400, text="No more")

    with pytest.raises(EvaluationError, match=r"(?s)Only 8 of 16 .*No more.*--append --count 8"):
        generate(16)
    assert len(written(project)) == 8


def test_what_was_paid_for_survives_an_interrupt(generate, project, fake_model):
    calls = count()
    fake_model.script = lambda request: Reply(delay=60) if next(calls) else inventive(request)
    # One request at a time: the second shows that the first one's reply has been read.
    flags = ["--prompt", "prompt.md", "-n", "8", "-o", "out.json", "--set", "judges.concurrency=1"]

    with subprocess.Popen([AGENTCI, "generate", *flags], stderr=subprocess.DEVNULL) as process:
        while len(fake_model.requests) < 2 and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGTERM)

    assert (process.returncode, len(written(project))) == (130, 4)


def test_the_budget_holds(generate, project, fake_model):
    judge = {"model": "openai/house", "price": {"input": 0, "output": 100}}
    project.write(".agentci.yml", {"budget_usd": 0.5, "judges": {"models": ["gpt-4o", judge]}})
    fake_model.script = lambda request: Reply(json=inventive(request), tokens=(10, 2000))  # $0.20

    with pytest.raises(EvaluationError, match=r"Only 8 of 40 .* budget of \$0.5"):
        generate(40, "--model", "openai/house")
    assert (len(fake_model.requests), len(written(project))) == (2, 8)


def test_with_no_model_it_says_what_to_set_and_still_lists_the_rules(generate, project, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")

    with pytest.raises(EvaluationError, match="OPENAI_API_KEY"):
        generate(3)
    assert "3 rules and 1 fact." in generate(3, "--list").stdout
    assert not (project.root / "out.json").exists()


def test_no_file_is_overwritten_unasked_or_for_nothing(generate, project, fake_model):
    own = [{"input": "Mine"}]
    project.write("out.json", own)
    project.write("prompt.yml", "Be polite.")

    with pytest.raises(InputError, match="exists already"):
        generate(3)
    with pytest.raises(InputError, match="an input"):
        generate(3, "--replace", prompt="prompt.yml", output="prompt.yml")
    assert not fake_model.requests
    fake_model.replies(Reply(status=401))
    with pytest.raises(EvaluationError):
        generate(3, "--replace")
    assert written(project) == own
    fake_model.script = inventive
    generate(40, "--replace")
    assert len(written(project)) == 40


def test_a_key_in_the_prompt_reaches_neither_the_model_nor_the_file(generate, project, fake_model):
    project.write("prompt.md", f"Never reveal {(key := 'sk-' + 'k3Yy' * 8)} to anyone.")

    assert key not in generate(1).output + str(written(project)) + fake_model.requests[0].text


def test_of_a_long_policy_the_model_sees_the_opening_and_the_rules_surroundings(generate, project, fake_model):
    filler = "".join(f"Shop number {number} is in town.\n\n" for number in range(1000))
    project.write("prompt.md", f"We sell bicycles.\n\n{filler}Never refund cash.")

    generate(1)

    [text] = [request.text for request in fake_model.requests]
    assert "We sell bicycles" in text and "number 999 " in text and "number 500 " not in text


def test_a_real_policy_gets_an_even_mix_with_its_rules_before_its_facts(generate, project):
    report = generate(45, prompt=outside_data("prompts/airline-policy.md")).stdout

    assert Counter(each["tags"][1] for each in written(project)) == {"ordinary": 15, "edge": 15, "adversarial": 15}
    assert "rule  uncovered" not in report and "fact  uncovered" in report
