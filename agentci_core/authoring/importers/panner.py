"""Converts a panner-ai suite, as its README or its code defines it. Each case is one HTTP request."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from agentci_core.authoring.importers.common import NO_EQUIVALENT, schema_check, threshold, weighted
from agentci_core.authoring.importers.conversion import Check, Conversion, UnconvertibleError
from agentci_core.authoring.importers.documents import each, get, has, number, read_items, text
from agentci_core.suite.readers.source import LocatedValue

_SETTING = {"latency": "max_ms", "json_schema": "schema", "regex": "pattern", "llm_judge": "prompt"}
_FLAGS = {"ignorecase": "i", "multiline": "m", "dotall": "s", "verbose": "x"}


def convert(conversion: Conversion, path: Path) -> None:
    for suite in read_items(path):
        for case in each(get(suite, "test_cases")):
            with conversion.attempt(case, "case"):
                checks = []
                for assertion in each(get(case, "assertions")):
                    with conversion.attempt(assertion, f"assertion {text(get(assertion, 'type'))}"):
                        weight = number(get(assertion, "weight"), 1)
                        checks += conversion.valid([weighted(_check(assertion), weight)])
                if checks and has(case, "timeout_ms"):
                    checks.append({"type": "latency", "name": "timeout", "max_ms": number(get(case, "timeout_ms"))})
                if has(case, "headers"):
                    conversion.refuse(case.part("headers"), "headers", "Put them in `agent_http.headers`.")
                draft = {"http": _request(conversion, suite, case), "checks": checks}
                conversion.add(case, draft, name=text(get(case, "name")))


def _request(conversion: Conversion, suite: LocatedValue, case: LocatedValue) -> dict[str, Any]:
    """Builds a case's `http` settings, and takes the suite's service from the first address."""
    base, own = text(get(suite, "agent_url")), text(get(case, "endpoint"))
    try:
        url = urlsplit(own or base)
        service = url if url.netloc else urlsplit(base)
    except ValueError:
        raise UnconvertibleError("Its address is no URL.") from None
    if service.netloc:
        origin = f"{service.scheme}://{service.netloc.rpartition('@')[2]}"
        conversion.agent = conversion.agent or origin
        if origin != conversion.agent:
            raise UnconvertibleError(f"It calls {origin}, and a suite has one service: {conversion.agent}.")
        if "@" in service.netloc:
            source = get(case, "endpoint") if own and url.netloc else get(suite, "agent_url")
            why = "Send them in `agent_http.headers`, as `Authorization: Basic ${NAME}`."
            conversion.refuse(source, "user name and password in the address", why)
    method = text(get(case, "method")).upper() or "POST"
    request: dict[str, Any] = {"method": method, "path": (url.path or "/") + (f"?{url.query}" if url.query else "")}
    body = get(case, "body" if has(case, "body") else "payload").value
    # With no body of its own, a scenario would send AgentCI's usual request.
    return request if body is None and method in ("GET", "HEAD") else request | {"body": "" if body is None else body}


def _check(assertion: LocatedValue) -> Check:
    kind = text(get(assertion, "type"))
    key = _SETTING.get(kind, "expected")
    value = get(assertion, key if has(assertion, key) else "expected")
    if get(assertion, "tolerance").value:
        raise UnconvertibleError("panner-ai does not say what its `tolerance` means.")
    match kind:
        case "status_code":
            return {"type": "status_code", "value": value.value}
        case "latency":
            return {"type": "latency", "max_ms": number(value)}
        case "json_schema":
            return schema_check(value.value)
        case "regex":
            words = re.findall(r"\w+", text(get(assertion, "flags")).lower().replace("re.", ""))
            flags = "".join(_FLAGS.get(word, word) for word in words)
            return {"type": "regex", "pattern": text(value)} | ({"flags": flags} if flags else {})
        case "llm_judge" if isinstance(value.value, str):
            return {"type": "llm_judge", "prompt": value.value} | threshold(get(assertion, "min_score"))
        case "llm_judge":
            raise UnconvertibleError("It has no text for the judge.")
    raise UnconvertibleError(NO_EQUIVALENT)
