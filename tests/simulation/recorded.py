"""Recorded trials of real agents and judges, as simulated agents.

docs/internals/error-rates.md names the files' sources.
"""

import csv
import json
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

from tests.simulation.simulator import Agent

TERMINAL_BENCH = "20250923_droid_claude-4-sonnet"
TAU_BENCH = "tau-bench airline"


def _scores(path: Path) -> dict[str, dict[str, list[float]]]:
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            if float(row["score"]) >= 0:  # -1 marks a judge that gave no score
                scores[row["agent"]][row["task_id"]].append(float(row["score"]))
    return scores


@cache
def pass_fail_agents(folder: Path) -> dict[str, Agent]:
    tasks = _scores(folder / "terminal-bench-core-0.1.1.csv")
    tasks[TAU_BENCH] = _scores(folder / "tau-bench-airline.csv")["gpt-4o"]
    return {name: Agent([sum(trials) / len(trials) for trials in each.values()]) for name, each in tasks.items()}


def _graded(tasks: dict[str, list[float]], top: int) -> Agent:
    return Agent([1.0] * len(tasks), [[(score - 1) / (top - 1) for score in scores] for scores in tasks.values()])


@cache
def rejudged(folder: Path) -> Agent:
    """Fixed answers and a noisy judge: every model's answer to every question, judged three times."""
    models = _scores(folder / "mt-bench-gpt4-rejudged.csv")
    return _graded({f"{model} {task}": scores for model, tasks in models.items() for task, scores in tasks.items()}, 5)


@cache
def varied(folder: Path) -> Agent:
    """Noisy answers: each trial scores like one of four fine-tuned variants of a model."""
    pooled: dict[str, list[float]] = defaultdict(list)
    for tasks in _scores(folder / "mt-bench-gpt4-single.csv").values():
        for task, scores in tasks.items():
            pooled[task] += scores
    return _graded(pooled, 10)


def llmbar(folder: Path) -> list[dict[str, Any]]:
    """Pairs of outputs, each with the better one's label and some judges' ratings."""
    return [json.loads(line) for line in (folder / "judged/llmbar.jsonl").read_text(encoding="utf-8").splitlines()]
