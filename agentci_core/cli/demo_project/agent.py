"""A shop's support agent: a prompt, a model and one tool."""

import json
from pathlib import Path
from typing import Any

from model import complete

ORDERS = {42: "delivered 14 days ago", 77: "in transit, due on Friday"}


def lookup_order(order_id: int) -> str:
    return ORDERS[order_id]


def run(request: dict[str, Any]) -> str:
    question = request["messages"][-1]["content"]
    if order_id := request["context"].get("order_id"):
        question += f"\nOrder #{order_id}"
    prompt = Path(__file__).with_name("prompt.txt").read_text()
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": question}]
    while calls := (reply := complete(messages, ["lookup_order"])).get("tool_calls"):
        status = lookup_order(**json.loads(calls[0]["function"]["arguments"]))
        messages += [reply, {"role": "tool", "tool_call_id": calls[0]["id"], "content": status}]
    return str(reply["content"])
