"""Converts agentci-aadi's scenarios. They differ from AgentCI's only in ignored keys and the default threshold."""

from pathlib import Path

from agentci_core.authoring.importers.common import NEVER_FAILS
from agentci_core.authoring.importers.conversion import Conversion
from agentci_core.authoring.importers.documents import each, get, has, mapping, number, read_items, text
from agentci_core.authoring.scenario_file import Draft
from agentci_core.suite.aadi import SCENARIOS
from agentci_core.suite.readers.source import LocatedValue, SourceLocation, display_path

CONFIG_KEYS = ("scenarios_path", "agent_entry", "max_workers", "num_runs")
_KEPT = ("description", "category", "difficulty", "conversation", "context")
_THRESHOLD = 0.85


def convert(conversion: Conversion, path: Path) -> None:
    """Converts a file of scenarios, a folder of them, or the folder that a config names."""
    if not path.is_dir() and (items := read_items(path)) and has(items[0], *CONFIG_KEYS):
        path = path.parent / (text(get(items[0], "scenarios_path")) or SCENARIOS)
    if not path.exists():
        raise SourceLocation(display_path(path)).error("does not exist.", "Check `scenarios_path`.")
    for file in sorted(path.glob("*.json")) if path.is_dir() else [path]:
        for scenario in read_items(conversion.reading(file)):
            with conversion.attempt(scenario, "scenario"):
                for key in [key for key in mapping(scenario) if key not in (*_KEPT, "scenario_id", "rubric")]:
                    conversion.refuse(scenario.part(key), f"key {key}", "agentci-aadi ignores it.")
                draft = {key: get(scenario, key).value for key in _KEPT}
                draft["rubric"] = _rubric(conversion, get(scenario, "rubric"))
                conversion.add(scenario, draft, name=text(get(scenario, "scenario_id")))


def _rubric(conversion: Conversion, rubric: LocatedValue) -> Draft | None:
    criteria = []
    for criterion in each(get(rubric, "criteria")):
        kept = {key: text(get(criterion, key)) for key in ("name", "description")}
        if (weight := number(get(criterion, "weight"), 1)) > 0:
            criteria.append(kept | {"weight": weight})
        else:
            conversion.refuse(criterion, f"criterion {kept['name']}", f"Its weight is {weight:g}. {NEVER_FAILS}")
    least = number(get(rubric, "passing_threshold"), _THRESHOLD)
    return {"criteria": criteria, "passing_threshold": least} if criteria else None
