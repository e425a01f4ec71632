"""What a screen saves, and how often a weak one is caught.

    python -m benchmarks.judges_screen DATA_FOLDER

DATA_FOLDER holds judged/llmbar.jsonl, which gives the texts and the weak screen's ratings.
"""

import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from agentci_core.llm.models import Models
from agentci_core.model.config import Config
from agentci_core.model.judges import ModelRef
from agentci_core.model.scenario import Scenario
from agentci_core.model.trial import Answer
from agentci_core.scoring.judges.judging import Judging
from tests.helpers.fake_model import FakeModel
from tests.helpers.project import AGENTCI
from tests.simulation.recorded import llmbar

Row = dict[str, Any]
Prices = dict[str, tuple[float, float]]

# List prices in dollars for a million tokens. All four are served in one wire format, which changes no count.
PANEL: Prices = {"gpt-4o": (2.5, 10), "claude-sonnet-4": (3, 15), "gemini-2.5-pro": (1.25, 10)}
SCREEN: Prices = {"gpt-4o-mini": (0.15, 0.6)}
CRITERIA = ("correct", "complete", "follows_instructions", "clear")
REASONING = "The answer does what the instruction asks, keeps to the facts that were given, and leaves nothing out."
UNCLEAR = {"gpt-4o": 0.9, "claude-sonnet-4": 0.95, "gemini-2.5-pro": 0.85, "gpt-4o-mini": 0.9}
AGENT = "def run(request):\n    return ANSWERS[request['context']['row']]\n"
SUITES = 200


def entries(prices: Prices) -> list[Row]:
    return [{"model": f"openai/{name}", "price": {"input": i, "output": o}} for name, (i, o) in prices.items()]


def sound_judge(request: Any) -> Row:
    """Unanimous full marks on clear passes, so that the panel alone skips its third judge: its cheapest case."""
    score = UNCLEAR[request.model] if '"unclear": true' in request.text else 1
    return {name: {"explanation": REASONING, "score": score} for name in CRITERIA}


def cost(rows: list[Row], size: int, judges: Row, environment: dict[str, str]) -> float:
    scenarios = [
        {
            "scenario_id": f"s{n}",
            "input": rows[n % len(rows)]["input"],
            "rubric": {"criteria": [{"name": name} for name in CRITERIA]},
            "context": {"row": n % len(rows), "unclear": n % 10 == 9},
        }
        for n in range(size)
    ]
    config = {"agent_entry": "agent.py", "agent_python": sys.executable, "scenarios_path": "s.json", "judges": judges}
    answers = [row[f"output_{row['human_label']}"] for row in rows]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "agent.py").write_text(f"ANSWERS = {answers!a}\n{AGENT}")
        Path(folder, "s.json").write_text(json.dumps(scenarios))
        Path(folder, ".agentci.yml").write_text(json.dumps(config))
        command = [AGENTCI, "eval", "--format", "json"]
        done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, check=True)
    return float(json.loads(done.stdout)["usage"]["cost_usd"])


def print_costs(rows: list[Row]) -> None:
    print("| Scenarios | Panel alone | With the screen and its audit | Share |\n" + "| --- " * 4 + "|")
    with FakeModel() as server:
        server.script = sound_judge
        for size in (10, 20, 40, 50, 60, 100, 200, 1000):
            alone = cost(rows, size, {"models": entries(PANEL)}, server.env)
            screened = cost(rows, size, {"models": entries(PANEL), "screen_model": entries(SCREEN)[0]}, server.env)
            print(f"| {size} | ${alone:.3f} | ${screened:.3f} | {screened / alone:.3f} |")


class Replay:
    """Stands for the models: each answer is the JSON of what each judge gives it."""

    async def ask(self, model: ModelRef, messages: list[Row], *, parse: Callable[[Any], Any], **_: Any) -> Any:
        given = json.loads(next(line for line in messages[-1]["content"].splitlines() if line.startswith("{")))
        return parse({"quality": {"score": given[model.model]}})


async def slips_through(rows: list[Row], size: int, share_worse: float, chance: random.Random) -> bool:
    """Whether any worse output passes in the end, with ChatGPT's ratings as the screen and the labels as the panel."""
    config = Config.model_validate({"judges": {"screen_model": "screen"}})
    judging = Judging(config, [ModelRef(model="panel")], cast(Models, Replay()))
    scenario = Scenario.model_validate({"scenario_id": "s", "rubric": {"criteria": [{"name": "quality"}]}})
    worse = range(round(size * share_worse))
    scores: dict[Any, Any] = {}
    for number, row in enumerate(chance.sample(rows, size)):
        rating = row["judge_ratings"]["ChatGPT"][(row["human_label"] - 1) ^ (number in worse)]
        given = {"screen": min(1, rating / 9), "panel": float(number not in worse), "id": row["id"]}
        answer = Answer(output=json.dumps(given))
        scores[number] = await judging.score(
            scenario, answer, index=number, ticket=number, allow_screen=True, allow_fallback=True
        )
    scores |= await judging.audit()
    return any(scores[number][0].passed for number in worse)


async def print_catches(rows: list[Row]) -> None:
    shares = (0.5, 0.1, 0.02)
    print(f"\nSuites, of {SUITES}, in which the weak screen gets no worse output through")
    print("| Scenarios |", " | ".join(f"{share:.0%} worse" for share in shares), "|\n" + "| --- " * 4 + "|")
    chance = random.Random(0)
    for size in (50, 100, 200, 400):
        slips = [[await slips_through(rows, size, share, chance) for _ in range(SUITES)] for share in shares]
        print(f"| {size} |", " | ".join(f"{1 - sum(each) / SUITES:.1%}" for each in slips), "|")


if __name__ == "__main__":
    pairs = llmbar(Path(sys.argv[1]))
    print_costs(pairs)
    asyncio.run(print_catches(pairs))
