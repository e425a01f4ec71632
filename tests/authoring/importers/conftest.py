import asyncio
import json
from dataclasses import dataclass

import pytest

from agentci_core.authoring.importers.formats import convert
from agentci_core.model.trial import Answer
from agentci_core.scoring.checks.run import score_checks
from agentci_core.suite.load import load_suite


@dataclass
class Imported:
    format: str
    drafts: list
    scenarios: list
    problems: list
    notes: list

    def passes(self, output="", at=0, **answer):
        answer = Answer(**{"outcome": "answered", "output": output, "latency_ms": 1} | answer)
        scores = asyncio.run(score_checks(self.scenarios[at], answer, functions=None, min_score=0.85))
        assert scores
        assert None not in [score.passed for score in scores]
        return all(score.passed for score in scores)

    @property
    def listed(self):
        return [f"{problem.place} {problem.what}" for problem in self.problems]


@pytest.fixture
def imported(project, monkeypatch):
    """Writes the files, imports the first, and loads the result."""
    monkeypatch.chdir(project.root)

    def run(files, name=None, **options):
        paths = [project.write(*file) for file in files.items()] if isinstance(files, dict) else [files]
        name, conversion = convert(paths[0], name, **options)
        drafts, cases = list(conversion.drafts.values()), []
        if drafts:
            project.write("imported.json", json.dumps(drafts).encode())
            cases = load_suite(None, {"agent_http.url": "unused", "scenarios_path": "imported.json"}).cases
        assert len(cases) == len(drafts)
        return Imported(name, drafts, [case.scenario for case in cases], [*conversion.problems], [*conversion.notes])

    return run
