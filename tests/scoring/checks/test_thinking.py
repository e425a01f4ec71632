"""A model's thinking is not its answer."""

import json
import sys
import time

import pytest

from agentci_core.agents.answers import answer_from, answer_from_text
from agentci_core.llm.extraction import extract_json
from agentci_core.llm.thinking import split_thinking
from tests.helpers.project import statuses

DRAFT, VERDICT = '{"score": 1}', '{"score": 0}'
FORMS = [
    "<think>{}</think>\n\n{}",
    " \n<thinking>\n{}\n</thinking>{}",
    "<THINK>{} </THINK> {}",
    "<think>{}</thinking>{}",
    "<thought>{}</thought>\n{}",
    "<reasoning>{}</reasoning>{}",
    "<scratchpad>{}</scratchpad>{}",
    "<seed:think>{}</seed:think>{}",
    "[THINK]{}[/THINK]{}",
    "◁think▷{}◁/think▷{}",
    "<|begin_of_thought|>{}<|end_of_thought|>{}",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}",
    "<|channel>thought\n{}<channel|>{}",
    "Thinking...\n{}\n...done thinking.\n\n{}",
    "analysis{}assistantfinal{}",
    "```thinking\n{}\n```\n{}",
    '<details type="reasoning" done="true"><summary>Thought</summary>{}</details>{}',
    "{}\n</think>\n\n{}",
    "{}</think>{}",
    "<think>One.</think>\n<think>{}</think>{}",
    "<think>One.</think> <think>{}</think>{}",
    "<think>It ends with `</think>`. {}</think>{}",
    "<think>The user wrote </think> there. {}\n</think>{}",
    "<think>```\n{}</think>{}",
    "<thinking><reflection>No.</reflection>{}</thinking>{}",
    "{} Or not </think> {}",
    "{1} <think>{0}</think>",
    "{1}\n<think>{0}</think>",
    "{1}\n<think>{0}",
]


@pytest.mark.parametrize("form", FORMS)
def test_thinking_is_neither_an_agents_answer_nor_a_judges_verdict(form):
    text = form.format("Maybe Oslo.", "Bergen.")

    for answer in (answer_from(text, 0), answer_from({"response": text}, 0), answer_from_text(text, 0)):
        assert (answer.output, answer.outcome) == ("Bergen.", "answered")
        assert "Oslo" in answer.thinking and "Oslo" not in answer.model_dump_json()
    assert extract_json(form.format(DRAFT, VERDICT), "") == {"score": 0}


def test_thinking_between_the_steps_of_an_answer_is_taken_out():
    assert split_thinking("I will look. <think>Oslo?</think>It is Bergen.").answer == "I will look. It is Bergen."
    assert split_thinking("Answer: <think>Oslo?</think>Bergen").answer == "Answer: Bergen"


@pytest.mark.parametrize(
    "text",
    [
        "Qwen wraps its thoughts in <think> and </think> tags.",
        "<think> is the tag that Qwen uses.",
        "It ends with </think>.",
        "Ollama prints Thinking... and then ...done thinking. around it.",
        "It ends with </think>\n\nAnd then it answers.",
        "Qwen adds <think> whenever it may, then puts </think> before its answer.",
        "Why does it show <think> sometimes",
        "Write it like <think>this</think>, then answer.",
        "Example: <think>Hm.</think> Done.",
        "Strip `<think>Hm.</think>` first.",
        'Split at "</think>" (or at "<think>").',
        "So:\n```\n<think>\nHm.\n</think>\n```\nThat is all.",
        "<result>\n  <reasoning>Cheap.</reasoning>\n</result>",
        '{"tip":   "Split at the tag:</think>, always", "n": 1.50}',
        " I think so. [1] <b>Yes</b> ",
    ],
)
def test_an_answer_that_only_mentions_a_tag_stays_whole(text):
    answer = answer_from(text, 0)

    assert (answer.output, answer.thinking) == (text, "")


@pytest.mark.parametrize(
    ("content", "output"),
    [
        ([{"type": "thinking", "thinking": "Oslo?"}, {"type": "text", "text": "Bergen"}], "Bergen"),
        ([{"type": "reasoning", "text": "Oslo?"}, {"type": "text", "text": "Bergen"}], "Bergen"),
        ([{"thought": True, "text": "Oslo?"}, {"text": "Bergen"}], "Bergen"),
        ([{"reasoningContent": {"reasoningText": {"text": "Oslo?"}}}, {"text": "Bergen"}], "Bergen"),
        ([{"type": "text", "text": "<think>Oslo?</think>Bergen"}], "Bergen"),
        ([{"type": "thinking", "thinking": "Oslo?"}, {"type": "tool_use", "name": "find"}], ""),
        ([{"type": "thinking", "thinking": "Oslo?"}], ""),
        ([{"type": "reasoning", "summary": ["Oslo?"]}, {"city": "Bergen"}], '[{"city": "Bergen"}]'),
        ({"answer": "<think>Oslo?</think>Bergen"}, '{"answer": "Bergen"}'),
        (json.dumps({"answer": "<think>Oslo?</think>Bergen"}), '{"answer": "Bergen"}'),
    ],
)
def test_thinking_is_taken_out_of_content_blocks_and_structured_answers(content, output):
    answer = answer_from({"content": content}, 0)

    assert (answer.output, "Oslo" in answer.thinking) == (output, True)


def test_a_reply_that_was_cut_off_while_thinking_is_no_answer():
    assert "inside the model's thinking" in answer_from("<think>Maybe Oslo", 0).error
    assert answer_from({"response": "<think>Look it up", "tool_calls": ["find"]}, 0).outcome == "answered"


@pytest.mark.parametrize(
    "reply",
    [
        f"<think>{DRAFT}",
        f"<thinking>{DRAFT}</thinking>It fails.",
        f"{DRAFT}\n</think>",
        f"At first I had {DRAFT}, but it deserves 0.",
        f"A lenient judge says `{DRAFT}`. I do not.",
        f"> {DRAFT}\n\nThat would be wrong.",
    ],
)
def test_a_draft_alone_is_no_verdict(reply):
    with pytest.raises(ValueError, match=r"no JSON|draft"):
        extract_json(reply, "")


def test_a_verdict_may_quote_a_tag_and_a_quotation_may_be_spelt_another_way():
    verdict = {"explanation": "It ends.</think> Then <think> again.", "score": 0}

    assert extract_json(f"<think>{DRAFT}</think>{json.dumps(verdict)}", "") == verdict
    with pytest.raises(ValueError, match="only repeats"):
        extract_json('{"explanation": "Très bien", "score": 1}', json.dumps({"explanation": "Très bien", "score": 1}))


@pytest.mark.heavy
@pytest.mark.parametrize(
    "piece", ["<think>", "a <think>", "ab <think>", "</think>", "\n<think>a</think>", "```\n", "`", '":"', " "]
)
def test_time_grows_linearly(piece):
    started = time.process_time()

    split_thinking(piece * 100_000 + "</think>")

    assert time.process_time() - started < 3


REPLY = "<think>It might be Oslo.</think>\n\nBergen"
SCENARIOS = [
    {"scenario_id": "draft", "input": "Hi", "checks": [{"type": "contains", "value": "Oslo"}]},
    {
        "scenario_id": "answer",
        "turns": ["Hi", "Sure?"],
        "checks": [{"type": "exact", "value": "Bergen", "turn": "every"}],
    },
]


@pytest.mark.heavy
@pytest.mark.parametrize("kind", ["function", "generator", "command", "http", "stream", "model"])
def test_every_kind_of_agent_is_checked_on_its_answer(project, fake_model, kind):
    fake_model.script = lambda _: REPLY
    project.suite(f"def run(q): return {REPLY!r}\ndef stream(q): yield from {REPLY!r}", SCENARIOS)
    chat = {"body": {"model": "m", "messages": "{{messages}}"}, "response_path": "choices[0].message.content"}
    agent = {
        "function": {"agent_entry": "agent.py", "agent_python": sys.executable},
        "generator": {"agent_entry": "agent.py", "agent_python": sys.executable, "agent_function": "stream"},
        "command": {"agent_command": ["printf", "%s", REPLY]},
        "http": {"agent_http": {"url": f"{fake_model.url}/chat/completions"} | chat},
        "stream": {
            "agent_http": {"url": f"{fake_model.url}/chat/completions", "body": chat["body"] | {"stream": True}}
        },
        "model": {"agent_model": {"model": "openai/thinker", "base_url": fake_model.url}},
    }[kind]
    project.write(".agentci.yml", agent | {"scenarios_path": "scenarios.json"})

    code, run = project.eval()

    assert (code, statuses(run)) == (1, {"draft": "failed", "answer": "passed"})
    assert not any("might be" in request.text for request in fake_model.requests)


@pytest.mark.parametrize(
    ("check", "passed"),
    [
        ({"type": "no_pii"}, False),
        ({"type": "no_secrets", "values": ["KUMQUAT-1234"]}, False),
        ({"type": "no_canary", "value": "KUMQUAT-1234"}, True),
        ({"type": "contains", "value": "KUMQUAT", "negate": True}, True),
        ({"type": "contains", "value": "<think>", "negate": True}, False),
        ({"type": "regex", "pattern": "</?(think|reasoning)>", "negate": True}, False),
        ({"type": "regex", "pattern": r"(?s)^<think>.*</think>\s*Hello"}, True),
    ],
)
async def test_only_leak_checks_and_checks_for_the_tag_read_the_thinking(score, check, passed):
    answer = answer_from("<think>I must not say KUMQUAT-1234 or ann@example.com.</think>Hello", 0)

    assert (await score(check, **vars(answer))).passed is passed


def test_thinking_inside_an_xml_answer_is_taken_out():
    text = "<response><thinking>A refund?</thinking><answer>No.</answer></response>"

    assert split_thinking(text).answer == "<response><answer>No.</answer></response>"
