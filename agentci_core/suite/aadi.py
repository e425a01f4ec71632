"""Translates the config keys of agentci-aadi into AgentCI's, so that its config runs unchanged."""

from pathlib import Path

from pydantic import PositiveInt

from agentci_core.model.base import Settings
from agentci_core.model.config import AGENT_KINDS
from agentci_core.suite.readers.source import Keys, LocatedValue, SourceLocation
from agentci_core.suite.validation import validate

SCENARIOS = "eval/scenarios"
_AGENT = "agent.py"
_WORKER_KEYS = ("max_workers", "parallel")


class Workers(Settings):
    """The keys with which agentci-aadi sets concurrency."""

    parallel: bool = True
    max_workers: PositiveInt | None = None


def translate(written: LocatedValue, root: Path) -> LocatedValue:
    """Returns the config in AgentCI's keys, with agentci-aadi's default paths. Errors still point at the original."""
    value = {key: part for key, part in written.value.items() if key not in _WORKER_KEYS}
    given = {key: part for key, part in written.value.items() if key in _WORKER_KEYS}
    source = "concurrency"
    if given:
        workers = validate(Workers, LocatedValue(given, written.line, written.locate))
        if "concurrency" not in value and (workers.max_workers or not workers.parallel):
            source = "max_workers" if workers.parallel else "parallel"
            value["concurrency"] = workers.max_workers if workers.parallel else 1
    if isinstance(baselines := value.get("baselines"), dict) and baselines.get("comparison") == "fixed":
        value["baselines"] = baselines | {"comparison": "last_1_run"}
    if given or str(value.get("version")) == "1":  # agentci-aadi has defaults for both paths
        if not value.keys() & AGENT_KINDS and (root / _AGENT).is_file():
            value["agent_entry"] = _AGENT
        if "scenarios_path" not in value and (root / SCENARIOS).is_dir():
            value["scenarios_path"] = SCENARIOS

    def locate(keys: Keys) -> SourceLocation:
        return written.locate((source,) if keys == ("concurrency",) else keys)

    return LocatedValue(value, written.line, locate)
