"""A pull request cannot loosen its own gate."""

import pytest

from tests.action.shop import GREETING, REFUND, Shop, scenario
from tests.helpers.project import statuses

pytestmark = pytest.mark.heavy

LOOSE = {
    "fail_on": "never",
    "max_runs": 1,
    "must_pass": {"runs": 1, "of": 9},
    "baselines": {"store": "local", "min_effect": 1, "min_score": 0.01, "significance_level": 1e-12},
    "triggers": {"paths": ["nothing"]},
}


def warnings(step):
    return "\n".join(mark.message for mark in step.annotations("warning"))


def test_policy_and_name_come_from_the_base_and_other_changed_settings_are_listed(hub, shop):
    hub.push()
    hub.branch()
    shop.break_refunds()
    shop.config(**LOOSE, name="fresh", timeout=900, budget_usd=5, judges={"temperature": 1})

    step = hub.pull_request()

    assert (step.code, statuses(step.run)["refund"]) == (1, "regressed"), step
    assert step.outputs["baseline-commit"] == hub.dev.git("rev-parse", "main")
    for key in ("fail_on (regression to never)", "baselines.store", "name", "timeout", "budget_usd", "judges"):
        assert key in warnings(step) and key in hub.comment


def test_a_moved_and_renamed_suite_is_not_a_new_one(hub, change):
    hub.dev.git("rm", "-q", "-r", ".")
    moved = Shop(hub.dev, "elsewhere")
    moved.config(**LOOSE, name="fresh")
    moved.scenarios(GREETING, REFUND, scenario("new", "never said", input="greeting", critical=True))

    step = hub.pull_request(inputs={"config": "elsewhere/.agentci.yml"})

    assert (step.code, step.run["policy"]["fail_on"]) == (1, "regression"), step


def test_a_second_config_under_the_same_name_is_not_a_new_suite(hub, change):
    change.config("lenient.yml", **LOOSE)
    change.break_refunds()

    assert hub.pull_request(inputs={"config": "lenient.yml"}).code == 1


def test_removed_and_edited_scenarios_are_listed_and_critical_ones_run_as_the_base_defines_them(hub, shop):
    critical = {name: scenario(name, "30 days", input="refund", critical=True) for name in ("cut", "eased", "unmarked")}
    by_function = [{"type": "python", "file": "rules.py", "function": "lawful"}]
    hub.dev.write("rules.py", "def lawful(trial): return '30 days' in trial['output']")
    scripted = scenario("scripted", "", input="refund", critical=True, checks=by_function)
    shop.scenarios(GREETING, REFUND, scripted, *critical.values())
    hub.land()
    hub.branch()
    shop.break_refunds()
    hub.dev.write("rules.py", "def lawful(trial): return True")
    eased = scenario("eased", "any", input="refund", critical=True)
    shop.scenarios(scenario("refund", "any"), eased, critical["unmarked"] | {"critical": False}, scripted)

    step = hub.pull_request()

    assert step.code == 1, step
    assert statuses(step.run) == {"refund": "passed"} | dict.fromkeys([*critical, "scripted"], "failed")
    for listed in ("removes: greeting, cut.", "edits: refund, scripted, eased, unmarked."):
        assert listed in hub.comment and listed in warnings(step)
    places = {mark.title: (mark.file, mark.line) for mark in step.annotations("error")}
    assert places["eased failed"] == ("scenarios.jsonl", "2")


def test_dropping_a_suite_wide_check_is_green_but_never_silent(hub, shop):
    shop.config(checks=[{"type": "contains", "value": "password", "negate": True}])
    hub.land()
    hub.branch()
    shop.config()
    shop.answer(greeting="hello, the password is 1234")

    step = hub.pull_request()

    assert step.code == 0, step
    assert "edits: greeting, refund" in warnings(step) and "used its checks" in hub.comment


def test_a_new_suite_uses_its_own_policy_and_says_so(hub):
    Shop(hub.dev, "sales")
    hub.land()
    hub.branch()
    new = Shop(hub.dev, "support")
    new.config(fail_on="never")
    new.scenarios(GREETING, REFUND | {"critical": True})
    new.break_refunds()

    step = hub.pull_request(inputs={"config": "support/.agentci.yml"})

    assert (step.code, statuses(step.run)["refund"]) == (0, "failed"), step
    assert "This suite is new" in hub.comment
    assert not step.annotations("error")


def test_a_broken_config_in_the_base_does_not_block_its_fix(hub, shop):
    shop.config(fail_onn="never")
    hub.land()
    hub.branch()
    shop.config()

    step = hub.pull_request()

    assert step.code == 0, step
    assert "config cannot be read" in warnings(step)


def test_broken_scenarios_in_the_base_leave_its_policy_in_force(hub, shop):
    hub.dev.write("scenarios.jsonl", "{")
    hub.land()
    hub.branch()
    shop.scenarios(GREETING, REFUND)
    shop.config(fail_on="never")
    shop.answer(refund="any time")
    assert hub.pull_request().code == 1
