"""A push to the default branch, held to the accepted level, and acceptances that carry over a merge."""

import pytest

from tests.acceptance.test_app import app, deliver, say
from tests.app.story import Story
from tests.helpers.fake_github import CONTENTS_TOKEN
from tests.helpers.project import statuses

__all__ = ["app"]
pytestmark = pytest.mark.heavy


def merge(hub, *how):
    """Merges the branch as pull request 7, without running the push's job."""
    before = hub.dev.git("rev-parse", "main")
    hub.dev.git("switch", "-q", "main")
    hub.dev.git("merge", "-q", *how, "change")
    if "--squash" in how:
        hub.dev.commit("squashed")
    hub.dev.git("push", "-q", "origin", "main")
    hub.github.merged[7] = hub.dev.git("rev-list", "--reverse", f"{before}..main").split()


def test_a_merged_fall_is_tried_beside_the_levels_commit_unless_that_is_switched_off(hub, shop):
    good = hub.push().run["commit"]
    hub.land()
    shop.break_refunds()

    beside = hub.push()

    assert (beside.code, statuses(beside.run)["refund"]) == (1, "regressed"), beside
    assert {trial["commit"] for trial in beside.run["scenarios"][1]["base_trials"]} == {good}
    assert "below the accepted level" in beside.summary and "--accept REASON" in beside.summary

    shop.answer(greeting="go away")
    alone = hub.push(inputs={"run-base": "false"})
    assert (alone.code, alone.run["usage"]["base_runs"]) == (1, 0), alone
    assert statuses(alone.run) == {"greeting": "regressed", "refund": "passed"}


def test_an_acceptance_lowers_the_level_of_what_was_accepted_and_of_nothing_else(hub, shop, pulls):
    hub.push()
    hub.branch()
    shop.break_refunds()
    pulls.push()
    pulls.job()
    pulls.command("/agentci accept refund the policy changed")
    merge(hub, "--squash")  # its job is cancelled by the next push's

    unread = hub.push(token=CONTENTS_TOKEN)
    assert (unread.code, "`pull-requests: read`" in unread.summary) == (1, True), unread
    shop.answer(refund="any time", greeting="go away")
    step = hub.push()

    assert (step.code, statuses(step.run)) == (1, {"greeting": "regressed", "refund": "accepted"}), step
    assert "maintainer accepted refund: the policy changed" in step.summary
    shop.break_refunds()
    after = hub.push()
    assert (after.code, statuses(after.run)) == (0, {"greeting": "passed", "refund": "known_failing"}), after


def test_an_acceptance_that_the_app_answered_carries_over_too(app, tmp_path):
    story = Story(app, tmp_path)
    story.shop.config(baselines={"store": app.url})
    story.push()
    story.hub.branch()
    story.shop.break_refunds()
    story.perform(story.propose())
    deliver(app, say(app, "/agentci accept refund intended"))
    merge(story.hub, "--no-ff")

    step = story.push()

    assert (step.code, statuses(step.run)["refund"]) == (0, "accepted"), step
