"""The one fake model server. It speaks OpenAI's, Anthropic's, Gemini's, Bedrock's and Ollama's formats on loopback.

Set `script` to a function of the `Request`. It returns a `Reply`, or for short a `str` (that text), a dict or list
(that JSON; for embeddings, the vectors) or None (the best instance of the request's schema). It is called on the
request's own thread, so it may block.
"""

import json
import re
import threading
import time
import zlib
from dataclasses import dataclass, field
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from tests.helpers.fake_streams import content_type, error_event, stream

KEY = "sk-fake-model-key-0123456789"
KEY_VARIABLES = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY", "gemini": "GEMINI_API_KEY"}


@dataclass
class Request:
    wire: str  # openai, responses, anthropic, gemini, bedrock or ollama
    embedding: bool
    path: str
    headers: dict[str, str]  # with lower-case names
    key: str | None
    body: dict
    model: str
    messages: list[dict]  # OpenAI's and Ollama's as sent; the others' as role and content, the system prompt first
    texts: list[str]  # what is to be embedded
    schema: dict | None
    schema_tool: str | None  # the tool that carries the schema, where one is forced
    temperature: float | None
    max_tokens: int | None
    time: float = field(default_factory=time.monotonic)

    @property
    def text(self):
        """The text of all messages."""
        return "\n".join(_text_of(message.get("content")) for message in self.messages)

    def best(self):
        return best_instance(self.schema)


@dataclass
class Reply:
    text: str | None = None
    json: Any = None
    tool_calls: list[tuple[str, dict]] = field(default_factory=list)  # (name, arguments)
    first_id: int = 0  # numbers Anthropic's calls, for a client that wants a new id for each
    finish: str = "stop"  # or length, or content_filter; each wire format gets its own word
    status: int = 200  # from 400, `text` is the error's message
    code: str | None = None  # the error's code or type
    headers: dict[str, str] = field(default_factory=dict)
    delay: float = 0  # seconds; closing the server ends it
    tokens: tuple[int, int] | None = None  # input and output; by default a token is four characters
    body: Any = None  # bytes or JSON, sent in place of the wire format's body
    disconnect: bool = False
    midway: str | None = None  # a stream's fate after two events: error (`code`, `text`), end, disconnect or stall


def best_instance(schema, root=None):
    """The most approving value that fits `schema`: highest numbers, true, yes or else the first choice."""
    root = root or schema
    if "$ref" in schema:
        return best_instance(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "anyOf" in schema:
        return best_instance(schema["anyOf"][0], root)
    if choices := schema.get("enum"):
        return next((choice for choice in choices if choice in ("yes", "pass")), choices[0])
    kind = schema.get("type", "object")
    match (kind if isinstance(kind, str) else kind[0]).lower():
        case "object":
            return {name: best_instance(child, root) for name, child in schema.get("properties", {}).items()}
        case "array":
            return [best_instance(schema["items"], root) for _ in range(schema.get("minItems") or 1)]
        case "number" | "integer":
            # Anthropic takes no bounds in a schema, so LiteLLM moves them to the description.
            described = re.search(r"maximum value: (\d+)", schema.get("description", ""))
            return schema.get("maximum", int(described[1]) if described else 1)
        case "boolean":
            return True
    return "Fine."


def bag_of_words(text):
    """The default embedding: texts are as close as the words they share."""
    vector = [0.0] * 256
    for word in re.findall(r"\w+", text.lower()) or [""]:
        vector[zlib.crc32(word.encode()) % 256] += 1
    return vector


def _refusal(request):
    """Returns the 400 that OpenAI's Chat Completions gives for a parameter that the examples' model does not take."""
    body = request.body
    if (request.wire, request.model) != ("openai", "gpt-6-luna"):
        return None
    reasons = body.get("reasoning_effort") != "none"
    if "max_tokens" in body:
        why = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    elif reasons and body.get("tools"):
        why = "Function tools are not supported with reasoning. Use /v1/responses or set reasoning_effort to 'none'."
    elif reasons and request.temperature not in (None, 1):
        why = "'temperature' supports only the default (1) with this model."
    else:
        return None
    return Reply(status=400, text=why, code="invalid_request_error")


class FakeModel:
    def __init__(self, tls=None):
        self.script = lambda request: None
        self.requests = []
        self.most_in_flight = 0
        self.ollama_models = []  # what Ollama's /api/tags lists
        self._in_flight = 0
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        self.env = self.env_for("openai")

    def env_for(self, *providers):
        """Points every client here, with keys for `providers` only. `env` has OpenAI's."""
        addresses = dict.fromkeys(("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL", "OLLAMA_API_BASE"), self.url)
        addresses |= {"OPENAI_BASE_URL": f"{self.url}/v1", "GEMINI_API_BASE": f"{self.url}/v1beta"}
        return addresses | {KEY_VARIABLES[provider]: KEY for provider in providers}

    def replies(self, *replies):
        """Scripts these in turn, and the last one from then on."""
        queue = list(replies)
        self.script = lambda request: queue.pop(0) if len(queue) > 1 else queue[0]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, request):
        with self._lock:
            self.requests.append(request)
            self._in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self._in_flight)
        try:
            reply = _refusal(request) or self.script(request)
            if not isinstance(reply, Reply):
                reply = Reply(text=reply) if isinstance(reply, str) else Reply(json=reply)
            self._closing.wait(reply.delay)
            return reply
        finally:
            with self._lock:
                self._in_flight -= 1


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        try:
            super().handle()
        except ConnectionError:  # the client gave up
            self.close_connection = True

    def do_GET(self):
        if self.path != "/api/tags":
            return self._send(404, {"error": "no such route"})
        return self._send(200, {"models": [{"name": name} for name in self.server.fake.ollama_models]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = _read(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        if request is None:
            return self._send(404, {"error": "no such route"})
        reply = self.server.fake._answer(request)
        if reply.disconnect:
            self.close_connection = True
            return None
        is_streamed = body.get("stream") or request.path.endswith((":streamGenerateContent", "-stream"))
        if is_streamed and request.wire != "ollama" and reply.status < 400 and reply.body is None:
            return self._stream(request, reply)
        return self._send(reply.status, _write(request, reply) if reply.body is None else reply.body, reply.headers)

    def _stream(self, request, reply):
        framing = "bedrock" if request.path.endswith("-stream") else request.wire
        events = stream(request.wire, request.body, _write(request, reply), framing)
        if reply.midway:
            events = events[:2]
        if reply.midway == "error":
            events.append(error_event(request.wire, reply.code, reply.text or "It failed."))
        self.send_response(reply.status)
        headers = {"Content-Type": content_type(framing), "Transfer-Encoding": "chunked"} | reply.headers
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        data = b"".join(events)
        self.close_connection |= reply.midway in ("disconnect", "stall")
        self.wfile.write(
            b"%x\r\n%s\r\n" % (len(data), data) + b"0\r\n\r\n" * (reply.midway not in ("disconnect", "stall"))
        )
        if reply.midway == "stall":
            self.server.fake._closing.wait()

    def _send(self, status, body, headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in (
            {"Content-Type": "application/json", "Content-Length": len(data)} | (headers or {})
        ).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)


def _text_of(content):
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content)
    return content or ""


def _read(target, headers, body):
    url = urlsplit(target)
    model, messages, tool = body.get("model"), body.get("messages", []), None
    temperature, max_tokens = body.get("temperature"), body.get("max_completion_tokens") or body.get("max_tokens")
    texts = [body["input"]] if isinstance(body.get("input"), str) else body.get("input", [])
    key = headers.get("authorization", "").removeprefix("Bearer ") or headers.get("x-api-key") or headers.get("api-key")
    if url.path.endswith(("/chat/completions", "/embeddings")):
        wire, schema = "openai", body.get("response_format", {}).get("json_schema", {}).get("schema")
    elif url.path.endswith("/responses"):
        wire, schema = "responses", body.get("text", {}).get("format", {}).get("schema")
        items = [{"role": "user", "content": text} if isinstance(text, str) else text for text in texts]
        messages = [{"role": "tool", "content": item["output"]} if "output" in item else item for item in items]
    elif url.path.endswith("/v1/messages") or "anthropic_version" in body:
        wire, model = "anthropic", unquote(url.path.split("/")[-2]) if "/model/" in url.path else model
        schema = (body.get("output_format") or body.get("output_config", {}).get("format") or {}).get("schema")
        if tool := body.get("tool_choice", {}).get("name"):
            schema = next(offered["input_schema"] for offered in body["tools"] if offered["name"] == tool)
        messages = [{"role": "system", "content": body["system"]}, *messages] if "system" in body else messages
    elif found := re.search(r"/models/(.+):(generateContent|streamGenerateContent|batchEmbedContents)$", url.path):
        wire, model = "gemini", found[1]
        config = {name.replace("_", "").lower(): value for name, value in body.get("generationConfig", {}).items()}
        schema = config.get("responsejsonschema") or config.get("responseschema")
        temperature, max_tokens = config.get("temperature"), config.get("maxoutputtokens")
        system = body.get("system_instruction") or body.get("systemInstruction")
        turns = ([system | {"role": "system"}] if system else []) + body.get("contents", [])
        messages = [{"role": turn.get("role"), "content": turn["parts"]} for turn in turns]
        texts = [_text_of(item["content"]["parts"]) for item in body.get("requests", [])]
        key = headers.get("x-goog-api-key") or parse_qs(url.query).get("key", [None])[0]
    elif found := re.search(r"/model/(.+)/converse(-stream)?$", url.path):
        wire, model, schema = "bedrock", unquote(found[1]), None
        messages = [{"role": "system", "content": body["system"]}, *messages] if "system" in body else messages
    elif url.path in ("/api/chat", "/api/embed"):
        wire, schema = "ollama", body["format"] if isinstance(body.get("format"), dict) else None
        temperature, max_tokens = map(body.get("options", {}).get, ("temperature", "num_predict"))
    else:
        return None
    embedding = "embed" in re.split("[/:]", url.path)[-1].lower()
    return Request(
        wire, embedding, url.path, headers, key, body, model, messages, texts, schema, tool, temperature, max_tokens
    )


def _write(request, reply):
    if reply.status >= 400:
        return _error(request.wire, reply)
    if request.embedding:
        return _vectors(request, reply.json or [bag_of_words(text) for text in request.texts])
    text, calls = reply.text, reply.tool_calls
    if text is None and not calls:
        value = request.best() if reply.json is None and request.schema else reply.json
        text = "OK" if value is None else json.dumps(value)
        if request.schema_tool:
            text, calls = None, [(request.schema_tool, value)]
    tokens = reply.tokens or (len(request.text) // 4 + 1, len(text or json.dumps(calls)) // 4 + 1)
    anthropic = partial(_anthropic, first_id=reply.first_id)
    writers = {"openai": _openai, "responses": _response, "anthropic": anthropic, "gemini": _gemini, "ollama": _ollama}
    return (writers | {"bedrock": _bedrock})[request.wire](request.model, text, calls, reply.finish, *tokens)


def _error(wire, reply):
    message = reply.text or f"error {reply.status}"
    return {
        "openai": {"error": {"message": message, "type": reply.code, "param": None, "code": reply.code}},
        "anthropic": {"type": "error", "error": {"type": reply.code or "api_error", "message": message}},
        "gemini": {"error": {"code": reply.status, "message": message, "status": reply.code or "UNKNOWN"}},
        "bedrock": {"message": message},
        "ollama": {"error": message},
    }[wire.replace("responses", "openai")]


def _vectors(request, vectors):
    tokens = sum(len(text) // 4 + 1 for text in request.texts)
    if request.wire == "gemini":
        return {"embeddings": [{"values": vector} for vector in vectors]}
    if request.wire == "ollama":
        return {"model": request.model, "embeddings": vectors, "prompt_eval_count": tokens}
    data = [{"object": "embedding", "index": index, "embedding": vector} for index, vector in enumerate(vectors)]
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return {"object": "list", "model": request.model, "data": data, "usage": usage}


def _openai(model, text, calls, finish, tokens_in, tokens_out):
    message = {"role": "assistant", "content": text}
    if calls:
        message["tool_calls"] = [
            {"id": f"call_{index}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for index, (name, arguments) in enumerate(calls)
        ]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls and finish == "stop" else finish}
    usage = {"prompt_tokens": tokens_in, "completion_tokens": tokens_out, "total_tokens": tokens_in + tokens_out}
    return {
        "id": "chat_1",
        "object": "chat.completion",
        "created": 1,
        "model": model,
        "choices": [choice],
        "usage": usage,
    }


def _response(model, text, calls, finish, tokens_in, tokens_out):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    output = [] if text is None else [{"type": "message", "id": "msg_1", "role": "assistant", "content": content}]
    output += [
        {"type": "function_call", "id": f"fc_{n}", "call_id": f"call_{n}", "name": name, "arguments": json.dumps(given)}
        for n, (name, given) in enumerate(calls)
    ]
    usage = {"input_tokens": tokens_in, "output_tokens": tokens_out, "total_tokens": tokens_in + tokens_out}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": model,
        "status": "completed" if finish == "stop" else "incomplete",
        "output": [item | {"status": "completed"} for item in output],
        "usage": usage,
    }


def _anthropic(model, text, calls, finish, tokens_in, tokens_out, first_id=0):
    content = [] if text is None else [{"type": "text", "text": text}]
    content += [
        {"type": "tool_use", "id": f"toolu_{first_id + index}", "name": name, "input": arguments}
        for index, (name, arguments) in enumerate(calls)
    ]
    reasons = {"stop": "tool_use" if calls else "end_turn", "length": "max_tokens", "content_filter": "refusal"}
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": reasons[finish],
        "usage": {"input_tokens": tokens_in, "output_tokens": tokens_out},
    }


def _gemini(model, text, calls, finish, tokens_in, tokens_out):
    parts = [] if text is None else [{"text": text}]
    parts += [{"functionCall": {"name": name, "args": arguments}} for name, arguments in calls]
    reason = {"stop": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}[finish]
    usage = {"promptTokenCount": tokens_in, "candidatesTokenCount": tokens_out}
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": reason, "index": 0}],
        "usageMetadata": usage | {"totalTokenCount": tokens_in + tokens_out},
        "modelVersion": model,
    }


def _bedrock(_, text, calls, finish, tokens_in, tokens_out):
    content = [] if text is None else [{"text": text}]
    content += [
        {"toolUse": {"toolUseId": f"tool_{n}", "name": name, "input": given}} for n, (name, given) in enumerate(calls)
    ]
    reasons = {
        "stop": "tool_use" if calls else "end_turn",
        "length": "max_tokens",
        "content_filter": "content_filtered",
    }
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": reasons[finish],
        "usage": {"inputTokens": tokens_in, "outputTokens": tokens_out, "totalTokens": tokens_in + tokens_out},
    }


def _ollama(model, text, calls, finish, tokens_in, tokens_out):
    message = {"role": "assistant", "content": text or ""}
    if calls:
        message["tool_calls"] = [{"function": {"name": name, "arguments": arguments}} for name, arguments in calls]
    counts = {"prompt_eval_count": tokens_in, "eval_count": tokens_out}
    return {"model": model, "message": message, "done": True, "done_reason": finish} | counts
