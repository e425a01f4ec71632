"""Time and memory of `agentci ingest` on a large JSON Lines export, in which every trace is spread over the file.

python -m benchmarks.ingest [MEGABYTES] [agent|small] [FLAGS OF INGEST]
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tests.helpers.project import AGENTCI

_WORDS = random.Random(0).choices("abcdefghijklmnopqrstuvwxyz", k=6 * 5000)
_VOCABULARY = ["".join(_WORDS[at : at + 2 + at % 5]) for at in range(0, len(_WORDS), 6)]
_TOOLS = ["lookup_order", "search_help", "start_refund", "track_parcel", "open_ticket"]


def _prose(dice: random.Random, words: int) -> str:
    return " ".join(dice.choices(_VOCABULARY, k=words))


_SYSTEM = {"role": "system", "parts": [{"type": "text", "content": _prose(random.Random(1), 500)}]}
_OFFERED = [{"type": "function", "name": name, "description": _prose(random.Random(name), 60)} for name in _TOOLS]


def _steps(number: int) -> Iterator[dict[str, Any]]:
    """The attributes of three model calls, two tool calls and the agent. No two traces share a message."""
    dice = random.Random(number)
    question = f"Order A-{number}, from user{number}@mail.test: {_prose(dice, 30)}"
    history = [_SYSTEM, {"role": "user", "parts": [{"type": "text", "content": question}]}]
    chat = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "small", "gen_ai.tool.definitions": _OFFERED}
    for name in dice.sample(_TOOLS, 2):
        arguments = {"order_id": f"A-{number}"}
        result = {"reference": f"R-{number}", "status": "open", "amount": number % 500, "note": _prose(dice, 60)}
        asked = {
            "role": "assistant",
            "parts": [{"type": "tool_call", "id": name, "name": name, "arguments": arguments}],
        }
        yield chat | {"gen_ai.input.messages": history, "gen_ai.output.messages": [asked]}
        tool = {"name": name, "call.id": name, "call.arguments": arguments, "call.result": result}
        yield {"gen_ai.operation.name": "execute_tool"} | {f"gen_ai.tool.{key}": part for key, part in tool.items()}
        sent = {"role": "tool", "parts": [{"type": "tool_call_response", "id": name, "response": result}]}
        history = [*history, asked, sent]
    answer = {"role": "assistant", "parts": [{"type": "text", "content": f"It is R-{number}. {_prose(dice, 70)}"}]}
    yield chat | {"gen_ai.input.messages": history, "gen_ai.output.messages": [answer]}
    yield {"gen_ai.operation.name": "invoke_agent"}


def _one_call(number: int) -> Iterator[dict[str, Any]]:
    """About the smallest trace that makes a scenario."""
    dice = random.Random(number)
    asked, answer = {"role": "user", "content": _prose(dice, 8)}, {"role": "assistant", "content": _prose(dice, 12)}
    yield {"gen_ai.operation.name": "chat", "gen_ai.input.messages": [asked], "gen_ai.output.messages": [answer]}


_KINDS = {"agent": (_steps, 6), "small": (_one_call, 1)}


def _line(kind: str, number: int, position: int) -> str:
    steps, spans = _KINDS[kind]
    attributes = next(step for at, step in enumerate(steps(number)) if at == position)
    is_root, start = position == spans - 1, (1_750_000_000 + number * 10) * 10**9
    span = {
        "traceId": f"{number + 1:032x}",
        "spanId": f"{position + 1:016x}",
        "parentSpanId": "" if is_root else f"{spans:016x}",
        "name": attributes["gen_ai.operation.name"],
        "startTimeUnixNano": str(start + (0 if is_root else position + 1) * 10**9),
        "endTimeUnixNano": str(start + (position + 2) * 10**9),
        "attributes": [
            {"key": key, "value": {"stringValue": part if isinstance(part, str) else json.dumps(part)}}
            for key, part in attributes.items()
        ],
    }
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}) + "\n"


def main(megabytes: str = "1000", kind: str = "agent", *flags: str) -> None:
    spans = range(_KINDS[kind][1])
    traces = int(megabytes) * 10**6 // sum(len(_line(kind, 1000, position)) for position in spans)
    with tempfile.TemporaryDirectory() as folder:
        export, output = Path(folder, "export.jsonl"), Path(folder, "scenarios.json")
        with export.open("w") as file:  # first every trace's first span, then every trace's second
            file.writelines(_line(kind, number, position) for position in spans for number in range(traces))

        started = time.process_time()
        with export.open() as file:
            lines = sum(bool(json.loads(line)) for line in file)
        parsing = time.process_time() - started

        started = time.monotonic()
        process = subprocess.Popen([AGENTCI, "ingest", export, "--output", output, *flags], cwd=folder)
        _, status, usage = os.wait4(process.pid, 0)
        wall, cpu = time.monotonic() - started, usage.ru_utime + usage.ru_stime
        if status:
            sys.exit("agentci ingest failed")
        print(f"{export.stat().st_size / 1e6:,.0f} MB, {lines:,} spans, {traces:,} traces")
        print(f"CPU {cpu:.1f} s, {cpu / parsing:.1f} times that of json.loads on each line; wall {wall:.1f} s")
        print(f"peak memory {usage.ru_maxrss / 1024:.0f} MiB; wrote {output.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
