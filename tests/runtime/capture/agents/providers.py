"""The same story through Gemini's, Bedrock's and Ollama's own formats, and as generators of each SDK's chunks."""

import json
import os

import anthropic
import boto3
import httpx
import openai
from google import genai
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

URL = os.environ["ANTHROPIC_BASE_URL"]
CLAUDE = "us.anthropic.claude-haiku-4-5-20251001-v1:0"
AWS_KEYS = {"aws_access_key_id": "id", "aws_secret_access_key": "secret"}
CLAUDE_TOOLS = {"max_tokens": 100, "tools": [{"name": "lookup_order", "input_schema": {"type": "object"}}]}
BEDROCK_TOOLS = {"tools": [{"toolSpec": {"name": "lookup_order", "inputSchema": {"json": {"type": "object"}}}}]}

gemini = genai.Client(api_key="key", http_options={"base_url": URL})
bedrock = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=URL, **AWS_KEYS)
claude = anthropic.AnthropicBedrock(base_url=URL, aws_region="us-east-1", aws_access_key="id", aws_secret_key="secret")


def lookup_order(order_id: int) -> dict:
    """Finds an order."""
    if order_id == 13:
        raise LookupError("no such order")
    return {"order": order_id, "status": "shipped"}


def gemini_chat():
    return gemini.chats.create(model="gemini-2.5-flash", config={"tools": [lookup_order]})


def gemini_whole(messages):
    return gemini_chat().send_message(messages[-1]["content"]).text


def gemini_chunks(messages):
    return gemini_chat().send_message_stream(messages[-1]["content"])


def converse(method, messages, uses=()):
    turns = [{"role": "user", "content": [{"text": messages[-1]["content"]}]}]
    if uses:
        results = [{"toolUseId": use["toolUseId"], "content": [{"json": lookup_order(**use["input"])}]} for use in uses]
        turns.append({"role": "assistant", "content": [{"toolUse": use} for use in uses]})
        turns.append({"role": "user", "content": [{"toolResult": result} for result in results]})
    return method(modelId=CLAUDE, messages=turns, toolConfig=BEDROCK_TOOLS)


def bedrock_whole(messages):
    uses = [block["toolUse"] for block in converse(bedrock.converse, messages)["output"]["message"]["content"]]
    return converse(bedrock.converse, messages, uses)["output"]["message"]["content"][0]["text"]


def bedrock_chunks(messages):
    uses = []
    for event in converse(bedrock.converse_stream, messages)["stream"]:
        if "contentBlockStart" in event:
            uses.append({**event["contentBlockStart"]["start"]["toolUse"], "input": ""})
        elif "contentBlockDelta" in event:
            uses[-1]["input"] += event["contentBlockDelta"]["delta"]["toolUse"]["input"]
        yield event
    uses = [{**use, "input": json.loads(use["input"])} for use in uses]
    yield from converse(bedrock.converse_stream, messages, uses)["stream"]


def with_results(messages, blocks):
    results = [
        {"type": "tool_result", "tool_use_id": block["id"], "content": json.dumps(lookup_order(**block["input"]))}
        for block in blocks
    ]
    return [*messages, {"role": "assistant", "content": blocks}, {"role": "user", "content": results}]


def claude_on_bedrock(messages):
    first = claude.messages.create(model=CLAUDE, messages=messages, **CLAUDE_TOOLS)
    messages = with_results(messages, first.to_dict()["content"])
    return claude.messages.create(model=CLAUDE, messages=messages, **CLAUDE_TOOLS)


def claude_on_bedrock_chunks(messages):
    with claude.messages.stream(model=CLAUDE, messages=messages, **CLAUDE_TOOLS) as stream:
        yield from stream
        messages = with_results(messages, stream.get_final_message().to_dict()["content"])
    yield from claude.messages.create(model=CLAUDE, messages=messages, stream=True, **CLAUDE_TOOLS)


def invoke_model(messages):
    body = {"anthropic_version": "bedrock-2023-05-31", "messages": messages, **CLAUDE_TOOLS}
    first = json.load(bedrock.invoke_model(modelId=CLAUDE, body=json.dumps(body))["body"])
    body["messages"] = with_results(messages, first["content"])
    yield from bedrock.invoke_model_with_response_stream(modelId=CLAUDE, body=json.dumps(body))["body"]


def ollama(messages):
    body = {"model": "llama", "messages": messages, "tools": [{"function": {"name": "lookup_order"}}], "stream": False}
    messages.append(httpx.post(f"{URL}/api/chat", json=body).json()["message"])
    for call in messages[-1]["tool_calls"]:
        result = lookup_order(**call["function"]["arguments"])
        messages.append({"role": "tool", "tool_name": "lookup_order", "content": json.dumps(result)})
    return httpx.post(f"{URL}/api/chat", json=body).json()["message"]["content"]


def graph():
    return create_agent(ChatOpenAI(model="gpt-4o", stream_usage=True), [lookup_order])


def graph_streamed(**options):
    return lambda messages: graph().stream({"messages": messages}, **options)


graph_values, graph_updates = graph_streamed(stream_mode="values"), graph_streamed()
graph_messages = graph_streamed(stream_mode="messages")
graph_modes = graph_streamed(stream_mode=["messages", "updates", "custom", "tools"], subgraphs=True)
graph_parts = graph_streamed(stream_mode=["messages", "values"], version="v2")


def graph_events(messages):
    return graph().astream_events({"messages": messages})


def chat_stream(messages):
    return openai.OpenAI().chat.completions.with_streaming_response.create(model="m", messages=messages, stream=True)


def sse_lines(messages):
    with chat_stream(messages) as response:
        yield from response.iter_lines()


def sse_bytes(messages):
    with chat_stream(messages) as response:
        yield from response.iter_bytes(5)


def sse_text(messages):
    with chat_stream(messages) as response:
        return response.text()


def sse_dicts(messages):
    return ({"event": "message", "data": line[6:]} for line in sse_lines(messages) if line)


def chunks_with_text(messages):
    chunks = openai.OpenAI().chat.completions.create(model="m", messages=messages, stream=True)
    return (chunk for chunk in chunks if chunk.choices[0].delta.content)


def chat_helper(messages):
    with openai.OpenAI().chat.completions.stream(model="m", messages=messages) as events:
        yield from events
