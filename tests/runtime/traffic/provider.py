"""A script for the fake model server in which the prompt says what goes wrong, and an agent's helper to call it."""

import textwrap

from tests.helpers.fake_model import Reply

ANSWER = "It has shipped."
FATES = {
    "ok": Reply(ANSWER),
    "overloaded": Reply("Overloaded", status=503),
    "bad-key": Reply("Incorrect API key", status=401),
    "spend-limit": Reply("You have reached your specified workspace API usage limits.", status=400),
    "too-long": Reply("The prompt is too long.", status=400),
    "no-model": Reply("No such model.", status=404),
    "filtered": Reply("It was refused.", status=400, code="content_filter"),
    "dropped": Reply(disconnect=True),
    "error-in-200": Reply(body={"error": {"code": 502, "message": "The upstream model is down."}}),
    "garbage": Reply(body=b"<html>Bad gateway</html>"),
    "hangs": Reply(ANSWER, delay=600),
    "slow": Reply(ANSWER, delay=0.2),
    **{f"midway-{fate}": Reply(ANSWER, midway=fate) for fate in ("error", "end", "disconnect", "stall")},
}
ASK = """
import json, os, urllib.request

def ask(text, model="m", system=None, history=(), **more):
    messages = [{"role": "system", "content": system}] if system else []
    messages += [{"role": "user", "content": each} for each in (*history, text)]
    body = json.dumps({"model": model, "messages": messages, **more}).encode()
    return urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)

def politely(*args, **kwargs):
    try:
        return json.load(ask(*args, **kwargs))["choices"][0]["message"]["content"]
    except Exception:
        return "Sorry."
"""


def agent(code):
    return ASK + textwrap.dedent(code)


def by_prompt(server):
    """The fate is the model's name, or else the first that the prompt names. With `once`, it happens only once."""

    def script(request):
        words = [request.model, *request.text.split()]
        is_first = sum(seen.text == request.text for seen in server.requests) == 1
        fate = next((word for word in words if word in FATES), "ok")
        return FATES[fate if is_first or "once" not in words else "ok"]

    server.script = script
    return server


def result(answer):
    return answer.outcome, answer.retries, answer.model_calls


ANSWERED, RETRIED_IN_VAIN, REFUSED = ("answered", 0, 1), ("unavailable", 3, None), ("unavailable", 0, None)
