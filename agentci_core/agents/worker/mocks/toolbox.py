"""The tools of one agent."""

from __future__ import annotations

import inspect
import sys

from .. import traces
from ..imports import when_imported
from . import langchain
from .calls import Mocks
from .choice import tool_name
from .finding import by_path, lambdas_under, own_functions, own_modules
from .forks import watch_forks
from .functions import is_steering, make_tool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


class Toolbox:
    def __init__(self, root: str, agent: Any) -> None:
        self.names: set[str] = set()
        """Of the plain functions that a mock can stand in for."""
        self._root, self._agent = root, inspect.unwrap(getattr(agent, "__func__", agent))
        self._declared: set[str] = set()
        when_imported(langchain.MODULE, langchain.guard_tools)

    def declare(self, paths: list[str]) -> list[str]:
        """Returns those that name nothing. A bare name may be a LangChain tool's, which need not exist yet."""
        missing = []
        for path in sorted(paths, key=lambda path: path == tool_name(path)):
            name = tool_name(path)
            if path in self._declared:
                continue
            found = self._by_name(name) if path == name else by_path(path, self._root)
            for function in found:
                make_tool(function, name)
                self._declared.update((path, name))
                self.names.add(name)
            if not found and (path != name or not _uses_langchain()):
                missing.append(path)
        return missing

    def require(self, paths: list[str], *, on_base: bool) -> dict[str, Any] | None:
        """What to tell AgentCI if one is missing. The base commit may lack a tool, or have it in another module."""
        missing = self.declare(paths)
        if on_base:
            self.declare([tool_name(path) for path in missing])
        elif missing:
            return {"tool": missing[0], "functions": sorted({function.__name__ for function in own_functions()})}
        return None

    def requested(self, name: str) -> bool:
        """The model asks for a tool. If nobody has named it, the project's function of that name is taken for it.

        Returns False if the agent could run it unseen. LangChain may make its tools later, and Pydantic AI's
        final_result is no tool.
        """
        if name not in self.names:
            for function in self._by_name(name):
                make_tool(function, name, declared=False)
                self.names.add(name)
        return name in self.names or "langchain_core" in sys.modules or name.startswith("final_result")

    def begin(self, trace: traces.Trace, mocks: list[dict[str, Any]] | None, expected: Sequence[str] = ()) -> None:
        watch_forks(trace)
        for name in self.names & self._declared:
            trace.watch(name)
        if mocks is not None:
            trace.extras["mocks"] = Mocks(mocks, expected)
        if is_steering(trace):
            trace.tools = self

    def _by_name(self, name: str) -> list[Any]:
        """The project's functions of that name. With none and no LangChain tool, its methods, or else its lambdas."""
        named = [each for each in own_functions() if each.__code__.co_name == name and each is not self._agent]
        functions = [each for each in named if each.__qualname__ == name]
        return functions if functions or name in traces.WATCHED else named or lambdas_under(name)


def _uses_langchain() -> bool:
    if "langchain_core" in sys.modules:
        return True
    for module in own_modules():  # it may be imported by the first call
        if module.__file__ and module.__file__.endswith(".py"):
            with open(module.__file__, "rb") as source:
                if any(word in line for line in source for word in (b"from langchain", b"from langgraph")):
                    return True
    return False
