"""Which mock answers a call. AgentCI applies the same rule to the calls that a command or a service reports."""

from __future__ import annotations

import json
from typing import Any

from ..arguments import fits, misfits

Mock = dict[str, Any]
"""As `ToolMock.as_sent` gives it."""


def tool_name(path: str) -> str:
    """`lookup` for `shop.tools:lookup` or `shop.tools.lookup`."""
    return path.replace(":", ".").rpartition(".")[2]


def mocks_for(mocks: list[Mock], name: str) -> list[int]:
    return [index for index, mock in enumerate(mocks) if name in (mock["name"], tool_name(mock["name"]))]


def choose(mocks: list[Mock], name: str, arguments: Any) -> int | None:
    return next((index for index in mocks_for(mocks, name) if fits(mocks[index]["arguments"], arguments)), None)


def why_unmocked(mocks: list[Mock], name: str, arguments: Any) -> str:
    wrong = [misfits(mocks[index]["arguments"], arguments) for index in mocks_for(mocks, name)]
    if wrong:
        nearest = min(wrong, key=len)
        given = {key: arguments.get(key) for key in nearest} if isinstance(arguments, dict) else arguments
        return f"{name} was called with {_shown(given)}, which has no mock. The nearest has {_shown(nearest)}."
    mocked = ", ".join(dict.fromkeys(mock["name"] for mock in mocks))
    return (
        f"{name} was called, and has no mock{f' (mocked: {mocked})' if mocked else ''}. If the call is right, give it "
        f"one in `tool_mocks`, or `real: true`. Its arguments: {_shown(arguments or {})}"
    )


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
