"""What a slow import adds to a run.

python -m benchmarks.imports [--seconds 3] [--trials 16]

Each agent waits 0.2 s a call, so that all eight workers are needed. The figure is the time beyond that of the same run
with an instant import, as a multiple of one import: 1 is the floor.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.parts import CLOSED_URL, ROOT
from tests.support.project import AGENTCI

RUN = "def run(request):\n    time.sleep(0.2)\n    return 'good'\n"
FRAMEWORK = """
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
graph = create_agent(ChatOpenAI(model="gpt-4o-mini"), [])
"""


def seconds_of(command: list[str], folder: Path) -> float:
    started = time.perf_counter()
    environ = os.environ | {"OPENAI_API_KEY": "none", "OPENAI_BASE_URL": CLOSED_URL}
    subprocess.run(command, cwd=folder, env=environ, check=True, capture_output=True)
    return time.perf_counter() - started


def measure(source: str, python: str, trials: int) -> tuple[float, ...]:
    """The seconds of the import alone, of a run, and of a run with `isolate`."""
    scenarios = [
        {"scenario_id": f"s{n}", "input": "hi", "checks": [{"type": "contains", "value": "good"}]}
        for n in range(trials)
    ]
    with tempfile.TemporaryDirectory() as folder:
        config = {"agent_entry": "agent.py", "agent_python": python, "scenarios_path": "s.json", "concurrency": 8}
        Path(folder, ".agentci.yml").write_text(json.dumps(config))
        Path(folder, "s.json").write_text(json.dumps(scenarios))
        Path(folder, "agent.py").write_text(f"import time\n{source}\n{RUN}")
        run = [AGENTCI, "eval", "--set"]
        commands = ([python, "agent.py"], [*run, "isolate=false"], [*run, "isolate=true"])
        return tuple(seconds_of(command, Path(folder)) for command in commands)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--trials", type=int, default=16)
    options = parser.parse_args()
    burn = f"while time.process_time() < {options.seconds}: pass"
    agents = {
        "sleeps": (f"time.sleep({options.seconds})", sys.executable),
        "computes": (burn, sys.executable),
        "computes, then opens SQLite": (f"{burn}\nimport sqlite3\ndb = sqlite3.connect('db')", sys.executable),
        "opens SQLite, then computes": (f"import sqlite3\ndb = sqlite3.connect('db')\n{burn}", sys.executable),
    }
    if (frameworks := ROOT / ".tools/agents/bin/python").exists():
        agents["builds a LangGraph agent"] = (FRAMEWORK, str(frameworks))
    _, *floors = measure("", sys.executable, options.trials)
    print("| The import | Alone | Paid in a run | With `isolate` |\n| --- | --- | --- | --- |")
    for name, (source, python) in agents.items():
        alone, *runs = measure(source, python, options.trials)
        paid = " | ".join(f"{(run - floor) / alone:.1f} times" for run, floor in zip(runs, floors, strict=True))
        print(f"| {name} | {alone:.1f} s | {paid} |", flush=True)


if __name__ == "__main__":
    main()
