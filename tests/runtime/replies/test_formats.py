"""Every format of stream, whole, cut short and failing, from each kind of agent that can give one."""

import json
import re
import sys
import time

import pytest
from aiohttp import web

from agentci_core.agents import provider_errors
from agentci_core.agents.streams import read_output
from agentci_core.llm.ledger import Ledger
from agentci_core.runtime.replies.sniffing import is_stream
from agentci_core.support.errors import InputError
from tests.agents.driving import ask, configure
from tests.helpers.fake_streams import aws_frame
from tests.runtime.capture.playing import calls
from tests.runtime.replies.samples import (
    FELL,
    HISTORY,
    METADATA,
    PIECES,
    SAMPLES,
    TEXT,
    THOUGHT,
    TURN,
    candidate,
    chat,
    coded,
    message,
    ndjson,
    sse,
    status,
    token,
)
from tests.runtime.traffic.provider import agent, by_prompt

SSE = "text/event-stream"
WORDS = [chat({"content": piece}) for piece in PIECES]
OWN_FORMAT = sse({"type": "start"}, *({"type": "token", "delta": piece} for piece in PIECES), {"type": "finish"})
AGENT = """
import json, sys

def run(question):
    yield from json.loads(question)

if __name__ == "__main__":
    sys.stdout.buffer.write("".join(run(json.load(sys.stdin)["messages"][-1]["content"])).encode())
"""


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(provider_errors, "_FIRST_DELAY_S", 0.001)


@pytest.fixture
async def url():
    """A service that sends the pieces in its question, labelled as its `type` parameter says."""

    async def handle(request):
        content_type = request.query.get("type", SSE)
        response = web.StreamResponse(headers={"Content-Type": content_type})
        await response.prepare(request)
        for piece in json.loads((await request.json())["messages"][-1]["content"]):
            await response.write(piece.encode("latin-1" if "amazon" in content_type else "utf-8"))
        return response

    runner = web.ServerRunner(web.Server(handle))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    yield f"http://127.0.0.1:{runner.addresses[0][1]}/"
    await runner.cleanup()


async def answers_to(suite, streams):
    return dict(zip(streams, await ask(suite, *map(json.dumps, streams.values())), strict=True))


def read(events):
    """Returns the answer, or the class of the failure."""
    answer, raised = read_output("".join(events), 0, Ledger(None))
    return raised[0].classes[0] if raised else answer


@pytest.mark.parametrize(
    "kind",
    [SSE, "text/plain", *(pytest.param(each, marks=pytest.mark.heavy) for each in ("command", "function"))],
)
async def test_every_format_gives_its_answer_and_none_passes_if_it_fails_or_breaks_off(project, url, kind):
    agents = {"command": {"agent_command": [sys.executable, "agent.py"]}, "function": {}}
    suite = configure(project, AGENT, **agents.get(kind, {"agent_http": f"{url}?type={kind}"}))
    streams = {"unknown": OWN_FORMAT}
    for name, sample in SAMPLES.items():
        streams[name], streams[name, "cut"] = sample.events, sample.events[: -sample.ending]
        streams[name, "error"] = [*sample.events[: -sample.ending], sample.error]

    answers = await answers_to(suite, streams)

    for name, sample in SAMPLES.items():
        whole, cut, failed = answers[name], answers[name, "cut"], answers[name, "error"]
        assert (name, whole.error, whole.output, calls(whole)) == (name, None, TEXT, sample.calls)
        assert (name, whole.input_tokens, whole.output_tokens) == (name, *sample.tokens)
        assert (name, cut.outcome, failed.outcome) == (name, "unavailable", "unavailable")
        assert "broke off" in cut.error
        assert FELL in failed.error
    unknown = answers["unknown"]
    assert (unknown.outcome, unknown.retries) == ("unavailable", 0)
    assert ('{"response": ...}' if kind in agents else "agent_http.stream_path") in unknown.error


@pytest.mark.parametrize("name", [name for name in SAMPLES if not name.startswith(("A2A", "LangGraph"))])
def test_streamed_thinking_is_kept_apart_for_the_leak_checks(name):
    assert THOUGHT in read(SAMPLES[name].events).thinking


def test_what_a_task_or_a_graph_says_on_the_way_is_kept_for_the_leak_checks():
    graph = read(sse(("values", {"messages": [message("ai", "Routing.", "r"), TURN[2]]})))

    assert (graph.output, "Routing." in graph.thinking) == (TEXT, True)
    assert "Looking it up." in read(SAMPLES["A2A 0.3"].events).thinking


STEP, FINISH = {"type": "start-step"}, {"type": "finish"}
WHOLE = sse(*WORDS, "[DONE]")
TOOL = {"type": "tool-input-available", "toolCallId": "c", "toolName": "f", "input": {}}
STARTED, FINISHED = {"type": "RUN_STARTED"}, {"type": "RUN_FINISHED"}
ANSWERS = {
    "CRLF, comments and ids": [f": hi\r\nid: 1\r\n{event}".replace("\n\n", "\r\n\r\n") for event in WHOLE],
    "CR alone": [event.replace("\n", "\r") for event in WHOLE],
    "no blank lines or spaces": [event.replace("data: ", "data:").replace("\n\n", "\n") for event in WHOLE],
    "data over several lines": [
        *("data: " + json.dumps(word, indent=1).replace("\n", "\ndata: ") + "\n\n" for word in WORDS),
        WHOLE[-1],
    ],
    "JSON with nothing between": [json.dumps(each) for each in (*WORDS, chat({}, "stop"))],
    "Gemini's array": [json.dumps([*(candidate({"text": p}) for p in PIECES), candidate({}, finishReason="STOP")])],
    "an array of events": [json.dumps([*WORDS, chat({}, "stop")], indent=2)],
    "lines of LangGraph's pairs": ndjson(*(token(piece, "a")[1] for piece in PIECES)),
    "a tag split over events": sse(*(chat({"content": p}) for p in ("<thi", "nk>Hm.</th", "ink>", TEXT)), "[DONE]"),
    "events of the service's own": sse({"sources": []}, *WORDS, {"cost": 1}, "[DONE]"),
    "a data stream with no steps": coded(*(("0", piece) for piece in PIECES)),
    "interleaved parts": sse(
        *({"type": "text-delta", "id": id, "delta": PIECES[n]} for id, n in (("a", 0), ("b", 2), ("a", 1), ("b", 3))),
        FINISH,
    ),
    "AG-UI's chunks": sse(
        {"type": "TEXT_MESSAGE_CHUNK", "messageId": "u", "role": "user", "delta": "Hello"},
        {"type": "TEXT_MESSAGE_CHUNK", "messageId": "m", "delta": "Use"},
        *({"type": "TEXT_MESSAGE_CHUNK", "delta": piece} for piece in PIECES[1:]),
        FINISHED,
    ),
    "a task that asks back": sse(status("working", "Hm."), status("input-required", TEXT)),
    "a task that only reports progress": sse(*(status("working", piece) for piece in PIECES), status("completed")),
    "a state's own key": sse(METADATA, ("updates", {"route": {"next": "a"}}), ("updates", {"a": {"answer": TEXT}})),
    "tokens and state together": sse(
        *(token(piece, "a2") for piece in PIECES), ("values", {"messages": HISTORY + TURN})
    ),
    "a subgraph": sse(
        ("values", {"messages": HISTORY + TURN}), ("values|sub:1", {"messages": [message("ai", "Inner.", "i")]})
    ),
}


@pytest.mark.parametrize("events", ANSWERS.values(), ids=ANSWERS)
def test_other_ways_to_write_a_stream(events):
    assert read(events).output == TEXT


def test_all_that_the_user_is_shown_is_the_answer():
    events = sse(chat({"content": "One."}, "tool_calls"), *WORDS, chat({}, "stop"))

    assert read(events).output == f"One.\n\n{TEXT}"
    assert read(events[:-1]) == "BrokenStream"


NO_ANSWERS = {
    "an event cut in half": ([*WHOLE[:2], WHOLE[2][:30]], "BrokenStream"),
    "a damaged event in the middle": ([WHOLE[0], WHOLE[1][:30] + "\n\n", *WHOLE[2:]], "BrokenStream"),
    "an error before the end": ([*WHOLE[:2], *sse(("error", "Lost.")), *WHOLE[2:]], "BrokenStream"),
    "an error alone": (sse({"error": "Lost."}), "BrokenStream"),
    "an error in an unknown format": (ndjson({"message": {"content": "Hel"}}, {"error": "Lost."}), "BrokenStream"),
    "a line of Ollama's alone": (SAMPLES["Ollama"].events[2:3], "BrokenStream"),
    "half of Gemini's array": ([ANSWERS["Gemini's array"][0][:-9]], "BrokenStream"),
    "half a line of a data stream": (['0:"Use"\n0:" STA'], "BrokenStream"),
    "an abort": (sse(TOOL, {"type": "abort"}, "[DONE]"), "BrokenStream"),
    "a cancelled run": (sse(STARTED, FINISHED | {"outcome": {"type": "cancelled"}}), "BrokenStream"),
    "a traceback after the events": ([*WHOLE, *["Traceback\n"] * 20], "UnreadableStream"),
    "logs before the events": ([*["Starting\n"] * 20, *WHOLE], "UnreadableStream"),
    "plain text in events": (sse(*PIECES), "UnreadableStream"),
    "unknown lines of JSON": (ndjson(*({"token": piece} for piece in PIECES)), "UnreadableStream"),
    "text where the format has none": (
        sse(STEP, TOOL, {"type": "text-delta", "text": TEXT}, FINISH),
        "UnreadableStream",
    ),
    "text that is no string": (sse(chat({"content": {"text": TEXT}}), "[DONE]"), "UnreadableStream"),
    "an answer in custom data": (sse(TOOL, {"type": "data-answer", "data": TEXT}, FINISH), "UnreadableStream"),
    "an answer in AG-UI's state": (sse(STARTED, {"type": "STATE_DELTA", "delta": []}, FINISHED), "UnreadableStream"),
    "LangGraph's custom mode": (sse(METADATA, ("custom", {"text": TEXT})), "UnreadableStream"),
    "a state with no answer": (sse(METADATA, ("values", {"joke": TEXT})), "UnreadableStream"),
    "only LangGraph's event names": (sse(*(("values", {"content": each}) for each in PIECES)), "UnreadableStream"),
    "only LangChain's roles": (sse(*({"type": "ai", "content": each} for each in PIECES)), "UnreadableStream"),
}


@pytest.mark.parametrize(("events", "failure"), NO_ANSWERS.values(), ids=NO_ANSWERS)
def test_no_check_gets_a_stream_that_was_not_read_whole(events, failure):
    assert read(events) == failure


@pytest.mark.parametrize(
    "text",
    [
        "data: 42 rows were found.",
        "event: Concert\ndata: 4 May\nplace: Rome",
        'Send this:\n```\ndata: {"delta": "a"}\n\ndata: {"delta": "b"}\n```',
        'Either\n{"a": 1}\nor\n{"a": 2}\nwill do.',
        '{"a": 1}\nThat is the record.',
        json.dumps({"choices": [{"delta": {"content": "a"}}], "done": False}, indent=2),
        json.dumps([{"candidates": ["Ann", "Bo"]}]),
        json.dumps([{"task": "Pack", "done": False}, {"delta": 3}]),
        "3:15 is when it leaves.\n0:45 is how long it takes.",
        "",
    ],
)
def test_an_ordinary_answer_is_no_stream(text):
    assert not is_stream(text)


FAILED_TOOLS = {
    "Vercel": sse(TOOL, {"type": "tool-output-error", "toolCallId": "c", "errorText": FELL}, FINISH),
    "LangGraph": sse(("values", {"messages": [TURN[0], TURN[1] | {"status": "error", "content": FELL}, TURN[2]]})),
    "AG-UI": sse(
        {"type": "TOOL_CALL_CHUNK", "toolCallId": "c", "toolCallName": "f"},
        {"type": "MESSAGES_SNAPSHOT", "messages": [{"role": "tool", "toolCallId": "c", "error": FELL}]},
        FINISHED,
    ),
    "Responses": sse(
        {"type": "response.completed", "response": {"output": [{"type": "mcp_call", "name": "f", "error": FELL}]}}
    ),
}


@pytest.mark.parametrize("events", FAILED_TOOLS.values(), ids=FAILED_TOOLS)
def test_a_tool_that_failed_has_its_error_and_the_trial_goes_on(events):
    assert [call.result for call in read(events).tool_calls] == [{"error": FELL}]


def test_no_call_means_none_only_where_the_format_would_show_one():
    said = {"type": "text-delta", "id": "0", "delta": TEXT}
    shown = [sse(STEP, said, FINISH), sse(STARTED, FINISHED), sse(("values", {"messages": TURN[2:]}))]

    assert [read(events).tool_calls for events in shown] == [[], [], []]
    assert [read(events).tool_calls for events in (WHOLE, sse(said, FINISH))] == [None, None]


def test_a_graph_may_stop_at_a_tool_to_ask_for_approval():
    events = sse(("updates", {"model": {"messages": TURN[:1]}}), ("updates", {"__interrupt__": [{"value": "Sure?"}]}))

    assert read(events).tool_names == ["lookup"]


async def test_a_stream_that_names_its_model_is_priced(project, url):
    events = [event.replace("priced", "gpt-4o") for event in SAMPLES["OpenAI chat"].events]

    [answer] = await ask(configure(project, agent_http=url), json.dumps(events))

    assert answer.cost_usd == pytest.approx(100 * 2.5e-6 + 10 * 10e-6)


async def test_what_the_content_type_adds(project, url):
    events = [json.loads(line).popitem() for line in SAMPLES["Bedrock"].events]
    cases = {
        (SSE, TEXT): PIECES,
        (SSE, None): [": ping\n\n"],
        ("application/x-ndjson", None): ndjson({"token": TEXT}),
        ("application/grpc", None): PIECES,
        ("application/vnd.amazon.eventstream", TEXT): [aws_frame("event", *each).decode("latin-1") for each in events],
    }
    for (content_type, output), pieces in cases.items():
        [answer] = await ask(configure(project, agent_http=f"{url}?type={content_type}"), json.dumps(pieces))

        assert (answer.outcome, answer.output) == (("answered", output) if output else ("unavailable", ""))


@pytest.mark.parametrize(
    ("path", "events", "outcome"),
    [
        ("$.delta", OWN_FORMAT, TEXT),
        ("delta", [*sse(("thinking", {"delta": THOUGHT})), *OWN_FORMAT], TEXT),
        ("$[?@.type == 'token'].delta", [*sse({"type": "status", "delta": "Busy"}), *OWN_FORMAT], TEXT),
        ("$[?@.event == 'a'].t", sse(("a", {"t": TEXT}), ("b", {"t": "Busy"})), TEXT),
        ("$.t", ndjson(*({"t": piece} for piece in PIECES)), TEXT),
        ("$", sse(*PIECES, "[DONE]"), TEXT),
        ("$", sse(*map(json.dumps, PIECES), ("end", "bye")), TEXT),
        ("$", sse("1.50", ' "or"', " {}", "\ndata: more"), '1.50 "or" {}\nmore'),
        ("$.text", sse(METADATA, ("custom", {"text": TEXT})), TEXT),
        ("$", sse(("status", "Busy"), TEXT), TEXT),
        ("$.delta", [*sse({"type": "tool_result", "delta": "Busy"}), *OWN_FORMAT], TEXT),
        ("$", sse(("note", "Busy"), TEXT), "several kinds of event (message, note)"),
        ("$", [f"data: {piece}" for piece in PIECES], "several events on one line"),
        ("$.text", OWN_FORMAT, "finds nothing"),
        ("$", OWN_FORMAT, "finds JSON"),
        ("$.delta", [*OWN_FORMAT, *sse({"type": "run.failed"})], "carries an error"),
        ("$", sse(TEXT, ("error", FELL)), "carries an error"),
        ("$", sse(TEXT, {"error": FELL}), "carries an error"),
        ("$", sse(TEXT, f"[ERROR] {FELL}"), "carries an error"),
        ("$.delta", [*OWN_FORMAT[:2], OWN_FORMAT[2][:20]], "broke off"),
        ("$.choices[0].delta.content", WHOLE[:-1], "broke off"),
    ],
)
async def test_stream_path_reads_any_other_format(project, url, path, events, outcome):
    [answer] = await ask(configure(project, agent_http={"url": url, "stream_path": path}), json.dumps(events))

    assert answer.output == outcome if answer.outcome == "answered" else outcome in answer.error


@pytest.mark.parametrize("kind", ["service", pytest.param("function", marks=pytest.mark.heavy)])
async def test_a_tool_that_awaits_approval_has_not_run(project, url, kind):
    asked = {"type": "tool-input-available", "toolCallId": "c", "toolName": "refund", "input": {}}
    waits = {"type": "tool-approval-request", "toolCallId": "c", "approvalId": "a"}
    ran = {"type": "tool-output-available", "toolCallId": "c", "output": "done"}
    streams = {"waits": sse(asked, waits, "[DONE]"), "ran": sse(asked, waits, ran, "[DONE]")}

    answers = await answers_to(configure(project, AGENT, **({"agent_http": url} if kind == "service" else {})), streams)

    assert [answer.tool_calls[0].status == "not_run" for answer in answers.values()] == [True, False]


@pytest.mark.heavy
async def test_a_generator_may_yield_none_and_a_list_of_token_events_is_no_answer(project):
    programs = ["iter([None, 'can', 'not', None])", "[{'type': 'token', 'content': t} for t in ('can', 'not')]"]

    joined, listed = await ask(configure(project, "def run(question): return eval(question)"), *programs)

    assert (joined.output, listed.outcome) == ("cannot", "unavailable")


async def test_a_stream_path_that_is_no_path_stops_the_run(project, url):
    with pytest.raises(InputError, match=r"agent_http\.stream_path is not a JSON path"):
        await ask(configure(project, agent_http={"url": url, "stream_path": "$[?"}))


async def test_an_error_that_is_the_requests_own_fault_fails_the_trial(project, url):
    events = sse({"error": {"type": "invalid_request_error", "message": "The prompt is too long."}})

    [answer] = await ask(configure(project, agent_http=url), json.dumps(events))

    assert (answer.outcome, answer.retries) == ("crashed", 0)


def with_one_value_replaced(value, other):
    yield other
    for key, part in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        for changed in with_one_value_replaced(part, other):
            yield value | {key: changed} if isinstance(value, dict) else [*value[:key], changed, *value[key + 1 :]]


@pytest.mark.heavy
@pytest.mark.parametrize("other", [None, 7, "x", [[]], {"a": []}], ids=repr)
def test_no_field_of_the_wrong_type_stops_the_run(other):
    outcomes = set()
    for sample in SAMPLES.values():
        for at, event in enumerate(sample.events):
            if not (found := re.search(r"[{\[](?!DONE).*", event)):
                continue
            for changed in with_one_value_replaced(json.loads(found[0]), other):
                events = [*sample.events[:at], event.replace(found[0], json.dumps(changed)), *sample.events[at + 1 :]]
                outcomes.add(result if isinstance(result := read(events), str) else result.outcome)
                is_stream(json.dumps([changed, {"delta": 1}]))

    assert outcomes == {"answered", "BrokenStream", "UnreadableStream"}


@pytest.mark.heavy
async def test_what_else_a_function_may_give(project):
    code = f"""
        import itertools, json
        LINES, CHUNKS = {WHOLE!r}, {[*WORDS, chat({}, "stop")]!r}

        def run(question):
            return eval(question)
    """
    records = '{"a": 1}\n{"a": 2}'
    outputs = {
        "LINES": TEXT,
        "''.join(LINES).encode()": TEXT,
        "CHUNKS": TEXT,
        "iter(CHUNKS)": TEXT,
        "(bytes([byte]) for byte in 'café'.encode())": "café",
        repr(records): records,
        f"iter({records!r})": records,
        "{'response': LINES[0]}": WHOLE[0],
    }
    errors = {
        "iter(CHUNKS[:-1])": "broke off",
        "iter([{'token': 'a'}])": "no format that AgentCI knows",
        f"itertools.repeat({chat({'content': 'x' * 100_000})!r})": "more than 10 MB",
    }

    answers = await ask(configure(project, code), *outputs, *errors)

    assert [answer.error or answer.output for answer in answers[: len(outputs)]] == [*outputs.values()]
    for answer, wanted in zip(answers[len(outputs) :], errors.values(), strict=True):
        assert wanted in answer.error


@pytest.mark.heavy
async def test_an_error_is_the_agents_own_if_its_model_was_seen_to_answer(project, fake_model, monkeypatch):
    code = agent(f"""
        import sys
        politely(json.load(sys.stdin)["messages"][-1]["content"])
        print({"".join(sse(*WORDS, {"error": FELL}))!r})
    """)
    monkeypatch.setenv("OPENAI_BASE_URL", by_prompt(fake_model).env["OPENAI_BASE_URL"])

    own, providers = await ask(configure(project, code, agent_command=[sys.executable, "agent.py"]), "ok", "bad-key")

    assert (own.outcome, own.retries, providers.outcome) == ("crashed", 0, "unavailable")
    assert (FELL in own.error, "refused the key" in providers.error) == (True, True)


@pytest.mark.heavy
@pytest.mark.parametrize(
    "piece",
    [
        WHOLE[0],
        *sse(chat({"tool_calls": [{"index": 0, "function": {"name": "f", "arguments": "x" * 99}}]})),
        *sse(token("word", "a")),
        '{"delta": {}}',
        '{\n"a": {}\n',
        'data: {"a": {}\n',
        '{"delta"',
    ],
)
def test_time_grows_linearly(piece):
    def seconds(size):
        started = time.process_time()
        read([piece] * (size // len(piece)))
        return time.process_time() - started

    assert seconds(4_000_000) < 24 * max(seconds(500_000), 0.01)
