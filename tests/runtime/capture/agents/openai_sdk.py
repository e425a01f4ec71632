import json
import os
import time

from openai import AsyncOpenAI, OpenAI
from pydantic import BaseModel

client, async_client = OpenAI(), AsyncOpenAI()
MODEL = "gpt-4o-mini"
FUNCTION = {"name": "lookup_order", "parameters": {"type": "object"}, "strict": True}
CHAT = {"model": MODEL, "tools": [{"type": "function", "function": FUNCTION}]}
COUNTED = {"stream_options": {"include_usage": True}}
RESPONSES = {"model": MODEL, "tools": [{"type": "function", **FUNCTION}]}


def lookup_order(arguments):
    return json.dumps({"order": json.loads(arguments)["order_id"], "status": "shipped"})


def chat_results(message):
    asked = [{"id": c.id, "type": "function", "function": c.function.model_dump()} for c in message.tool_calls]
    results = [
        {"role": "tool", "tool_call_id": c.id, "content": lookup_order(c.function.arguments)}
        for c in message.tool_calls
    ]
    return [{"role": "assistant", "tool_calls": asked}, *results]


def response_results(response):
    return [
        {"type": "function_call_output", "call_id": item.call_id, "output": lookup_order(item.arguments)}
        for item in response.output
    ]


def chat(messages, create=client.chat.completions.create):
    while (completion := create(messages=messages, **CHAT)).choices[0].message.tool_calls:
        messages = messages + chat_results(completion.choices[0].message)
    return completion


def chat_parsed(messages):
    return chat(messages, client.chat.completions.parse)


def chat_raw(messages):
    return chat(messages, lambda **options: client.chat.completions.with_raw_response.create(**options).parse())


def chat_streaming_response(messages):
    def create(**options):
        with client.chat.completions.with_streaming_response.create(**options) as response:
            return response.parse()

    return chat(messages, create)


def chat_streamed(messages):
    with client.chat.completions.stream(messages=messages, **CHAT, **COUNTED) as stream:
        messages += chat_results(stream.get_final_completion().choices[0].message)
    return client.chat.completions.create(messages=messages, stream=True, **CHAT, **COUNTED)


async def chat_async(messages):
    async with async_client.chat.completions.stream(messages=messages, **CHAT, **COUNTED) as stream:
        messages += chat_results((await stream.get_final_completion()).choices[0].message)
    return (await async_client.chat.completions.create(messages=messages, **CHAT)).choices[0].message


def responses(messages):
    first = client.responses.parse(input=messages, **RESPONSES)
    return client.responses.create(input=response_results(first), previous_response_id=first.id, **RESPONSES)


async def responses_streamed(messages):
    async with async_client.responses.stream(input=messages, **RESPONSES) as stream:
        first = await stream.get_final_response()
    return await async_client.responses.create(input=response_results(first), stream=True, **RESPONSES)


def structured(messages):
    class Status(BaseModel):
        status: str

    return client.responses.parse(model=MODEL, input=messages, text_format=Status).output_parsed


def without_tools(messages, model=MODEL):
    return client.chat.completions.create(model=model, messages=messages)


def unpriced(messages):
    without_tools(messages)
    return without_tools(messages, "house-model")


def uncounted(messages):
    for chunk in client.chat.completions.create(model=MODEL, messages=messages, stream=True):
        yield chunk.choices[0].delta.content or ""


def embeds(messages):
    client.embeddings.create(model="text-embedding-3-small", input=["abcdefg"], encoding_format="float")
    return "done"


def reports_itself(messages):
    chat(messages)
    return {"response": "mine", "tool_calls": ["own"], "usage": {"cost_usd": 2, "input_tokens": 1}}


def raises(messages):
    chat(messages)
    raise ValueError("after the calls")


def exits(messages):
    chat(messages)
    os._exit(3)


def hangs(messages):
    chat(messages)
    time.sleep(60)
