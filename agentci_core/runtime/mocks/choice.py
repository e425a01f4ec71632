"""Chooses the mock that answers a call. The same rule applies to the calls that a command or a service reports."""

from __future__ import annotations

import json
from typing import Any

from ..arguments import fits, misfits

Mock = dict[str, Any]
"""As `ToolMock.as_sent` gives it."""


def tool_name(path: str) -> str:
    """Returns the last part of a path: `lookup` for `shop.tools:lookup` or `shop.tools.lookup`."""
    return path.replace(":", ".").rpartition(".")[2]


def mocks_for(mocks: list[Mock], name: str) -> list[int]:
    """Returns the indexes of the mocks that have this tool's name."""
    return [index for index, mock in enumerate(mocks) if name in (mock["name"], tool_name(mock["name"]))]


def is_real(mocks: list[Mock], name: str) -> bool:
    """Tells whether a tool may run whatever its arguments are, for when they are not known yet."""
    own = [mocks[index] for index in mocks_for(mocks, name)]
    return all(mock.get("real") for mock in own) and any(not mock["arguments"] for mock in own)


def choose(mocks: list[Mock], name: str, arguments: Any) -> int | None:
    """Returns the index of the first mock whose name and argument pattern fit the call, or None."""
    readings = _readings(arguments)
    for index in mocks_for(mocks, name):
        if any(fits(mocks[index]["arguments"], each) for each in readings):
            return index
    return None


def _readings(arguments: Any) -> list[Any]:
    """Returns the arguments, and also their only object, since a tool may take the model's arguments as one dict."""
    objects = [each for each in arguments.values() if isinstance(each, dict)] if isinstance(arguments, dict) else []
    return [arguments, *objects] if len(objects) == 1 else [arguments]


def why_unmocked(mocks: list[Mock], name: str, arguments: Any) -> str:
    """Words the failure for a call that no mock fits."""
    wrong = [misfits(mocks[index]["arguments"], arguments) for index in mocks_for(mocks, name)]
    if wrong:
        nearest = min(wrong, key=len)
        has_those_keys = isinstance(arguments, dict) and nearest.keys() <= arguments.keys()
        given = {key: arguments[key] for key in nearest} if has_those_keys else arguments
        return f"{name} was called with {_shown(given)}, which has no mock. The nearest has {_shown(nearest)}."
    mocked = ", ".join(dict.fromkeys(mock["name"] for mock in mocks))
    return (
        f"{name} was called, and has no mock{f' (mocked: {mocked})' if mocked else ''}. If the call is right, give it "
        f"one in `tool_mocks`, or `real: true`. Its arguments: {_shown(arguments or {})}"
    )


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
