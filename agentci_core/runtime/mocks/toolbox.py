"""Keeps track of one agent's tools: which functions they are, and whether a mock can stand in for each."""

from __future__ import annotations

import inspect
import os
import sys
from functools import partial

from .. import tracing
from ..imports import when_imported
from ..loading import is_library
from . import before_trials, branches, children, importing, langchain, mcp, outputs, parent, screening
from .calls import CALLED, Mocks, running_tool
from .choice import tool_name
from .dispatch import branches_on, is_dispatched_to, registered_functions
from .finding import (
    by_name,
    by_path,
    definitions_of,
    forget_definitions,
    location_of,
    on_later_imports,
    own_definitions,
    own_modules,
)
from .functions import is_mocked_or_recorded, make_body, make_tool, refuse_under_mocks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FunctionType
    from typing import Any

    from .finding import Definition, Location


class Toolbox:
    def __init__(self, root: str, agent: Any = None) -> None:
        self.names: set[str] = set()
        """The names of the plain functions that a mock can stand in for."""
        self._root, self._agent = root, _function_of(agent)
        self._declared: set[str] = set()
        """The names and paths that the suite gives, and that were found."""
        self._places: dict[Location, str] = {}
        self._by_path: set[str] = set()
        self._listed: set[str] = set()
        """The bare names in the config's `tools`. As with a path, the user has said that the function is the tool."""
        self._reached: set[str] = set()
        """The other tools for which there is evidence that a model's request reaches an intercepted function."""
        self._registered_as: dict[FunctionType, str] = {}
        self._is_recording = False
        langchain.install()
        mcp.install()

    def follow_children(self, tools: dict[str, Any], into_new_programs: bool) -> None:
        """Prepares for the agent's import. `tools` is as `agents.mocking.named_tools` gives it."""
        outputs.hook_frameworks()
        screening.install(_all_names(tools))
        children.listen(self)
        if into_new_programs:
            children.announce(_all_names(tools), {})
            when_imported("subprocess", children.follow_subprocesses)

    def guard_import(self, tools: dict[str, Any], refuse: Callable[[str], None]) -> None:
        """Has `refuse` end the worker if a tool that may not run for real is called before the first trial."""
        if tools["real"] is None:
            return
        before_trials.begin(tools["real"], refuse)
        paths = [path for path in (*tools["required"], *tools["optional"]) if tool_name(path) not in tools["real"]]
        importing.check_calls(paths, _called_during_import)
        for path in paths:
            if not _is_bare(path):
                module = path.partition(":")[0] if ":" in path else path.rpartition(".")[0]
                when_imported(module.removesuffix(".py").replace("/", "."), partial(self._intercept_early, path))

    def _intercept_early(self, path: str, _: object) -> None:
        """Intercepts a tool that the project's source does not define by its name: a library's, or a factory's."""
        for definition in self._find(path):
            if is_library(definition.place[0]) or definition.place[2] != tool_name(path):
                make_tool(definition, tool_name(path))
        forget_definitions()

    def require(self, agent: Any, tools: dict[str, Any]) -> dict[str, Any] | None:
        """Intercepts the suite's tools. Returns what to tell AgentCI if a name means no function, or several."""
        self._agent = _function_of(agent)
        self._listed = set(tools["listed"])
        missing = self.declare(tools["required"])
        if "removed" in tools:
            # The base commit may lack a tool, keep it in another module, or know it by a name that is gone now.
            self._intercept_every(missing, declared=True)
            lacks_one = tools["unsure"] or not all(self._has(tool_name(path)) for path in tools["required"])
            self._intercept_every([*tools["optional"], *(tools["removed"] if lacks_one else ())], declared=False)
        elif missing:
            named = [each.path(self._root) for each in self._find(missing[0])]
            return {"tool": missing[0], "paths": named, "functions": self._function_names()}
        else:
            for name in tools["optional"]:
                self._discover(name)
        if bare := set(filter(_is_bare, tools["required"])) - self._by_path:
            self._find_dispatch(bare - self._listed)
            on_later_imports(lambda definitions: self._imported(definitions, bare))
        if children.is_announced():
            children.announce(_all_names(tools), self._places)
        return None

    def declare(self, paths: list[str]) -> list[str]:
        """Intercepts these tools, and returns the ones that mean no function or several.

        A bare name may be that of a LangChain tool, which need not exist yet.
        """
        missing = []
        for path in sorted(paths, key=_is_bare):  # a path settles what its bare name means
            if path in self._declared or (_is_bare(path) and langchain.intercepts(path)):
                continue
            found = self._find(path)
            if found and not (_is_bare(path) and _are_several(found)):
                self._intercept(found, path)
            else:
                missing.append(path)
        self._find_dispatch(set(filter(_is_bare, missing)), declared=True)
        return [path for path in missing if path not in self._reached and not self._may_come_later(path)]

    def begin(self, trace: tracing.Trace, mocks: list[dict[str, Any]] | None) -> None:
        """Prepares one call of the agent, with its mocks if it has any."""
        before_trials.end()
        if "recording" in trace.extras:
            self._is_recording = True
            if parent.WORKER.get("pid") != os.getpid():
                children.listen(self)
        if declared := self.names & self._declared:
            for name in declared:
                trace.mark_hooked(name)
            if not declared <= CALLED:  # once it has been called, a cache may answer in its place
                trace.at_close.append(lambda: trace.add("uncalled", names=sorted(declared - CALLED)))
        trace.at_close.append(lambda: _report_tools_without_code(trace))
        if mocks is not None:
            trace.extras["mocks"] = Mocks(mocks)
            trace.at_close.append(lambda: _report_bypassed_mocks(trace))
        if is_mocked_or_recorded(trace):
            trace.tools = self

    def requested(self, name: str) -> None:
        """Notes that a model asks for a tool. During `record`, it intercepts the function for that tool."""
        if self._is_recording:
            self._discover(name)
            self._find_dispatch({name})

    def screen(self, trace: tracing.Trace, name: str) -> None:
        """Checks a tool request that a framework reports, since its model may not be behind HTTP."""
        if "mocks" in trace.extras:
            screening.model_asked(trace, name)

    def intercepts(self, trace: tracing.Trace, name: str, is_mocked: bool) -> bool:
        """Tells whether a model's request for this tool leads to an intercepted function."""
        if is_mocked:
            self._discover(name)  # it may have been imported only now
        if langchain.intercepts(name) or mcp.intercepts(name):
            return True
        if not is_mocked and branches.are_inside_a_tool(name):
            trace.add("alias", names=[name])
            return True
        if name in self._by_path or (name in self._listed and name in self.names):
            return self._may_be_called(name)
        if is_mocked or name in self._declared:
            self._find_dispatch({name})  # its registry may have been made only now
            if name in self._reached:
                trace.extras["mocks"].awaited.add(name)
            return name in self._reached
        # The suite may know the tool only by its function's path, which ends in another name.
        functions = registered_functions([name])[name]
        is_covered = bool(functions) and all(map(self._is_named_by_path, functions))
        if is_covered:
            trace.add("alias", names=[name])
        return is_covered

    def _may_be_called(self, name: str) -> bool:
        """Tells whether a function that the user has named as this tool is in use, and not a mere namesake."""
        places = [place for place, tool in self._places.items() if tool == name]
        return branches.may_be_called(name) or any(is_library(file) or defined != name for file, _, defined in places)

    def namesakes(self, name: str) -> list[str]:
        """Returns the paths of the intercepted functions that have this name."""
        return [each.path(self._root) for each in self._find(name) if each.place in self._places]

    def is_tool(self, name: str, place: list[Any] | None) -> bool:
        """Tells whether a function that a child process calls is a tool, or only has the name of one."""
        if not place or tuple(place) in self._places:
            return True
        is_known_here = any(each.place[0] == place[0] for each in own_definitions())
        return not (name in self._by_path or (is_known_here and name in self.names))

    def _imported(self, definitions: list[Definition], bare_names: set[str]) -> None:
        """Handles a module that the agent imports only during a trial, and that defines one of these names."""
        for definition in definitions:
            name = definition.place[2]
            if name not in bare_names or definition.place in self._places or langchain.intercepts(name):
                continue
            if name not in self.names:
                self._intercept([definition], name)
                continue
            why = f"Several functions are named {name}, and {definition.path(self._root)} was called."
            refuse_under_mocks(definition, f"{why} List the one that is the tool in the config's `tools`.")

    def _find_dispatch(self, names: set[str], declared: bool = False) -> None:
        """Looks for the function that the agent runs for each of these tools, and intercepts it if it is found."""
        open_names = [name for name in names - self._reached - self._by_path if not langchain.intercepts(name)]
        for name, registered in registered_functions(open_names).items():
            namesakes = [each for each in self._find(name) if each.place in self._places]
            if any(is_dispatched_to(each, registered) for each in namesakes):
                self._reached.add(name)
            elif function := self._the_registered_one(name, registered):
                self._intercept(definitions_of([function]), name, declared or name in self._declared)
                make_body(function, name)  # in case it was intercepted already, under its own name
                self._registered_as[function] = name
                self._reached.add(name)

    def _the_registered_one(self, name: str, registered: list[FunctionType]) -> FunctionType | None:
        """Picks the tool among the functions that are registered under its name. Returns None if that is unclear."""
        chosen = list(filter(self._is_named_by_path, registered))
        if not chosen and not branches_on(name):  # beside an `if`, a dict may hold only a validator or a formatter
            chosen = [function for function in registered if function is not self._agent]
        return chosen[0] if len(chosen) == 1 and chosen[0] not in self._registered_as else None

    def _is_named_by_path(self, function: FunctionType) -> bool:
        return self._places.get(location_of(function.__code__)) in self._by_path

    def _may_come_later(self, path: str) -> bool:
        """Tells whether a name that means nothing now may be that of a LangChain or MCP tool, found during a trial."""
        return _is_bare(path) and not self._find(path) and (_uses_langchain() or mcp.MODULE in sys.modules)

    def _function_names(self) -> list[str]:
        return sorted({each.place[2] for each in own_definitions() if self._agent not in each.functions})

    def _has(self, name: str) -> bool:
        return name in self.names or langchain.intercepts(name)

    def _discover(self, name: str) -> None:
        """Intercepts the function of this name, if there is exactly one."""
        if not self._has(name) and not _are_several(found := self._find(name)):
            self._intercept(found, name, declared=False)

    def _intercept_every(self, paths: list[str], declared: bool) -> None:
        """Intercepts every function that these may mean."""
        for path in paths:
            if not (_is_bare(path) and self._has(path)):
                self._intercept(self._find(path) or self._find(tool_name(path)), path, declared)

    def _find(self, path: str) -> list[Definition]:
        if _is_bare(path):
            return [each for each in by_name(path) if self._agent not in each.functions]
        return by_path(path, self._root)

    def _intercept(self, definitions: list[Definition], path: str, declared: bool = True) -> None:
        name = tool_name(path)
        for definition in definitions:
            make_tool(definition, name, declared=declared)
            self._places.setdefault(definition.place, name)
            self.names.add(name)
            if declared:
                self._declared.update((path, name))
            if not _is_bare(path):
                self._by_path.add(name)


def _called_during_import(name: str) -> None:
    before_trials.check(name)
    if not running_tool():  # the module is imported during a trial, and its functions are not intercepted yet
        screening.stop_if_mocked(
            f"The agent was stopped before it ran {name} while importing a module, where no mock reaches. "
            "Move that call into a function."
        )


def _report_tools_without_code(trace: tracing.Trace) -> None:
    if outputs.NAMES:
        trace.add("no_code", names=sorted(outputs.NAMES))


def _report_bypassed_mocks(trace: tracing.Trace) -> None:
    """Reports the tools that a model asked for and whose mocks were never called. They may have run another way."""
    mocks = trace.extras["mocks"]
    if names := mocks.awaited - mocks.called:
        trace.add("bypassed", names=sorted(names))


def _function_of(agent: Any) -> Any:
    return inspect.unwrap(getattr(agent, "__func__", agent))


def _is_bare(path: str) -> bool:
    return path == tool_name(path)


def _all_names(tools: dict[str, Any]) -> list[str]:
    return sorted({tool_name(path) for path in (*tools["required"], *tools["optional"])})


def _are_several(definitions: list[Definition]) -> bool:
    """Overloads and the branches of a conditional `def` have one path, and count as one."""
    return len({(each.place[0], each.qualname) for each in definitions}) > 1


def _uses_langchain() -> bool:
    if "langchain_core" in sys.modules:
        return True
    for module in own_modules():  # it may be imported by the first call
        if module.__file__ and module.__file__.endswith(".py"):
            with open(module.__file__, "rb") as source:
                if any(word in line for line in source for word in (b"from langchain", b"from langgraph")):
                    return True
    return False
