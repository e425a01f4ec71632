"""Regressions in cost, latency, one category and the level, through the command line and the Action."""

import json

import pytest

from tests.action.conftest import github, hub  # noqa: F401 - fixtures
from tests.engine.replay.conftest import Shop, shop_model
from tests.helpers.fake_model import Reply

AGENT = """
import time
def run(question):
    time.sleep({seconds})
    return {{"response": "refund", "usage": {{"cost_usd": {cost}}}}}
"""
CHECKS = [{"type": "contains", "value": "refund"}]


def scenarios(count, **more):
    return [{"scenario_id": f"q{at}", "input": f"q{at}", "checks": CHECKS, **more} for at in range(count)]


@pytest.fixture
def change(project):
    project.suite(AGENT.format(seconds=0, cost=0.01), scenarios(8))
    project.commit()
    project.run("baseline", "record")

    def evaluate(*arguments, seconds=0, cost=0.01):
        project.write("agent.py", AGENT.format(seconds=seconds, cost=cost))
        result = project.run("eval", *arguments)
        return result.returncode, result.stdout

    return evaluate


@pytest.mark.heavy
def test_a_rise_in_cost_is_in_the_headline_and_three_times_blocks(change):
    code, report = change(cost=0.012)
    assert (code, "times the cost" in report) == (0, False)

    code, report = change(cost=0.015)
    assert (code, "Passed: 8 of 8 scenarios passed, at 1.5 times the cost" in report) == (0, True)

    code, report = change(cost=0.03)
    assert (code, "the cost is 3.0 times what it was, and `limits.cost_ratio` is 3" in report) == (1, True)


@pytest.mark.parametrize(("limit", "cost", "code"), [("1.4", 0.015, 1), ("5", 0.04, 0), ("null", 1, 0)])
@pytest.mark.heavy
def test_the_ratio_of_cost_can_be_set(change, limit, cost, code):
    assert change("--set", f"limits.cost_ratio={limit}", cost=cost)[0] == code


@pytest.mark.heavy
def test_a_change_that_hides_its_cost_is_not_green_until_the_default_branch_does_too(change, project):
    code, report = change(cost=None)
    assert (code, "cost was known before and is not now" in report) == (3, True)
    assert change("--set", "limits.cost_ratio=null", cost=None)[0] == 0
    project.commit()
    project.run("baseline", "record")
    assert change(cost=None)[0] == 0


@pytest.mark.heavy
def test_one_scenario_that_loops_blocks_and_one_dear_trial_does_not(change):
    assert change(cost='1 if question == "q3" else 0.01')[0] == 1

    once = '1 if question == "q3" and (file := open("calls", "a")).write(".") and file.tell() == 1 else 0.01'
    assert change(cost=once)[0] == 0


@pytest.mark.heavy
def test_a_rise_that_was_merged_is_not_blamed_on_the_next_change(change, project):
    change(cost=0.1)
    project.commit()
    assert change("--against", "HEAD", "--set", "baselines.use_latest=true", cost=0.1)[0] == 0

    project.run("baseline", "record")
    assert change(cost=0.1)[0] == 0


@pytest.mark.heavy
def test_latency_blocks_only_if_it_is_a_second_more_and_the_base_confirms_it(change):
    assert change("--against", "HEAD", seconds=0.4)[0] == 0
    code, report = change(seconds=1.2)
    assert (code, "times the latency" in report) == (0, True)
    assert change("--against", "HEAD", "--set", "limits.latency_ratio=null", seconds=1.2)[0] == 0

    code, report = change("--against", "HEAD", seconds=1.2)
    assert (code, "`limits.latency_ratio` is 3" in report) == (1, True)


@pytest.mark.heavy
def test_a_slow_day_at_the_provider_does_not_block(project):
    project.suite(AGENT.format(seconds='float(__import__("os").environ.get("WAIT", 0))', cost=0.01), scenarios(8))
    project.commit()
    project.run("baseline", "record")

    assert project.eval("--against", "HEAD", env={"WAIT": "1.2"})[0] == 0


def test_a_cold_prompt_cache_is_no_regression(project, fake_model):
    def with_cached(tokens):
        def script(request):
            usage = {
                "prompt_tokens": 10_000,
                "completion_tokens": 1,
                "prompt_tokens_details": {"cached_tokens": tokens},
            }
            return Reply(
                body={"choices": [{"message": {"content": "Welcome"}, "finish_reason": "stop"}], "usage": usage}
            )

        return script

    hello = [{"input": f"Hello {at}", "checks": [{"type": "contains", "value": "Welcome"}]} for at in range(8)]
    shop = Shop(project, fake_model).set_up(scenarios=hello, replay=False)
    fake_model.script = with_cached(9_990)
    warm = shop.record()["overall"]["cost_per_trial_usd"]
    fake_model.script = with_cached(0)

    code, run = shop.eval()

    assert run["overall"]["cost_per_trial_usd"] > 3 * warm
    assert (code, run["overall"]["cost_ratio"]) == (0, pytest.approx(1, rel=0.01))


@pytest.mark.heavy
def test_replayed_scenarios_count_in_the_suites_total(project, fake_model):
    shop = Shop(project, fake_model).set_up()
    shop.record()
    shop.edit('return "shipped"', 'return "shipped " + "x" * 40')
    fake_model.script = shop_model

    code, run = shop.eval()

    assert (code, 1 < run["overall"]["cost_ratio"] < 2) == (0, True)


def accept(hub, words):  # noqa: F811
    """Comments, and runs the job that replies."""
    comment = hub.github.add_comment("shop/support", 7, "maintainer", f"/agentci accept {words}")
    payload = {"action": "created", "issue": {"number": 7, "pull_request": {"url": ""}}, "comment": comment}
    hub.run("issue_comment", payload, hub.dev.git("rev-parse", "main"))


@pytest.mark.heavy
def test_a_rise_in_cost_can_be_accepted_but_not_a_larger_one(hub):  # noqa: F811
    hub.dev.suite(AGENT.format(seconds=0, cost=0.01), scenarios(8))
    hub.push()
    hub.branch()
    hub.dev.write("agent.py", AGENT.format(seconds=0, cost=0.05))
    assert hub.pull_request().code == 1

    accept(hub, "suite A better model.")
    assert hub.pull_request().code == 0
    hub.dev.write("agent.py", AGENT.format(seconds=0, cost=0.5))
    assert hub.pull_request().code == 1


FAILS_IN = """
import pathlib
def run(question):
    with open(pathlib.Path(__file__).with_name(question + ".calls"), "ab", buffering=0) as calls:
        calls.write(b".")
        return "no" if int(question[1:]) // 10 in {areas} and (calls.tell() + int(question[1:])) % 2 else "refund"
"""


@pytest.mark.heavy
def test_a_category_is_named_and_its_acceptance_covers_no_other(hub):  # noqa: F811
    cases = [each | {"category": f"area{at // 10}"} for at, each in enumerate(scenarios(200))]
    hub.dev.suite(FAILS_IN.format(areas=[]), cases)
    hub.push()
    hub.branch()
    hub.dev.write("agent.py", FAILS_IN.format(areas=[3]))
    assert hub.pull_request().code == 1
    assert "the category area3 regressed" in hub.comment.partition("###")[2].partition("\n")[0]

    accept(hub, "suite Billing is being rebuilt.")
    assert hub.pull_request().code == 0
    hub.dev.write("agent.py", FAILS_IN.format(areas=[3, 5]))
    assert hub.pull_request().code == 1


@pytest.mark.heavy
def test_each_report_says_that_the_default_branch_is_below_its_level(hub):  # noqa: F811
    broken = 'def run(question):\n    return "no" if question == "q1" else "refund"'
    hub.dev.suite(AGENT.format(seconds=0, cost=0), scenarios(8))
    level = hub.push().run["commit"]
    hub.dev.write("agent.py", broken)
    assert hub.push().code == 1
    hub.branch()
    hub.dev.write("README.md", "A change.")

    step = hub.pull_request()

    assert step.code == 0
    assert f"The default branch is below its accepted level at {level[:7]}, in q1." in json.dumps(step.run["notes"])
