import json
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from agentci_core.cli.ingest import command


@pytest.fixture
def ingest(project, monkeypatch):
    """Runs the command in this process. An export is a path, a file's bytes, or a list of records for JSON Lines."""
    monkeypatch.chdir(project.root)

    def run(export, *flags, name="export.jsonl"):
        if isinstance(export, list):
            export = "".join(json.dumps(record) + "\n" for record in export).encode()
        path = project.write(name, export) if isinstance(export, bytes) else export
        result = CliRunner().invoke(command, [str(path), "--output", "out.json", *map(str, flags)])
        out = project.root / "out.json"
        if result.exception and not hasattr(result.exception, "fix"):
            raise result.exception
        scenarios = json.loads(out.read_text()) if out.exists() else []
        return SimpleNamespace(scenarios=scenarios, said=result.stderr, error=result.exception)

    return run
