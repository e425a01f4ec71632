"""What programs read is UTF-8 under any locale."""

import json
import sys

import pytest

TEXT = "café ✅ 名前"
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
SCENARIOS = [
    {"scenario_id": f"right {TEXT}", "input": TEXT, "checks": [{"type": "exact", "value": TEXT}]},
    {"scenario_id": f"wrong {TEXT}", "input": TEXT, "checks": [{"type": "exact", "value": "no"}]},
]
PRINTS = "import json, sys; print(json.load(sys.stdin)['messages'][0]['content'])"


@pytest.mark.heavy
@pytest.mark.parametrize("locale", [ASCII, {"PYTHONIOENCODING": "latin-1"}])
def test_reports_are_utf8_on_standard_output_and_in_files(project, locale):
    project.suite("def run(question):\n    print(question)\n    return question", SCENARIOS)
    project.commit()
    project.run("baseline", "record", env=locale)
    formats = ("json", "junit", "markdown", "html")

    shown = [project.run("eval", "--format", format, env=locale).stdout for format in formats]
    project.run("eval", *(word for format in formats for word in ("-f", format, "-o", f"out.{format}")), env=locale)
    shown += [(project.root / f"out.{format}").read_text(encoding="utf-8") for format in formats]
    shown.append(project.run("baseline", "show", "--format", "json", env=locale).stdout)
    shown.append(project.run("history", "export", "--scenarios", "--format", "csv", env=locale).stdout)

    assert [TEXT in text or json.dumps(TEXT)[1:-1] in text for text in shown] == [True] * len(shown)
    assert json.loads(shown[0])["scenarios"][0]["trials"][0]["output"] == TEXT


def test_a_python_command_reads_and_writes_utf8(project):
    project.write("s.json", SCENARIOS[:1])
    project.write(".agentci.yml", {"agent_command": [sys.executable, "-c", PRINTS], "scenarios_path": "s.json"})

    code, run = project.eval(env=ASCII)

    assert (code, run["scenarios"][0]["trials"][0]["output"]) == (0, TEXT)
