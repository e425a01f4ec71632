"""Puts a model call, or a trial's answer, into the form in which two are compared: a list of masked parts."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from agentci_core.agents.interception import ModelCall
from agentci_core.model.trial import Answer
from agentci_core.redaction.variables import secrecy_of
from agentci_core.replay.context import ReplayContext
from agentci_core.replay.masks import Masks, Value
from agentci_core.replay.server_state import server_state
from agentci_core.runtime.traffic.request import read_request

HISTORY = ("messages", "contents", "input")
SYSTEM = ("system", "instructions", "systemInstruction", "system_instruction")
TOOLS = ("tools", "functions", "toolConfig")
_LABELS = {"metadata": 512, "client_metadata": 4096, "prompt_cache_key": 64}
"""Fields that no model sees, with the longest text that providers take there."""
_IGNORED_HEADERS = re.compile(
    r"host|connection|keep-alive|content-length|transfer-encoding|accept-encoding|expect|date"  # transport
    r"|user-agent|x-stainless-.*|x-goog-api-client|x-amz-user-agent"  # the SDK's version
    r"|amz-sdk-.*|(?:x-)?idempotency-key|x-server-timeout"  # retries
    r"|x-amz-(?:date|content-sha256|security-token)"  # the rest of a signature
    r"|traceparent|tracestate|baggage|b3|x-b3-.*|sentry-trace|x-datadog-.*|x-amzn-trace-id|x-cloud-trace-context"
    r"|langsmith-trace|x-(?:ms-)?(?:client-)?request-id|x-agentci-.*|ai-o11y-.*"  # tracing
    r"|x-codex-turn-(?:metadata|state)|x-gemini-api-privileged-user-id"  # the coding CLIs' telemetry
)
_CREDENTIAL = re.compile(
    r"(?P<scheme>(?i:bearer|basic) +|AWS4-\S+ Credential=)?(?P<key>.*?)(?:/\d{8}(?P<scope>/[^,]*),.*)?"
)
_CLOUDFLARE_COOKIE = re.compile(r"_{1,2}cf\w+=[^;]*;? ?")
_EMBEDS = re.compile(r"(?:/embeddings|/embed|[eE]mbedContents?|/model/[^/]*embed[^/]*/invoke)/?$")
_TEXTS_TO_EMBED = ("input", "inputText", "texts", "content", "requests")
_CALL_ID_FIELDS = ("tool_call_id", "call_id", "tool_use_id", "toolUseId")
_LONGEST_CALL_ID = 40


class NotReplayable(Exception):
    """A call can be neither recorded nor replayed. `field` names the part at fault, and `reason` gives the fix."""

    def __init__(self, field: str, reason: str) -> None:
        self.field, self.reason = field, reason


class Part(NamedTuple):
    """A setting, a tool, a message or the like."""

    field: str
    """A field of the body, or else a name for people, which begins with "the"."""
    data: Any
    template: str
    values: tuple[Value, ...]


@dataclass(frozen=True)
class Request:
    parts: list[Part]
    variables: list[list[str]] = field(default_factory=list)
    """For each credential, the environment variables that hold it."""
    unnamed_credentials: list[str] = field(default_factory=list, repr=False)
    """The credentials that no variable holds. Only the same ones open the reply."""
    state: list[tuple[str, object]] = field(default_factory=list)
    """The state on the server that it names."""
    is_embedding: bool = False

    @cached_property
    def secret(self) -> bytes:
        """A digest of all but the masked values. Keys are derived from it, so it is never stored."""
        return hashlib.sha256("\n".join(part.template for part in self.parts).encode(errors="surrogatepass")).digest()

    @cached_property
    def values(self) -> list[Value]:
        return [value for part in self.parts for value in part.values]


def read_call(call: ModelCall, context: ReplayContext) -> Request:
    """Raises NotReplayable if an equal call would not prove that the model is asked the same."""
    url = urlsplit(call.url)
    host = _host(call)
    if not context.may_replay(call.url):
        fix = "If no pull request can change the model behind it, add it to `replay_hosts`."
        where = host or urlsplit(own := call.url.partition("/")[2]).netloc.rpartition("@")[2] or own
        raise NotReplayable("the destination", f"{where} is not a public provider's host. {fix}")
    settings, credentials = _envelope(call)
    named = read_request(call.method, url.path, b"")
    model = named.model if named else "" if host else url.path
    try:
        body = json.loads(call.body)
        parts = [_part("the model", model, context.masks), *body_parts(body, context.masks, embeds=embeds(call))]
        state = list(server_state(call.url, call.headers, body))
    except (ValueError, TypeError, RecursionError):
        reason = "A request is not a plain JSON object. If the client compresses its requests, turn that off."
        raise NotReplayable("the body", reason) from None
    parts += [_part(name, data, context.masks) for name, data in settings]
    parts.append(_part("the list of headers", [name for name, _ in settings], context.masks))
    variables = [context.variables_holding(each) for each in credentials]
    unnamed = [each for each, names in zip(credentials, variables, strict=True) if not names]
    return Request(parts, variables, unnamed, state, embeds(call))


def embeds(call: ModelCall) -> bool:
    return bool(_EMBEDS.search(urlsplit(call.url).path))


def credentials_of(call: ModelCall) -> list[str]:
    return _envelope(call)[1]


def read_answer(answer: Answer, masks: Masks, *, in_order: bool) -> Request:
    """Takes all that checks and judges see, but for time and cost. Without `in_order`, tool calls may have raced."""
    parts: list[Part] = []
    for turn in [answer, *(exchange.answer for exchange in answer.transcript)]:
        calls = [_part("the tool calls", dict(call), masks) for call in turn.tool_calls or ()]
        parts += [
            _part("the outcome", [turn.outcome, turn.error, turn.status_code], masks),
            *(calls if in_order else sorted(calls, key=lambda part: (part.template, part.values))),
            _part("the tool calls", turn.tool_names and (turn.tool_names if in_order else len(calls)), masks),
            _part("the retrieved passages", turn.retrieved, masks),
            *([] if turn.diff is None else [_part("the changes to the workspace", turn.diff, masks)]),
            _part("the answer" if turn is answer else "the transcript", [turn.output, turn.thinking], masks),
        ]
    return Request([*parts, _part("the transcript", [exchange.input for exchange in answer.transcript], masks)])


def body_parts(body: object, masks: Masks, *, embeds: bool = False) -> Iterator[Part]:
    """Splits a body. The order of keys counts only below a message or a tool, where the model may see it."""
    if not isinstance(body, dict):
        raise TypeError
    first = ("model", *SYSTEM, *TOOLS, *HISTORY)
    for name in sorted(body, key=lambda name: (first.index(name) if name in first else len(first), name)):
        value = body[name]
        if embeds and name in _TEXTS_TO_EMBED:
            yield _part("the text to embed", value, masks)
        elif name in _LABELS:
            yield _part(name, _without_labels(value, _LABELS[name]), masks)
        elif name in (*HISTORY, *TOOLS) and value and isinstance(value, list):
            for item in value:
                yield _part(name, dict(sorted(item.items())) if isinstance(item, dict) else item, masks)
        else:
            yield _part(name, value, masks)
    # These tell what is missing, which no other part of the new request can.
    yield _part("the list of tools", [len(body[name]) for name in TOOLS if isinstance(body.get(name), list)], masks)
    yield _part("the list of settings", {name: isinstance(body[name], list) for name in sorted(body)}, masks)


def _part(name: str, data: Any, masks: Masks) -> Part:
    call_ids: list[Value] = []
    shown = _without_call_ids(data, name, call_ids) if name in HISTORY else data
    template, values = masks.mask(json.dumps([name, shown], ensure_ascii=False))
    return Part(name, data, f"{len(call_ids)} {template}", (*call_ids, *values))


def _without_call_ids(data: Any, parent: str, found: list[Value]) -> Any:
    """Takes out the ids that tie a tool's result to its call. It keeps whether a provider would refuse them."""
    if isinstance(data, list):
        return [_without_call_ids(item, parent, found) for item in data]
    if not isinstance(data, dict):
        return data
    is_gemini = parent in ("functionCall", "functionResponse", "function_call", "function_response")
    is_call = is_gemini or parent == "tool_calls" or data.get("type") == "tool_use"
    result: dict[str, Any] = {}
    for name, value in data.items():
        if value and isinstance(value, str) and (name in _CALL_ID_FIELDS or (name == "id" and is_call)):
            found.append(Value("call_id", value))
            result[name] = is_gemini or [len(value) > _LONGEST_CALL_ID, sorted(set(re.findall(r"[^\w-]", value)))]
        elif name in ("input", "args", "response", "json", "output"):  # the tool's own data
            result[name] = value
        else:
            result[name] = _without_call_ids(value, name, found)
    return result


def _without_labels(value: Any, longest: int) -> Any:
    """Blanks a label's text. Its type stays, since a provider refuses a wrong one, and so does a gateway's tag list."""
    if isinstance(value, dict):
        return {name: len(each) > longest if isinstance(each, str) else [each] for name, each in sorted(value.items())}
    return len(value) > longest if isinstance(value, str) else [value]


def _envelope(call: ModelCall) -> tuple[list[tuple[str, object]], list[str]]:
    """Returns the destination, query parameters and headers by name, and apart from them the credentials."""
    url = urlsplit(call.url)
    settings: list[tuple[str, object]] = [("the destination", [call.method.upper(), url.scheme, _host(call), url.path])]
    credentials: list[str] = []
    query = parse_qsl(url.query, keep_blank_values=True)
    for kind, fields in (("query parameter", query), ("header", sorted(_headers(call).items()))):
        for name, value in fields:
            found = _CREDENTIAL.fullmatch(value.strip()) if _names_a_credential(name) else None
            settings.append((f"the {kind} {name}", [found["scheme"], found["scope"]] if found else value))
            credentials += [found["key"]] if found else []
    return settings, credentials


def _headers(call: ModelCall) -> dict[str, str]:
    headers = {name: value for name, value in call.headers.items() if not _IGNORED_HEADERS.fullmatch(name)}
    if call.headers.get("host", "").lower() not in ("", _host(call)):
        headers["host"] = call.headers["host"]
    if cookie := _CLOUDFLARE_COOKIE.sub("", headers.pop("cookie", "")):  # a client gets these with its first reply
        headers["cookie"] = cookie
    if login := urlsplit(call.url).netloc.rpartition("@")[0]:
        headers.setdefault("authorization", login)
    return headers


def _host(call: ModelCall) -> str:
    return urlsplit(call.url).netloc.rpartition("@")[2].lower()


@lru_cache(maxsize=256)
def _names_a_credential(name: str) -> bool:
    return name == "key" or name.endswith("-auth") or secrecy_of(name) == "secret"
