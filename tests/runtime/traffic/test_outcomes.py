"""What becomes of a trial, given its model calls."""

import pytest

from tests.agents.driving import OK, ask, configure, scenario
from tests.helpers.fake_model import KEY, Reply
from tests.helpers.parts import CLOSED_URL
from tests.helpers.project import statuses
from tests.runtime.traffic.provider import ANSWERED, REFUSED, RETRIED_IN_VAIN, agent, by_prompt, result

pytestmark = pytest.mark.heavy

EVALUATING = agent(f"""
    import asyncio, concurrent.futures, time
    SHOP, CLOSED = os.environ["OPENAI_BASE_URL"], {CLOSED_URL!r}

    def post(url, body):
        return urllib.request.urlopen(url, json.dumps(body).encode())

    def within(seconds, work, *args):
        job = concurrent.futures.ThreadPoolExecutor().submit(work, *args)
        return "done" if concurrent.futures.wait([job], seconds).done else "Sorry."

    def fails_after_a_fallback():
        try:
            ask("q", model="overloaded")
        except OSError:
            return json.load(ask("q"))["no such key"]

    def run(question):
        return str(eval(question))
""")
POLITE = agent("run = lambda question: politely(question)")


async def outcomes(project, cases, **config):
    answers = await ask(configure(project, EVALUATING, **{"concurrency": 1} | config), *cases)
    return dict(zip(cases, map(result, answers), strict=True))


async def test_only_a_retry_or_a_fallback_is_a_recovery(project, fake_model, endless_patience):
    by_prompt(fake_model)
    recovered = ("answered", 0, 2)
    wanted = {
        "politely('overloaded once'), politely('overloaded once')": recovered,
        "politely('q', model='bad-key', system='Be brief.'), politely('Be brief.\\n\\nq')": recovered,
        "politely('q', model='overloaded'), politely('q', model='spend-limit')": REFUSED,
        "politely('q', model='spend-limit'), politely('q', model='overloaded')": RETRIED_IN_VAIN,
        "politely('q', system='Route it. overloaded'), politely('q', system='Answer it.')": RETRIED_IN_VAIN,
        "politely('q', model='overloaded', system='Route it.'), politely('q', system='Answer it.')": RETRIED_IN_VAIN,
        "politely('q', model='overloaded', tools=[{}]), politely('q')": RETRIED_IN_VAIN,
        "politely('q'), politely('q', model='overloaded')": RETRIED_IN_VAIN,
        "politely('step 1 overloaded once'), politely('step 2')": ("answered", 1, 2),
    }

    assert await outcomes(project, wanted) == wanted


async def test_the_same_text_about_another_image_is_no_retry(project, fake_model):
    fake_model.script = lambda request: Reply(status=500) if "a.png" in str(request.body) else "ok"
    case = "[politely([{'text': 'Describe it.'}, {'image_url': name}]) for name in ('a.png', 'b.png')]"

    assert await outcomes(project, [case]) == {case: RETRIED_IN_VAIN}


async def test_a_wrong_request_fails_the_trial_unless_the_agent_corrects_it(project, fake_model):
    by_prompt(fake_model)
    wanted = {
        "politely('too-long')": ("crashed", 0, 1),
        "ask('too-long')": ("crashed", 0, 1),
        "politely('q', model='no-model', system='Route it.'), politely('q', system='Answer it.')": ("crashed", 0, 2),
        "politely('q', model='no-model'), politely('q')": ("answered", 0, 2),
        "politely('q', history=['too-long']), politely('q')": ("answered", 0, 2),
        "politely('too-long', system='Sum up.'), politely('short', system='Sum up.')": ("answered", 0, 2),
        "politely('filtered')": ANSWERED,
    }

    assert await outcomes(project, wanted) == wanted


async def test_a_tools_failure_and_a_bug_are_the_agents_own(project, fake_model):
    fake_model.script = lambda request: Reply(status=500) if request.model in (None, "overloaded") else "ok"
    sms = "post(SHOP + '/messages', {'messages': [{'to': '555'}]})"
    wanted = {
        sms: ("crashed", 0, 0),
        f"politely('q'), {sms}": ("crashed", 0, 1),
        "post(CLOSED + '/orders', {'model': 'Civic'})": ("crashed", 0, 0),
        "fails_after_a_fallback()": ("crashed", 0, 2),
        "'no call'": ("answered", 0, 0),
    }

    assert await outcomes(project, wanted) == wanted


async def test_a_stream_that_the_agent_leaves_early_has_not_failed(project, fake_model):
    by_prompt(fake_model)
    case = "ask('midway-stall', stream=True).readline()"

    assert await outcomes(project, [case]) == {case: ANSWERED}


async def test_a_timeout_is_the_providers_only_if_one_request_was_silent_for_most_of_it(project, fake_model):
    by_prompt(fake_model)
    wanted = {
        "politely('hangs')": ("unavailable", 1),
        "list(ask('midway-stall', stream=True))": ("unavailable", 1),
        "[politely('slow') for _ in range(1000)]": ("crashed", 0),
        "time.sleep(1.2), politely('hangs')": ("crashed", 0),
        "(stream := ask('midway-stall', stream=True)).readline(), time.sleep(600)": ("crashed", 0),
        "within(1.2, politely, 'hangs')": ("unavailable", 3),
        "within(0, politely, 'hangs'), politely('slow'), time.sleep(1)": ("answered", 0),
    }

    seen = await outcomes(project, wanted, timeout=2, concurrency=len(wanted))

    assert {case: outcome[:2] for case, outcome in seen.items()} == wanted


async def test_a_call_that_the_agents_own_deadline_cancels_is_the_providers_failure(project, fake_model):
    by_prompt(fake_model)
    code = """
        import asyncio, os, httpx
        client = httpx.AsyncClient(base_url=os.environ["OPENAI_BASE_URL"])
        async def run(question):
            body = {"model": "m", "messages": [{"role": "user", "content": question}]}
            try:
                await asyncio.wait_for(client.post("/chat/completions", json=body), 1.2)
            except asyncio.TimeoutError:
                return "Sorry."
            return "good"
    """

    [answer] = await ask(configure(project, code), "hangs once")

    assert (answer.output, answer.retries) == ("good", 1)


async def test_an_apology_that_the_agent_has_cached_is_not_scored_either(project, fake_model):
    by_prompt(fake_model)
    code = agent("""
        import pathlib
        def run(question):
            if not (cache := pathlib.Path("cache")).exists():
                cache.write_text(politely(question))
            return cache.read_text()
    """)

    [answer] = await ask(configure(project, code), "overloaded once")

    assert result(answer) == ("unavailable", 1, None)
    assert "has probably cached" in answer.error


async def test_an_aiohttp_that_is_too_old_to_hook_leaves_the_count_unknown_once_it_is_used(project):
    project.write("aiohttp.py", "class ClientSession:\n    def __init__(self): pass")
    wanted = {
        "__import__('aiohttp')": ("answered", 0, 0),
        "__import__('aiohttp').ClientSession()": ("answered", 0, None),
    }

    assert await outcomes(project, wanted) == wanted


async def test_without_capture_only_an_exception_shows_a_failure(project, fake_model):
    by_prompt(fake_model)
    wanted = {"politely('overloaded')": ("answered", 0, None), "ask('overloaded')": RETRIED_IN_VAIN}

    assert await outcomes(project, wanted, capture=False) == wanted


@pytest.mark.parametrize(("fate", "requests"), [("bad-key", 200), ("spend-limit", 200), ("overloaded", 200 + 8 * 3)])
async def test_a_failure_that_lasts_is_not_retried_for_each_scenario(project, fake_model, fate, requests):
    by_prompt(fake_model)

    answers = await ask(configure(project, POLITE, concurrency=1), *[fate] * 200)

    assert ({answer.outcome for answer in answers}, len(fake_model.requests)) == ({"unavailable"}, requests)


async def test_a_failure_is_seen_after_a_trial_has_passed_its_limit_of_captured_calls(project, fake_model):
    large = Reply(tool_calls=[("save", {"text": "x" * 900_000})] * 12)
    fake_model.script = lambda request: large if request.text == "large" else Reply(status=401)
    case = "politely('large'), politely('q')"

    assert await outcomes(project, [case]) == {case: REFUSED}


async def test_a_bare_models_wrong_request_fails_the_trial(project, fake_model):
    by_prompt(fake_model)

    answers = await ask(configure(project, agent_model="gpt-4o-mini"), scenario("too-long"), scenario("q"))

    assert list(map(result, answers)) == [("crashed", 0, None), ANSWERED]


def test_an_apology_for_a_refused_key_is_no_answer_and_the_key_stays_secret(project, fake_model):
    fake_model.replies(Reply(f"Incorrect API key provided: {KEY}", status=401))
    project.suite(POLITE, [OK[0] | {"checks": [{"type": "contains", "value": "refund", "negate": True}]}])

    code, run = project.eval()

    assert (code, statuses(run)) == (3, {"ok": "unscored"})
    assert run["scenarios"][0]["trials"][0]["error"] == (
        "The agent's model m at 127.0.0.1 refused the key (HTTP 401: Incorrect API key provided: [redacted]). "
        "Give the agent a valid key, and run again."
    )


def test_a_conversation_starts_again_and_sums_its_turns_calls(project, fake_model):
    fake_model.replies("good", Reply(status=503), "good")
    turns = [{"input": "one"}, {"input": "two"}]
    project.suite(POLITE, [{"scenario_id": "talk", "turns": turns, "checks": OK[0]["checks"]}])

    code, run = project.eval()

    [trial] = run["scenarios"][0]["trials"]
    assert (code, trial["retries"], trial["model_calls"], len(fake_model.requests)) == (0, 1, 2, 4)
    assert run["usage"]["retries"] == 1
