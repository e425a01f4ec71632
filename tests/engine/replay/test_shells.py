"""Replay in the Action and the App, on a checkout at another path, with and without secrets."""

import pytest

from tests.action.conftest import github, hub  # noqa: F401 - fixtures
from tests.app.conftest import shared_stack, stack  # noqa: F401 - fixtures
from tests.app.story import Story
from tests.engine.replay.conftest import SCENARIOS, Shop, replayed
from tests.helpers.fake_github import READ_ONLY_TOKEN

JUDGED = [scenario | {"rubric": "It is polite."} for scenario in SCENARIOS]
FORK = {"env": {"OPENAI_API_KEY": ""}, "token": READ_ONLY_TOKEN}


@pytest.fixture
def branch(hub, fake_model):  # noqa: F811
    """The judges are chosen by their key, which a fork lacks."""
    shop = Shop(hub.dev, fake_model).set_up(scenarios=JUDGED)
    assert hub.push().code == 0
    hub.branch()
    fake_model.requests.clear()
    shop.hub = hub
    return shop


@pytest.mark.heavy
def test_a_fork_gets_a_verdict_without_a_secret_unless_it_changes_a_request(branch):
    branch.edit("def chat(messages)", "def chat(messages, unused=None)")
    refactored = branch.hub.pull_request(**FORK)
    assert (refactored.code, len(replayed(refactored.run)), branch.paid) == (0, 3, 0), refactored
    assert "no model was called" in refactored.summary

    branch.edit('return "shipped"', 'return "shipped today"')
    changed = branch.hub.pull_request(**FORK)
    assert (changed.code, replayed(changed.run), branch.paid) == (3, {"stock", "hello"}, 0), changed
    assert "must run live, which needs OPENAI_API_KEY: order." in changed.summary


@pytest.mark.heavy
def test_the_comment_shows_what_the_model_saw_differently(branch):
    branch.edit("You help", "You serve")

    step = branch.hub.pull_request()

    assert step.code == 0, step
    assert "+ You serve the customers of a shop." in branch.hub.comment


@pytest.mark.heavy
def test_a_change_cannot_list_its_own_host_and_the_input_turns_replay_off(hub, fake_model):  # noqa: F811
    shop = Shop(hub.dev, fake_model).set_up()
    hub.push()
    hub.branch()
    shop.set_up(replay=False, replay_hosts=["other.example.com"])

    assert len(replayed(hub.pull_request().run)) == 3
    assert replayed(hub.pull_request(inputs={"replay": "false"}).run) == set()


@pytest.mark.heavy
def test_the_app_keeps_the_recordings_for_the_run_that_it_dispatches(stack, tmp_path, fake_model):  # noqa: F811
    story = Story(stack, tmp_path)
    shop = Shop(story.hub.dev, fake_model).set_up(baselines={"store": stack.url})
    assert story.push().code == 0
    story.hub.branch()
    shop.edit("def chat(messages)", "def chat(messages, unused=None)")
    fake_model.requests.clear()

    step = story.perform(story.propose())

    assert (step.code, len(replayed(step.run)), shop.paid) == (0, 3, 0), step


@pytest.mark.heavy
def test_a_bucket_keeps_the_recordings(shop, address):
    shop.set_up(baselines={"store": address}).project.commit()
    shop.record()

    code, run = shop.eval()

    assert (code, len(replayed(run)), shop.paid) == (0, 3, 0)
