"""Offers AgentCI's own model calls for a trial to its interceptor: those of `agent_model` and of a simulated user."""

import json
from collections.abc import Awaitable, Callable
from typing import Any, Literal

from agentci_core.agents.interception import Interceptor, ModelCall, RawReply, Refusal
from agentci_core.llm.endpoint import destination_of
from agentci_core.llm.errors import ModelError
from agentci_core.model.judges import ModelRef


async def intercepted(
    interceptor: Interceptor | None,
    role: Literal["model", "user"],
    model: ModelRef,
    request: dict[str, Any],
    send: Callable[[], Awaitable[dict[str, Any]]],
) -> tuple[dict[str, Any], bool]:
    """Gives the reply to `request`, and whether it came from a recording and not from `send`. Raises ModelError."""
    if interceptor is None:
        return await send(), False
    body = json.dumps({"model": model.model, **request}).encode()
    call = ModelCall("POST", f"agentci:{role}/{destination_of(model)}", {}, body, model.timeout)
    match await interceptor.before(call):
        case Refusal(why):
            raise ModelError(why)
        case RawReply(body=recorded):
            return json.loads(recorded), True
    raw = None
    try:
        reply = await send()
        raw = RawReply(200, {"content-type": "application/json"}, json.dumps(reply).encode())
    finally:
        interceptor.after(call, raw)
    return reply, False
