"""What each event asks for."""

import json

import pytest
from agentci_action.plan import Compare, SaveBaseline, Skip, plan

from agentci_core.github.events import parse_event
from agentci_core.support.errors import InputError
from tests.helpers.parts import outside_data

MERGE, BASE, HEAD = ("1" * 40, "2" * 40, "3" * 40)
PULL = {"pull_request": {"number": 1, "head": {"sha": HEAD}, "base": {"ref": "main"}}}


def event(name, payload):
    return parse_event(name, json.dumps(payload | {"repository": {"default_branch": "main"}}).encode())


@pytest.mark.parametrize(
    ("name", "file", "kind"),
    [
        ("push", "webhooks/push/with-new-branch.payload.json", SaveBaseline),
        ("push", "webhooks/push/existing-branch.json", Compare),
        ("push", "webhooks/push/payload.json", Skip),
        ("pull_request", "webhooks/pull_request/opened.with-null-body.json", Compare),
        ("pull_request", "webhooks/pull_request/edited.base-changed.json", Compare),
        ("pull_request", "derived/pull_request.opened.fork.json", Compare),
        ("pull_request", "derived/pull_request.closed.merged.json", Skip),
        ("merge_group", "webhooks/merge_group/checks_requested.payload.json", Compare),
        ("workflow_dispatch", "webhooks/workflow_dispatch/payload.json", Compare),
    ],
)
def test_githubs_payloads(name, file, kind):
    parsed = parse_event(name, outside_data(f"github/{file}").read_bytes())

    assert isinstance(plan(parsed, sha=MERGE, head=MERGE, parents=[BASE, HEAD]), kind)


@pytest.mark.parametrize("ref", ["refs/tags/main", "refs/heads/not/main"])
def test_a_ref_that_is_only_named_like_the_default_branch_records_nothing(ref):
    push = event("push", {"ref": ref, "after": HEAD})

    assert plan(push, sha=HEAD, head=HEAD, parents=[]) == Compare(branch="main")


def test_a_head_that_is_itself_a_merge_is_not_taken_for_githubs_test_merge():
    assert plan(event("pull_request", PULL), sha=MERGE, head=HEAD, parents=[BASE, BASE]) == Compare(branch="main")


@pytest.mark.parametrize(
    ("name", "payload"),
    [
        ("pull_request", PULL),
        ("push", {"ref": "refs/heads/main", "after": MERGE}),
        ("merge_group", {"merge_group": {"base_sha": BASE}}),
    ],
)
def test_a_checkout_of_some_other_commit_is_refused(name, payload):
    with pytest.raises(InputError, match="The checkout holds 2222222"):
        plan(event(name, payload), sha=MERGE, head=BASE, parents=[])


def test_a_payload_of_another_event_is_refused():
    with pytest.raises(InputError, match=r"pull_request\.number"):
        event("pull_request", {"ref": "refs/heads/main"})
