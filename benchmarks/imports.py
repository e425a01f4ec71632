"""What a slow import adds to a run.

python -m benchmarks.imports [--seconds 3] [--scenarios 16]

Each agent waits 0.2 s a call, at a concurrency of eight. A figure is the time beyond that of the same run with an
instant import. In the red run, one scenario that passes in the baseline always fails, so it is repeated.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.helpers.parts import CLOSED_URL, ROOT
from tests.helpers.project import AGENTCI

ANSWER = "'bad' if question == os.environ['BROKEN'] else 'good'"
FUNCTIONS = {
    "sync": f"def run(question: str):\n    time.sleep(0.2)\n    return {ANSWER}\n",
    "async": f"import asyncio\nasync def run(question: str):\n    await asyncio.sleep(0.2)\n    return {ANSWER}\n",
}
FRAMEWORK = """
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
graph = create_agent(ChatOpenAI(model="gpt-4o-mini"), [])
"""


def seconds_of(command: list[str], folder: Path, broken: str = "") -> float:
    started = time.perf_counter()
    environ = os.environ | {"OPENAI_API_KEY": "none", "OPENAI_BASE_URL": CLOSED_URL, "BROKEN": broken}
    result = subprocess.run(command, cwd=folder, env=environ, capture_output=True, text=True)
    if result.returncode != (1 if broken else 0):
        sys.exit(f"{' '.join(command)} exited with {result.returncode}:\n{result.stdout}{result.stderr}")
    return time.perf_counter() - started


def measure(source: str, python: str, count: int) -> dict[str, float]:
    """Returns the seconds of each column."""
    checks = [{"type": "contains", "value": "good"}]
    scenarios = [{"scenario_id": f"s{n}", "input": f"q{n}", "checks": checks} for n in range(count)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        config = {"agent_entry": "agent.py", "agent_python": python, "scenarios_path": "s.json", "concurrency": 8}
        (folder / ".agentci.yml").write_text(json.dumps(config))
        (folder / "s.json").write_text(json.dumps(scenarios))
        (folder / "agent.py").write_text(f"import os, time\n{source}")
        return {
            "The import alone": seconds_of([python, "agent.py"], folder),
            "`baseline record`": seconds_of([AGENTCI, "baseline", "record"], folder),
            "A green `eval`": seconds_of([AGENTCI, "eval"], folder),
            "A red `eval`": seconds_of([AGENTCI, "eval"], folder, broken="q0"),
            "Green, with `isolate`": seconds_of([AGENTCI, "eval", "--set", "isolate=true"], folder),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--scenarios", type=int, default=16)
    options = parser.parse_args()
    imports = {
        "sleeps": (f"time.sleep({options.seconds})", sys.executable),
        "computes": (f"while time.process_time() < {options.seconds}: pass", sys.executable),
    }
    if (frameworks := ROOT / ".tools/agents/bin/python").exists():
        imports["builds a LangGraph agent"] = (FRAMEWORK, str(frameworks))
    floors = {kind: measure(function, sys.executable, options.scenarios) for kind, function in FUNCTIONS.items()}
    columns = ["The import", "Function", *floors["sync"]]
    print(f"| {' | '.join(columns)} |\n|{' --- |' * len(columns)}")
    for name, (source, python) in imports.items():
        for kind, function in FUNCTIONS.items():
            seconds = measure(f"{source}\n{function}", python, options.scenarios)
            added = " | ".join(f"{seconds[column] - floor:.1f} s" for column, floor in floors[kind].items())
            print(f"| {name} | {kind} | {added} |", flush=True)


if __name__ == "__main__":
    main()
