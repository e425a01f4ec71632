"""Who may read and write what, through the API."""

import json
import time

import pytest
import requests
from agentci_app.api.uploads import MAX_BYTES

from agentci_core.baselines.store import open_remote_store
from agentci_core.runs.remote import open_remote_runs
from agentci_core.storage.app_client import INLINE_BYTES, AppClient, AppError
from tests.helpers.oidc import PULL_REQUEST, REPOSITORY_ID
from tests.report.samples import baseline
from tests.runs.logs import RUN_ID, lines

pytestmark = pytest.mark.heavy
A, B = "a" * 40, "b" * 40
OTHER = {"repository_id": 9}
ROUTES = [
    ("POST", "/baselines/lookup"),
    ("POST", "/baselines"),
    ("POST", "/uploads"),
    ("GET", "/runs"),
    ("GET", f"/runs/{RUN_ID}/0"),
    ("PUT", f"/runs/{RUN_ID}/0"),
]


def refused(call, *arguments, **options):
    with pytest.raises(AppError) as caught:
        call(*arguments, **options)
    return caught.value.status


def test_every_route_needs_a_good_token_of_a_repository_that_has_the_app(api, issuer):
    tokens = [
        (401, None),
        (401, issuer.token(api.url, exp=int(time.time()) - 60)),
        (401, issuer.token("https://other.invalid")),
        (401, issuer.token(api.url, signed_by="second")),
        (403, issuer.token(api.url, **OTHER)),
    ]

    for method, path in ROUTES:
        for status, token in tokens:
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            assert requests.request(method, f"{api.url}/api/v1{path}", headers=headers).status_code == status
    assert api.bucket.keys() == []


def test_only_a_push_or_a_scheduled_run_on_the_default_branch_writes_baselines(api):
    api.become()[0].save(baseline(B))
    api.become(event_name="schedule")[0].save(kept := baseline(A))
    others = [
        PULL_REQUEST,
        *(
            {"event_name": name}
            for name in ("workflow_dispatch", "pull_request_target", "issue_comment", "workflow_run")
        ),
        {"event_name": "merge_group", "ref": "refs/heads/gh-readonly-queue/main/pr-7"},
        *({"ref": ref} for ref in ("refs/heads/change", "refs/tags/main", "refs/heads/main/x", "refs/heads/Main")),
    ]

    for claims in others:
        store, _ = api.become(**claims)
        assert refused(store.save, baseline(A, run_id="forged")) == 403, claims
        assert store.find("support", [A]) == kept


def test_github_is_asked_before_every_write_of_a_baseline(api):
    store, _ = api.become()
    store.save(baseline(A))

    api.installed = {REPOSITORY_ID: "trunk"}
    assert refused(store.save, baseline(B)) == 403
    api.installed = None
    assert refused(store.save, baseline(B)) == 503
    api.installed = {}
    assert refused(store.save, baseline(B)) == refused(store.latest, "support") == 403


def test_no_repository_sees_anothers_data_even_under_the_same_name(api):
    store, runs = api.become()
    store.save(ours := baseline(A))
    runs.append(RUN_ID, 0, b"".join(lines()))
    upload = AppClient(api.url).call("POST", "/api/v1/uploads", {"size": 10})
    assert requests.post(upload["url"], upload["fields"], files={"file": b"{}"}).ok
    api.installed[9] = "main"

    store, runs = api.become(**OTHER)

    assert (store.latest("support"), runs.summaries(5), runs.log(RUN_ID)) == (None, [], b"")
    for name in (upload["id"], f"../../{REPOSITORY_ID}/1/{upload['id']}"):
        assert refused(AppClient(api.url).call, "POST", "/api/v1/baselines", params={"upload": name}) == 404
    store.save(baseline(A, run_id="theirs"))
    assert open_remote_store(api.prefix()).find("support", [A]) == ours


@pytest.mark.parametrize("claims", [PULL_REQUEST, {"event_name": "workflow_dispatch"}])
def test_a_pull_request_or_a_dispatched_run_has_its_own_run_and_no_other(api, claims):
    laptop_id, own_id = RUN_ID.replace("a", "b"), RUN_ID.replace("a", "c")
    open_remote_runs(api.prefix()).append(laptop_id, 0, lines(laptop_id)[0])
    api.become(run_id=1)[1].append(RUN_ID, 0, lines()[0])

    _, runs = api.become(run_id=2, **claims)

    for run_id in (RUN_ID, laptop_id):
        header, _, end = lines(run_id)
        assert refused(runs.append, run_id, 0, header) == refused(runs.append, run_id, len(header), end) == 403
        assert refused(runs.log, run_id) == 403
    assert refused(runs.summaries, 5) == refused(runs.append, own_id, 0, lines(own_id, kind="baseline")[0]) == 403
    runs.append(own_id, 0, log := b"".join(lines(own_id)))
    assert runs.log(own_id) == log
    workflow = api.become()[1].summaries(1)[0].workflow
    assert (workflow.event_name, workflow.run_id) == (claims["event_name"], "2")


def test_a_run_of_more_parts_than_one_reply_can_list_is_read_whole(api, monkeypatch):
    monkeypatch.setattr("agentci_app.api.runs._MOST_LINKS", 2)
    _, runs = api.become()
    header, trial, end = lines()
    log = b""
    for part in (header, trial, trial, trial, end):
        runs.append(RUN_ID, len(log), part)
        log += part

    assert len(AppClient(api.url).call("GET", f"/api/v1/runs/{RUN_ID}/0")["links"]) == 2
    assert (runs.log(RUN_ID), runs.log(RUN_ID, len(header))) == (log, log[len(header) :])


def test_a_large_baseline_goes_by_way_of_the_bucket_and_keeps_keys_that_the_app_does_not_know(api):
    store, _ = api.become()
    large = baseline(A, judges=["x" * 15 * INLINE_BYTES])
    content = json.dumps(large.model_dump(mode="json") | {"newer": 1}).encode()

    AppClient(api.url).send("POST", "/api/v1/baselines", content)

    assert store.latest("support") == large
    assert len(api.bucket.keys("uploads/")) == 1
    assert api.bucket.get(api.bucket.keys("repositories/")[-1]).content == content


def test_an_upload_is_held_to_its_size_and_its_key(api):
    api.become(**PULL_REQUEST)
    client = AppClient(api.url)
    form = client.call("POST", "/api/v1/uploads", {"size": 10})

    assert not requests.post(form["url"], form["fields"], files={"file": b"x" * 11}).ok
    assert not requests.post(form["url"], form["fields"] | {"key": "repositories/9/x"}, files={"file": b"x"}).ok
    assert refused(client.call, "POST", "/api/v1/uploads", {"size": MAX_BYTES + 1}) == 413
    assert api.bucket.keys() == []


def test_what_is_not_a_baseline_or_a_run_is_never_stored(api):
    api.become()
    client, (header, trial, end) = AppClient(api.url), lines()
    uneven = baseline(A).model_dump(mode="json")
    uneven["scenarios"]["refund"]["runs"] = []
    baselines = [b"", b"\xff", b"[]", json.dumps(uneven).encode(), b"x" * 2 * INLINE_BYTES]
    parts = [b"", header[:-1], trial, header + b"[]\n", header + b'{"trial": {}}\n', header + end + trial]
    parts += [lines(RUN_ID.replace("a", "b"))[0], lines(suite="x" * 5000)[0]]

    assert {refused(client.send, "POST", "/api/v1/baselines", content) for content in baselines} == {400}
    assert {refused(client.send, "PUT", f"/api/v1/runs/{RUN_ID}/0", content) for content in parts} == {400}
    assert {refused(client.send, "PUT", f"/api/v1/runs/{place}", header) for place in ("x/0", f"{RUN_ID}/-1")} == {400}
    assert api.bucket.keys("repositories/") == []


def test_a_bucket_that_is_gone_is_an_error_that_tells_nothing_of_the_account(api, minio):
    minio.client.delete_bucket(Bucket=api.bucket.name)

    with pytest.raises(AppError, match="503: The App could not use its bucket") as caught:
        api.become()[0].find("support", [A])
    assert api.bucket.name not in str(caught.value)
