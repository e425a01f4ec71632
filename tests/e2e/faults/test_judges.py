"""Judges."""

import pytest

from tests.e2e.faults.harness import fault
from tests.helpers.fake_model import FakeModel, Reply
from tests.helpers.parts import CLOSED_URL
from tests.helpers.project import statuses
from tests.helpers.relay import CUT, DRIP, LOSE_REPLY, PAGE, STALL, Relay
from tests.llm.helpers import judged_suite

heavy = pytest.mark.heavy
PASSING = fault(
    "The judge answers 429 or 5xx, drops the connection, or sends half a reply or garbage, for a while",
    "Asks again, one request at a time. The verdict is the one it would have been.",
)
SILENT = fault(
    "The judge never answers, or sends a byte at a time",
    "Gives it up after its `timeout`. Its scenarios are `unscored`, and the verdict is `error`.",
)
LASTING = fault(
    "The judge never gives a readable reply, refuses the key, or asks to wait for an hour",
    "Gives it up [in good time](providers.md#when-a-model-fails), with the reason. The verdict is `error`.",
)


@pytest.fixture
def relay(fake_model, monkeypatch):
    with Relay(fake_model.url) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("ANTHROPIC_API_BASE", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", fake_model.env["OPENAI_API_KEY"])
        yield server


def lowest(value):
    """A judge's reply with every grade at zero."""
    if isinstance(value, dict):
        return {name: lowest(inner) for name, inner in value.items()}
    return 0 if isinstance(value, int) else value


@PASSING
@pytest.mark.parametrize("judge", ["gpt-4o-mini", pytest.param("claude-sonnet-5-5", marks=heavy)])
def test_passing_faults_change_no_verdict(project, fake_model, relay, judge):
    huge = b'{"choices": [{"message": {}}], "usage": {"prompt_tokens": %d}}' % 10**400
    faults = [(429, b"{}", {"Retry-After": 0}), (502, b"<html>"), LOSE_REPLY, CUT, PAGE, (200, b"\xff{"), (200, huge)]
    relay.fail("POST", *(each for one in faults for each in (one, None)))
    fake_model.script = lambda request: lowest(request.best()) if "order 0" in request.text else None
    judged_suite(project, 9, judges={"models": [judge], "concurrency": 1})

    run = project.verdict(exits=1)

    assert statuses(run) == {"s0": "failed"} | {f"s{n}": "passed" for n in range(1, 9)}
    assert len(relay.requests) >= 9 + len(faults)


@pytest.mark.parametrize(
    ("how", "judge", "reason"),
    [
        pytest.param(DRIP, "gpt-4o-mini", "did not answer in 0.5 s", marks=SILENT),
        pytest.param(STALL, "gpt-4o-mini", "did not answer in 0.5 s", marks=[SILENT, heavy]),
        pytest.param(DRIP, "claude-sonnet-5-5", "did not answer in 0.5 s", marks=[SILENT, heavy]),
        pytest.param((401, b"{}"), "gpt-4o-mini", "Check OPENAI_API_KEY", marks=LASTING),
        pytest.param((429, b"{}", {"Retry-After": 3600}), "gpt-4o-mini", "asks to wait", marks=[LASTING, heavy]),
        pytest.param(PAGE, "gpt-4o-mini", "sent a broken reply", marks=[LASTING, heavy]),
    ],
)
@pytest.mark.heavy
def test_a_judge_that_never_votes_gives_no_verdict(project, relay, how, judge, reason):
    relay.fault = lambda method, path: how
    judged_suite(project, 3, judge={"model": judge, "timeout": 0.5 if how in (DRIP, STALL) else 30})

    run = project.verdict(exits=3)

    assert set(statuses(run).values()) == {"unscored"}
    assert reason in run["scenarios"][0]["reason"]


@fault(
    "The judge goes away in mid-run",
    "Keeps what was judged, and the verdict is `error`. The next run pays only for the rest.",
)
def test_votes_from_before_an_outage_are_not_paid_for_again(project, fake_model):
    fake_model.replies(None, None, Reply(status=503, headers={"Retry-After": "3600"}))
    judged_suite(project, 5, judges={"models": ["gpt-4o-mini"], "concurrency": 1})

    run = project.verdict(exits=3)
    fake_model.replies(None)

    assert sorted(statuses(run).values()) == ["passed"] * 2 + ["unscored"] * 3
    assert project.verdict(exits=0)["usage"]["judge_calls"] == 3


@heavy
@fault("The judge is down, and has a fallback", "The fallback stands in, and its scores are marked.")
def test_a_fallback_stands_in(project, fake_model):
    judged_suite(project, 2, judges={"models": [{"model": "down", "base_url": CLOSED_URL}], "fallbacks": ["gpt-4o"]})

    assert "The fallback gpt-4o stood in; its scores are marked." in project.verdict(exits=0)["notes"]


@heavy
@fault(
    "The judge hangs, and so do its fallbacks at other providers",
    "Waits for all of them at once: the verdict is `error` within two minutes.",
)
def test_dead_fallbacks_are_found_out_while_the_judge_is_waited_for(project, fake_model):
    with FakeModel() as other:
        for server in (fake_model, other):
            server.replies(Reply(delay=600))
        fallback = {"model": "other", "base_url": other.url, "api_key_env": "OPENAI_API_KEY", "timeout": 0.5}
        judged_suite(project, 2, judges={"models": [{"model": "gpt-4o", "timeout": 17}], "fallbacks": [fallback]})

        run = project.verdict(exits=3)

    assert [request.text for request in other.requests] == ["Say OK."]
    assert any("other did not answer" in note for note in run["notes"])
