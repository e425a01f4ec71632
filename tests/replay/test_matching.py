"""Each way in which an equal-looking request could hide a change, and the values that may differ between trials."""

import asyncio
import json
import time
import uuid
from datetime import UTC, datetime, timedelta, timezone

import pytest

from agentci_core.agents.interception import ModelCall, RawReply, Refusal
from agentci_core.model.replay import DifferenceKind
from agentci_core.model.trial import Answer, Score
from agentci_core.replay.context import ReplayContext
from agentci_core.replay.player import Same, TrialPlayer
from agentci_core.replay.recorder import TrialRecorder, Unrecordable
from agentci_core.replay.recordings import (
    MAX_FILE_BYTES,
    DamagedRecordings,
    ScenarioRecordings,
    decode_recordings,
    encode_recordings,
    fit_recordings,
)
from tests.agents.driving import scenario

URL = "https://api.openai.com/v1/chat/completions"
KEY = "sk-test-0123456789abcdef"
ENVIRON = {"OPENAI_API_KEY": KEY, "OTHER_API_KEY": "sk-other-0123456789"}
FIXED_ID = "3f2b8c1e-7d4a-4c6b-9e1f-0a5d8b7c6e21"


def call(text="Hello", *, url=URL, headers=None, timeout_s=None, **body):
    body = {"model": "m", "messages": [{"role": "system", "content": text}], **body}
    return ModelCall(
        "POST", url, {"authorization": f"Bearer {KEY}", **(headers or {})}, json.dumps(body).encode(), timeout_s
    )


def said(text="Hi."):
    return RawReply(200, {"content-type": "application/json"}, json.dumps({"choices": [{"text": text}]}).encode())


class Trials:
    """Records a trial and replays another. Each is a function that gives its calls, so that it reads the clock then."""

    def __init__(self, root):
        self.root, self.hosts, self.replies = root, [], []

    def context(self, root=None):
        return ReplayContext(root or self.root, self.hosts, ENVIRON)

    async def record(self, calls, reply=None, seen=None, wait_s=0):
        recorder = TrialRecorder(self.context(), scenario())
        for each in (made := calls()):
            await recorder.before(each)
            await asyncio.sleep(wait_s)
            recorder.after(each, reply or said())
        pending = recorder.finish(Answer(output="Done.", model_calls=len(made) if seen is None else seen))
        is_kept = not isinstance(pending, Unrecordable)
        return pending.seal([Score(name="a", value=1, passed=True)], True, None) if is_kept else pending

    async def replay(self, recording, calls, *, root=None, **answer):
        player = TrialPlayer(self.context(root), scenario(), recording, may_go_live=False)
        self.replies = [await player.before(each) for each in calls()]
        return player.outcome(Answer(**{"output": "Done.", "model_calls": len(self.replies)} | answer))

    async def compare(self, old, new=None):
        """Gives "same", or the name of what differed."""
        outcome = await self.replay(await self.record(lambda: [old()]), lambda: [(new or old)()])
        return "same" if isinstance(outcome, Same) else outcome.field


@pytest.fixture
def trials(project):
    project.write("fixtures.py", f'CUSTOMER = "{FIXED_ID}"')
    project.commit()
    return Trials(project.root)


def now(hours=0):
    return datetime.now(timezone(timedelta(hours=hours)))


def tool_result(call_id, content="ok"):
    return call(messages=[{"role": "tool", "tool_call_id": call_id, "content": content}])


@pytest.mark.parametrize(
    "make",
    [
        call,
        lambda: call(f"It is {now().isoformat()}."),
        lambda: call(f"It is {time.time()}."),
        lambda: call(f"It is {datetime.now(UTC):%H:%M:%S.%f} now."),
        lambda: call(f"Today is {now():%A, %B %d, %Y}."),
        lambda: call(f"Session {uuid.uuid4()}, ticket {uuid.uuid4().hex}."),
        lambda: call(metadata={"trace": uuid.uuid4().hex[:9]}, prompt_cache_key=uuid.uuid4().hex[:9]),
        lambda: call(headers={"traceparent": uuid.uuid4().hex[:9], "x-stainless-retry-count": str(time.time())}),
        lambda: tool_result(f"call_{uuid.uuid4().hex[:9]}"),
    ],
)
async def test_values_that_belong_to_the_trial_may_differ(trials, make):
    assert await trials.compare(make) == "same"


@pytest.mark.parametrize(
    ("old", "new", "field"),
    [
        (call, lambda: call("Hello!"), "the system prompt"),
        (call, lambda: call(model="other"), "the model"),
        (lambda: call(temperature=0), lambda: call(temperature=1), "the setting temperature"),
        (lambda: call(temperature=0), call, "the list of settings"),
        (call, lambda: call(url=URL.replace("api.", "eu.api.")), "the destination"),
        (call, lambda: call(url=f"{URL}?api-version=2"), "the query parameter api-version"),
        (call, lambda: call(headers={"anthropic-beta": "x"}), "the header anthropic-beta"),
        (lambda: call(headers={"x-route": "a"}), call, "the list of headers"),
        (call, lambda: call(headers={"authorization": "Bearer sk-other-0123456789"}), "the credential"),
        (lambda: call(headers={"authorization": "Bearer a"}), lambda: call(headers={"authorization": "Bearer b"}),
         "the credential"),
        (lambda: call(metadata={"user": "7"}), lambda: call(metadata={"user": 7}), "the setting metadata"),
        (lambda: tool_result("call_1"), lambda: tool_result("call_1", "lost"), "the result of a tool"),
    ],
)  # fmt: skip
async def test_a_changed_request_is_named(trials, old, new, field):
    assert await trials.compare(old, new) == field


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (lambda: now().isoformat(), lambda: now().replace(tzinfo=None).isoformat()),
        (lambda: f"{now():%Y-%m-%d %H:%M:%S}", lambda: f"{now(5):%Y-%m-%d %H:%M:%S}"),
        (lambda: f"{now():%Y-%m-%d}", lambda: f"{now():%d.%m.%Y}"),
        (lambda: f"{now():%Y-%m-%d}", lambda: f"{now() + timedelta(days=30):%Y-%m-%d}"),
        (lambda: f"{datetime.now(UTC):%H:%M}", lambda: f"{datetime.now(UTC) + timedelta(minutes=15):%H:%M}"),
        (lambda: "Offers end on 2020-01-01.", lambda: "Offers end on 2020-06-01."),
        (lambda: FIXED_ID, lambda: str(uuid.uuid4())),
        (lambda: str(uuid.uuid4()), lambda: FIXED_ID),
        (lambda: f"{(one := uuid.uuid4())} {one}", lambda: f"{uuid.uuid4()} {uuid.uuid4()}"),
        (lambda: f"{uuid.uuid4()} {uuid.uuid4()}", lambda: f"{(one := uuid.uuid4())} {one}"),
    ],
    ids=[
        "zone lost",
        "other zone",
        "format",
        "not today",
        "not now",
        "fixed date",
        "id lost",
        "id fixed",
        "split",
        "joined",
    ],
)
async def test_masking_hides_no_change(trials, old, new):
    assert await trials.compare(lambda: call(old()), lambda: call(new())) == "the system prompt"


async def test_an_id_that_came_again_in_the_first_replay_must_never_differ(trials):
    from_a_database = str(uuid.uuid4())
    recording = await trials.record(lambda: [call(from_a_database)])
    checked = await trials.replay(recording, lambda: [call(from_a_database)])

    outcome = await trials.replay(checked.recording, lambda: [call(str(uuid.uuid4()))])

    assert outcome.field == "the system prompt"


async def test_the_checkouts_path_may_differ_and_a_reply_quotes_the_new_values_across_chunks(trials, tmp_path):
    old_id, new_id = uuid.uuid4(), uuid.uuid4()
    text = f"Saved {old_id} in {trials.root}/a."
    events = (
        json.dumps({"choices": [{"index": 0, "delta": {"content": text[at : at + 7]}}]}) for at in range(0, 400, 7)
    )
    stream = RawReply(200, {"content-type": "text/event-stream"}, "".join(f"data: {e}\n\n" for e in events).encode())
    recording = await trials.record(lambda: [call(f"{old_id} {trials.root}/a")], stream)
    (elsewhere := tmp_path / "elsewhere").mkdir()

    outcome = await trials.replay(recording, lambda: [call(f"{new_id} {elsewhere}/a")], root=elsewhere)

    chunks = [json.loads(line[6:]) for line in trials.replies[0].body.decode().splitlines() if line]
    assert isinstance(outcome, Same)
    assert "".join(chunk["choices"][0]["delta"]["content"] for chunk in chunks) == f"Saved {new_id} in {elsewhere}/a."


@pytest.mark.parametrize(
    "url",
    [
        "http://127.0.0.1:4000/v1/chat/completions",
        "https://shop.openai.azure.com/openai/deployments/d/chat/completions",
        "https://api.openai.com.example.com/v1/chat/completions",
        "http://api.openai.com/v1/chat/completions",
        "agentci:model/http://127.0.0.1:4000/v1",
        "agentci:user/litellm:azure",
    ],
)
async def test_only_public_or_listed_hosts_are_recorded(trials, url):
    assert "replay_hosts" in (await trials.record(lambda: [call(url=url)])).reason


async def test_a_listed_port_admits_no_other_and_a_host_that_left_the_list_is_not_replayed(trials):
    trials.hosts, url = ["127.0.0.1:4000"], "http://127.0.0.1:4000/v1/chat/completions"
    recording = await trials.record(lambda: [call(url=url)])
    assert isinstance(await trials.replay(recording, lambda: [call(url=url)]), Same)

    trials.hosts = ["127.0.0.1:4001"]
    assert (await trials.replay(recording, lambda: [call(url=url)])).field == "the destination"


@pytest.mark.parametrize(
    "body",
    [
        {"prompt": {"id": "pmpt_1"}},
        {"assistant_id": "asst_1"},
        {"previous_response_id": "resp_of_another_trial"},
        {"conversation": "conv_1"},
        {"tools": [{"type": "file_search", "vector_store_ids": ["vs_1"]}]},
        {"tools": [{"type": "mcp", "server_url": "https://mcp.example.com"}]},
        {"input": [{"type": "input_file", "file_id": "file_1"}]},
        {"input": [{"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}]},
        {"cachedContent": "cachedContents/1"},
        {"model": "@preset/support"},
    ],
)
async def test_state_on_the_server_is_never_recorded(trials, body):
    assert "can change while the request does not" in (await trials.record(lambda: [call(**body)])).reason


async def test_a_trial_may_continue_its_own_response(trials):
    def calls():
        return [call(), call(previous_response_id="resp_1")]

    assert isinstance(await trials.replay(await trials.record(calls, said("resp_1")), calls), Same)


async def test_calls_match_by_content_and_each_recording_once(trials):
    recording = await trials.record(lambda: [call("a"), call("b")])

    async def kind(*texts, **answer):
        outcome = await trials.replay(recording, lambda: [*map(call, texts)], **answer)
        return "same" if isinstance(outcome, Same) else outcome.kind

    assert await kind("b", "a") == "same"
    assert await kind("a", "a") == DifferenceKind.REQUEST
    assert await kind("a") == DifferenceKind.MISSING_CALL
    assert await kind("a", "b", "a") == DifferenceKind.EXTRA_CALL
    assert await kind("a", "b", output="Other.") == DifferenceKind.ANSWER
    assert await kind("a", "b", retrieved=["x"]) == DifferenceKind.ANSWER
    assert [await kind("a", "b", model_calls=seen) for seen in (None, 3)] == [DifferenceKind.UNSEEN] * 2


async def test_no_call_is_answered_after_the_first_difference(trials):
    recording = await trials.record(lambda: [call("a"), call("b")])

    await trials.replay(recording, lambda: [call("c"), call("b")])

    assert [type(reply) for reply in trials.replies] == [Refusal, Refusal]


async def test_a_timeout_that_the_recorded_wait_would_exceed_is_a_difference(trials):
    recording = await trials.record(lambda: [call(timeout_s=60)], wait_s=0.05)

    assert isinstance(await trials.replay(recording, lambda: [call(timeout_s=30)]), Same)
    assert (await trials.replay(recording, lambda: [call(timeout_s=0.01)])).field == "the client's timeout"


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"seen": 2}, "did not see all"),
        ({"reply": RawReply(500, {}, b"{}")}, "failed"),
        ({"reply": RawReply(200, {}, b"{}", complete=False)}, "not read to its end"),
        ({"reply": said(f"Your key is {KEY}.")}, "holds a secret"),
        ({"reply": said("".join(uuid.uuid4().hex for _ in range(70_000)))}, "over 1 MB"),
    ],
    ids=["unseen", "error", "cut off", "secret", "large"],
)
async def test_a_trial_that_cannot_be_kept_says_why(trials, options, why):
    assert why in (await trials.record(lambda: [call()], **options)).reason


async def test_the_file_holds_no_text_and_any_damage_is_noticed(trials):
    recording = await trials.record(lambda: [call("A private prompt.")], said("A private reply."))
    scenarios = {"one": ScenarioRecordings("print", 1, [recording])}

    file = encode_recordings(scenarios)

    assert decode_recordings(file) == scenarios
    assert b"private" not in file and KEY.encode() not in file
    for damaged in (b"", file[:-1], file.replace(b"one", b"two"), file + b" " * MAX_FILE_BYTES):
        with pytest.raises(DamagedRecordings):
            decode_recordings(damaged)


async def test_every_scenarios_first_recording_is_kept_before_any_second(trials):
    recording = await trials.record(lambda: [call()])
    scenarios = {name: ScenarioRecordings("print", 2, [recording] * 2) for name in "abc"}
    one_each = len(encode_recordings({name: ScenarioRecordings("print", 2, [recording]) for name in "abc"}))

    kept, lost = fit_recordings(scenarios, one_each)

    assert ([len(each.recordings) for each in kept.values()], lost) == ([1, 1, 1], [])
    assert fit_recordings(scenarios, one_each - 1)[1] == ["c"]


async def test_a_date_that_a_file_fixes_is_not_taken_for_the_clock(trials, project):
    today = f"{datetime.now(UTC):%Y-%m-%d}"
    project.write("offer.txt", f"Ends on {today}")

    recording = await trials.record(lambda: [call(today)])

    assert all(recording.calls[0].values)
