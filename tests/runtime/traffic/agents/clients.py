"""One question to a model, through each SDK and each HTTP library. Every error is caught, as most agents do."""

import asyncio
import contextlib
import functools
import http.client
import inspect
import json
import os
import urllib.request

import aiohttp
import anthropic
import boto3
import botocore.config
import httpx
import openai
import requests
import urllib3
from google import genai

URL = os.environ["MODEL_URL"]
NO_RETRIES = botocore.config.Config(retries={"total_max_attempts": 1})
AWS_KEYS = {"aws_access_key_id": "id", "aws_secret_access_key": "secret"}

gpt = openai.OpenAI(base_url=f"{URL}/v1", max_retries=0)
gpt_async = openai.AsyncOpenAI(base_url=f"{URL}/v1", max_retries=0)
claude = anthropic.Anthropic(base_url=URL, max_retries=0)
claude_async = anthropic.AsyncAnthropic(base_url=URL, max_retries=0)
gemini = genai.Client(http_options={"base_url": URL, "retry_options": {"attempts": 1}})
bedrock = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=URL, config=NO_RETRIES, **AWS_KEYS)
web = httpx.Client()


def address(text):
    return os.environ["CLOSED_URL"] if "unreachable" in text else URL


def chat_url(text):
    return f"{address(text)}/v1/chat/completions"


def body(text, **more):
    return {"model": "m", "messages": [{"role": "user", "content": text}], **more}


def content(reply):
    return reply["choices"][0]["message"]["content"]


def streamed(lines):
    events = [json.loads(line[5:]) for line in lines if line.startswith(b"data: {")]
    return "".join(event["choices"][0]["delta"].get("content", "") for event in events)


def openai_chat(text):
    return gpt.chat.completions.create(**body(text)).choices[0].message.content


def openai_stream(text):
    return "".join(
        chunk.choices[0].delta.content or "" for chunk in gpt.chat.completions.create(**body(text), stream=True)
    )


async def openai_responses_stream(text):
    events = await gpt_async.responses.create(model="m", input=text, stream=True)
    return "".join([event.delta async for event in events if event.type == "response.output_text.delta"])


@functools.cache
def gpt_over_aiohttp():
    return gpt_async.with_options(http_client=openai.DefaultAioHttpClient())


async def openai_over_aiohttp(text):
    return (await gpt_over_aiohttp().chat.completions.create(**body(text))).choices[0].message.content


async def anthropic_messages(text):
    return (await claude_async.messages.create(**body(text), max_tokens=9)).content[0].text


def anthropic_stream(text):
    with claude.messages.stream(**body(text), max_tokens=9) as stream:
        return "".join(stream.text_stream)


def gemini_content(text):
    return gemini.models.generate_content(model="m", contents=text).text


def gemini_stream(text):
    return "".join(chunk.text for chunk in gemini.models.generate_content_stream(model="m", contents=text))


async def gemini_async_stream(text):
    return "".join(
        [chunk.text async for chunk in await gemini.aio.models.generate_content_stream(model="m", contents=text)]
    )


def bedrock_converse(text):
    reply = bedrock.converse(modelId="m", messages=[{"role": "user", "content": [{"text": text}]}])
    return reply["output"]["message"]["content"][0]["text"]


def bedrock_stream(text):
    reply = bedrock.converse_stream(modelId="m", messages=[{"role": "user", "content": [{"text": text}]}])
    return "".join(
        event["contentBlockDelta"]["delta"]["text"] for event in reply["stream"] if "contentBlockDelta" in event
    )


def httpx_stream(text):
    with web.stream("POST", chat_url(text), json=body(text, stream=True)) as response:
        return streamed(line.encode() for line in response.raise_for_status().iter_lines())


def requests_post(text):
    return content(requests.post(chat_url(text), json=body(text)).json())


def requests_stream(text):
    with requests.post(chat_url(text), json=body(text, stream=True), stream=True) as response:
        response.raise_for_status()
        return streamed(response.iter_lines())


def urllib3_request(text):
    return content(urllib3.request("POST", chat_url(text), json=body(text), retries=False).json())


async def aiohttp_post(text):
    async with aiohttp.ClientSession() as session, session.post(chat_url(text), json=body(text)) as response:
        return content(await response.json())


async def aiohttp_stream(text):
    async with aiohttp.request("POST", chat_url(text), json=body(text, stream=True), raise_for_status=True) as response:
        return streamed([line async for line in response.content])


def urllib_open(text):
    return content(json.load(urllib.request.urlopen(chat_url(text), json.dumps(body(text)).encode())))


def http_client_stream(text):
    connection = http.client.HTTPConnection(address(text).removeprefix("http://"))
    connection.request("POST", "/v1/chat/completions", json.dumps(body(text, stream=True)))
    return streamed(connection.getresponse())


def openai_retrying(text):
    return gpt.with_options(max_retries=1).chat.completions.create(**body(text)).choices[0].message.content


def fallbacks(text):
    """Asks each provider in its own format. Only the last one answers."""
    system, user = {"role": "system", "content": "Be brief."}, {"role": "user", "content": text}
    with contextlib.suppress(Exception):
        return gpt.chat.completions.create(model="overloaded", messages=[system, user])
    with contextlib.suppress(Exception):
        return gpt.responses.create(model="dropped", instructions="Be brief.", input=text)
    with contextlib.suppress(Exception):
        return claude.messages.create(model="spend-limit", system="Be brief.", messages=[user], max_tokens=9)
    with contextlib.suppress(Exception):
        return gemini.models.generate_content(
            model="bad-key", contents=text, config={"system_instruction": "Be brief."}
        )
    messages = [{"role": "user", "content": [{"text": text}]}]
    return bedrock.converse(modelId="m", system=[{"text": "Be brief."}], messages=messages)["stopReason"]


async def run(question):
    client = globals()[question.split()[0]]
    try:
        return await (client(question) if inspect.iscoroutinefunction(client) else asyncio.to_thread(client, question))
    except Exception:
        return "Sorry."
