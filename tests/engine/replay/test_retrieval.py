"""Replay of an agent that embeds its documents, and loads its key from `.env`."""

import pytest

from tests.engine.replay.conftest import differences, replayed

AGENT = """
import functools, json, os, pathlib, urllib.request
from dotenv import load_dotenv

load_dotenv()
KEY = os.environ["OPENAI_API_KEY"]


def post(path, **body):
    headers = {"Authorization": "Bearer " + KEY, "Content-Type": "application/json"}
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + path, json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request) as response:
        return json.load(response)


@functools.cache
def embed(*texts):
    return [each["embedding"] for each in post("/embeddings", model="text-embedding-3-small", input=texts)["data"]]


def index():
    lines = pathlib.Path(__file__).with_name("docs.txt").read_text().splitlines()
    return dict(zip(lines, embed(*lines)))


def ask(system, text):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
    return post("/chat/completions", model="gpt-6-luna", messages=messages)["choices"][0]["message"]["content"]


def run(text):
    [wanted], known = embed(text), index()
    policy = max(known, key=lambda line: sum(a * b for a, b in zip(wanted, known[line])))
    return ask("You help the customers of a shop.\\n" + policy, text)
"""
SCENARIOS = [
    {"scenario_id": name, "input": f"Tell me about {name}", "checks": [{"type": "contains", "value": "Welcome"}]}
    for name in ("refunds", "hours", "gifts")
]
NAMES, NO_KEY = {"refunds", "hours", "gifts"}, {"OPENAI_API_KEY": ""}


@pytest.fixture
def set_up(shop, project):
    def set_up(at_import=""):
        project.write("docs.txt", "refunds take 30 days\nhours are 9:00 to 17:00\ngifts are wrapped\n")
        shop.set_up(AGENT + at_import, SCENARIOS, concurrency=1 if not at_import else 4)
        project.commit()

    return set_up


@pytest.mark.heavy
def test_an_index_that_is_built_at_import_is_replayed_and_needs_no_key(shop, set_up):
    set_up("index()\n")
    assert shop.record()["usage"]["model_calls"] == shop.paid
    for _ in range(2):  # a later recording keeps it
        _, run = shop.eval(env=NO_KEY)
        assert (run["verdict"], replayed(run), shop.paid, run["usage"]["model_calls"]) == ("pass", NAMES, 0, 0)
        shop.record()

    shop.edit("30 days", "14 days", "docs.txt")
    _, run = shop.eval()
    assert (replayed(run), run["usage"]["model_calls"]) == (NAMES - {"refunds"}, shop.paid)


@pytest.mark.heavy
def test_any_other_call_at_import_is_counted_and_named(shop, set_up):
    set_up("ask('Warm up.', 'Hello')\n")
    assert any("outside its trials" in note for note in shop.record()["notes"])
    _, run = shop.eval()
    assert run["usage"]["model_calls"] == shop.paid > 0
    assert any("outside its trials" in note for note in run["notes"])


@pytest.mark.heavy
def test_each_scenario_replays_alone_whichever_built_the_lazy_index(shop, set_up):
    set_up()
    shop.record()
    for name in NAMES:
        assert (replayed(shop.eval("--only", name)[1]), shop.paid) == ({name}, 0)


@pytest.mark.heavy
def test_a_key_counts_by_its_name_wherever_it_was_loaded_from(shop, set_up, project):
    set_up()
    project.write(".env", "OPENAI_API_KEY=sk-from-the-file-0123456789\n")
    shop.edit("load_dotenv()", "load_dotenv(override=True)")
    shop.record()
    (project.root / ".env").unlink()
    for env in (None, NO_KEY):
        assert (replayed(shop.eval(env=env)[1]), shop.paid) == (NAMES, 0)


def found_in(run):
    return [replay["difference"] for each in run["scenarios"] for replay in each["replays"] if "difference" in replay]


@pytest.mark.heavy
def test_the_changed_lines_are_shown_among_embedding_calls(shop, set_up):
    set_up()
    shop.record()
    shop.edit("You help", "You serve")
    [shown] = [each for each in found_in(shop.eval("--against", "HEAD")[1]) if each["added"]]
    assert (shown["field"], shown["added"]) == ("the system prompt", ["You serve the customers of a shop."])


@pytest.mark.heavy
def test_a_changed_document_is_named_as_a_text_to_embed(shop, set_up):
    set_up()
    shop.record()
    shop.edit("30 days", "14 days", "docs.txt")
    assert "the text to embed" in {each["field"] for each in found_in(shop.eval()[1])}


@pytest.mark.heavy
def test_a_replay_that_made_no_live_call_is_no_trial(shop, set_up):
    set_up()
    shop.record()
    shop.edit("+ policy, text)", '+ policy, text) + " Goodbye."')
    _, run = shop.eval()
    assert differences(run) == dict.fromkeys(NAMES, "answer")
    assert not any(trial.get("replayed_calls") for each in run["scenarios"] for trial in each["trials"])


@pytest.mark.heavy
def test_an_evaluation_says_why_a_scenario_has_no_recording(shop, set_up):
    set_up()
    shop.edit("+ policy, text)", '+ policy + (os.urandom(5).hex() if "gifts" in text else ""), text)')
    shop.record()
    _, run = shop.eval()
    assert run["usage"]["agent_runs"] == 1
    assert any("always run live: gifts. Two runs of the same code differ in the system" in n for n in run["notes"])
