"""A job's side of the API, against servers that misbehave."""

import pytest

from agentci_core.baselines.app_store import AppStore
from agentci_core.storage.app_client import AppClient
from agentci_core.support.errors import EvaluationError
from tests.helpers.relay import DRIP, STALL, Relay

NONE = (200, b'{"baseline": null}')


@pytest.fixture
def server(issuer, monkeypatch):
    for name, value in issuer.job().items():
        monkeypatch.setenv(name, value)
    with Relay() as stub:
        yield stub


def test_a_passing_fault_is_tried_again_and_one_token_serves_several_calls(server, issuer):
    server.fail("POST", (502, b""), NONE, NONE)
    store = AppStore(AppClient(server.url))

    assert (store.latest("support"), store.latest("support"), issuer.paths) == (None, None, ["/token"])


@pytest.mark.parametrize(
    ("fault", "message", "requests"),
    [
        ((200, b"{}"), "baseline: Field required", 1),
        ((200, b"<h1>Sign in</h1>"), "did not answer with a JSON object", 1),
        ((404, b"Not Found"), "answered 404", 1),
        ((302, b""), "answered 302", 1),
        ((403, b'{"error": "No.", "fix": "Ask."}'), "answered 403: No.\n  Fix: Ask.", 1),
        (STALL, "could not be reached", 2),
    ],
)
def test_any_other_answer_is_an_error_and_never_no_baseline(server, fault, message, requests):
    server.fault = lambda method, path: fault

    with pytest.raises(EvaluationError, match=message):
        AppStore(AppClient(server.url, timeout_s=0.5 if fault == STALL else 30)).find("support", ["a" * 40])
    assert len(server.requests) == requests


def test_a_reply_that_comes_a_byte_at_a_time_is_given_up_on(server, issuer):
    server.upstream, server.fault = issuer.url, lambda method, path: DRIP

    with pytest.raises(EvaluationError, match="TimeoutError"):
        AppClient(server.url, timeout_s=0.3).download(f"{server.url}/.well-known/jwks")


def test_an_upload_is_not_sent_without_a_form_for_it(server):
    server.fail("POST", (200, b"{}"))

    with pytest.raises(EvaluationError, match="id: Field required"):
        AppClient(server.url).send("POST", "/api/v1/baselines", b" " * 1_000_000)


def test_outside_a_job_the_message_says_how_a_laptop_reads_the_baselines(project):
    with Relay() as server:
        project.write(".agentci.yml", {"baselines": {"store": server.url}})
        project.commit()
        result = project.run("baseline", "show")

    assert (result.returncode, server.requests) == (3, [])
    assert "id-token: write" in result.stderr
    assert "s3://BUCKET/repositories/REPOSITORY_ID" in result.stderr
