"""A shop's support agent: a model that can look up orders and start refunds."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from openai import OpenAI
from openai.types.chat import ChatCompletionFunctionToolParam

MODEL = "gpt-6-luna"
MAX_STEPS = 6
PROMPT = Path(__file__).with_name("prompt.txt").read_text(encoding="utf-8")
ORDERS: dict[int, dict[str, Any]] = {
    1001: {"item": "kettle", "status": "delivered", "days_since_delivery": 12},
    1002: {"item": "desk lamp", "status": "delivered", "days_since_delivery": 75},
    1003: {"item": "backpack", "status": "shipped", "arrives": "Friday"},
}

client = cache(OpenAI)  # made on first use, so that the module loads without a key


def lookup_order(order_id: int) -> dict[str, Any]:
    """Returns an order's item, status and age."""
    return ORDERS.get(order_id, {"error": "no such order"})


def start_refund(order_id: int) -> dict[str, Any]:
    """Refunds an order in full."""
    return {"refund_id": f"R-{order_id}"} if order_id in ORDERS else {"error": "no such order"}


FUNCTIONS = {function.__name__: function for function in (lookup_order, start_refund)}
TOOLS: list[ChatCompletionFunctionToolParam] = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": function.__doc__ or "",
            "parameters": {"type": "object", "properties": {"order_id": {"type": "integer"}}, "required": ["order_id"]},
        },
    }
    for name, function in FUNCTIONS.items()
]


def run(request: dict[str, Any]) -> dict[str, Any]:
    """What AgentCI calls. Returning `tool_calls` lets checks and judges see what the agent did."""
    messages: list[Any] = [{"role": "system", "content": PROMPT}, *request["messages"]]
    calls: list[dict[str, Any]] = []
    for _ in range(MAX_STEPS):
        # On Chat Completions, this model takes tools only without reasoning.
        done = client().chat.completions.create(model=MODEL, messages=messages, tools=TOOLS, reasoning_effort="none")
        reply = done.choices[0].message
        if not reply.tool_calls:
            return {"response": reply.content or "", "tool_calls": calls}
        messages.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls:
            assert call.type == "function"
            arguments = json.loads(call.function.arguments)
            result = FUNCTIONS[call.function.name](**arguments)
            calls.append({"name": call.function.name, "arguments": arguments, "result": result})
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
    raise RuntimeError(f"no answer after {MAX_STEPS} steps")
