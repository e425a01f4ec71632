"""The rules of the verdict on a pull request, through the Action's entry point and the App."""

import itertools

import pytest

from tests.acceptance.test_app import app, deliver, say
from tests.acceptance.test_merged import merge
from tests.app.story import Story
from tests.e2e.verdict.desk import AGENT, Desk, scenario
from tests.helpers.project import statuses

__all__ = ["app"]
pytestmark = pytest.mark.heavy

WAS_RED = "An earlier run of this change was red"


@pytest.fixture
def desk(hub, fake_model):
    return Desk(hub.dev, fake_model)


def passes_first(desk, name):
    """From now on the broken scenario passes one trial in four, starting with the next."""
    draws = itertools.count()

    def reply(request):
        prompt, question = (message["content"] for message in request.messages)
        return "refund" if question == name and name in prompt and next(draws) % 4 == 0 else desk.reply(request)

    desk.model.script = reply


def test_a_re_run_is_no_second_draw_and_the_comment_remembers(hub, pulls, desk):
    desk.write()
    hub.push()
    hub.branch()
    desk.breaks("s1")
    assert hub.pull_request().code == 1

    config = (hub.dev.root / ".agentci.yml").read_text()
    hub.dev.write(".agentci.yml", "not: [a config")
    assert hub.pull_request().code == 2, "a comment with no run must keep the record"
    hub.dev.write(".agentci.yml", config)
    passes_first(desk, "s1")
    again = hub.pull_request()
    assert (again.code, again.run["scenarios"][1]["trials"][0]["passed"]) == (1, True), again

    desk.breaks()
    for _ in range(2):
        assert (hub.pull_request().code, WAS_RED in hub.comment) == (0, True)
    assert not any(WAS_RED in note for note in hub.pull_request(number=8).run["notes"])


def test_too_many_excuses_can_be_accepted_but_not_more_of_them(hub, pulls, desk):
    desk.write(7)
    hub.push()
    hub.branch()
    desk.spoiled = {"s0", "s1", "s2", "s3"}
    pulls.push()
    assert pulls.job().code == 3
    assert "/agentci accept suite REASON" in pulls.report
    paid = len(desk.model.requests)

    pulls.command("/agentci accept s0 the model changed")
    assert "Nothing was accepted" in pulls.reply
    pulls.command("/agentci accept suite the model changed")
    assert "accepted the excuse of 4 scenarios" in pulls.reply
    assert (pulls.job().code, len(desk.model.requests)) == (0, paid)

    pulls.push()
    assert pulls.job().code == 0
    desk.spoiled |= {"s4", "s5"}
    pulls.push()
    assert (pulls.job().code, "2 more are excused now" in pulls.report) == (3, True)


def test_the_base_excuses_neither_an_edited_check_nor_a_new_scenario(hub, desk):
    desk.write()
    hub.push()
    hub.branch()
    desk.scenarios(scenario("warranty", "2 years"), s0={"word": "voucher"})

    step = hub.pull_request()

    assert (step.code, statuses(step.run)["s0"], statuses(step.run)["warranty"]) == (1, "regressed", "failed")


@pytest.mark.parametrize("agent_is_new", [False, True])
def test_a_first_adoption_with_failing_scenarios_is_green(hub, desk, agent_is_new):
    desk.write()
    desk.breaks("s0", "s1", "s2")
    added = [".agentci.yml", "scenarios.json", *(["agent.py"] if agent_is_new else [])]
    files = {name: (hub.dev.root / name).read_bytes() for name in added}
    for name in added:
        (hub.dev.root / name).unlink()
    hub.land()
    hub.branch()
    for name, content in files.items():
        hub.dev.write(name, content)
    steps = [{"uses": "actions/checkout@v6"}, {"uses": "our-org/gate@main"}]
    hub.dev.write(".github/workflows/agentci.yml", {"on": ["pull_request"], "jobs": {"gate": {"steps": steps}}})

    step = hub.pull_request(env={"GITHUB_ACTION_REPOSITORY": "our-org/gate"})

    assert (step.code, list(statuses(step.run).values())) == (0, ["known_failing"] * 3 + ["passed"] * 2), step


def test_a_failed_trial_with_an_empty_store_and_no_base_is_an_error(hub, desk):
    desk.write(baselines={"run_base": False})
    hub.land()
    hub.branch()
    assert hub.pull_request().code == 0
    desk.breaks("s1")

    step = hub.pull_request()

    assert (step.code, statuses(step.run)["s1"], step.run["usage"]["agent_runs"]) == (3, "unscored", 5)


def test_the_app_remembers_what_blocked_and_accepts_excuses(app, stack, fake_model, tmp_path):
    story = Story(stack, tmp_path)
    desk = Desk(story.hub.dev, fake_model)
    desk.write()
    assert story.push().code == 0
    story.hub.branch()
    desk.breaks("s1")
    assert story.perform(story.propose()).code == 1

    passes_first(desk, "s1")
    assert story.perform(story.propose("synchronize")).code == 1
    assert WAS_RED in stack.github.comments[0]["body"]

    desk.breaks()
    desk.spoiled = {"s2", "s3", "s4"}
    assert story.perform(story.propose("synchronize")).code == 3
    assert "the excuse of 3 scenarios" in deliver(stack, say(stack, "/agentci accept suite the model changed"))
    assert stack.checks[-1]["conclusion"] == "success"


def test_a_bug_before_the_model_call_is_a_regression_if_the_base_still_calls_its_model(hub, desk):
    desk.write()
    hub.push()
    hub.branch()
    hub.dev.write("agent.py", AGENT.replace("return ask(question)", "return ask(qestion)"))

    step = hub.pull_request()
    assert (step.code, set(statuses(step.run).values())) == (1, {"regressed"}), step

    step = hub.pull_request(number=8, inputs={"run-base": "false"})
    assert (step.code, "Sorry, I am having trouble" in step.summary, "a bug" in step.summary) == (3, True, True), step


def test_a_first_recording_that_met_unseen_trouble_excuses_nothing_that_the_base_passes_today(hub, desk):
    desk.write()
    desk.spoiled = {"s1", "s2", "s3", "s4"}
    assert hub.push().code == 0
    desk.spoiled = set()
    hub.branch()
    desk.breaks("s1")

    assert statuses(hub.pull_request().run)["s1"] == "regressed"


def test_an_edit_that_is_merged_during_an_outage_does_not_lower_the_level(hub, desk):
    desk.write()
    hub.push()
    desk.write(checks=[{"type": "contains", "value": "swear word", "negate": True}])
    desk.spoiled = {"s1", "s2"}
    outage = hub.push()
    assert (outage.code, statuses(outage.run)["s1"]) == (1, "regressed"), outage

    desk.spoiled = set()
    hub.branch()
    desk.breaks("s1")
    assert statuses(hub.pull_request().run)["s1"] == "regressed"

    hub.dev.git("switch", "-q", "main")
    assert hub.push().code == 0
    after = hub.push()
    assert (after.code, after.run["usage"]["agent_runs"]) == (0, 5), "every scenario has a pool of its new version"


def test_new_ids_escape_neither_the_level_nor_the_retest_nor_the_suite(hub, desk):
    def rename(prefix, folder="."):
        hub.dev.write(f"{folder}/scenarios.json", [scenario(n) | {"scenario_id": prefix + n} for n in desk.names])

    desk.write()
    hub.push()
    hub.branch()
    desk.breaks("s1")
    assert hub.pull_request().code == 1
    rename("a_")
    passes_first(desk, "s1")
    assert statuses(hub.pull_request().run)["a_s1"] == "regressed"

    desk.model.script = desk.reply
    (hub.dev.root / "moved").mkdir()
    hub.dev.git("mv", ".agentci.yml", "agent.py", "prompt.txt", "scenarios.json", "moved")
    rename("b_", "moved")
    assert hub.pull_request(number=8, inputs={"config": "moved/.agentci.yml"}).code == 1

    hub.dev.git("switch", "-q", "main")
    desk.breaks("s1")
    rename("c_")
    assert statuses(hub.push().run)["c_s1"] == "regressed"


@pytest.mark.parametrize(("provider_is_back", "code", "status"), [(False, 0, "accepted"), (True, 1, "regressed")])
def test_an_accepted_excuse_carries_over_the_merge_but_covers_no_real_break(
    hub, pulls, desk, provider_is_back, code, status
):
    desk.write()
    hub.push()
    hub.branch()
    desk.spoiled = {"s0", "s1", "s2"}
    pulls.push()
    assert pulls.job().code == 3
    pulls.command("/agentci accept suite the model changed")
    merge(hub, "--no-ff")
    if provider_is_back:
        desk.spoiled = set()
        desk.breaks("s0", "s1", "s2")

    step = hub.push()

    assert (step.code, statuses(step.run)["s1"]) == (code, status), step
