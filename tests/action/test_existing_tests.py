"""The Action on a suite with `test_command`."""

import pytest

from tests.agents.runners.projects import RunnerProject, answer_prompts
from tests.helpers.project import statuses

pytestmark = [pytest.mark.heavy, pytest.mark.long]


def test_a_pull_request_that_breaks_a_test_is_red_at_its_line(hub, fake_model):
    answer_prompts(fake_model)
    tests = RunnerProject(hub.dev.root, "pytest", replay_hosts=[fake_model.url.removeprefix("http://")])
    assert hub.push().code == 0
    hub.branch()
    tests.write("README.md", "Harmless.")
    fake_model.requests.clear()

    assert (hub.pull_request().code, fake_model.requests) == (0, [])

    tests.write("refund.txt", "Be rude.")
    step = hub.pull_request()

    assert (step.code, statuses(step.run)[tests.refund]) == (1, "regressed"), step
    assert (tests.file, "5") in {(each.file, each.line) for each in step.annotations("error")}
    assert "Be rude." in hub.comment


def test_the_container_installs_what_the_tests_need_for_the_head_and_the_base(hub, fake_model):
    fake_model.script = lambda request: "a rude reply" if "refund" in request.text else "a helpful reply"
    tests = RunnerProject(hub.dev.root, "pytest", agent_python=None, max_runs=4)
    tests.add("import sys; assert 'agentci-scratch' in sys.prefix")
    tests.write("pyproject.toml", "[project]\nname = 'shop'\nversion = '1'\n[dependency-groups]\nchecks = ['pytest']\n")
    hub.land()
    hub.branch()
    tests.write("billing.txt", "Talk about bills.")

    step = hub.pull_request(env={"AGENTCI_CONTAINER": "1"})

    assert (step.code, statuses(step.run)[tests.refund]) == (0, "known_failing"), step
