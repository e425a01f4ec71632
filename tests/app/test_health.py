import pytest
from agentci_app.app import App
from agentci_app.health import Health

from tests.helpers.fake_aws import REFUSE


def unwell(stack):
    reply = stack.http.get(f"{stack.url}/health")
    states = reply.json()["dependencies"]
    assert list(states) == ["secrets", "bucket", "tasks", "github", "oidc", "sweep"]
    found = {name: state for name, state in states.items() if state not in ("ok", "not run yet")}
    assert reply.json() == {"status": "failing" if found else "ok", "dependencies": states}
    assert reply.status_code == (503 if found else 200)
    return found


@pytest.mark.parametrize(
    ("down", "expected"),
    [
        (None, {}),
        ("secretsmanager", {"secrets": "failing", "github": "failing"}),
        ("s3", {"bucket": "failing", "github": "unknown", "sweep": "failing"}),
        ("lambda", {"tasks": "failing"}),
        ("github", {"github": "failing"}),
    ],
)
def test_health_names_what_is_down_and_nothing_more(stack, down, expected):
    stack.aws.fault = lambda service, *_: REFUSE if service == down else None
    stack.github.down = down == "github"

    assert unwell(stack) == expected
    assert not stack.aws.queued


def test_health_notices_an_unreachable_issuer(stack):
    stack.issuer.down = True
    fresh = App(stack.app.settings)
    fresh.bucket = stack.app.bucket

    assert b'"oidc":"failing"' in Health(fresh).response().body


def test_health_notices_a_sweep_that_has_stopped_and_an_app_that_is_not_registered(stack):
    stack.sweep()
    assert unwell(stack) == {}

    stack.wait(minutes=21)
    stack.aws.secret = "a generated password"
    assert unwell(stack) == {"secrets": "not registered", "github": "not registered", "sweep": "late"}
    assert "agentci app create" in stack.post(b"{}", stack.headers("ping", b"{}")).text


def test_asking_for_health_costs_github_one_request_a_minute_however_many_instances_are_asked(stack):
    unwell(stack)
    calls = len(stack.aws.calls)
    unwell(stack)
    assert len(stack.aws.calls) == calls

    for _ in range(3):
        assert Health(stack.app).response().status_code == 200
    assert [request.path for request in stack.github.requests] == ["/app"]
