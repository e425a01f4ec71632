"""Records what each tool gave during one call of the agent, in the keys of a mock."""

from __future__ import annotations

import os
import sys
from contextlib import contextmanager

from .. import tracing
from ..mocks.calls import InterceptedCall
from ..mocks.finding import attribute
from ..serialization import JSON_TYPES, encode, snapshot

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


class ToolResults:
    def __init__(self, root: str) -> None:
        self.exchanges: list[dict[str, Any]] = []
        self._root = root

    @contextmanager
    def recording(self, call: InterceptedCall) -> Iterator[None]:
        exchange = {"name": call.name, "arguments": call.arguments}
        self.exchanges.append(exchange)
        try:
            with tracing.Trace({}):  # What the tool does inside will not happen once it is mocked, so nobody sees it.
                yield
        except Exception as error:
            exchange["error"] = f"{self._path_of(type(error), '.')}: {_message(error)}"
            raise
        exchange.update(self._response(call))

    def _response(self, call: InterceptedCall) -> dict[str, Any]:
        """Returns the keys of a mock that gives this call's result, or none if no mock could."""
        try:
            result = call.recordable()
            items = result if isinstance(result, list) else [result]
            if all(isinstance(item, JSON_TYPES) and not hasattr(item, "_asdict") for item in items):
                return {"result": _whole(result), **({"result_type": "tuple"} if type(result) is tuple else {})}
            (kind,) = set(map(type, items))
            if hasattr(kind, "_asdict") and not _is_importable(kind):  # a database driver's row
                return {"result": _whole(result)}
            if not _is_importable(kind) or hasattr(kind, "goto"):  # LangGraph's Command steers the graph
                return {}
            if hasattr(kind, "model_validate"):
                items = [item.model_dump(mode="json", by_alias=True) for item in items]
            elif hasattr(kind, "_asdict"):
                items = [item._asdict() for item in items]
            elif not hasattr(kind, "__dataclass_fields__"):
                return {"result": _whole(result)} if call.takes_text else {}
            data = _whole(items if isinstance(result, list) else items[0])
            return {"result": data, "result_type": self._path_of(kind, ":")}
        except Exception:
            return {}

    def _path_of(self, kind: type, separator: str) -> str:
        module = kind.__module__
        if module in ("__main__", "__mp_main__"):
            file = os.path.relpath(os.path.realpath(sys.modules[module].__file__ or ""), self._root)
            module = file.removesuffix(".py").removeprefix("src" + os.sep).replace(os.sep, ".")
        return kind.__qualname__ if module == "builtins" else f"{module}{separator}{kind.__qualname__}"


def _is_importable(kind: type) -> bool:
    return attribute(sys.modules.get(kind.__module__), kind.__qualname__) is not None


def _whole(value: Any) -> Any:
    """Copies a value as JSON. Raises if it is too large, where `snapshot` would put a note in its place."""
    copy = snapshot(value)
    if isinstance(copy, str) and encode(copy) != encode(value):
        raise ValueError
    return copy


def _message(error: Exception) -> str:
    """Returns an error's message. It avoids `str`, with which a KeyError would gain quotes at each replay."""
    return error.args[0] if len(error.args) == 1 and isinstance(error.args[0], str) else str(error)
