"""Makes sure that a suite's mocks reach the agent, and that its built-in scenarios have mocks too."""

from collections.abc import Sequence
from dataclasses import replace

from agentci_core.model.config import Config
from agentci_core.model.mocks import ToolMock
from agentci_core.model.scenario import BUILTIN, Case, HttpRequest, Scenario
from agentci_core.runtime.mocks.choice import tool_name
from agentci_core.suite.readers.source import LocatedValue

_NO_RESULT = "No result."


def refuse_undelivered_mocks(scenario: Scenario, config: Config, written: LocatedValue) -> None:
    """Raises InputError for mocks that could not keep the agent from its real tools."""
    if config.agent_model and scenario.tool_mocks:
        raise written.error(("tool_mocks",), "A bare model has no tools to mock.", "Remove `tool_mocks`.")
    if config.agent_entry and not config.capture:
        why = "With `capture: false`, AgentCI cannot stop a tool that no mock reaches."
        raise written.error(("tool_mocks",), why, "Remove `capture: false` from the config.")
    if not (service := config.agent_http):
        return
    from agentci_core.agents.templates import names_in

    own = scenario.http or HttpRequest()
    carriers: list[object] = [service.url, service.headers]
    if own.body is None and (own.method or service.method).upper() not in ("GET", "HEAD"):
        carriers.append("{{tool_mocks}}" if service.body is None else service.body)
    if "tool_mocks" not in names_in(carriers):
        why = "The request has no place for `tool_mocks`, so the service would run its real tools."
        raise written.error(("tool_mocks",), why, 'Put "{{tool_mocks}}" in `agent_http.body`, or in a header.')


def mocked_tools(cases: Sequence[Case]) -> list[str]:
    """Lists each tool that any of the cases mocks."""
    return list(dict.fromkeys(mock.name for case in cases for mock in case.scenario.tool_mocks or ()))


def is_builtin(case: Case) -> bool:
    return case.file.startswith(BUILTIN)


def mock_builtins(cases: list[Case], sources: Sequence[Case], config: Config) -> list[Case]:
    """Gives the built-in scenarios among `cases` a mock for each tool that `sources` or the config name.

    Their fingerprints stay as they are, so that editing another scenario's mock does not discard their baseline.
    """
    lists = [case.scenario.tool_mocks for case in sources if case.scenario.tool_mocks is not None]
    listed = config.tools if config.agent_entry else []
    if not (lists or listed):
        return cases
    by_tool: dict[str, list[ToolMock]] = {}
    for mock in (mock for mocks in lists for mock in mocks):
        by_tool.setdefault(tool_name(mock.name), []).append(mock)
    shared = [mock for mocks in by_tool.values() for mock in _for_any_call(mocks)]
    shared += [ToolMock(name=path, result=_NO_RESULT) for path in listed if tool_name(path) not in by_tool]
    return [
        replace(case, scenario=case.scenario.model_copy(update={"tool_mocks": shared})) if is_builtin(case) else case
        for case in cases
    ]


def _for_any_call(mocks: list[ToolMock]) -> list[ToolMock]:
    """Merges one tool's mocks into one that gives its first result. The real tool runs only if no scenario mocks it."""
    responses = [response for mock in mocks if not mock.real for response in mock.responses]
    if not responses:
        return list({repr(mock.arguments): mock for mock in mocks}.values())
    first = next((response for response in responses if not response.error), responses[0])
    outcome = {"error"} if first.error else {"result", "result_type"}
    name = next(mock.name for mock in mocks if not mock.real)
    return [ToolMock(name=name, **first.model_dump(include=outcome))]
