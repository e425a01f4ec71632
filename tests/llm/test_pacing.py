"""Rate limits, outages and hangs, on a clock that skips ahead whenever everything waits."""

import asyncio
import json
import random
import selectors
from contextlib import suppress
from dataclasses import dataclass, field

import pytest

from agentci_core.llm.circuit_breaker import CircuitBreaker
from agentci_core.llm.client import Client
from agentci_core.llm.connections import Connections
from agentci_core.llm.endpoint import locate
from agentci_core.llm.errors import ModelError
from agentci_core.llm.failures import Response, unreachable
from agentci_core.llm.ledger import Ledger
from agentci_core.llm.rate_limiter import RateLimiter
from tests.llm.helpers import conversation, opened, ref

OK = Response(200, json.dumps({"choices": [{"message": {"content": "OK"}}], "usage": {"prompt_tokens": 1}}))


class SkippingSelector(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "everything waits, and no timer is set"
        self.now += timeout + 1e-7
        return []


def now():
    return asyncio.get_running_loop().time()


@dataclass
class Trial:
    """Requests to one provider, whose behaviour is `serve(model, text)`."""

    serve: object
    cap: int | None = None
    local: bool = False
    timeout: float | None = None
    log: list = field(default_factory=list)  # (time, status or None)
    errors: list = field(default_factory=list)
    answered: int = 0
    seconds: float = 0

    async def post(self, endpoint, route, body):
        self.log.append(entry := [now(), None])
        response = await self.serve(endpoint, body["messages"][-1]["content"])
        entry[1] = response.status
        return response

    async def send(self, count, model="openai/a"):
        if model not in self.clients:
            channel = CircuitBreaker(model, self.limiter, self.timeout)
            self.clients[model] = Client(locate(ref(model)), self, channel, Ledger(None))
        calls = [self.clients[model].chat(conversation(str(n)), "judge", None) for n in range(count)]
        for result in await asyncio.gather(*calls, return_exceptions=True):
            if isinstance(result, ModelError):
                self.errors.append(str(result))
            else:
                self.answered += result.reply.choices[0].message.text == "OK"

    def run(self, plan):
        """`plan` is a number of requests to send at once, or a coroutine function of this trial."""
        loop = asyncio.SelectorEventLoop(clock := SkippingSelector())
        loop.time = lambda: clock.now
        self.limiter, self.clients = RateLimiter(self.cap, local=self.local), {}
        try:
            loop.run_until_complete(self.send(plan) if isinstance(plan, int) else plan(self))
        finally:
            loop.close()
        self.seconds = clock.now
        return self

    @property
    def refusals(self):
        return sum(status == 429 for _, status in self.log)


async def after(seconds, response=OK):
    await asyncio.sleep(seconds)
    return response


def refusal(retry_after=None, status=429):
    return after(0.005, Response(status, "{}", {} if retry_after is None else {"retry-after": f"{retry_after:.3f}"}))


def bucket(rate, size, latency, retry_after):
    tokens, filled = size, 0

    def serve(*_):
        nonlocal tokens, filled
        tokens, filled = min(size, tokens + (now() - filled) * rate), now()
        if tokens < 1:
            return refusal((1 - tokens) / rate if retry_after == "exact" else retry_after)
        tokens -= 1
        return after(latency)

    return serve


@pytest.mark.parametrize(
    ("rate", "size", "latency", "retry_after", "count"),
    [
        (50, 50, 0.5, 1, 200),
        (50, 50, 0.5, 1, 1500),
        (50, 50, 0.01, None, 1000),
        (8, 500, 3, "exact", 1500),
        (5, 5, 1, 1, 300),
        (0.8, 50, 4, "exact", 300),
        (0.25, 15, 2, "exact", 100),
    ],
)
@pytest.mark.heavy
def test_nobody_batches_by_hand_because_the_limiter_finds_the_rate_and_loses_no_request(
    rate, size, latency, retry_after, count
):
    trial = Trial(bucket(rate, size, latency, retry_after)).run(count)

    assert trial.answered == count
    assert trial.seconds < 1.3 * ((count - size) / rate + latency)
    assert trial.refusals < 64 + count / 3


@pytest.mark.parametrize("says_how_long", [True, False])
def test_a_limit_counted_by_the_minute_is_waited_out(says_how_long):
    used = {0: 100}  # by another job with the same key

    def serve(*_):
        minute = int(now() // 60)
        used[minute] = used.get(minute, 0) + 1
        return after(1) if used[minute] <= 100 else refusal(60 - now() % 60 + 0.01 if says_how_long else None)

    trial = Trial(serve).run(300)

    assert trial.answered == 300
    assert trial.seconds < 300


def test_no_model_of_the_provider_is_called_until_retry_after_has_passed():
    async def plan(trial):
        first = asyncio.create_task(trial.send(1))
        await asyncio.sleep(1)
        await trial.send(5, "openai/b")
        await first

    trial = Trial(lambda *_: refusal(20) if now() < 0.5 else after(0.1)).run(plan)

    assert trial.answered == 6
    assert all(time >= 20 for time, _ in trial.log[1:])


@pytest.mark.parametrize(("refused", "seconds"), [({2}, 6), ({2, 4}, 25)])
def test_passing_refusals_are_soon_forgotten(refused, seconds):
    async def plan(trial):
        for _ in range(3):
            await trial.send(1)
        await trial.send(500)

    trial = Trial(lambda *_: refusal(1) if len(trial.log) in refused else after(0.5))

    assert trial.run(plan).answered == 503
    assert trial.seconds < seconds


@pytest.mark.parametrize(
    ("status", "share", "seconds"), [(429, 0.05, 60), (429, 0.2, 900), (500, 0.05, 30), (503, 0.2, 30)]
)
def test_refusals_at_random_lose_nothing(status, share, seconds):
    dice = random.Random(1)
    trial = Trial(lambda *_: refusal(status=status) if dice.random() < share else after(1)).run(400)

    assert trial.answered == 400
    assert trial.seconds < seconds


@pytest.mark.parametrize(("cap", "seconds"), [(None, 1.5), (64, 2), (5, 20)])
def test_concurrency_caps_the_requests_at_once(cap, seconds):
    assert Trial(lambda *_: after(0.5), cap=cap).run(200).seconds == pytest.approx(seconds, abs=0.01)


async def refuse_connection(endpoint, _):
    raise unreachable(endpoint, "refused")


DEAD = {
    "hangs": (lambda *_: after(1e6), 91, "did not answer in 90 s"),
    "refuses": (lambda *_: refusal(1), 72, "rate-limited"),
    "refuses for a minute each time": (lambda *_: refusal(60), 61, "asks to wait 60 s"),
    "refuses for an hour": (lambda *_: refusal(3600), 1, "asks to wait 3600 s"),
    "is overloaded": (lambda *_: refusal(status=529), 72, "overloaded"),
    "is broken": (lambda *_: refusal(status=500), 17, "HTTP 500"),
    "is slowly broken": (lambda *_: after(50, Response(504, "")), 102, "HTTP 504"),
    "sends garbage": (lambda *_: after(0.1, Response(200, "<html>")), 17, "broken reply"),
    "is down": (refuse_connection, 4, "could not be reached"),
}


@pytest.mark.parametrize("count", [1, 500])
@pytest.mark.parametrize("how", DEAD)
def test_a_dead_provider_never_hangs_the_run_without_a_message(how, count):
    serve, deadline, message = DEAD[how]

    trial = Trial(serve).run(count)

    assert len(trial.errors) == count
    assert all(message in error for error in trial.errors)
    assert trial.seconds < deadline
    assert len(trial.log) < 100


@pytest.mark.parametrize("how", ["hangs", "refuses", "refuses for a minute each time", "is overloaded"])
def test_a_screen_a_panel_and_a_fallback_on_one_dead_provider_share_two_minutes(how):
    async def plan(trial):
        for model in ("screen", "panel", "fallback"):
            await trial.send(10, f"openai/{model}")

    trial = Trial(DEAD[how][0]).run(plan)

    assert len(trial.errors) == 30
    assert trial.seconds < 120


def in_turn(monkeypatch, serve):
    """Asks three judges at three providers, each once the one before has failed."""
    judges = [ref({"model": f"openai/{name}", "base_url": f"https://{name}.invalid"}) for name in "abc"]

    async def plan(trial):
        monkeypatch.setattr(Connections, "_transport", lambda *_: after(0, trial))
        async with opened() as models:
            models.judges += judges
            for judge in judges:
                with suppress(ModelError):
                    await models.complete(judge, conversation(), temperature=None, role="judge")
                    trial.answered += 1
                    return

    return Trial(serve).run(plan)


@pytest.mark.parametrize("fallbacks", DEAD)
@pytest.mark.parametrize("judge", ["hangs", "refuses"])
def test_a_dead_judge_and_dead_fallbacks_at_other_providers_share_two_minutes(monkeypatch, judge, fallbacks):
    trial = in_turn(monkeypatch, lambda to, text: DEAD[judge if to.model == "a" else fallbacks][0](to, text))

    assert (trial.answered, trial.seconds < 120) == (0, True)


def test_a_slow_fallback_at_another_provider_keeps_its_full_time(monkeypatch):
    assert in_turn(monkeypatch, lambda endpoint, _: after(1e6 if endpoint.model == "a" else 85)).answered == 1


def test_a_fallback_is_not_given_up_for_an_empty_reply_to_its_greeting(monkeypatch):
    def serve(endpoint, text):
        return after(1e6) if endpoint.model == "a" else after(1, Response(200, "{}") if text == "Say OK." else OK)

    assert in_turn(monkeypatch, serve).answered == 1


@pytest.mark.parametrize(("latency", "requests"), [(14, 1), (40, 3)])
def test_other_judges_are_tried_only_once_the_first_answer_is_late(monkeypatch, latency, requests):
    assert len(in_turn(monkeypatch, lambda *_: after(latency)).log) == requests


def test_a_slow_fallback_gets_its_time_after_an_overloaded_judge():
    async def plan(trial):
        await trial.send(3, "openai/judge")
        await trial.send(3, "openai/fallback")

    trial = Trial(lambda endpoint, _: refusal(status=529) if endpoint.model == "judge" else after(40)).run(plan)

    assert trial.answered == 3


@pytest.mark.parametrize("how", ["hangs", "refuses", "is broken"])
def test_a_dead_model_does_not_take_its_providers_others_with_it(how):
    async def plan(trial):
        await asyncio.gather(trial.send(200, "openai/dead"), trial.send(200, "openai/sound"))

    trial = Trial(lambda endpoint, text: DEAD[how][0]() if endpoint.model == "dead" else after(1)).run(plan)

    assert (trial.answered, len(trial.errors)) == (200, 200)


@pytest.mark.parametrize("local", [True, False])
def test_a_slow_model_with_a_long_queue_is_not_taken_for_dead(local):
    one_at_a_time = asyncio.Lock()

    async def serve(*_):
        async with one_at_a_time:
            return await after(80)

    trial = Trial(serve, local=local).run(100)

    assert trial.answered == len(trial.log) == 100


def test_timeout_gives_a_slower_model_longer():
    assert Trial(lambda *_: after(200), timeout=300).run(3).answered == 3


def test_a_request_that_times_out_is_sent_again_not_skipped():
    trial = Trial(lambda *_: after(1e6 if len(trial.log) == 3 else 1))

    assert trial.run(10).answered == 10


@pytest.mark.parametrize("how", ["is down", "is broken", "is overloaded"])
def test_an_outage_in_mid_run_is_waited_out(how):
    trial = Trial(lambda *request: DEAD[how][0](*request) if 2 < now() < 40 else after(1), cap=8).run(100)

    assert trial.answered == 100


def test_a_request_that_breaks_the_server_fails_alone():
    async def plan(trial):
        await trial.send(20)
        await asyncio.sleep(300)
        await trial.send(20)

    trial = Trial(lambda _, text: refusal(status=500) if text == "7" else after(1)).run(plan)

    assert (trial.answered, len(trial.errors)) == (38, 2)
