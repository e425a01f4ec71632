"""A check ends whatever happens to its run, and passes only on the word of that run."""

import json
import time

import pytest

from tests.app.stack import CONFIG, FILES, report
from tests.helpers.fake_aws import LOSE_REPLY, REFUSE
from tests.helpers.fake_github_app import BOT

pytestmark = pytest.mark.heavy

FORK = {"id": 9, "full_name": "stranger/support"}


def conclusions(stack):
    return [check["conclusion"] for check in stack.checks]


def unsettled(stack):
    return [key for key in stack.aws.objects if key.startswith("open/")]


def merge_group(stack):
    base = stack.github.branches["main"]
    group = {"head_sha": stack.github.commit(FILES | {"agent.py": "new"}, base), "base_sha": base}
    return {
        "merge_group": group | {"head_ref": "refs/heads/gh-readonly-queue/main/pr-7-a", "base_ref": "refs/heads/main"}
    }


def test_a_pull_request_gets_a_check_on_its_head_and_a_run_of_the_default_branch_for_its_test_merge(stack):
    check, pull, base = stack.open(), stack.github.pulls[7], stack.github.branches["main"]
    [run] = stack.runs
    stack.land(FILES | {"later": "on"})

    assert (check["name"], check["head_sha"], check["status"]) == ("AgentCI", pull["head"]["sha"], "in_progress")
    assert (run["head_branch"], run["inputs"]["commit"]) == ("main", pull["merge_commit_sha"])
    assignment = stack.call(run, "claim").json()
    assert (assignment["commit"], assignment["base"], assignment["pull"]) == (pull["merge_commit_sha"], base, 7)


@pytest.mark.parametrize(
    ("verdict", "conclusion"), [("pass", "success"), ("fail", "failure"), ("error", "failure"), ("skipped", "skipped")]
)
def test_the_report_completes_the_check_and_the_end_of_the_run_changes_nothing(stack, verdict, conclusion):
    check, [run] = stack.open(), stack.runs

    assert stack.report(run, verdict, marks=1).ok
    stack.finish(run, "cancelled")

    assert (check["conclusion"], check["details_url"], unsettled(stack)) == (conclusion, run["html_url"], [])
    assert [(mark["path"], mark["annotation_level"]) for mark in check["annotations"]] == [("scenarios.yml", "failure")]
    comments = [(comment["user"]["login"], f": {verdict}" in comment["body"]) for comment in stack.github.comments]
    assert comments == ([] if verdict == "skipped" else [(BOT, True)])


def test_a_comment_that_cannot_be_written_holds_up_neither_the_check_nor_a_re_run(stack):
    stack.github.fault = lambda request: REFUSE if "/comments" in request.path else None
    check = stack.open()
    stack.report(stack.runs[0], "fail")
    stack.press(check)
    stack.report(stack.runs[1])
    assert (conclusions(stack), len(unsettled(stack))) == (["failure", "success"], 2)

    stack.sweep()
    assert len(unsettled(stack)) == 1
    stack.sweep(after_minutes=60)
    assert not unsettled(stack)


def test_a_suite_can_do_without_the_comment(stack):
    stack.open()
    stack.report(stack.runs[0], comment=False)

    assert (conclusions(stack), stack.github.comments) == (["success"], [])


@pytest.mark.parametrize("ended", ["success", "skipped", "neutral", "failure", "startup_failure", "cancelled"])
def test_a_run_that_ends_without_reporting_is_no_pass_and_cannot_report_later(stack, ended):
    check, [run] = stack.open(), stack.runs

    stack.finish(run, ended)

    assert stack.report(run).status_code == 409
    assert check["conclusion"] == ("cancelled" if ended == "cancelled" else "failure")


def test_a_crash_takes_the_last_commits_pass_out_of_the_comment(stack):
    stack.open()
    stack.report(stack.runs[0])
    stack.open(action="synchronize")
    stack.finish(stack.runs[1], "failure")

    [comment] = stack.github.comments
    assert "Not evaluated" in comment["body"] and ": pass" not in comment["body"]


def test_the_sweep_ends_a_check_whose_webhook_was_lost(stack):
    check, [run] = stack.open(), stack.runs
    stack.sweep()
    assert check["status"] == "in_progress"

    run.update(status="completed", conclusion="success")
    stack.sweep()

    assert (check["conclusion"], unsettled(stack)) == ("failure", [])


def test_a_run_that_never_appears_or_never_gets_a_runner_ends_its_check(stack):
    stack.github.names_the_run = False
    lost, waiting = stack.open(number=1), stack.open(number=2)
    del stack.github.dispatched[stack.runs[0]["id"]]

    stack.sweep(after_minutes=11)
    assert (lost["conclusion"], waiting["conclusion"]) == ("failure", None)
    assert "never started" in lost["output"]["title"]

    stack.sweep(after_minutes=110)
    assert (waiting["conclusion"], stack.runs[0]["conclusion"]) == ("timed_out", "cancelled")


def test_a_check_is_completed_although_its_repository_was_renamed_meanwhile(stack):
    check = stack.open()
    stack.github.moved = "shop/support", "shop/help"

    stack.sweep(after_minutes=121)

    assert (check["conclusion"], stack.runs[0]["conclusion"]) == ("timed_out", "cancelled")


def test_the_sweep_finishes_the_work_of_an_invocation_that_died_holding_the_check(stack):
    def die(request):
        if request.path.endswith("/dispatches"):
            stack.aws.fault = lambda service, *_: REFUSE if service == "s3" else None
            return LOSE_REPLY
        return None

    stack.github.fault = die
    stack.open()
    [key] = [key for key in stack.aws.objects if key.startswith("checks/")]
    content, fields = stack.aws.objects[key]
    stack.aws.objects[key] = content.replace(b'"holder":"', b'"holder":"dead'), fields
    stack.github.fault = stack.aws.fault = lambda *_: None

    stack.report(stack.runs[0])
    assert conclusions(stack) == [None]
    stack.sweep()
    assert (conclusions(stack), len(stack.runs)) == (["success"], 1)


def test_the_sweep_gives_up_on_a_repository_that_has_removed_the_app(stack):
    stack.open()
    stack.github.fault = lambda request: REFUSE
    stack.sweep(after_minutes=24 * 60)
    assert unsettled(stack) and not stack.failed

    stack.sweep(after_minutes=3 * 24 * 60)
    assert not unsettled(stack)


def test_a_new_push_cancels_the_last_commits_check_and_run_in_whichever_order_they_are_delivered(stack):
    stack.open()
    second, third = stack.push(), stack.push()
    stack.deliver("pull_request.synchronize", third)
    stack.deliver("pull_request.synchronize", second)

    assert conclusions(stack) == ["cancelled", None, "cancelled"]
    assert [run["conclusion"] for run in stack.runs] == ["cancelled", None]
    assert stack.report(stack.runs[0]).status_code == 409


def test_closing_ends_the_check_and_reopening_starts_another(stack):
    stack.open()
    for action, state in (("closed", "closed"), ("reopened", "open")):
        stack.github.pulls[7]["state"] = state
        stack.deliver(f"pull_request.{action}", {"pull_request": stack.github.pulls[7]})

    assert (conclusions(stack), len(stack.runs)) == (["cancelled", None], 2)


@pytest.mark.parametrize("reported", [True, False])
def test_another_base_needs_another_verdict_on_a_test_merge_with_that_base(stack, reported):
    stack.github.branches["loose"] = stack.github.branches["main"]
    stack.land(FILES | {".agentci.yml": CONFIG + "fail_on: never"}, "loose")
    check, pull = stack.open(base="loose"), stack.github.pulls[7]
    if reported:
        stack.report(stack.runs[0])
    assert stack.deliver("pull_request.edited", {"pull_request": pull, "changes": {"title": {}}}) == "ignored"

    pull["base"] = {"ref": "main", "sha": stack.github.branches["main"]}
    stack.deliver("pull_request.edited", {"pull_request": pull, "changes": {"base": {"ref": {"from": "loose"}}}})
    assert (conclusions(stack), len(stack.runs)) == (["success" if reported else "cancelled", None], 1)

    stack.push(head=check["head_sha"])
    stack.sweep()
    assert stack.call(stack.runs[1], "claim").json()["base"] == stack.github.branches["main"]


def test_a_re_run_takes_up_a_new_base_that_the_app_was_not_told_of_and_asks_for_approval_again(stack):
    stack.github.branches["release"] = stack.github.branches["main"]
    stack.press(stack.open(repo=FORK), "approve")
    stack.push(head=stack.checks[0]["head_sha"], base="release", repo=FORK)
    stack.sweep()
    stack.press(stack.checks[-1])

    assert (conclusions(stack), len(stack.runs)) == (["action_required", "cancelled", "action_required"], 1)


def test_the_test_merge_of_an_earlier_head_is_not_evaluated(stack):
    earlier, pull = stack.push()["pull_request"], stack.push()["pull_request"]
    merge, pull["merge_commit_sha"] = pull["merge_commit_sha"], earlier["merge_commit_sha"]
    stack.deliver("pull_request.synchronize", {"pull_request": pull})
    assert (conclusions(stack), stack.runs) == ([None], [])

    pull["merge_commit_sha"] = merge
    stack.sweep()
    assert stack.runs[0]["inputs"]["commit"] == merge


def test_a_conflict_or_a_disabled_workflow_fails_the_check_and_says_so(stack):
    conflicting = stack.push(number=1)
    conflicting["pull_request"]["mergeable"] = False
    stack.deliver("pull_request.opened", conflicting)
    stack.github.workflow = "disabled_manually"
    stack.open(number=2)

    assert (conclusions(stack), stack.runs) == (["failure", "failure"], [])
    assert "conflict" in stack.checks[0]["output"]["title"]
    assert "must be enabled" in stack.checks[1]["output"]["summary"]


def test_a_repository_without_the_workflow_is_left_alone(stack):
    stack.github.workflow = None
    stack.deliver("pull_request.opened", stack.push())

    assert (stack.checks, unsettled(stack), stack.failed) == ([], [], [])


def test_a_second_pull_request_of_one_commit_cannot_turn_the_first_green(stack):
    stack.land(FILES | {".agentci.yml": CONFIG + "triggers: {paths: [src]}"}, "loose")
    red = stack.open({"tools.py": "broken"})
    stack.report(stack.runs[0], "fail")

    other = stack.open({"tools.py": "broken"}, number=8, base="loose", head=red["head_sha"], repo=FORK)
    assert (other["conclusion"], "#7" in other["output"]["title"]) == ("failure", True)

    stack.github.pulls[7]["state"] = "closed"
    stack.press(other)
    assert conclusions(stack)[-1] == "skipped"


def test_two_pull_requests_of_one_commit_are_green_once_both_have_passed(stack):
    stack.land(FILES, "release")
    fork = stack.open(number=6, repo=FORK)
    for number, base in (7, "main"), (8, "release"):
        stack.open(number=number, base=base, head=fork["head_sha"])
    for run in reversed(stack.runs):
        stack.report(run)

    assert conclusions(stack) == ["action_required", "success", "failure"]


def test_a_merge_group_is_compared_with_its_base_and_ends_with_the_group(stack):
    first, second = merge_group(stack), merge_group(stack)
    stack.deliver("merge_group.checks_requested", first)
    assignment = stack.call(stack.runs[0], "claim").json()
    stack.report(stack.runs[0])
    stack.deliver("merge_group.checks_requested", second)
    stack.deliver("merge_group.destroyed", second)

    group = first["merge_group"]
    assert (assignment["commit"], assignment["base"]) == (group["head_sha"], group["base_sha"])
    assert (conclusions(stack), stack.github.comments) == (["success", "cancelled"], [])


def test_re_running_all_checks_makes_one_new_attempt(stack):
    check = stack.open()
    stack.report(stack.runs[0], "fail", marks=2)
    suite = {"check_suite": {"head_sha": check["head_sha"], "pull_requests": []}}

    stack.deliver("check_suite.rerequested", suite, sender="reader")
    assert len(stack.checks) == 1
    stack.deliver("check_suite.rerequested", suite)
    stack.press(check)
    stack.report(stack.runs[1])

    assert (conclusions(stack), stack.checks[1]["annotations"]) == (["failure", "success"], [])


@pytest.mark.parametrize("source", [{"repo": FORK}, {"repo": None}, {"author": "dependabot[bot]"}])
def test_code_that_github_gives_no_secrets_waits_for_a_writer_to_press_the_button(stack, source):
    check = stack.open(**source)
    [button] = check["actions"]
    stack.press(check, button["identifier"], sender="reader")
    stack.press(check)
    stack.sweep()
    assert (conclusions(stack), stack.runs) == (["action_required"] * 2, [])

    for _ in range(2):
        stack.press(stack.checks[1], button["identifier"])
    [run] = stack.runs
    stack.report(run)
    assert conclusions(stack)[2:] == ["success"]
    assert "maintainer approved this commit" in stack.checks[2]["output"]["summary"]


def test_a_stranger_cannot_spend_the_rate_limit_by_adding_suites(stack):
    stack.open({f"{n}/.agentci.yml": str(n) for n in range(200)}, repo=FORK)

    assert (conclusions(stack), len(stack.github.requests) < 20) == (["action_required"], True)


def test_an_approval_is_of_one_commit(stack):
    first = stack.open(repo=FORK)
    swapped = stack.push(repo=FORK)  # pushed between the review and the press, and not yet delivered
    stack.press(first, "approve")
    stack.deliver("pull_request.synchronize", swapped)
    assert (conclusions(stack), stack.runs) == (["action_required", "cancelled", "action_required"], [])

    stack.press(stack.checks[-1], "approve")
    stack.finish(stack.runs[0], "failure")
    stack.press(stack.checks[-1])
    assert len(stack.runs) == 2
    assert stack.open(repo=FORK, action="synchronize")["conclusion"] == "action_required"
    assert len(stack.runs) == 2


@pytest.mark.parametrize(
    ("claims", "status"),
    [
        ({"exp": int(time.time()) - 600}, 401),
        ({"audience": "https://another.example"}, 401),
        ({"signed_by": "app"}, 401),
        ({"repository_id": 9}, 403),
        ({"run_id": 1}, 403),
        ({"event_name": "pull_request"}, 403),
        ({"ref": "refs/heads/change"}, 403),
        ({"workflow_ref": "shop/support/.github/workflows/other.yml@refs/heads/main"}, 403),
    ],
)
def test_only_the_dispatched_run_may_speak_for_a_check(stack, claims, status):
    check, [run] = stack.open(), stack.runs

    statuses = [stack.call(run, what, report(), **claims).status_code for what in ("claim", "run", "report")]
    stack.sweep()

    assert (statuses, check["status"]) == ([status] * 3, "in_progress")


@pytest.mark.parametrize("names_the_run", [True, False])
def test_neither_another_checks_run_nor_one_started_by_hand_can_report_or_end_a_check(stack, names_the_run):
    stack.github.names_the_run = names_the_run
    check, _, (own, other) = stack.open(number=1), stack.open(number=2), stack.runs
    by_hand = stack.github.start_run(own["display_title"], actor="maintainer")

    for run in (other, by_hand):
        assert stack.call(run, "report", report(), check=own["inputs"]["check"]).status_code == 403
    stack.finish(by_hand)
    assert check["status"] == "in_progress"

    stack.report(own)
    assert check["conclusion"] == "success"


def test_of_two_runs_for_one_check_the_second_is_turned_away(stack):
    stack.github.names_the_run = False
    check, [first] = stack.open(), stack.runs
    twin = stack.github.start_run(first["display_title"], inputs=first["inputs"])

    assert [stack.call(run, "claim").status_code for run in (first, twin)] == [200, 403]
    stack.finish(twin, "failure")
    assert check["status"] == "in_progress"


def test_several_suites_share_one_check_which_waits_for_all_and_shows_the_worst(stack):
    stack.land({f"{name}/.agentci.yml": CONFIG + f"name: {name}" for name in ("a", "b")})
    check, [run] = stack.open(), stack.runs
    assert json.loads(run["inputs"]["suites"]) == ["a/.agentci.yml", "b/.agentci.yml"]
    long = "é" * 29_000

    replies = [stack.report(run, verdict, "b/.agentci.yml", markdown=long) for verdict in ("fail", "fail", "pass")]
    replies += [stack.report(run, "pass", "c/.agentci.yml"), stack.report(run, "pending", "a/.agentci.yml")]
    assert ([reply.status_code for reply in replies], check["status"]) == ([200, 200, 409, 409, 400], "in_progress")

    stack.report(run, "pass", "a/.agentci.yml", markdown=long)
    assert (check["conclusion"], check["output"]["title"]) == ("failure", "b/.agentci.yml: It is a fail")
    assert len(stack.github.comments) == 2


def test_one_suites_pass_does_not_cover_for_anothers_crash(stack):
    stack.land({f"{name}/.agentci.yml": CONFIG + f"name: {name}" for name in ("a", "b")})
    check, [run] = stack.open(), stack.runs
    stack.report(run, "pass", "a/.agentci.yml")
    stack.finish(run, "success")

    assert check["conclusion"] == "failure"
    assert "| b/.agentci.yml | No verdict |" in check["output"]["summary"]
