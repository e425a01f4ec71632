"""Stacked pull requests: GitHub makes each one's test merge on the test merge of the one below."""

import pytest

from tests.action.shop import GREETING, REFUND, scenario
from tests.app.stack import CONFIG, FILES
from tests.app.story import Story
from tests.helpers.project import statuses

pytestmark = pytest.mark.heavy


def layer(stack, number, below=None):
    """Pushes the pull request of a new branch, without a word to the App."""
    github = stack.github
    pull = stack.push({f"{number}.py": "new"}, number=number, base=below["head"]["ref"] if below else "main")
    head = pull["pull_request"]["head"]
    head["ref"] = f"layer/{number}"
    github.branches[head["ref"]] = head["sha"]
    if below:
        github.commits[github.pulls[number]["merge_commit_sha"]].parents[0] = below["merge_commit_sha"]
    return github.pulls[number]


def dispatched_base(stack, pull):
    stack.deliver("pull_request.opened", {"pull_request": pull})
    return stack.call(stack.runs[-1], "claim").json()["base"] if stack.runs else None


def test_the_app_and_the_action_blame_the_upper_pull_request_for_its_own_change_alone(stack, tmp_path):
    story = Story(stack, tmp_path)
    hub, shop = story.hub, story.shop
    shop.scenarios(GREETING, REFUND, scenario("hours", "nine"))
    shop.answer(hours="nine")
    assert hub.push().code == 0
    hub.branch("lower")
    shop.answer(hours="nine", greeting="go away")
    hub.land()
    hub.dev.git("switch", "-q", "main")
    hub.dev.write("README.md", "The default branch has moved on")
    hub.land()
    hub.dev.git("switch", "-q", "lower")
    lower, lower_merge = hub.update_pull(6)
    story.announce(lower, lower_merge)
    hub.dev.git("switch", "-q", "-c", "upper")
    shop.answer(hours="nine", greeting="go away", refund="any time")
    upper, merge = hub.update_pull(7, "lower", onto=lower_merge)

    alone = hub.run("pull_request", upper, merge, inputs={"comment": "false"})
    assert (alone.code, alone.run["against"]) == (1, lower_merge), alone
    assert [name for name, status in statuses(alone.run).items() if status == "regressed"] == ["refund"]

    story.announce(upper, merge)
    assert stack.runs[-1]["inputs"]["commit"] == merge
    step = story.perform(stack.runs[-1])
    assert (step.run["against"], statuses(step.run)) == (lower_merge, statuses(alone.run)), step
    assert stack.checks[-1]["conclusion"] == "failure"


def test_the_top_of_three_is_compared_with_the_test_merge_of_the_middle(stack):
    middle = layer(stack, 2, layer(stack, 1))

    assert dispatched_base(stack, layer(stack, 3, middle)) == middle["merge_commit_sha"]
    stack.report(stack.runs[0])
    assert stack.checks[0]["conclusion"] == "success"


def test_the_lower_pull_request_may_have_moved_on_since(stack):
    lower = layer(stack, 1)
    upper, github = layer(stack, 2, lower), stack.github
    made_on = lower["merge_commit_sha"]
    stack.land(FILES | {"later": "on"})
    head = lower["head"]["sha"] = upper["base"]["sha"] = github.commit(FILES, lower["head"]["sha"])
    github.branches[lower["head"]["ref"]] = head
    lower["merge_commit_sha"] = github.commit(FILES, github.branches["main"], head)

    assert dispatched_base(stack, upper) == made_on


def test_the_test_merge_from_before_the_lower_one_was_merged_is_not_evaluated(stack):
    lower = layer(stack, 1)
    upper = layer(stack, 2, lower)
    stack.land(FILES | {"1.py": "new"})
    lower["state"] = "closed"
    upper["base"] |= {"ref": "main", "sha": stack.github.branches["main"]}

    assert (dispatched_base(stack, upper), stack.checks[0]["status"]) == (None, "in_progress")


@pytest.mark.parametrize(("base", "its_pull_goes_to"), [("release", None), ("release", "main"), ("main", "loose")])
def test_an_earlier_base_that_merged_the_new_one_is_not_taken_for_a_stack(stack, base, its_pull_goes_to):
    """Its tip looks like the test merge of a lower pull request, and its policy would let anything pass."""
    github, loose = stack.github, FILES | {".agentci.yml": CONFIG + "fail_on: never"}
    github.branches["release"] = github.branches["main"]
    stack.land(loose, "loose")
    github.branches["loose"] = github.commit(loose, github.branches["loose"], github.branches[base])
    if its_pull_goes_to:
        stack.push(number=1, base=its_pull_goes_to)["pull_request"]["head"]["ref"] = base
    pull = stack.push(base="loose")["pull_request"]
    pull["base"] |= {"ref": base, "sha": github.branches[base]}

    assert (dispatched_base(stack, pull), stack.checks[0]["status"]) == (None, "in_progress")
